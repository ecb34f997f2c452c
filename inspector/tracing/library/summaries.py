"""Summaries: what a built-in does with its arguments, where that is more precise than "uses all of them".

return dict(state, tries=0).get("next", "bot")
# {"next": "human", "notes": []} -> driven by next
"""

import dataclasses
import enum
import functools
import operator
import re
import string
import types
from collections.abc import Mapping
from typing import Any

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.comparisons import absent, judged, presence
from ..provenance.containers import merged
from ..provenance.origins import PayloadOrigin, join
from ..provenance.shadows import NOTHING, Seen, Shadow, TrackedObject, copy_of, record_of
from ..static import inert, known_code
from ..static.known_code import HOOKS
from .iteration_summaries import SUMMARIES, dict_of_pairs
from .observed_call import ObservedCall

_WITHOUT_ARGUMENTS = (
    *("builtins.super", "builtins.locals", "builtins.vars", "builtins.dir", "builtins.dict"),
    "langgraph.interrupt",
)


def summarise(call: ObservedCall, result: Any) -> Shadow | None:
    identity, function = call.identity, call.target.function
    name = f".{identity.name}" if identity.owner else f"{identity.package}.{identity.name}"
    if identity.name == "__call__":
        name = f"{identity.package}.{identity.owner}()"
    if (summary := SUMMARIES.get(name)) is not None:
        return summary(call, result) if call.arguments.positional or name in _WITHOUT_ARGUMENTS else None
    return _record(call, function, result) if inert.is_a(function, type) else None


def may_raise(call: ObservedCall) -> bool:
    """Whether it is fair to say that a `try` around the call tests its arguments."""
    harmless = ("len", "isinstance", "str", "bool", "get", "getattr", "hasattr", "any", "all", "Command", "Send")
    return call.identity.name not in harmless and not call.identity.owner.startswith(("str", "list"))


def builds_plain_value(function: Any) -> bool:
    """Whether this is a class whose instances are nothing but their arguments."""
    if not inert.is_a(function, type):
        return False
    marks = ("__dataclass_fields__", "__pydantic_decorators__", "__required_keys__")
    return issubclass(function, enum.Enum | BaseException | tuple) or any(
        inert.class_attribute(function, mark) is not MISSING for mark in marks
    )


def failed_lookup(call: ObservedCall, error: BaseException) -> Shadow | None:
    given = call.arguments.positional
    if isinstance(error, KeyError | AttributeError):
        if call.identity.name in ("getattr", "pop", "getitem", "__getitem__") and len(given) == 2:
            return absent(call.site.source, lookups.item(call.session, given[0], given[1], MISSING, call.site.source))
        if call.identity.owner == "itemgetter" and given:
            return absent(call.site.source, lookups.item(call.session, given[0], (NOTHING, error.args[0]), MISSING, ""))
    return None


def _record(call: ObservedCall, kind: type, result: Any) -> Shadow | None:
    """An object that keeps each argument as a field."""
    given = call.arguments
    if kind.__name__ == "Send":
        payload = given.get(1, "arg")
        carried = payload[0].whole() if payload else None
        others = (seen[0].whole() for seen in given.all() if seen is not payload)
        send = TrackedObject(join(*others, carried and PayloadOrigin((carried,), carried.stateful)))
        send.parts["arg"] = payload[0] if payload else NOTHING
        return Shadow(None, send)
    if not (kind is types.SimpleNamespace or builds_plain_value(kind)) or issubclass(kind, enum.Enum | BaseException):
        return None
    names: tuple[str, ...] = getattr(kind, "_fields", ())
    if dataclasses.is_dataclass(kind):
        names = tuple(field.name for field in dataclasses.fields(kind) if field.init)
    if len(given.positional) > len(names) or hasattr(kind, "__post_init__"):
        return None
    shadow = given.keywords(call.session)
    tracked = shadow.tracked
    assert tracked is not None
    for name, (part, _) in zip(names, given.positional, strict=False):
        tracked.put(name, part)
    if issubclass(kind, tuple):
        tracked.parts.update({at: tracked.parts[name] for at, name in enumerate(names) if name in tracked.parts})
    if tracked.base is None and not known_code.is_installed_class(kind):
        for name, default in _defaults(kind).items():
            if name not in tracked.parts and inert.is_atom(default) and inert.peek(result, name) is default:
                tracked.parts[name] = call.session.outside(f"{kind.__name__}.{name}", default, shared=False)
    if "goto" in names:
        route = (lookups.part(call.session, shadow, name, MISSING).whole() for name in ("goto", "graph"))
        tracked.origin, tracked.holds_state = join(*route), False
    return shadow


