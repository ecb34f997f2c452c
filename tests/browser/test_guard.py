"""The server is local and private. A foreign Origin is tried on the middleware alone, where nothing can call out."""

import http.client
import sys

import psutil
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from inspector.ui.server.access_guard import AccessGuard
from inspector.ui.server.settings import Settings
from tests.browser.driving import ROOT

HERE = "http://127.0.0.1:8501"


def client(peer="127.0.0.1", base=HERE, **settings):
    async def greet(socket):
        await socket.accept()
        await socket.send_text("in")
        await socket.close()

    routes = [Route("/", lambda _: PlainTextResponse("in")), WebSocketRoute("/stream", greet)]
    app = Starlette(routes=routes, middleware=[Middleware(AccessGuard, settings=Settings(token="right", **settings))])
    return TestClient(app, base_url=base, client=(peer, 50000))


def test_the_token_opens_the_page_and_is_then_kept_in_a_cookie():
    visitor = client()
    assert visitor.get("/").status_code == 403
    assert visitor.get("/?token=wrong").status_code == 403
    assert visitor.get("/?token=é").status_code == 403
    first = visitor.get("/?token=right")
    assert "HttpOnly" in first.headers["set-cookie"]
    assert "default-src 'self'" in first.headers["content-security-policy"]
    assert visitor.get("/").text == "in"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example:8501"},
        {"host": "127.0.0.1.example"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:9999"},
        {"origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(headers):
    assert client().get("/?token=right", headers=headers).status_code == 403
    with (
        pytest.raises(WebSocketDisconnect),
        client().websocket_connect(f"ws{HERE[4:]}/stream?token=right", headers=headers),
    ):
        pass


def test_the_websocket_needs_the_token():
    with pytest.raises(WebSocketDisconnect), client().websocket_connect(f"ws{HERE[4:]}/stream"):
        pass
    with client().websocket_connect(f"ws{HERE[4:]}/stream?token=right", headers={"origin": HERE}) as socket:
        assert socket.receive_text() == "in"


def test_another_machine_is_let_in_only_by_an_explicit_address():
    assert client(peer="192.0.2.7").get("/?token=right").status_code == 403
    shared = client(peer="192.0.2.7", base="http://team.example:8501", address="0.0.0.0")
    assert shared.get("/").status_code == 403
    assert shared.get("/?token=right").text == "in"


def test_each_launch_has_its_own_token():
    assert Settings().token != Settings().token


@pytest.mark.parametrize("command", [None, [sys.executable, "-m", "streamlit", "run", ROOT / "app.py"]])
def test_the_real_server_listens_on_loopback_whatever_the_folder_configures(serve, tmp_path, command):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text('[server]\naddress = "127.0.0.2"\n')
    server = serve(command=command)
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    for path, status in (("/runs", 403), (f"/runs?token={server.token}", 200)):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", path)
        assert connection.getresponse().status == status
        connection.close()
