"""What is said of a decision: its sentence, who set each deciding value, and what would lead elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..analysis.agents.langchain_agent import JUMP, hook_of
from ..analysis.agents.wording import call_text
from ..analysis.routing.blockers import blocking_tests
from ..analysis.routing.clauses import paths_in
from ..analysis.routing.sentences import Phrase, describe_check, edge_label, evidence_note, headline
from ..model.decisions import Alternative, Cause, Check, Decision, Explanation, Operand, Test, Writer
from ..model.derivations import Link, Making
from ..model.messages import tool_calls_of
from ..model.paths import overlaps, parse_path
from ..model.previews import CUT, literal
from ..model.record import Record
from ..model.runs import EDIT, Step, scope_of
from ..model.topology import END, START, Scope, Topology
from ..model.values import Json
from ..privacy.masked_thread import MaskedThread
from .labels import counted, node_in, targets_label
from .origins.making_words import making_sentence

_WRITERS = {START: "the input", EDIT: "an edit"}
_OVERRULED = "A fork edited the state here, so its branch follows the next decision instead."
_VALUE_WIDTH = 60
_BLOCKERS_NAMED = 3
_CHANGES_NAMED = 4


class BranchContext:
    """The branch on show, since what is said of a decision depends on what came before and after it."""

    def __init__(self, shown: MaskedThread, leaf: Step | None) -> None:
        self.shown, self.leaf = shown, leaf
        self.topology = shown.topology(leaf)
        self.overruled = shown.overruled(leaf)


class Mention(NamedTuple):
    """Words that point at a task, such as "set by" and "grade, step 6". The page makes a link of the second."""

    lead: str
    words: str = ""
    task_id: str = ""


class RouteView(Record, frozen=True, kw_only=True):
    """A decision in one line."""

    step: int
    task_id: str
    source: str
    destination: str
    failed: bool
    explained: bool  # more than the edge is known
    sentence: Sequence[Phrase]
    label: str  # the cause in a few words


class ValueView(Record, frozen=True, kw_only=True):
    """A value that drove a route."""

    name: str
    value: str | None  # None when it was not set
    size: str = ""
    origin: Mention
    unchanged: str = ""  # since when, if its last write changed nothing
    making: Sequence[Phrase] = ()  # the test or call that set it
    is_left_over: bool = False


class OtherEdge(Record, frozen=True, kw_only=True):
    """A way that the decision did not go."""

    title: str
    alternative: Alternative | None
    text: str  # the change that leads there, or why none is known
    blocked: str
    focused: bool


class DecisionView(Record, frozen=True, kw_only=True):
    decision: Decision
    route: RouteView
    own: Explanation  # of the user's code: the router, or else the tool or middleware behind a library's router
    library: str  # the title under which a library's source is folded away; empty when there is none
    evidence: str
    evidence_note: str
    caveat: str  # what is not known
    causes: Sequence[ValueView]
    outside: Sequence[ValueView]
    also: Sequence[tuple[str, Sequence[str]]]  # the other paths that were read, under titles that give their part
    allowed: str
    repeat: tuple[Mention, str] | None  # when the router last ran, and what has changed since
    others: Sequence[OtherEdge]
    addresses: Mapping[str, str]  # by path, what asks for the origin of a value that was read
    searchable: bool  # no search for a change that leads elsewhere has been made yet
    overruled: str


def route_view(decision: Decision) -> RouteView:
    failed = bool(decision.fault) and not decision.targets
    maker = decision.made_at or decision
    return RouteView(
        step=maker.step,
        task_id=maker.task_id,
        source=node_in(_scope(decision), maker.node),
        destination="failed" if failed else _destination(decision, decision.targets),
        failed=failed,
        explained=decision.is_explained,
        sentence=headline(decision),
        label=edge_label(decision),
    )


def decision_view(
    decision: Decision, branch: BranchContext | None = None, focus: str = "", shown: MaskedThread | None = None
) -> DecisionView:
    """Without a `branch`, nothing is said of other edges or steps. `focus` is a target that the user asked about.

    `shown`, by default the branch's thread, tells how the deciding values were set.
    """
    shown = branch.shown if branch else shown
    makings = shown.makings(decision) if shown else {}
    account, is_router = decision.account, decision.kind == "router"
    own = (account.reasons or Explanation()) if account else decision.explanation
    causes = {cause.path: cause for cause in (*decision.explanation.driven_by, *own.driven_by)}
    if decision.evidence == "edge_only":
        caveat, branch = evidence_note(decision), None
    elif own.precision == "reads":
        caveat = f"These are the fields that it read, not only those that decided. {own.note}".strip()
    else:
        caveat = own.note
    return DecisionView(
        decision=decision,
        route=route_view(decision),
        own=own,
        library=_library(decision),
        evidence="from messages"
        if account and decision.evidence == "edge_only"
        else decision.evidence.replace("_", " "),
        evidence_note=evidence_note(decision),
        caveat=caveat,
        causes=[_cause(cause, makings.get(cause.path), decision) for cause in causes.values()],
        also=_also_read(own, [test for test in own.tests if test.passed_over] if account else decision.passed_over),
        outside=[
            ValueView(name=item.source, value=literal(item.value, _VALUE_WIDTH), origin=Mention("not a state field"))
            for item in own.outside
        ],
        allowed=f"Allowed: {', '.join(decision.allowed)}" if decision.allowed else "",
        repeat=_repeat(decision, branch) if branch and not account else None,
        others=list(_tries(decision, focus) if account else _other_edges(decision, branch.topology, focus))
        if branch
        else (),
        addresses=addresses_of(shown, decision, *causes, *own.also_read) if shown else {},
        searchable=is_router
        and decision.evidence != "edge_only"
        and decision.alternatives is None
        and not decision.no_alternative,
        overruled=_OVERRULED if branch and is_router and decision.task_id in branch.overruled else "",
    )


def addresses_of(shown: MaskedThread, decision: Decision, *more: str) -> dict[str, str]:
    paths = (*(cause.path for cause in decision.explanation.driven_by), *more)
    return {path: question.address for path in paths if (question := shown.question_about(decision, path))}


def mention(lead: str, task: Writer | Decision | Link, beside: Decision | None = None) -> Mention:
    """A task in the same graph as the decision `beside` it is named as that is."""
    who = _WRITERS.get(task.node, "")
    if task.namespace or not who:
        scope = _scope(beside) if beside and beside.namespace == task.namespace else scope_of(task.namespace)
        who = node_in(scope, task.node)
    return Mention(lead, f"{who}, step {task.step}", task.task_id)


def evaluated(check: Check, test: Test) -> str:
    """A comparison with its real values in place of its expressions, such as `0.95 >= 80`."""
    left = _operand(check.left)
    if check.right:
        return f"{left} {check.operator} {_operand(check.right)}"
    is_flag = isinstance(check.left.value, bool) and not check.left.missing
    if is_flag and len(test.checks) == 1 and check.result == test.result:
        return ""  # the result beside it says the same
    return f"{check.left.path}: {left}" if check.left.path else left


def _scope(decision: Decision) -> Scope:
    scope = scope_of(decision.namespace)
    return (*scope[:-1], decision.subagent) if decision.subagent else scope


def _destination(decision: Decision, targets: Sequence[str]) -> str:
    """The hooks that run before an agent's model, or after its end, are not what a decision is about."""
    hooks = (
        {"before_model": "model", "after_agent": END} if decision.account and decision.account.outcome != "on" else {}
    )
    return targets_label([hooks.get(hook_of(target), target) for target in targets])