def _defaults(kind: Any) -> dict[str, Any]:
    """The defaults of a class's fields, unless code of its own may replace them."""
    if dataclasses.is_dataclass(kind):
        return {field.name: field.default for field in dataclasses.fields(kind)}
    if not hasattr(kind, "__pydantic_decorators__"):
        return {}
    runs_code = kind.__pydantic_decorators__.model_validators or kind.__pydantic_post_init__
    return {} if runs_code else {name: field.default for name, field in kind.model_fields.items()}


@SUMMARIES.of(".get")
def _get(call: ObservedCall, result: Any) -> Shadow | None:
    given = call.arguments
    owner, index, default = given.positional[0], given.get(1, "key"), given.get(2, "default")
    if index is None or not inert.is_a(owner[1], Mapping):
        return None
    stored = inert.peek(owner[1], inert.key_of(index[1]))
    if stored is not MISSING or owner[0].is_outside:
        found = lookups.item(call.session, owner, index, result, call.site.source)
        return found.also(default[0].whole()) if stored is not result and default else found
    found = lookups.item(call.session, owner, index, MISSING, call.site.source)
    return lookups.with_default(found, default[0] if default else NOTHING, result)


@SUMMARIES.of("operator.getitem", ".__getitem__")
def _getitem(call: ObservedCall, result: Any) -> Shadow:
    owner, index = call.arguments.positional
    return lookups.item(call.session, owner, index, result, call.site.source)


@SUMMARIES.of("operator.itemgetter()", "operator.attrgetter()")
def _getter(call: ObservedCall, result: Any) -> Shadow:
    keys = call.target.function.__reduce__()[1]
    found = []
    for key in keys:
        shadow, holder = call.arguments.positional[0]
        for step in key.split(".") if type(call.target.function) is operator.attrgetter else (inert.key_of(key),):
            holder = inert.peek(holder, step)
            shadow = lookups.part(call.session, shadow, step, holder, call.site.source)
        found.append(shadow.also(call.target.callee.whole() if call.target.callee.stateful else None))
    return found[0] if len(keys) == 1 else record_of(dict(enumerate(found)))


@SUMMARIES.of("builtins.getattr", "builtins.hasattr")
def _getattr(call: ObservedCall, result: Any) -> Shadow:
    owner, (name_shadow, name), *default = call.arguments.positional
    session, source, name = call.session, call.site.source, str.__str__(name)
    stored = inert.stored_attribute(owner[1], name)
    if call.identity.name == "hasattr":
        if stored is inert.UNSEEN or (stored is MISSING and inert.is_a(owner[1], dict)):
            return Shadow(join(presence(owner[0]), name_shadow.whole()))
        return Shadow(join(lookups.part(session, owner[0], name, stored, source).truth(), name_shadow.whole()))
    if default and not owner[0].is_outside and inert.is_a(owner[1], dict) and result is default[0][1]:
        return default[0][0].also(presence(owner[0]))  # a dict's keys are not its attributes
    if stored is MISSING and default and not owner[0].is_outside:
        found = lookups.with_default(lookups.part(session, owner[0], name, MISSING, source), *default[0])
    else:
        found = lookups.attribute(session, owner, name, result, source)
    return found.also(name_shadow.whole())


@SUMMARIES.of("builtins.isinstance", "builtins.type", "builtins.id", "builtins.callable", "dataclasses.is_dataclass")
def _kind(call: ObservedCall, result: Any) -> Shadow:
    first, *rest = call.arguments.positional
    origin = first[0].choice() if first[0].holds_state else first[0].whole()
    return Shadow(join(origin, *(shadow.whole() for shadow, _ in rest)))


@SUMMARIES.of("builtins.len")
def _length(call: ObservedCall, result: Any) -> Shadow | None:
    shadow, value = call.arguments.positional[0]
    return None if shadow.holds_state or inert.size(value) is None else Shadow(shadow.extent())


@SUMMARIES.of("builtins.bool", "operator.truth")
def _bool(call: ObservedCall, result: Any) -> Shadow:
    return judged(call.site.source, call.arguments.positional[0], result)


