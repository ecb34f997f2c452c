"""The standard human-in-the-loop requests, and the answers that they take.

LangChain's middleware asks about all of a reply's tool calls at once, or about each alone. LangGraph's older
`HumanInterrupt` has other names for the same four decisions. Here a decision is always in LangChain's form:

    approve, reject: too much   ->   [{"type": "approve"}, {"type": "reject", "message": "too much"}]
"""

import json
import re
from contextlib import suppress
from typing import Final, Literal, NamedTuple

from ..errors import InputError
from ..model.previews import fits, literal
from ..model.runs import Interrupt
from ..model.values import Json, Value, to_json

# Each decision, with its type in a HumanResponse and the flag that allows it.
_OLDER: Final = {
    "approve": ("accept", "allow_accept"),
    "edit": ("edit", "allow_edit"),
    "reject": ("ignore", "allow_ignore"),
    "respond": ("response", "allow_respond"),
}
_ALIASES: Final = {older: kind for kind, (older, _) in _OLDER.items()}
_SPELLED: Final = {"edit": 'edit: {"ARGUMENT": VALUE}', "respond": "respond: TEXT"}
_WIDTH = 120  # of one argument
_NEXT_DECISION = re.compile(r",\s*(?=(?:approve|edit|reject|respond)\s*(?:[:,]|$))", re.I)


class ReviewedCall(NamedTuple):
    name: str
    arguments: dict[str, Json]
    allowed: tuple[str, ...]  # of approve, edit, reject and respond
    description: str

    def spelled(self) -> str:
        arguments = (f"{name}={literal(value, _WIDTH)}" for name, value in self.arguments.items())
        return f"{self.name}({', '.join(arguments)})"

    @property
    def is_spelled_whole(self) -> bool:
        return all(fits(value, _WIDTH) for value in self.arguments.values())


class Review(NamedTuple):
    form: Literal["batched", "per_call", "older"]
    calls: list[ReviewedCall]

    @property
    def takes_reasons(self) -> bool:
        return self.form != "older"

    @property
    def accepted(self) -> str:
        """What may be answered, as a sentence."""
        spelled = _SPELLED | ({"reject": "reject[: REASON]"} if self.takes_reasons else {})
        each = (f"{call.name} takes {' | '.join(spelled.get(it, it) for it in call.allowed)}" for call in self.calls)
        several = f" Give one decision for all {len(self.calls)} calls, or one each with commas between."
        return f"{'; '.join(dict.fromkeys(each))}.{several * (len(self.calls) > 1)}"


def review_of(asked: Interrupt) -> Review | None:
    """None for a question of the graph's own making."""
    match to_json(asked.value):
        case {"action_requests": [*requests], "review_configs": [*configs]}:
            allowed = {it.get("action_name"): it.get("allowed_decisions") for it in configs if isinstance(it, dict)}
            named = (it if isinstance(it, dict) else {} for it in requests)
            calls = [_call(it.get("name"), it, allowed.get(it.get("name")), it) for it in named]
            form: Literal["batched", "per_call", "older"] = "batched"
        case {"type": "tool_approval", "name": name} as request:
            form, calls = "per_call", [_call(name, request, _allowed_by(asked.response_schema), request)]
        case value:
            form, calls = "older", list(map(_older_call, value if isinstance(value, list) else [value]))
    return Review(form, list(filter(None, calls))) if calls and all(calls) else None


def answer_to(asked: Interrupt, given: Json) -> Json:
    """The value to resume with. Raises InputError for one that a standard request cannot take."""
    review = review_of(asked)
    if review is None:
        return given
    items, count = _items(given), len(review.calls)
    try:
        if isinstance(given, str) and len(items) == 1:
            if count > 1 and given.strip().lower().startswith("edit"):
                raise ValueError("an edit is of one call, so each call needs its own decision")
            items *= count
        if len(items) != count:
            raise ValueError(f"{count} decisions are needed" if count > 1 else "one decision is needed")
        decisions = [_decision(item, call) for item, call in zip(items, review.calls, strict=True)]
    except ValueError as error:
        cause = f"{literal(given)} is no answer to this approval: {error}. Nothing was stored."
        raise InputError(cause, review.accepted) from None
    if review.form == "older":
        responses = list(map(_as_older, decisions))
        return responses[0] if isinstance(given, dict) and isinstance(asked.value, dict) else responses
    if review.form == "per_call":
        return decisions[0]
    return (given if isinstance(given, dict) and "decisions" in given else {}) | {"decisions": decisions}


