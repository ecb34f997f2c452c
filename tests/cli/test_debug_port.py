"""An editor's debugger walks a replay line by line."""

import json
import socket
import subprocess
from itertools import count

from tests.browser.driving import free_port
from tests.cli.helpers import COMMAND, ask
from tests.worker.helpers import WAIT, write
from tests.worker.replay.helpers import source

FLOW = """
    def greet(state):
        reply = MODEL.invoke("Hi").content
        loud = reply.upper()
        return {"text": loud}
    graph = chain("greet", greet=greet)
"""


class Editor:
    """Speaks the Debug Adapter Protocol."""

    def __init__(self, connection):
        self._stream, self._numbers, self._heard = connection.makefile("rwb"), count(1), []

    def send(self, command, **arguments):
        body = json.dumps({"seq": next(self._numbers), "type": "request", "command": command, "arguments": arguments})
        self._stream.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self._stream.flush()

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.hear(command)

    def hear(self, name):
        while not (found := [it for it in self._heard if name in (it.get("event"), it.get("command"))]):
            length = int(self._stream.readline().partition(b":")[2])
            self._heard.append(json.loads(self._stream.read(length + 2)))
        self._heard.remove(found[0])
        return found[0].get("body")

    def stop(self):
        """The thread that has stopped, its line and its local variables."""
        thread = self.hear("stopped")["threadId"]
        frame = self.ask("stackTrace", threadId=thread)["stackFrames"][0]
        scope = self.ask("scopes", frameId=frame["id"])["scopes"][0]["variablesReference"]
        variables = self.ask("variables", variablesReference=scope)["variables"]
        return thread, frame["line"], {it["name"]: it["value"] for it in variables}


def test_it_waits_for_the_editor_and_stops_in_the_node(tmp_path):
    flow, port = tmp_path / "flow.py", free_port()
    write(flow, source(FLOW))
    line = flow.read_text().splitlines().index("    loud = reply.upper()") + 1
    said = ask(tmp_path, "run", "flow.py", "--thread", "t", "--input", {})["state"]["text"]
    words = [COMMAND, "replay", "t", "--debug-port", str(port), "--json"]

    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as replay:
        try:
            assert any(f"attach to 127.0.0.1:{port}" in told for told in replay.stderr)
            with socket.create_connection(("127.0.0.1", port), WAIT) as connection:
                editor = Editor(connection)
                editor.ask("initialize", adapterID="debugpy")
                editor.send("attach", justMyCode=True)
                editor.hear("initialized")
                editor.ask("setBreakpoints", source={"path": str(flow)}, breakpoints=[{"line": line}])
                editor.ask("configurationDone")
                thread, first, variables = editor.stop()
                editor.ask("next", threadId=thread)
                second = editor.stop()[1]
                editor.ask("continue", threadId=thread)
                (done,) = json.loads(replay.communicate(timeout=WAIT)[0])["replays"]
        finally:
            replay.kill()

    assert (first, second) == (line, line + 1)
    assert (variables.keys(), variables["reply"].upper()) == ({"state", "reply", "special variables"}, repr(said))
    assert (done["status"], done["difference"], done["live"]) == ("finished", None, 0)
