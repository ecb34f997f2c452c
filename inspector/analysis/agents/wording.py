"""An account in words: the sentence, and the few words for its edge."""

from collections.abc import Sequence
from itertools import groupby

from ...model.decisions import Account, Act, Cause, Decision, Limit
from ...model.previews import CUT, fits, literal, shortened
from ...model.runs import EDIT
from ...model.topology import END, START
from ...model.values import Value
from ..routing.clauses import Phrase, Phrases, joined, node_phrase, words
from .langchain_agent import middleware_of

_MAX_CALLS = 4
_MAX_ARGUMENTS = 4
_ARGUMENT_WIDTH = 48
_QUOTE_WIDTH = 140
_OTHER_AUTHORS = {START: "The input", EDIT: "An edit", "model": "A middleware around the model"}
_JUMPS = {"end": "ended the run", "model": "sent the run to the model", "tools": "sent the run to the tools", "on": ""}
_LABELS = {
    "called": "called {}",
    "answered": "no tool call",
    "cut_off": "reply cut off",
    "unanswered": "model failed",
    "garbled": "unreadable call of {}",
    "out_of_steps": "out of steps",
    "structured": "structured response",
    "misshapen": "invalid {}",
    "unstructured": "no structured response",
    "responded": "{} answered for",
    "returned_directly": "{} returns directly",
    "not_alone": "{} not called alone",
    "handed_over": "{}",
    "forwarded": "{}",
    "outrun": "{} not followed",
    "routed": "{}",
    "resumed": "active agent",
    "defaulted": "default agent",
}


def told(decision: Decision, account: Account, because: Phrases) -> Phrases:
    """Without its last full stop. `because` holds the tests of the user's own tool or middleware."""
    sentences: list[Phrases] = []
    for _, alike in groupby(account.acts, lambda act: (act.kind, act.by, act.text and act.text.value, act.instead)):
        acts = list(alike)
        if acts[0].kind in ("handed_over", "outrun", "routed", "forwarded") and sentences:
            sentences[-1] += [words(", which"), *_predicate(acts[0], decision, account)]
        else:
            sentences.append(_sentence(acts, decision, account, has_reason=bool(because)))
    last = account.acts[-1].kind
    if because and last != "outrun":
        sentences[-1] += [words(": "), *because]
    elif account.outcome == "model" and last != "jumped":
        sentences[-1].append(words(", so the model goes on"))
    elif account.outcome == "end" and last in ("returned", "failed"):
        sentences[-1].append(words(", and the run ended there"))
    return joined(sentences, ". ")


def label_of(account: Account) -> str:
    """Of the acts, the last is the nearest to the route."""
    last = account.acts[-1]
    if last.limits:
        return f"{last.limits[0].name} {last.limits[0].allowed} reached"
    if last.kind in ("passed", "jumped"):
        return "" if last.kind == "passed" else f"jump to {account.outcome}"
    tools = ", ".join(dict.fromkeys(act.tool for act in account.acts if act.kind == last.kind))
    return _LABELS.get(last.kind, f"{{}} {last.kind}").format(tools)


def call_text(name: str, arguments: Value) -> str:
    """Such as `refund(order="A-10", euros=45)`."""
    if not isinstance(arguments, dict):
        return f"{name}({literal(arguments, _ARGUMENT_WIDTH)})"
    spelled = [f"{shortened(str(key), 40)}={_quoted(value, _ARGUMENT_WIDTH)}" for key, value in arguments.items()]
    return f"{name}({', '.join([*spelled[:_MAX_ARGUMENTS], CUT] if spelled[_MAX_ARGUMENTS:] else spelled)})"


