"""An Agent Server's URL, and the API key that it may be sent."""

import ipaddress
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...errors import DatabaseError

SERVER_KEY = "LANGGRAPH_API_KEY"
_ACCOUNT_KEYS = ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")
_LANGSMITH_DEPLOYMENTS = ".langgraph.app"
URL_FORM = "Give the API's URL, such as the http://127.0.0.1:2024 that `langgraph dev` prints."


@dataclass(frozen=True)
class ServerAddress:
    url: str
    host: str
    is_encrypted: bool

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def is_private(self) -> bool:
        """Whether a request is out of the network's sight."""
        return self.is_encrypted or self.is_local

    def key_variable(self) -> str | None:
        """A LangSmith key opens a whole account and is set in many shells, so only LangSmith's own hosts get it."""
        is_langsmith = self.host.endswith(_LANGSMITH_DEPLOYMENTS)
        allowed = (SERVER_KEY, *(_ACCOUNT_KEYS if is_langsmith else ())) if self.is_private else ()
        return next((name for name in allowed if os.environ.get(name, "").strip()), None)

    def key(self) -> str:
        name = self.key_variable()
        key = os.environ[name].strip().strip("\"'") if name else ""
        if not (key.isascii() and key.isprintable()):  # the HTTP library would quote it in its error
            raise DatabaseError(f"{name} holds characters that no API key has.", "Set it again.")
        return key


def server_address(text: str) -> ServerAddress:
    """No error repeats the text, which may hold a secret."""
    try:
        parts = urlsplit(text.strip())
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or not text.strip().isprintable():
        raise DatabaseError("That URL has no valid host and port.", URL_FORM)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise DatabaseError(
            "An Agent Server's URL takes no user, password or query.", f"{URL_FORM} Put a key in {SERVER_KEY}."
        )
    return ServerAddress(
        f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}", host, parts.scheme == "https"
    )
