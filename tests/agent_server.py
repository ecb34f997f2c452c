"""A real Agent Server for tests: `langgraph dev` on loopback, with everything that calls out switched off."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

_OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
# A key or an endpoint would turn usage reports on.
_LEFT_OUT = re.compile(r"(LANGSMITH|LANGCHAIN|LANGGRAPH|DD|DATADOG|OTEL|LS)_.*")
_START_SECONDS = 120
_STOP_SECONDS = 30


@dataclass
class AgentServer:
    url: str
    process: subprocess.Popen
    log: Path  # its output and errors


@contextmanager
def agent_server(project, prefix=(), env=None):
    """Serves the langgraph.json in `project`, whose `.env` must hold no LangSmith, licence or Datadog key.

    `prefix` is a command to start it with, such as `graph-inspector record --`. It is ended as by Ctrl-C.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    program = Path(sys.executable).with_name("langgraph")
    command = [*prefix, program, "dev", "--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
    inherited = {name: value for name, value in os.environ.items() if not _LEFT_OUT.fullmatch(name)}
    log = Path(project, "agent-server.log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=project,
            env=inherited | (env or {}) | _OFFLINE,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    server = AgentServer(f"http://127.0.0.1:{port}", process, log)
    try:
        _wait_until_ready(server)
        yield server
    finally:
        _stop(process)


def _wait_until_ready(server):
    deadline = time.monotonic() + _START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{server.url}/ok", trust_env=False).is_success:
                return
        time.sleep(0.1)
    raise RuntimeError(f"The Agent Server did not start:\n{server.log.read_text()[-4000:]}")


def _stop(process):
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(_STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