def _call(name: Json, action: dict[str, Json], allowed: Json, request: dict[str, Json]) -> ReviewedCall | None:
    kinds = tuple(kind for kind in _OLDER if isinstance(allowed, list) and kind in allowed)
    if not (isinstance(name, str) and isinstance(action.get("args"), dict) and kinds):
        return None
    # The middleware's own description ends by repeating the call.
    description = str(request.get("description") or "").partition(f"\n\nTool: {name}\nArgs: ")[0]
    return ReviewedCall(name, action["args"], kinds, description)


def _older_call(request: Json) -> ReviewedCall | None:
    match request:
        case {"action_request": dict(action), "config": dict(flags)}:
            allowed = [kind for kind, (_, flag) in _OLDER.items() if flags.get(flag)]
            return _call(action.get("action"), action, allowed, request)
    return None


def _allowed_by(schema: Value) -> list[str]:
    match schema:
        case {"discriminator": {"mapping": dict(kinds)}}:
            return list(kinds)
        case {"properties": {"type": {"const": str(kind)}}}:
            return [kind]
    return list(_OLDER)  # LangGraph itself checks the answer against the schema


def _items(given: Json) -> list[Json]:
    match given:
        case str():
            return list(_NEXT_DECISION.split(given))
        case {"decisions": [*items]} | [*items]:
            return items
    return [given]


def _decision(item: Json, call: ReviewedCall) -> dict[str, Json]:
    decision = _from_words(item, call) if isinstance(item, str) else item
    kind = decision.get("type") if isinstance(decision, dict) else None
    if not isinstance(kind, str) or _ALIASES.get(kind, kind) not in _OLDER:
        raise ValueError("it names no decision")
    decision = decision | {"type": _ALIASES.get(kind, kind)}
    if decision["type"] not in call.allowed:
        raise ValueError(f"{call.name} does not allow {kind}")
    match decision:
        case {"type": "edit", "edited_action": {"name": str(), "args": dict()}}:
            pass
        case {"type": "edit", "args": {"action": str(name), "args": dict(arguments)}}:
            return edit_decision(name, arguments)
        case {"type": "edit"}:
            raise ValueError("an edit needs the tool's name and its new arguments")
        case {"type": "respond", "args": str(text)}:
            return {"type": "respond", "message": text}
        case {"type": "respond"} if not isinstance(decision.get("message"), str):
            raise ValueError("a response needs its text")
    return dict(decision)


def edit_decision(name: str, arguments: Json) -> dict[str, Json]:
    return {"type": "edit", "edited_action": {"name": name, "args": arguments}}


def _from_words(words: str, call: ReviewedCall) -> dict[str, Json]:
    """`edit: {...}` names only the arguments that change."""
    kind, _, detail = (part.strip() for part in words.partition(":"))
    if kind.lower() != "edit":
        return {"type": kind.lower()} | ({"message": detail} if detail else {})
    with suppress(ValueError, TypeError):
        return edit_decision(call.name, call.arguments | json.loads(detail))
    raise ValueError("an edit needs a JSON object of the arguments to change")


def _as_older(decision: dict[str, Json]) -> dict[str, Json]:
    detail = decision.get("message") if decision["type"] == "respond" else decision.get("args")
    if decision["type"] == "edit":
        detail = {"action": decision["edited_action"]["name"], "args": decision["edited_action"]["args"]}
    return {"type": _OLDER[decision["type"]][0], "args": detail}
