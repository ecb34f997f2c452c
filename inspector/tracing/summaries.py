"""What built-in functions do with their arguments, where that is more precise than "uses all of them"."""

import dataclasses
import enum
import functools
import operator
import re
import string
import types
from collections.abc import Callable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

from ..model.values import MISSING
from . import lookups, plain
from .frames import HOOKS
from .logic import judged, presence, settle
from .origins import join
from .shadows import NOTHING, Elements, Seen, Shadow, Thing, copy_of, record_of
from .sites import absent, merged

if TYPE_CHECKING:
    from .calls import Call

Summary: TypeAlias = Callable[["Call", Any], Shadow | None]

_MAX_ITEMS = 200
_summaries: dict[str, Summary] = {}


def _summary(*names: str) -> Callable[[Summary], Summary]:
    """Register a summary for functions, named with their package, and for methods, named with a leading dot."""

    def register(summary: Summary) -> Summary:
        _summaries.update(dict.fromkeys(names, summary))
        return summary

    return register


def summarise(call: "Call", result: Any) -> Shadow | None:
    identity, function = call.identity, call.target.function
    name = f".{identity.name}" if identity.owner else f"{identity.package}.{identity.name}"
    if identity.name == "__call__":
        name = f"{identity.package}.{identity.owner}()"
    if (summary := _summaries.get(name)) is not None:
        return summary(call, result) if call.arguments.positional or name in _WITHOUT_ARGUMENTS else None
    return _record(call, function, result) if plain.is_a(function, type) else None


def may_raise(call: "Call") -> bool:
    """Whether it is fair to say that a `try` around the call tests its arguments."""
    harmless = ("len", "isinstance", "str", "bool", "get", "getattr", "hasattr", "any", "all", "Command", "Send")
    return call.identity.name not in harmless and not call.identity.owner.startswith(("str", "list"))


def builds_plain_value(function: Any) -> bool:
    """Whether this is a class whose instances are nothing but their arguments."""
    if not plain.is_a(function, type):
        return False
    marks = ("__dataclass_fields__", "__pydantic_fields__", "__required_keys__")
    return issubclass(function, enum.Enum | BaseException | tuple) or any(
        plain.class_attribute(function, mark) is not MISSING for mark in marks
    )


def failed_lookup(call: "Call", error: BaseException) -> Shadow | None:
    given = call.arguments.positional
    if isinstance(error, KeyError | AttributeError):
        if call.identity.name in ("getattr", "pop", "getitem", "__getitem__") and len(given) == 2:
            return absent(call.site.source, lookups.item(call.session, given[0], given[1], MISSING, call.site.source))
        if call.identity.owner == "itemgetter" and given:
            return absent(call.site.source, lookups.item(call.session, given[0], (NOTHING, error.args[0]), MISSING, ""))
    return None


def _record(call: "Call", kind: type, result: Any) -> Shadow | None:
    """An object that keeps each argument as a field."""
    given = call.arguments
    if kind.__name__ == "Send":
        return Shadow(None, Thing(join(*(shadow.whole() for shadow, _ in given.all()))))
    if not (kind is types.SimpleNamespace or builds_plain_value(kind)) or issubclass(kind, enum.Enum | BaseException):
        return None
    names: tuple[str, ...] = getattr(kind, "_fields", ())
    if dataclasses.is_dataclass(kind):
        names = tuple(field.name for field in dataclasses.fields(kind) if field.init)
    if len(given.positional) > len(names) or hasattr(kind, "__post_init__"):
        return None
    shadow = given.keywords(call.session)
    thing = shadow.thing
    assert thing is not None
    for name, (part, _) in zip(names, given.positional, strict=False):
        thing.put(name, part)
    if issubclass(kind, tuple):
        thing.parts.update({at: thing.parts[name] for at, name in enumerate(names) if name in thing.parts})
    if "goto" in names:
        route = (lookups.part(call.session, shadow, name, MISSING).whole() for name in ("goto", "graph"))
        thing.origin, thing.holds_state = join(*route), False
    return shadow


