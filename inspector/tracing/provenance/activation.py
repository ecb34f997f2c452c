"""One running call of a watched function: the shadows of its variables, and the tests that it has been through."""

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from .origins import Origin, join
from .shadows import Variable
from .trace_session import TraceSession


class Activation:
    def __init__(self, session: TraceSession, function: FunctionType) -> None:
        self.session = session
        self.function = function
        self.closure = session.closure(function)
        self.variables: dict[str, Variable] = dict(self.closure.variables) if self.closure else {}
        self.latest: dict[int, Origin | None] = {}  # the newest outcome of each test
        self.context: Origin | None = None  # the tests under which the caller made this call

    def control(self, tests: Iterable[int]) -> Origin | None:
        return join(*map(self.latest.get, tests)) if tests else None

    def variable(self, name: str) -> Variable:
        if (variable := self.variables.get(name)) is None:
            variable = self.variables[name] = self._find(name)
        return variable

    def _find(self, name: str) -> Variable:
        code = self.function.__code__
        if name in code.co_freevars and self.function.__closure__:
            key: Any = id(self.function.__closure__[code.co_freevars.index(name)])
        elif name in code.co_varnames or name in code.co_cellvars or " " in name:
            return Variable()
        else:
            key = id(self.function.__globals__), name
        return self.session.shared.setdefault(key, Variable(shared=True))