def _library(decision: Decision) -> str:
    sources = decision.explanation.sources
    if not (decision.account and sources and sources[0].library):
        return ""
    part = "router" if decision.kind == "router" else "tool" if decision.tool else "ToolNode"
    return f"The {part} in {sources[0].library}" + (f", which ran after {decision.node}" if decision.made_at else "")


def _tries(decision: Decision, focus: str) -> Iterator[OtherEdge]:
    """Of an agent, only what can be tried: most of its other edges are the library's own business."""
    for alternative in decision.alternatives or ():
        text = ", and ".join(_tried(path, value) for path, value in alternative.change.items())
        yield OtherEdge(
            title=f"To reach {_destination(decision, alternative.targets)}:",
            alternative=alternative,
            text=text,
            blocked="",
            focused=focus in alternative.targets,
        )


def _tried(path: str, value: Json) -> str:
    if path == JUMP:
        return "do not jump"
    if calls := tool_calls_of({"tool_calls": value}):
        return f"call {' and '.join(call_text(call.name, call.arguments) for call in calls)}"
    return "answer without a tool call" if value == [] else f"{path} = {literal(value, _VALUE_WIDTH)}"


def _spelled(alternative: Alternative) -> str:
    return " and ".join(f"{path} = {literal(value, _VALUE_WIDTH)}" for path, value in alternative.change.items())


def _operand(operand: Operand) -> str:
    if operand.missing:
        return "not set" if operand.value is None else f"{literal(operand.value, 40)} (not set)"
    if operand.unset:
        return f"{literal(operand.value, 40)} ({', '.join(one.source for one in operand.unset)} not set)"
    return literal(operand.value, 40)


