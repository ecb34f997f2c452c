"""Stops a watched call before anything that is not known to be free of effects.

    return open(state["file"], "w")
    # {"file": "log"} -> refused: `open(state["file"], "w")` is not known to be free of effects

Calls and stores written in watched code are checked by its hooks. Python also runs code that is not written as a call:
operators, properties, validators. A profile function sees each of those start, and first runs a guarded copy of it
(a "rehearsal").
"""

import contextlib
import copy
import gc
import inspect
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from pathlib import Path
from types import CellType, FrameType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NoReturn

from .static import inert, known_code
from .static.known_code import HOOKS, Identity

MAX_STEPS = 20_000
_MAX_RANGE = 10_000_000
_REACH_DEPTH = 6
_OUR_PARTS = ("tracing", "model", "syntax_facts.py", "errors.py", "debug_log.py")  # all that the tracer may import
_OUR_PATHS = tuple(str(Path(__file__).parent.with_name(name)) for name in _OUR_PARTS)

# These take a function or class as a value, and do not call it.
_NEVER_CALL = known_code.words(
    "isinstance issubclass type id callable getattr hasattr cast partial get setdefault append add super str repr "
    "fields is_dataclass get_args get_origin get_type_hints suppress signature wraps model_validate "
    "iscoroutinefunction isclass isfunction ismethod"
)
_CALLING_CLASSES = ("builtins", "collections", "itertools", "json")  # whose constructors may take a function
_SETS_UP = ("__init__", "__post_init__", "model_post_init")


