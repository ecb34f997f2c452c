"""The outer fence around all user code that re-evaluation runs.

A router is also held by the tracer's guard, which lets through only what is known to be harmless. Reducers and
validators get this fence alone: LangGraph itself calls them again whenever state is read, so they may be repeated.
"""

import functools
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from typing import Any, NoReturn

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langsmith import tracing_context

from ...tracing import Refused

_FILE_EVENTS = (
    *("open", "sqlite3.connect", "shutil.rmtree", "os.remove", "os.rename", "os.mkdir", "os.rmdir"),
    *("os.truncate", "os.link", "os.symlink", "os.chmod", "os.chown", "os.utime"),
)
_NETWORK_EVENTS = ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
_PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.kill")
_FORBIDDEN = {
    **dict.fromkeys(_FILE_EVENTS, "it uses a file"),
    **dict.fromkeys(_NETWORK_EVENTS, "it uses the network"),
    **dict.fromkeys(_PROCESS_EVENTS, "it starts or signals a process"),
}
_CODE_READERS = ("importlib", "_frozen_importlib", "_frozen_importlib_external", "tokenize", "linecache", "zoneinfo")


class _NoCalls(BaseCallbackHandler):
    raise_error = True
    run_inline = True
    ignore_chain = True

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Refused("it calls a model")

    def on_llm_start(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Refused("it calls a model")

    def on_tool_start(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Refused("it calls a tool")

    def on_retriever_start(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Refused("it calls a retriever")


_SEAL: ContextVar[_NoCalls | None] = ContextVar("seal", default=None)


@contextmanager
def sealed() -> Iterator[None]:
    """Mutes printing, logging and LangSmith, and raises Refused at a file, the network, a process or a model."""
    if _SEAL.get():
        yield
        return
    _install()
    token, level = _SEAL.set(_NoCalls()), logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), tracing_context(enabled=False):
            yield
    finally:
        logging.disable(level)
        _SEAL.reset(token)


@functools.cache
def _install() -> None:
    register_configure_hook(_SEAL, inheritable=True)
    sys.addaudithook(_audit)


def _audit(event: str, _: tuple[Any, ...]) -> None:
    if event in _FORBIDDEN and _SEAL.get():
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.partition(".")[0] not in _CODE_READERS:
            raise Refused(_FORBIDDEN[event])