def _also_read(own: Explanation, passed_over: Sequence[Test]) -> list[tuple[str, Sequence[str]]]:
    tested = [parse_path(path) for test in passed_over for check in test.checks for _, path in paths_in(check)]
    mattered = [path for path in own.also_read if any(overlaps(parse_path(path), one) for one in tested)]
    others = [path for path in own.also_read if path not in mattered]
    titled = (("Tested first, and could have led elsewhere", mattered), ("Also read, without deciding", others))
    return [(title, paths) for title, paths in titled if paths]


def _cause(cause: Cause, making: Making | None, decision: Decision) -> ValueView:
    """Where its last write is known, that is who set it, as in its chain of origins. Otherwise its last change is."""
    origin = Mention("" if cause.missing else "who set it is not known")
    changer, last = cause.written_by, making.writes[0] if making else None
    if last and last.kind == "default":
        origin = Mention("the schema's default: nothing has set it")
    elif last:
        origin = mention("set by", last, decision)
    elif changer:
        origin = mention("last changed by" if cause.missing else "set by", changer, decision)
    is_rewritten = changer and last and changer.namespace == last.namespace and changer.step < last.step
    value = literal(cause.value, _VALUE_WIDTH)
    if decision.account and cause.path.endswith(".tool_calls") and cause.value and not cause.cut:
        # The sentence has given the arguments, and the ids say nothing.
        value = f"[{', '.join(f'{call.name}({CUT})' for call in tool_calls_of({'tool_calls': cause.value}))}]"
    return ValueView(
        name=cause.path,
        value=None if cause.missing else value,
        size=counted(cause.size, "item") if cause.size and cause.size > 3 else "",
        origin=origin,
        unchanged=f"unchanged since step {changer.step}" if changer and is_rewritten else "",
        making=making_sentence(making) if making else (),
        is_left_over=bool(making and making.left_from_turn),
    )


def _repeat(decision: Decision, branch: BranchContext) -> tuple[Mention, str] | None:
    found = branch.shown.timeline.find_task(decision.task_id)
    repeat = branch.shown.repeats(*found, branch.leaf).get(decision.router) if found else None
    if repeat is None:
        return None
    named, more = repeat.changes[:_CHANGES_NAMED], repeat.changes[_CHANGES_NAMED:]
    changes = [f"{change.path} {literal(change.before, 24)} → {literal(change.after, 24)}" for change in named]
    summary = "; ".join([*changes, f"and {len(more)} more"] if more else changes)
    since = Mention("Since", f"step {repeat.previous.step}", repeat.previous.task_id)
    return since, f"when this router last ran: {summary or 'nothing that it tests has changed.'}"


def _other_edges(decision: Decision, root: Topology, focus: str) -> Iterator[OtherEdge]:
    """In the order in which the graph declares them. One alternative may lead to several nodes at once."""
    graph = root.inside(scope_of(decision.namespace))
    alternatives = decision.alternatives or ()
    declared = (
        edge.target
        for edge in (graph.edges if graph else ())
        if edge.source == decision.node and edge.target not in decision.targets
        if (edge.kind == "command" if decision.kind == "command" else edge.router == decision.router)
    )
    ways = [next((one.targets for one in alternatives if target in one.targets), (target,)) for target in declared]
    ways += [one.targets for one in alternatives]
    for targets in dict.fromkeys(ways):
        found = next((one for one in alternatives if one.targets == targets), None)
        focused = focus in targets
        yield OtherEdge(
            title=f"{'To reach' if found else 'Not'} {targets_label(targets)}:",
            alternative=found,
            text=_spelled(found) if found else _unreached(decision, "there"),
            blocked=_blocked(decision, focus if focused else targets[0], root) if focused or not found else "",
            focused=focused,
        )
    if not ways and decision.kind == "router":
        text = _unreached(decision, "elsewhere")
        yield OtherEdge(title="Other edges:", alternative=None, text=text, blocked="", focused=False)


def _unreached(decision: Decision, where: str) -> str:
    if decision.no_alternative:
        return decision.no_alternative
    if decision.kind == "command":
        return "another route means running the node again."
    if decision.alternatives is None:
        return "no change of state has been searched for."
    return f"no change of state was found that leads {where}."


def _blocked(decision: Decision, target: str, root: Topology) -> str:
    checks = (check for test in blocking_tests(decision, target, root) for check in test.checks if check.settled)
    clauses = list(dict.fromkeys(map(describe_check, checks)))[:_BLOCKERS_NAMED]
    return f"Blocked because {'; '.join(clauses)}" if clauses else ""
