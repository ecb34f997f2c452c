"""What a call in a branch that was not taken would have changed in an object passed to it.

In `if angry: escalate(plan)`, the text of `escalate` tells which keys of `plan` depend on `angry`.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from types import FunctionType
from typing import Any

from . import inert, known_code
from .named_constants import static_value
from .static_writes import PassedArgument, StaticWrite

_MAX_DEPTH = 4

Keys = tuple[Hashable, ...]


def places_changed(
    changes_of: Callable[[FunctionType], Sequence[StaticWrite]],
    caller: FunctionType,
    call: PassedArgument,
    kind: type | None,
    depth: int = _MAX_DEPTH,
) -> Iterator[Keys]:
    """Read from the callee's text, and that of its own callees. `kind` is the class that a method is looked up in."""
    callee, owner = _callee(caller, call.callee, kind)
    is_first_argument = call.place == 0 and owner is None and inert.is_a(callee, inert.CODE)
    if is_first_argument and known_code.changes_first_argument(known_code.identify(callee)):
        yield ()
    if not depth or type(callee) is not FunctionType or known_code.is_installed(callee.__code__.co_filename):
        return
    if call.place is None and owner is None:
        return
    parameters = callee.__code__.co_varnames[: callee.__code__.co_argcount]
    place = 0 if call.place is None else call.place + bool(owner) if isinstance(call.place, int) else call.place
    parameter = parameters[place] if isinstance(place, int) and place < len(parameters) else place
    for write in changes_of(callee):
        if write.name != parameter:
            continue
        if write.helper is None:
            yield write.keys or ()
        else:
            on_self = write.helper.callee[:-1] == parameters[:1]
            inner = places_changed(changes_of, callee, write.helper, owner if on_self else None, depth - 1)
            yield from {(*(write.keys or ()), *keys) for keys in inner}


def _callee(caller: FunctionType, names: tuple[str, ...], kind: type | None) -> tuple[Any, type | None]:
    """The function that `names` would call, with the class of the object that it would be bound to."""
    if len(names) > 1 and kind is None:
        holder = static_value(caller, names[:-1])
        kind = None if holder is inert.UNSEEN or inert.is_a(holder, inert.NAMESPACES) else type(holder)
    is_method = kind is not None and len(names) > 1
    found = inert.class_attribute(kind, names[-1]) if kind and is_method else static_value(caller, names)
    if type(found) is staticmethod:
        return found.__func__, None
    return found, kind if is_method else None
