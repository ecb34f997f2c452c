"""Gives the JSON of an Agent Server the types that the state's schema declares: [2020, 1, 2] becomes a date again."""

import base64
import datetime
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, Literal, get_args, get_origin

from pydantic import PydanticUserError, TypeAdapter

from ..load.field_types import fields_of, options
from .reviver import UnreadableError

_JSON = (dict, list, str, int, float, bool, type(None))


class Retyper:
    """For one field. Call it under `sealed()`: building a model runs its validators."""

    def __init__(self) -> None:
        self.is_certain = True  # False once it has met a value whose type the schema leaves open

    def restore(self, annotation: Any, value: Any) -> Any:
        """A value that fits no declared type is left alone, since LangGraph does not enforce them."""
        if type(value) not in _JSON:
            return value  # a message or a document
        kinds = [kind for kind in options(annotation) if kind not in (Any, object)]
        if value is None:
            if kinds == [float]:
                raise UnreadableError("may have been NaN or infinite, which an Agent Server gives as null")
            return None
        fitting = []
        for kind in sorted(kinds, key=lambda kind: _class_of(kind) not in (type(value), Literal)):
            try:
                fitting.append(self._as(kind, value))
            except (ValueError, TypeError, ArithmeticError):
                continue
        if len({type(one) for one in fitting}) != 1 and isinstance(value, dict | list):
            self.is_certain = False
        return fitting[0] if fitting else value

    def _as(self, kind: Any, value: Any) -> Any:
        origin, arguments = _class_of(kind), get_args(kind)
        if not isinstance(origin, type) or origin in (str, int, float, bool, type(None)):
            if isinstance(value, dict | list):
                raise TypeError(kind)
            return value
        if origin in (datetime.date, datetime.timedelta) and isinstance(value, list):
            return origin(*value)
        if origin is bytes:
            return base64.b64decode(value, validate=True)
        if isinstance(value, dict):
            fields, item = fields_of(origin), arguments[-1] if arguments and issubclass(origin, Mapping) else Any
            value = {key: self.restore(fields.get(key, item), one) for key, one in value.items()}
            if issubclass(origin, Mapping):
                has_keys = arguments and issubclass(type(arguments[0]), type) and arguments[0] not in (str, Any, object)
                return {_adapter(arguments[0]).validate_python(k): v for k, v in value.items()} if has_keys else value
        elif isinstance(value, list) and issubclass(origin, Collection):
            is_fixed = origin is tuple and len(arguments) == len(value) and ... not in arguments
            kinds = arguments if is_fixed else [arguments[0] if arguments else Any] * len(value)
            value = [self.restore(one, item) for one, item in zip(kinds, value, strict=True)]
            return value if isinstance(value, origin) else _adapter(origin).validate_python(value)
        return _adapter(kind).validate_python(value)


def _class_of(kind: Any) -> Any:
    return get_origin(kind) or kind


@lru_cache(maxsize=256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(kind)
    except PydanticUserError as error:  # a class that Pydantic cannot build
        raise TypeError(kind) from error