@SUMMARIES.of("langgraph.interrupt")
def _answer(call: ObservedCall, result: Any) -> Shadow:
    """The answer is given from outside, whatever state the question quoted."""
    lookups.consume(call.session, call.arguments.all(), call.site.source)  # which still counts as read
    answer = call.session.outside(call.site.source, result, shared=False)
    if answer.tracked and answer.tracked.given:
        answer.tracked.given.is_answer = True
    return answer


@SUMMARIES.of("typing.cast")
def _cast(call: ObservedCall, result: Any) -> Shadow:
    return (call.arguments.get(1, "val") or (NOTHING, None))[0]


@SUMMARIES.of("builtins.super")
def _super(call: ObservedCall, result: Any) -> Shadow | None:
    if (instance := call.arguments.get(1)) is not None:
        return instance[0]
    return call.caller.variable(call.caller.function.__code__.co_varnames[0]).shadow if call.caller else None


@SUMMARIES.of("builtins.locals", "builtins.vars", "builtins.dir", "builtins.eval", "builtins.exec")
def _namespace(call: ObservedCall, result: Any) -> Shadow | None:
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


@SUMMARIES.of("builtins.dict", "collections.OrderedDict", "types.mappingproxy", "builtins.mappingproxy")
def _dict(call: ObservedCall, result: Any) -> Shadow | None:
    given = call.arguments
    sources = given.positional
    only = sources[0] if sources and len(given.all()) == 1 else None
    if only and (tracked := only[0].tracked) and (tracked.entries_of or tracked.path == ()):
        return copy_of(tracked.entries_of or only[0])
    if any(not inert.is_a(value, Mapping) for _, value in sources):
        return dict_of_pairs(call, only, result) if only else None
    if only:
        return copy_of(only[0])
    named = [((NOTHING, name), seen) for name, seen in given.named.items()]
    return merged(call.session, [*((None, source) for source in (*sources, *given.spreads)), *named])


@SUMMARIES.of(".copy", "copy.copy", "copy.deepcopy", "dataclasses.asdict", ".model_dump", ".dict", "._asdict")
@SUMMARIES.of(".model_copy", "dataclasses.replace", "._replace")
def _copy(call: ObservedCall, result: Any) -> Shadow | None:
    shadow, value = call.arguments.positional[0]
    if shadow.tracked is None or inert.is_atom(value) or "by_alias" in call.arguments.named:
        return None
    copied = copy_of(shadow)
    assert copied.tracked is not None
    if call.identity.name.endswith("replace"):
        for name, (part, _) in call.arguments.named.items():
            copied.tracked.put(name, part)
    elif (update := call.arguments.named.get("update")) is not None and type(update[1]) is dict:
        for name, item in update[1].items():
            copied.tracked.put(name, lookups.part(call.session, update[0], name, item))
    return copied


@SUMMARIES.of(".model_validate", ".parse_obj")
def _validate(call: ObservedCall, result: Any) -> Shadow | None:
    source = call.arguments.get(1, "obj")
    return copy_of(source[0]) if source and source[0].tracked is not None else None


@SUMMARIES.of(".format", ".format_map")
def _format(call: ObservedCall, result: Any) -> Shadow | None:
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


@SUMMARIES.of("functools.partial")
def _partial(call: ObservedCall, result: Any) -> Shadow | None:
    given = call.arguments
    if given.spreads or type(given.positional[0][1]) is functools.partial:
        return None
    return record_of({key: shadow for key, (shadow, _) in (*enumerate(given.positional), *given.named.items())})


@SUMMARIES.of("collections.defaultdict", "collections.ChainMap")
def _layered(call: ObservedCall, result: Any) -> Shadow | None:
    layers = call.arguments.positional[1:] if call.identity.name == "defaultdict" else call.arguments.positional[::-1]
    if not layers or call.target.kwargs or any(type(mapping) is not dict for _, mapping in layers):
        return None
    return merged(call.session, [(None, layer) for layer in layers])


@SUMMARIES.of("asyncio.create_task", "asyncio.ensure_future", "asyncio.shield", "asyncio.wait_for")
def _task(call: ObservedCall, result: Any) -> Shadow | None:
    shadow = call.arguments.positional[0][0]
    return shadow if shadow.tracked is not None and shadow.tracked.frame is not None else None


@SUMMARIES.of("asyncio.gather")
def _gather(call: ObservedCall, result: Any) -> Shadow:
    tasks = record_of(dict(enumerate(shadow for shadow, _ in call.arguments.positional)))
    assert tasks.tracked is not None
    tasks.tracked.gathers = True
    return tasks