@_summary(".get")
def _get(call: "Call", result: Any) -> Shadow | None:
    given = call.arguments
    owner, index, default = given.positional[0], given.get(1, "key"), given.get(2, "default")
    if index is None or not plain.is_a(owner[1], Mapping):
        return None
    stored = plain.peek(owner[1], plain.key_of(index[1]))
    is_outside = owner[0].thing is not None and owner[0].thing.label is not None
    if stored is not MISSING or is_outside:
        found = lookups.item(call.session, owner, index, result, call.site.source)
        return found.also(default[0].whole()) if stored is not result and default else found
    found = lookups.item(call.session, owner, index, MISSING, call.site.source)
    return lookups.with_default(found, default[0] if default else NOTHING)


@_summary("operator.getitem", ".__getitem__")
def _getitem(call: "Call", result: Any) -> Shadow:
    owner, index = call.arguments.positional
    return lookups.item(call.session, owner, index, result, call.site.source)


@_summary("operator.itemgetter()", "operator.attrgetter()")
def _getter(call: "Call", result: Any) -> Shadow:
    keys = call.target.function.__reduce__()[1]
    found = []
    for key in keys:
        shadow, holder = call.arguments.positional[0]
        for step in key.split(".") if type(call.target.function) is operator.attrgetter else (plain.key_of(key),):
            holder = plain.peek(holder, step)
            shadow = lookups.part(call.session, shadow, step, holder, call.site.source)
        found.append(shadow.also(call.target.callee.whole() if call.target.callee.stateful else None))
    return found[0] if len(keys) == 1 else record_of(dict(enumerate(found)))


@_summary("builtins.getattr", "builtins.hasattr")
def _getattr(call: "Call", result: Any) -> Shadow:
    owner, (name_shadow, name), *default = call.arguments.positional
    session, source, name = call.session, call.site.source, str.__str__(name)
    stored = plain.stored_attribute(owner[1], name)
    if call.identity.name == "hasattr":
        if stored is plain.UNSEEN or (stored is MISSING and plain.is_a(owner[1], dict)):
            return Shadow(join(presence(owner[0]), name_shadow.whole()))
        return Shadow(join(lookups.part(session, owner[0], name, stored, source).truth(), name_shadow.whole()))
    is_outside = owner[0].thing is not None and owner[0].thing.label is not None
    if default and not is_outside and plain.is_a(owner[1], dict) and result is default[0][1]:
        return default[0][0].also(presence(owner[0]))  # a dict's keys are not its attributes
    if stored is MISSING and default and not is_outside:
        found = lookups.with_default(lookups.part(session, owner[0], name, MISSING, source), default[0][0])
    else:
        found = lookups.attribute(session, owner, name, result, source)
    return found.also(name_shadow.whole())


@_summary("builtins.isinstance", "builtins.type", "builtins.id", "builtins.callable", "dataclasses.is_dataclass")
def _kind(call: "Call", result: Any) -> Shadow:
    first, *rest = call.arguments.positional
    origin = first[0].choice() if first[0].holds_state else first[0].whole()
    return Shadow(join(origin, *(shadow.whole() for shadow, _ in rest)))


@_summary("builtins.len")
def _length(call: "Call", result: Any) -> Shadow | None:
    shadow, value = call.arguments.positional[0]
    return None if shadow.holds_state or plain.size(value) is None else Shadow(shadow.extent())


@_summary("builtins.bool", "operator.truth")
def _bool(call: "Call", result: Any) -> Shadow:
    return judged(call.site.source, call.arguments.positional[0], result)


@_summary("typing.cast")
def _cast(call: "Call", result: Any) -> Shadow:
    return (call.arguments.get(1, "val") or (NOTHING, None))[0]


@_summary("builtins.super")
def _super(call: "Call", result: Any) -> Shadow | None:
    if (instance := call.arguments.get(1)) is not None:
        return instance[0]
    return call.caller.variable(call.caller.function.__code__.co_varnames[0]).shadow if call.caller else None


@_summary("builtins.locals", "builtins.vars", "builtins.dir", "builtins.eval", "builtins.exec")
def _namespace(call: "Call", result: Any) -> Shadow | None:
    given, name = call.arguments.positional, call.identity.name
    if given and name == "vars":
        return given[0][0]
    if len(given) > (name in ("eval", "exec")):
        return None
    if name == "dir" and HOOKS in result:
        result.remove(HOOKS)
    elif name in ("locals", "vars"):
        result.pop(HOOKS, None)
    return Shadow(call.session.unknown(f"`{call.site.source}` can reach any variable."))