def _sentence(acts: Sequence[Act], decision: Decision, account: Account, *, has_reason: bool) -> Phrases:
    """Of acts that differ only in their tool."""
    act = acts[0]
    tools = _listed([[node_phrase(tool)] for tool in dict.fromkeys(one.tool for one in acts)])
    model, middleware = _author(act.by, "The model"), _author(act.by, "The reviewer")
    calls = _listed([_call(one.instead or one.tool, one.arguments) for one in acts])
    match act.kind:
        case "called":
            return [model, words(" left a reply that calls " if act.by else " called "), *calls]
        case "answered":
            return [model, words(" left a reply that calls no tool" if act.by else " answered without calling a tool")]
        case "cut_off":
            return [words("The model's reply was cut off at its token limit, and calls no tool")]
        case "unanswered":
            return [words("The model call failed"), *_saying(act), words(", and a middleware replied in its place")]
        case "garbled":
            return [model, words(" tried to call "), *tools, words(", but its arguments could not be parsed")]
        case "out_of_steps":
            return [words("The agent ran out of steps before the recursion limit, so its tool calls were dropped")]
        case "structured" if act.arguments is None:
            return [words("The model had already given its structured response, which ends the run")]
        case "structured" if act.arguments and not act.tool:
            return [words("The model gave its structured response, "), _value(literal(act.arguments.value))]
        case "structured":
            return [model, words(" gave its structured response, "), *calls]
        case "misshapen":
            return [words("The structured response "), *calls, words(" was refused"), *_saying(act)]
        case "unstructured":
            return [words("A structured response is still due")]
        case "approved" | "rejected" | "blocked":
            return [middleware, words(f" {act.kind} "), *tools, *_why(act)]
        case "edited":
            return [middleware, words(" changed "), *tools, words(" to "), *calls]
        case "responded":
            return [middleware, words(" answered in place of "), *tools, *_saying(act)]
        case "returned" | "failed":
            return [*tools, words(f" {act.kind}"), *_saying(act)]
        case "returned_directly":
            verb = "has" if len(tools) == 1 else "have"
            return [*tools, words(f" {verb} "), _code("return_direct"), words(", so the result ends the run")]
        case "not_alone":
            others = _listed([[node_phrase(tool)] for tool in act.others])
            has, was = ("has", "was") if len(tools) == 1 else ("have", "were")
            beside = [words(f", but {was} called together with "), *others]
            lack = words(f", which {'do' if act.others[1:] else 'does'} not")
            return [*tools, words(f" {has} "), _code("return_direct"), *beside, lack]
        case "jumped":
            return [middleware, words(f" {_JUMPS[account.outcome]}"), *([] if has_reason else _why(act))]
        case "passed":
            return [middleware, words(" let the run go on")]
        case "resumed":
            return [node_phrase(decision.targets[0]), words(" was the active agent, so the turn goes to it")]
        case "defaulted":
            return [words("No agent was active yet, so the turn goes to the default, "), *_targets(decision)]
    return [*tools, *_predicate(act, decision, account)]


def _predicate(act: Act, decision: Decision, account: Account) -> Phrases:
    if act.kind == "outrun":
        ignored = words(". That was not followed: of handoffs made at once, LangGraph follows whichever ends first")
        return [words(" asked to hand over to "), *_targets(decision), ignored]
    if act.kind == "forwarded":
        return [words(" passed on the last reply of "), node_phrase(act.others[0]), words(" and ended the run")]
    if account.outcome == "end":
        return [words(" ended the run")]
    if decision.targets == (END,):
        return [words(" asked for "), node_phrase(END), words(", but that does not stop the node's other edges")]
    return [words(" handed over to " if act.kind == "handed_over" else " sent the run to "), *_targets(decision)]


def _targets(decision: Decision) -> Phrases:
    return _listed([[node_phrase(target)] for target in dict.fromkeys(decision.targets)])


def _author(node: str, usual: str) -> Phrase:
    if not node:
        return words(usual)
    return words(_OTHER_AUTHORS[node]) if node in _OTHER_AUTHORS else node_phrase(middleware_of(node))


def _call(tool: str, arguments: Cause | None) -> Phrases:
    return [node_phrase(tool), _code(call_text("", arguments.value if arguments else {}))]


def _why(act: Act) -> Phrases:
    return [words(": "), *joined([_limit(limit) for limit in act.limits], " and ")] if act.limits else _saying(act)


def _limit(limit: Limit) -> Phrases:
    verb = "reached" if limit.kind == "model" else "would exceed"
    calls = f"{limit.count} {limit.kind} call{'s' * (limit.count != 1)}"
    link = f", counting those blocked earlier, {verb} " if limit.counts_blocked else f" {verb} "
    return [_value(calls), words(link), _code(limit.name), words(" ("), _value(str(limit.allowed)), words(")")]


def _saying(act: Act) -> Phrases:
    if act.text is None or not act.text.value:
        return []
    return [words(" ("), _value(_quoted(" ".join(str(act.text.value).split()), _QUOTE_WIDTH)), words(")")]


def _quoted(value: Value, width: int) -> str:
    """A value that is cut short is closed again."""
    closing = '"' if isinstance(value, str) else "]" if isinstance(value, list) else "}" * isinstance(value, dict)
    return literal(value, width) + ("" if fits(value, width) else closing)


def _listed(items: list[Phrases]) -> Phrases:
    if items[_MAX_CALLS:]:
        items = [*items[: _MAX_CALLS - 1], [words(f"{len(items) - _MAX_CALLS + 1} more")]]
    return [*joined(items[:-1], ", "), words(" and "), *items[-1]] if items[1:] else joined(items, "")


def _code(text: str) -> Phrase:
    return Phrase(text=text, role="code")


def _value(text: str) -> Phrase:
    return Phrase(text=text, role="value")
