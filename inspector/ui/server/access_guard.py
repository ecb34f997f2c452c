"""Keeps other sites and other local users out of a server that can run code."""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from .settings import Settings, is_loopback

# Whatever a state value holds, the page can load nothing from another origin.
POLICY = "; ".join(
    [
        "default-src 'self' data: blob:",
        "script-src 'self' blob: 'unsafe-inline'",
        "style-src 'self' 'unsafe-inline'",
        "form-action 'self'",
        "base-uri 'self'",
        "frame-ancestors 'none'",
    ]
)
NO_TOKEN = (
    "Graph Inspector needs the link that it printed in the terminal when it started.\n"
    "That link holds this launch's token, which keeps other users of the machine out.\n"
)
_HEALTH = "/_stcore/health"


class AccessGuard:
    """ASGI middleware that checks the Host, the Origin and the launch's token, in that order."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if refusal := self._refusal(request):
            answer = WebSocketClose(1008) if scope["type"] == "websocket" else PlainTextResponse(refusal, 403)
            await answer(scope, receive, send)
            return

        if self.settings.is_local:  # compressing Streamlit's scripts takes far longer than sending them
            del MutableHeaders(scope=scope)["accept-encoding"]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["content-security-policy"] = POLICY
                headers["referrer-policy"] = "same-origin"
                if self._is_token(request.query_params.get("token")):
                    cookie = f"{_cookie_name(request)}={self.settings.token}"
                    headers.append("set-cookie", f"{cookie}; Path=/; HttpOnly; SameSite=Lax")
            await send(message)

        await self.app(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str:
        host = request.headers.get("host", "")
        if self.settings.is_local:
            # `streamlit run` from another folder may listen on every interface; its peers are refused here.
            peer = request.client.host if request.client else ""
            if not (is_loopback(peer.removeprefix("::ffff:")) and is_loopback(_hostname(host))):
                return "Graph Inspector answers only on this machine's loopback address.\n"
        origin = request.headers.get("origin")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return "Graph Inspector does not answer other sites.\n"
        offered = (request.cookies.get(_cookie_name(request)), request.query_params.get("token"))
        return "" if request.scope["path"] == _HEALTH or any(map(self._is_token, offered)) else NO_TOKEN

    def _is_token(self, offered: str | None) -> bool:
        return offered is not None and hmac.compare_digest(offered.encode(), self.settings.token.encode())


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _cookie_name(request: HTTPConnection) -> str:
    """Cookies ignore the port, so two launches would otherwise sign each other out."""
    _, port = request.scope.get("server") or ("", 0)
    return f"graph-inspector-{port}"