class Refused(BaseException):
    """A guarded call was stopped. It is not an Exception, so that `except Exception` lets it pass."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class EffectGuard:
    def __init__(self, rehearse: Callable[["EffectGuard", FunctionType, list[Any], dict[str, Any], Any], None]) -> None:
        self.refusal: Refused | None = None
        self._rehearse = rehearse
        self._rehearsing = False
        self._steps = 0
        self._outside = _ReachableObjects()
        self._cleared: FrameType | None = None  # has been rehearsed, with all that it calls

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or Refused(reason)
        raise self.refusal

    def step(self) -> None:
        self._steps += 1
        if self.refusal or self._steps > MAX_STEPS:
            self.refuse(f"it was still running after {MAX_STEPS:,} calls and turns of its loops")

    def admit(self, value: Any) -> None:
        """Note that `value` came from outside, so that neither it nor anything in it may change."""
        self._outside.add(value)

    def is_outside(self, value: Any) -> bool:
        return inert.is_a(value, inert.CODE) or inert.is_atom(value) or self._outside.holds(value)

    def muted(self, source: str) -> Callable[[], None]:
        if self._rehearsing:
            self.refuse(f"`{source}` prints or logs where it cannot be muted")
        return lambda: None

    def check_value(self, value: Any, source: str) -> None:
        """Runs at every hook, so a refusal is raised again as soon as any handler of the user's starts."""
        if self.refusal:
            raise self.refusal
        kind = type(value)
        if kind in inert.SCALARS or kind is dict or kind is list:
            return
        if kind is range and value[_MAX_RANGE:]:
            self.refuse(f"`{source}` is too long a range")
        advances = hasattr(kind, "__next__") or hasattr(kind, "__anext__") or inspect.iscoroutine(value)
        if advances and not known_code.is_console(value) and self._outside.holds(value):
            self.refuse(f"`{source}` is an iterator or file that outlives the call")

    def check_change(self, target: Any, source: str) -> None:
        if self.is_outside(target) or known_code.is_console(target):
            self.refuse(f"`{source}` changes an object that outlives the call")

    def check_call(
        self, identity: Identity, function: Any, args: Sequence[Any], kwargs: dict[str, Any], source: str
    ) -> None:
        if not self._is_harmless(identity, function) or (identity.name == "iter" and len(args) > 1):
            self.refuse(f"`{source}` is not known to be free of effects")
        if identity.name == "dump" or "out" in kwargs:
            self.refuse(f"`{source}` writes to its argument")
        if identity.name in _NEVER_CALL or (inert.is_a(function, type) and identity.package not in _CALLING_CLASSES):
            return
        for argument in (*args[bool(identity.owner) :], *kwargs.values()):
            self.check_value(argument, source)
            self.check_callback(argument, source)

    def check_callback(self, function: Any, source: str) -> None:
        """Library code will call `function`. If that is the user's own, the profile function will meet it."""
        if not callable(function) or inert.is_atom(function):
            return
        inner = getattr(function, "func", function) if type(function).__name__ == "partial" else function
        inner = getattr(inner, "__func__", inner)
        if type(inner) is FunctionType and not known_code.is_installed(inner.__code__.co_filename):
            return
        identity = known_code.identify(inner)
        changes = known_code.changes_first_argument(identity) or identity.name in ("next", "call", "map", "print")
        if changes or not self._is_harmless(identity, inner):
            self.refuse(f"`{source}` is handed `{identity.name}`, which is not known to be free of effects")

    def _is_harmless(self, identity: Identity, function: Any) -> bool:
        if (known_code.is_pure(identity) and identity.name != "call") or known_code.reads_settings(identity):
            return True
        if type(function) is FunctionType:
            return known_code.is_generated(function.__code__, identity.module)
        if type(function).__name__ == "_TypedDictMeta":  # calling one only makes a dict, whoever declared it
            return True
        # A class of the user's runs only its own methods, which are rehearsed, and those of its bases.
        return inert.is_a(function, type) and all(
            known_code.is_pure(known_code.identify(base))
            or not known_code.is_installed_class(base)
            or _is_model_base(base)
            for base in function.__mro__
        )

    def check_import(self, module: str) -> None:
        if module not in sys.modules:
            self.refuse(f"importing `{module}` would run its code")

    def check_context(self, manager: Any, source: str) -> None:
        if type(manager) not in (contextlib.suppress, contextlib.nullcontext):
            self.refuse(f"`with {source}` is not known to be free of effects")

    def complete(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Run a coroutine to its end without an event loop. One that has no effects has nothing to wait for."""
        try:
            coroutine.send(None)
        except StopIteration as done:
            return done.value
        with contextlib.suppress(Refused):
            coroutine.throw(refusal := Refused("it waits for something outside the call"))
        return self.refuse(refusal.reason)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        # The collector would run the finalisers of unrelated objects inside the call.
        collecting, earlier = gc.isenabled(), sys.getprofile()
        gc.disable()
        sys.setprofile(self._on_event)
        try:
            yield
        except Exception:
            if not self.refusal:
                raise
        finally:
            sys.setprofile(earlier)
            if collecting:
                gc.enable()
        if self.refusal:
            raise self.refusal

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For the tracer's own long work."""
        current = sys.getprofile()
        sys.setprofile(None)
        try:
            yield
        finally:
            sys.setprofile(current)

    def _on_event(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            code = frame.f_code
            if self._cleared is not None or code.co_filename.startswith(_OUR_PATHS):
                return
            if HOOKS in code.co_varnames or HOOKS in code.co_freevars:
                return
            module = str(frame.f_globals.get("__name__"))
            if not (known_code.is_machinery(module, code.co_filename) or known_code.is_generated(code, module)):
                self._clear(frame, module)
        elif event == "return" and frame is self._cleared:
            self._cleared = None

    def _clear(self, frame: FrameType, module: str) -> None:
        """Run a watched twin of a function that is about to start. If that has no effects, neither has the original."""
        code, values = frame.f_code, frame.f_locals
        if known_code.is_installed(code.co_filename) and module.startswith("numpy"):
            return
        if not code.co_flags & inspect.CO_OPTIMIZED or code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
            self.refuse(f"`{code.co_qualname}` cannot be checked before it runs")
        cells = tuple(CellType(values[name]) if name in values else CellType() for name in code.co_freevars)
        function = FunctionType(code, frame.f_globals, closure=cells)
        parameters = inspect.getargvalues(frame)
        args = [values[name] for name in parameters.args[: code.co_argcount]]
        kwargs = {name: values[name] for name in parameters.args[code.co_argcount :]}
        args += values[parameters.varargs] if parameters.varargs else ()
        kwargs |= values[parameters.keywords] if parameters.keywords else {}
        saved = self._outside, self._rehearsing
        self._outside, self._rehearsing = _ReachableObjects(), True
        try:
            own = None
            if code.co_name in _SETS_UP and args:
                args[0] = own = copy.copy(args[0])
                self.admit(list(inert.attributes(own).values()))
            sys.call_tracing(self._rehearse, (self, function, args, kwargs, own))
        finally:
            self._outside, self._rehearsing = saved
        self._cleared = frame


def _is_model_base(kind: type) -> bool:
    return kind.__name__ in ("Serializable", "ToolOutputMixin", "BaseMedia")


class _ReachableObjects:
    """The objects that can be reached from some roots, worked out only when it is asked."""

    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._roots: set[int] = set()
        self._found: dict[int, Any] = {}

    def add(self, root: Any) -> None:
        if not inert.is_atom(root) and id(root) not in self._roots:
            self._roots.add(id(root))
            self._waiting.append(root)

    def holds(self, value: Any) -> bool:
        level, self._waiting = self._waiting, []
        for depth in range(_REACH_DEPTH + 1):
            fresh = {id(item): item for item in level if depth == 0 or id(item) not in self._found}
            self._found.update(fresh)
            level = [part for item in fresh.values() for part in _contents(item) if type(part) not in inert.SCALARS]
        return id(value) in self._found


def _contents(value: Any) -> list[Any]:
    if inert.is_a(value, inert.CODE):
        return [vars(value)] if type(value) is ModuleType and not known_code.is_installed(_file_of(value)) else []
    items = gc.get_referents(value) if inert.size(value) is not None or type(value) is MappingProxyType else []
    return items if type(value) in inert.COLLECTIONS else [*items, inert.attributes(value), *_slots(value)]


def _slots(value: Any) -> list[Any]:
    names = inert.class_attribute(type(value), "__slots__")
    return [inert.stored_attribute(value, name) for name in names] if type(names) in (tuple, list) else []


def _file_of(module: ModuleType) -> str:
    return vars(module).get("__file__") or "<frozen >"
