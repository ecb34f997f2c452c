"""Finds what was recorded of one part of a written value."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.derivations import Derivation, Ingredient, Provenance
from ...model.paths import StatePath, absolute, format_path, parse_path, value_at
from ...model.recording import Recording
from ...model.trace import Attempt
from ...model.values import MISSING, Value
from ..state.identity import id_of, identical


def last_attempt(recording: Recording, task_id: str) -> Attempt | None:
    """The last that got as far as a result. When only a router is tried again, the node does not run."""
    attempts = recording.attempts(task_id) if recording.launches else ()
    return next((one for one in reversed(attempts) if one.provenance or one.calls), attempts[-1] if attempts else None)


def of_update(provenance: Provenance | None) -> Sequence[Derivation]:
    if provenance is None:
        return ()
    return (*provenance.writes, *(_copy(format_path((field,)), (field,)) for field in provenance.kept))


def narrowed(derivations: Sequence[Derivation], path: StatePath, whole: Value, given: Value) -> Derivation | None:
    """How `path` of `whole` was made by a task whose input was `given`. None if that was not recorded."""
    covering = [(len(keys), one) for one in derivations if path[: len(keys := parse_path(one.path))] == keys]
    if not covering:
        return None
    depth = max(depth for depth, _ in covering)
    found, *others = (one for length, one in covering if length == depth)
    if others:  # several Commands wrote the field
        ingredients = (replace(it, is_same=False) for one in (found, *others) for it in one.ingredients)
        return replace(found, ingredients=tuple(dict.fromkeys(ingredients)), gap="coarse")
    found = _verified(found, path[: max(depth, 1)], whole, given)
    if not (rest := path[depth:]):
        return found
    if any(ingredient.is_same for ingredient in found.ingredients):
        inner = (_inside(ingredient, rest) if ingredient.is_same else ingredient for ingredient in found.ingredients)
        return replace(found, ingredients=tuple(inner))
    item = value_at(whole, path[: depth + 1])
    for kept in found.keeps:
        holder = parse_path(kept)
        if (key := key_holding(value_at(given, holder), rest[0], item)) is not None:
            source = (*absolute(given, holder), key, *rest[1:])
            copy = replace(_copy(found.path, source), code=found.code)
            if key == rest[0] or id_of(item) is not None:
                return copy
            # It has moved, so all that arranged the list had a part in which item stands here.
            return replace(found, ingredients=(*copy.ingredients, *found.ingredients))
    return replace(found, gap=found.gap or ("coarse" if found.is_coarse else None))


def _verified(derivation: Derivation, path: StatePath, whole: Value, given: Value) -> Derivation:
    """The tracer takes a list for the state's own although a constant was put into it, or a library changed it."""
    rest = path[len(parse_path(derivation.path)) :]

    def is_changed(ingredient: Ingredient) -> bool:
        if not ingredient.is_same or ingredient.kind != "state":
            return False
        source = value_at(given, (*parse_path(ingredient.path), *rest))
        return source is not MISSING and not identical(source, value_at(whole, path))

    ingredients = (replace(it, is_same=False) if is_changed(it) else it for it in derivation.ingredients)
    return replace(derivation, ingredients=tuple(ingredients))


def key_holding(holder: Value, key: str | int, item: Value) -> str | int | None:
    """Where `holder` has `item`: at `key` if it is there, or else at its only place in a list."""
    if item is MISSING:
        return None
    if identical(value_at(holder, (key,)), item):
        return key
    places = [at for at, one in enumerate(holder) if identical(one, item)] if isinstance(holder, list) else []
    return places[0] if len(places) == 1 else None


def copied_path(derivation: Derivation) -> StatePath | None:
    """The path of the task's input, if the value is nothing but a copy of that."""
    match derivation.ingredients:
        case (Ingredient(kind="state", is_same=True, path=path),) if not derivation.gap:
            return parse_path(path)
    return None


def _copy(path: str, source: StatePath) -> Derivation:
    return Derivation(path=path, ingredients=(Ingredient(path=format_path(source), is_same=True),))


def _inside(ingredient: Ingredient, rest: StatePath) -> Ingredient:
    return replace(ingredient, path=format_path((*parse_path(ingredient.path), *rest)))