@_summary("builtins.dict", "collections.OrderedDict", "types.mappingproxy", "builtins.mappingproxy")
def _dict(call: "Call", result: Any) -> Shadow | None:
    given = call.arguments
    sources = given.positional
    if len(given.all()) == 1 and sources and (thing := sources[0][0].thing) and (thing.entries_of or thing.path == ()):
        return copy_of(thing.entries_of or sources[0][0])
    if any(not plain.is_a(value, Mapping) for _, value in sources):
        return None
    if len(given.all()) == 1 and sources:
        return copy_of(sources[0][0])
    named = [((NOTHING, name), seen) for name, seen in given.named.items()]
    return merged(call.session, [*((None, source) for source in (*sources, *given.spreads)), *named])


@_summary(".copy", "copy.copy", "copy.deepcopy", "dataclasses.asdict", ".model_dump", ".dict", "._asdict")
@_summary(".model_copy", "dataclasses.replace", "._replace")
def _copy(call: "Call", result: Any) -> Shadow | None:
    shadow, value = call.arguments.positional[0]
    if shadow.thing is None or plain.is_atom(value) or "by_alias" in call.arguments.named:
        return None
    copied = copy_of(shadow)
    assert copied.thing is not None
    if call.identity.name.endswith("replace"):
        for name, (part, _) in call.arguments.named.items():
            copied.thing.put(name, part)
    elif (update := call.arguments.named.get("update")) is not None and type(update[1]) is dict:
        for name, item in update[1].items():
            copied.thing.put(name, lookups.part(call.session, update[0], name, item))
    return copied


@_summary(".model_validate", ".parse_obj")
def _validate(call: "Call", result: Any) -> Shadow | None:
    source = call.arguments.get(1, "obj")
    return copy_of(source[0]) if source and source[0].thing is not None else None


@_summary("builtins.list", "builtins.tuple", "builtins.iter", "builtins.reversed", "builtins.set", "builtins.frozenset")
def _sequence(call: "Call", result: Any) -> Shadow | None:
    (shadow, value), *rest = call.arguments.positional
    name, size = call.identity.name, plain.size(value)
    if rest or shadow.thing is None:
        return None
    if shadow.holds_state and (plain.is_a(value, dict) or shadow.thing.is_keys):
        return _keys(call, result)
    if name.endswith("set") or not (plain.is_a(value, plain.SEQUENCES) or shadow.thing.elements or shadow.thing.last):
        return None
    if size is None:
        return None if name == "reversed" or shadow.thing.taken else shadow if name == "iter" else copy_of(shadow)
    if name == "reversed":
        return copy_of(shadow, range(-1, -size - 1, -1), size)
    return copy_of(shadow, range(size), size) if name == "iter" else copy_of(shadow)


def iterator(elements: Elements, *sources: Shadow) -> Shadow:
    thing = Thing(join(*(source.whole() for source in sources)), join(*(source.extent() for source in sources)))
    thing.elements, thing.holds_state = elements, any(source.holds_state for source in sources)
    return Shadow(None, thing)


@_summary(".keys")
def _keys(call: "Call", result: Any) -> Shadow | None:
    shadow, session = call.arguments.positional[0][0], call.session
    if shadow.thing is None:
        return None
    keys = iterator(lambda _, key: lookups.key_shadow(session, shadow, key), shadow)
    assert keys.thing is not None
    keys.thing.is_keys, keys.thing.base = True, shadow
    return keys


@_summary(".items", ".values")
def _entries(call: "Call", result: Any) -> Shadow | None:
    (shadow, mapping), session = call.arguments.positional[0], call.session
    if not plain.is_a(mapping, dict) or shadow.thing is None:
        return None
    keys = list(map(plain.key_of, islice(dict.keys(mapping), _MAX_ITEMS)))

    def value_at(position: int, value: Any) -> Shadow:
        return lookups.part(session, shadow, keys[position] if position < len(keys) else plain.UNSEEN, value)

    def entry_at(position: int, entry: Any) -> Shadow:
        key, value = entry if type(entry) is tuple and len(entry) == 2 else (plain.UNSEEN, plain.UNSEEN)
        return record_of({0: lookups.key_shadow(session, shadow, key), 1: value_at(position, value)})

    view = iterator(value_at if call.identity.name == "values" else entry_at, shadow)
    if view.thing is not None and call.identity.name == "items":
        view.thing.entries_of = shadow
    return view


