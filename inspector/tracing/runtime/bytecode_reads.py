"""Finds the fields that a function reads when it has no source, from the instructions that it runs.

`state["score"]` loads `state`, loads "score" and subscripts. When that first load runs and `state` is the state itself,
`score` counts as read. Which reads drove the result is not known.
"""

import dis
import functools
import inspect
import sys
from collections.abc import Callable, Generator, Sequence
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from ..provenance import lookups
from ..provenance.origins import GrowingOrigin, UnknownOrigin
from ..provenance.shadows import Seen
from ..provenance.trace_session import TraceSession
from ..static import inert, known_code

_MAX_EVENTS = 20_000
_COUNT_REFERENCES = frozenset({"resize", "getrefcount"})
_NAME_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_SKIPPED = ("EXTENDED_ARG", "NOP", "PUSH_NULL", "CACHE", "NOT_TAKEN")


class _Operand(NamedTuple):
    is_name: bool
    value: Any


class _Access(NamedTuple):
    """`holder[key]`, `holder.get(key)`, `key in holder` or `holder.key`."""

    holder: str
    key: _Operand
    by_attribute: bool = False


class BytecodeObserver:
    def __init__(self, session: TraceSession, function: FunctionType, reason: str, given: Sequence[Seen]) -> None:
        self.session = session
        self.function = function
        self.origin = GrowingOrigin(True)
        self.origin.add(UnknownOrigin(reason))
        session.reads_complete = False
        for shadow, _ in given:
            self.origin.add(shadow.whole())
        self._events = 0

    def run(self, call: Callable[[], Any]) -> Any:
        result = self._traced(call)
        return self._await(result) if inspect.iscoroutine(result) else result

    async def _await(self, coroutine: Any) -> Any:
        return await _TracedAwaitable(coroutine, self._traced)

    def _traced(self, call: Callable[[], Any]) -> Any:
        if sys.gettrace() is not None or self._events > _MAX_EVENTS:
            self._guess(self.function.__code__)  # a debugger or coverage tool has the one trace function
            return call()
        sys._getframe().f_trace_opcodes = True  # Python 3.12 reports instructions only if asked beforehand
        sys.settrace(self._on_call)
        try:
            return call()
        finally:
            sys.settrace(None)

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if known_code.is_machinery(str(frame.f_globals.get("__name__")), code.co_filename) or not _accesses(code):
            return None
        if not _COUNT_REFERENCES.isdisjoint(code.co_names):  # before Python 3.13, being traced adds references
            sys.settrace(None)
            self._guess(code)
            self._guess(self.function.__code__)
            return None
        frame.f_trace = self._on_instruction
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return self._on_instruction

    def _on_instruction(self, frame: FrameType, event: str, _: Any) -> Any:
        try:
            self._events += 1
            if self._events > _MAX_EVENTS:
                sys.settrace(None)
                self._guess(frame.f_code)
            elif event == "opcode":
                for access in _accesses(frame.f_code).get(frame.f_lasti, ()):
                    self._note(access, {**frame.f_globals, **frame.f_locals})
        except Exception as error:
            self.session.fail(error)
        return self._on_instruction

    def _note(self, access: _Access, names: dict[str, Any]) -> None:
        if names.get(access.holder, inert.UNSEEN) is self.session.root.value:
            self._read(names.get(access.key.value) if access.key.is_name else access.key.value, access.by_attribute)

    def _guess(self, code: CodeType) -> None:
        """Without a trace, every field that the code names may have been read."""
        named = {*code.co_names, *(constant for constant in code.co_consts if type(constant) is str)}
        for field in inert.fields(self.session.root.value):
            if field in named:
                self._read(field, False)
        for constant in code.co_consts:
            if type(constant) is CodeType:
                self._guess(constant)

    def _read(self, key: Any, by_attribute: bool) -> None:
        root = self.session.root
        if type(key) is not str or (by_attribute and inert.is_a(root.value, dict)):
            return
        if inert.peek(root.value, key) is not inert.UNSEEN:
            self.origin.add(lookups.state_field(self.session, key).whole())


class _TracedAwaitable:
    """Awaits a coroutine with the trace function on only while it runs, and not while other tasks do."""

    def __init__(self, coroutine: Any, traced: Callable[[Callable[[], Any]], Any]) -> None:
        self._coroutine = coroutine
        self._traced = traced

    def __await__(self) -> Generator[Any, Any, Any]:
        resume = functools.partial(self._coroutine.send, None)
        while True:
            try:
                waiting_for = self._traced(resume)
            except StopIteration as done:
                return done.value
            try:
                resume = functools.partial(self._coroutine.send, (yield waiting_for))
            except BaseException as error:
                resume = functools.partial(self._coroutine.throw, error)


@functools.lru_cache(maxsize=256)
def _accesses(code: CodeType) -> dict[int, list[_Access]]:
    """The lookups in `code` on something held in a variable, by the offset at which that variable is loaded."""
    steps: list[tuple[int, str, Any]] = []
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if name.count("_FAST") == 2:  # Python 3.13 fuses two instructions into one
            first = "LOAD_FAST" if name.startswith("LOAD") else "STORE_FAST"
            steps += [(instruction.offset, first, value[0]), (instruction.offset, "LOAD_FAST", value[1])]
        elif name == "BINARY_OP" and instruction.argrepr == "[]":  # as Python 3.14 spells a subscript
            steps.append((instruction.offset, "BINARY_SUBSCR", None))
        elif name not in _SKIPPED:
            steps.append((instruction.offset, name, value))
    found: dict[int, list[_Access]] = {}
    for at, (offset, name, holder) in enumerate(steps):
        if name.startswith(_NAME_LOADS) and (access := _access_at(steps, at, holder)):
            found.setdefault(offset, []).append(access)
    return found


def _access_at(steps: list[tuple[int, str, Any]], at: int, holder: str) -> _Access | None:
    def operand(position: int) -> _Operand | None:
        _, name, value = steps[position] if 0 <= position < len(steps) else (0, "", None)
        return _Operand(name != "LOAD_CONST", value) if name.startswith((*_NAME_LOADS, "LOAD_CONST")) else None

    def is_op(position: int, *names: str) -> bool:
        return position < len(steps) and steps[position][1] in names

    key = None
    if is_op(at + 1, "LOAD_ATTR", "LOAD_METHOD"):
        if steps[at + 1][2] not in ("get", "pop", "setdefault"):
            return _Access(holder, _Operand(False, steps[at + 1][2]), by_attribute=True)
        key = operand(at + 2)
    elif is_op(at + 1, "CONTAINS_OP"):
        key = operand(at - 1)
    elif is_op(at + 2, "BINARY_SUBSCR") or (at > 0 and steps[at - 1][2] in ("getattr", "hasattr")):
        key = operand(at + 1)
    return _Access(holder, key) if key else None
