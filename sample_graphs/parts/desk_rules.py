"""What the offline model says at the help desk. It knows which agent it is only from the tools that it is offered."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from sample_graphs.parts.rules import Tool, is_about_name, respond, search_terms

Charge = dict[str, Any]

_CHARGE_ID = re.compile(r"\bC-?(\d+)", re.I)
_MONEY = re.compile(r"(?<!battery )charge|refund|money back|\bbill|receipt|paid|spent|my rides|\bC-?\d+", re.I)
_POLICY = re.compile(r"^(how|when) (do|does|can)\b|policy", re.I)
_DOUBLE = re.compile(r"twice|double|duplicate|two times", re.I)
_WANTS_REFUND = re.compile(r"refund|money back|pay.*back", re.I)
_WHICH = "Which one shall I refund?"
_OFFER = "I can answer questions about bikes, stations and prices, or look into a charge."
_SMALL_TALK = {
    r"\b(thanks?|cheers|great|perfect|ok|okay)\b": "You're welcome. Enjoy the ride!",
    r"\b(bye|goodbye|no|nothing|never mind)\b": "All right. Ride safely!",
    r"\b(hi|hello|hey|help|good morning)\b": f"Hello! {_OFFER}",
}


def respond_at_desk(messages: Sequence[BaseMessage], tools: Sequence[Tool], must_call: bool) -> AIMessage:
    asked_at = max((at for at, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    request = messages[asked_at].text
    results = [message for message in messages[asked_at:] if isinstance(message, ToolMessage)]
    is_billing = any(tool["name"] == "refund" for tool in tools)
    was_asked_which = messages[asked_at - 1].text.endswith(_WHICH)
    is_choice = was_asked_which and re.search(r"day|ride|first|last|both|\ball\b|harbour|park|river", request, re.I)

    if is_choice or (_MONEY.search(request) and not _POLICY.search(request)):
        if not is_billing:
            return _calling(messages, "Let me pass you to billing.", "transfer_to_billing", {})
        return _settle(messages, request, results, wants_refund=was_asked_which or bool(_WANTS_REFUND.search(request)))
    if is_about_name(request):
        return respond(messages, (), must_call=False)
    for cue, reply in _SMALL_TALK.items():
        if re.search(cue, request, re.I) and len(search_terms(request).split()) <= 3 and "?" not in request:
            return AIMessage(reply)
    if is_billing:
        return _calling(messages, "That is one for the front desk.", "transfer_to_front_desk", {})
    if found := next((result.text for result in results if result.name == "search_help"), ""):
        return AIMessage(f"Sorry, I don't know. {_OFFER}" if found.startswith("No article") else found)
    return _calling(messages, "", "search_help", {"query": search_terms(request)})


def _settle(
    messages: Sequence[BaseMessage], request: str, results: Sequence[ToolMessage], *, wants_refund: bool
) -> AIMessage:
    """Billing looks at the charges, refunds those that are meant, and says how that went."""
    if refunds := [result for result in results if result.name == "refund"]:
        return AIMessage(" ".join(dict.fromkeys(map(_outcome, refunds))))
    listed = next((result.text for result in results if result.name == "list_charges"), None)
    if listed is None:
        return _calling(messages, "", "list_charges", {})
    charges = json.loads(listed)
    bill = "; ".join(f"{one['euros']:.2f} euros for {one['ride']} ({one['id']})" for one in charges)
    is_double = bool(_DOUBLE.search(request))
    meant = _doubles(charges) if is_double else _named(charges, request) if wants_refund else []
    if not meant:
        opening = "I see no double charge. You paid" if is_double else "This week you paid"
        return AIMessage(f"{opening} {bill}. {_WHICH if wants_refund else ''}".strip())
    history = "\n".join(message.text for message in messages if isinstance(message, ToolMessage))
    due = [one for one in meant if not re.search(rf"Refunded \S+ euros of {one['id']}", history)]
    if not due:
        return AIMessage("I have already refunded that. It can take three days to reach your card.")
    remark = f"You're right: {due[0]['ride']} was charged twice." if is_double else ""
    return _calling(messages, remark, "refund", *({"charge": one["id"], "euros": one["euros"]} for one in due))


def _doubles(charges: list[Charge]) -> list[Charge]:
    return [one for at, one in enumerate(charges) if any(one["ride"] == other["ride"] for other in charges[:at])]


def _named(charges: list[Charge], request: str) -> list[Charge]:
    if numbers := _CHARGE_ID.findall(request):
        return [one for one in charges if one["id"].removeprefix("C-") in numbers]
    words = set(re.findall(r"[a-z]+", request.lower()))
    if words & {"all", "both", "everything"}:
        return charges
    for one in reversed(charges):
        day, *_, place = re.findall(r"[a-z]+", one["ride"].lower())
        if words & {day, place, "last", "latest"}:
            return [one]
    return charges[:1] if "first" in words else []


def _outcome(result: ToolMessage) -> str:
    if done := re.search(r"Refunded (\S+ euros) of (\S+)\.$", result.text):
        return f"{done[1]} for {done[2]} are on their way back to your card."
    if "rejected" in result.text or result.status == "error":
        reason = result.text.partition("with reason: ")[2].rstrip(".")
        return f"Sorry, a refund was not approved{': ' if reason else ''}{reason}."
    return result.text.splitlines()[-1]


def _calling(messages: Sequence[BaseMessage], remark: str, tool: str, *arguments: dict[str, Any]) -> AIMessage:
    calls = [{"name": tool, "args": one, "id": f"call_{len(messages)}_{at}"} for at, one in enumerate(arguments)]
    return AIMessage(remark, tool_calls=calls)