@_summary("builtins.enumerate", "builtins.zip")
def _in_step(call: "Call", result: Any) -> Shadow:
    given, session = call.arguments, call.session
    sources = given.positional if call.identity.name == "zip" else given.positional[:1]
    columns = [lookups.elements(session, *source) for source in sources]
    if call.identity.name == "enumerate":
        start = (given.get(1, "start") or (NOTHING, 0))[0]
        columns.insert(0, lambda *_: start)

    def row_at(position: int, row: Any) -> Shadow:
        cells = row if type(row) is tuple and len(row) == len(columns) else [plain.UNSEEN] * len(columns)
        return record_of({at: column(position, cells[at]) for at, column in enumerate(columns)})

    return iterator(row_at, *(shadow for shadow, _ in sources))


@_summary("builtins.next")
def _next(call: "Call", result: Any) -> Shadow | None:
    (shadow, source), *default = call.arguments.positional
    thing = shadow.thing
    if thing is not None and thing.label is not None:
        call.session.changed(shadow, source, call.site)
        return call.session.outside(call.site.source, result, shared=False).also(shadow.via)
    if thing is None:
        return None
    ended = bool(default) and result is default[0][1]
    if ended and (type(source) is not types.GeneratorType or source.gi_frame is None):
        return default[0][0].also(shadow.extent())
    if thing.last is not None:
        return thing.last.also(join(shadow.via, thing.extent))
    found = lookups.elements(call.session, shadow, source)(0, result)
    thing.taken += 1
    return found


@_summary("builtins.any", "builtins.all")
def _any_or_all(call: "Call", result: Any) -> Shadow | None:
    shadow, items = call.arguments.positional[0]
    thing, source = shadow.thing, call.site.source
    stops_on = call.identity.name == "any"
    stopped = result == stops_on
    if thing is None:
        return None
    if thing.last is not None:
        if stopped:
            return _truth(thing.last, result).also(shadow.via)
        parts = [_truth(part, result) for part in thing.parts.values()]
        return settle(parts[:-1], parts[-1] if parts else NOTHING, False).also(join(shadow.extent(), thing.shift))
    if not (type(items) in (list, tuple) or type(items).__name__ == "dict_values") or len(items) > _MAX_ITEMS:
        return None
    nth, judgements = lookups.elements(call.session, shadow, items), []
    for position, item in enumerate(items):
        if (truth := plain.truth(item)) is None:
            return None
        judgements.append(judged(source, (nth(position, item), item), truth))
        if truth == stops_on:
            break
    settled = settle(judgements[:-1], judgements[-1] if judgements else NOTHING, stopped)
    return settled if stopped else settled.also(shadow.extent())


def _truth(shadow: Shadow, result: bool) -> Shadow:
    read = shadow.thing.read if shadow.thing else None
    if read is None:
        return Shadow(shadow.truth(), None, shadow.checks)
    return judged(read.source(), (shadow, result), result)


@_summary(".format", ".format_map")
def _format(call: "Call", result: Any) -> Shadow | None:
    """A template that is filled from the whole state uses only the fields that it names."""
    (template_shadow, template), *rest = call.arguments.positional
    given: list[Seen] = rest if call.identity.name == "format_map" else call.arguments.spreads
    if type(template) is not str or len(given) != 1 or not given[0][0].holds_state:
        return None
    shadow, mapping = given[0]
    names = {re.split(r"[.\[]", name)[0] for _, name, _, _ in string.Formatter().parse(template) if name}
    used = [lookups.part(call.session, shadow, name, mapping[name]) for name in sorted(names) if name in mapping]
    others = (seen[0] for seen in call.arguments.all() if seen[0] is not shadow)
    return Shadow(join(template_shadow.whole(), *(part.whole() for part in (*used, *others))))


@_summary("functools.partial")
def _partial(call: "Call", result: Any) -> Shadow | None:
    given = call.arguments
    if given.spreads or type(given.positional[0][1]) is functools.partial:
        return None
    return record_of({key: shadow for key, (shadow, _) in (*enumerate(given.positional), *given.named.items())})


_WITHOUT_ARGUMENTS = ("builtins.super", "builtins.locals", "builtins.vars", "builtins.dir", "builtins.dict")
