"""What the state's type annotations say about the values at a path."""

import dataclasses
import enum
import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from ...debug_log import log_caught
from ...model.paths import StatePath
from ...model.values import MISSING, Json

_SAMPLES: dict[Any, Json] = {bool: True, int: 1, float: 1.0, str: "x"}
_MAX_DEPTH = 4


def options(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows: no unions, and no Annotated or NotRequired around them."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return [option for argument in arguments for option in options(argument)]
    if origin is Annotated or getattr(origin, "_name", "") in ("Required", "NotRequired", "ReadOnly"):
        return options(arguments[0])
    if type(annotation).__name__ == "TypeAliasType":
        return options(annotation.__value__)
    return [annotation]


def options_at(annotation: Any, path: StatePath) -> list[Any]:
    """Empty where the annotations say nothing."""
    found = options(annotation)
    for key in path:
        found = [option for holder in found for option in options(_inside(holder, key))]
    return [option for option in found if option not in (Any, object)]


def members(kinds: Iterable[Any]) -> list[Json]:
    """The values that Literal and Enum types list."""
    listed = (get_args(kind) if get_origin(kind) is Literal else kind if is_enum(kind) else () for kind in kinds)
    return [member.value if isinstance(member, enum.Enum) else member for group in listed for member in group]


def is_closed(kinds: Collection[Any]) -> bool:
    """Whether the types allow nothing but their members, and perhaps None."""
    return bool(members(kinds)) and all(kind is types.NoneType or members([kind]) for kind in kinds)


def sample(kinds: Iterable[Any], depth: int = 0) -> Json:
    """A small true value of the first type that has one, or MISSING."""
    return next((value for kind in kinds if (value := _sample(kind, depth)) is not MISSING), MISSING)


def is_enum(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, enum.Enum)


def is_model(kind: Any) -> bool:
    """A Pydantic model or a dataclass. Unlike a TypedDict, it insists on its fields at run time."""
    return isinstance(kind, type) and (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind))


def model_fields(kind: Any) -> dict[str, bool]:
    """What the constructor of such a class takes, and whether each must be given. Empty for any other."""
    if not is_model(kind):
        return {}
    if issubclass(kind, BaseModel):
        return {name: field.is_required() for name, field in kind.model_fields.items()}
    return {
        it.name: it.default is it.default_factory is dataclasses.MISSING for it in dataclasses.fields(kind) if it.init
    }


def defaults_of(kind: Any) -> dict[str, Any]:
    """What such a class gives the fields that are left out, as far as that is known without running its code."""
    declared = getattr(kind, "model_fields", None) or getattr(kind, "__dataclass_fields__", {})
    defaults = ((name, default_in(field)) for name, field in declared.items())
    return {name: value for name, value in defaults if value is not dataclasses.MISSING}


def default_in(field: Any) -> Any:
    """Or `dataclasses.MISSING`. A factory may have effects, so a model that is one is read rather than called."""
    factory = field.default_factory
    if factory in (list, dict, set):
        return factory()
    if is_model(factory):
        parts = defaults_of(factory)
        return parts if parts.keys() >= model_fields(factory).keys() else dataclasses.MISSING
    return dataclasses.MISSING if field.default is PydanticUndefined else field.default


def classes_within(annotations: Iterable[Any]) -> Iterator[type]:
    """Every class that these annotations mention, however deep."""
    waiting, seen = list(annotations), set()
    while waiting:
        for kind in options(waiting.pop()):
            waiting += get_args(kind) if get_origin(kind) is not Literal else ()
            if isinstance(kind, type) and kind not in seen:
                seen.add(kind)
                waiting += fields_of(kind).values()
                yield kind


@lru_cache(maxsize=512)
def fields_of(kind: type) -> Mapping[str, Any]:
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    try:
        return typing.get_type_hints(kind, include_extras=True)
    except Exception:  # a name that only a type checker can resolve
        log_caught("reading annotations")
        return {}


def _inside(holder: Any, key: str | int) -> Any:
    origin, arguments = get_origin(holder), get_args(holder)
    if isinstance(origin, type) and arguments:
        return arguments[-1] if issubclass(origin, Mapping) else arguments[0] if isinstance(key, int) else Any
    return fields_of(holder).get(str(key), Any) if isinstance(holder, type) else Any


def _sample(kind: Any, depth: int) -> Json:
    if listed := members([kind]):
        return next(filter(None, listed), listed[0])
    origin = get_origin(kind) or kind
    if not isinstance(origin, type) or depth > _MAX_DEPTH:
        return MISSING
    if origin in _SAMPLES:
        return _SAMPLES[origin]
    if fields := fields_of(origin):
        return {name: _part(fields[name], depth) for name in _required(origin, fields)}
    if issubclass(origin, Mapping):
        return {} if depth else {"x": _part(_inside(kind, "x"), depth)}
    if issubclass(origin, Collection) and not issubclass(origin, bytes):
        return [_part(_inside(kind, 0), depth)]
    return MISSING


def _part(annotation: Any, depth: int) -> Json:
    value = sample(options(annotation), depth + 1)
    return "x" if value is MISSING else value


def _required(kind: type, fields: Mapping[str, Any]) -> list[str]:
    if declared := model_fields(kind):
        # A message without its type could not be told from any other dict.
        return [name for name, must in declared.items() if must or (name == "type" and issubclass(kind, BaseModel))]
    return [name for name in fields if name in (getattr(kind, "__required_keys__", None) or fields)]
