"""Steps with their changes, and the tasks that have not completed."""

from collections.abc import Iterator, Sequence

from ...analysis.routing.sentences import edge_label
from ...analysis.state.word_diff import word_diff
from ...model.changes import Change, StepDiff
from ...model.memories import STORE_WRITES
from ...model.previews import CUT, literal
from ...model.runs import State, Step
from ...model.trace import Call, Failure
from ...model.values import Value, is_message
from ...privacy.masked_thread import MaskedThread, Pending
from ..html.details_html import store_address
from ..labels import counted, node_label, targets_label
from .lines import BAD, DROVE, GOOD, WAITING, Line, Span, block, columns, faint, status, strong
from .why_text import destination, node_in

_SIGNS = {"added": Span("+", GOOD), "removed": Span("-", BAD), "changed": Span("~", "blue")}
_WORD_MARKS = {"added": ("{{+{}+}}", GOOD), "removed": ("[-{}-]", BAD), "gap": ("{}", "dim"), "same": ("{}", "")}
_CHANGES_LISTED = 12  # for each step of a whole thread; one step alone shows them all
_WIDTH = 90
_WIDTH_ALONE = 400
_ID_END = 8


def run_heading(shown: MaskedThread) -> Line:
    run = shown.run
    graph = f"{run.graph}, " if run.graph else ""
    branches = f", {len(shown.timeline.leaves)} branches" if len(shown.timeline.leaves) > 1 else ""
    return [
        strong(f"Thread {run.thread}  "),
        status(run.status),
        faint(f"  {graph}{counted(run.steps or 0, 'step')}{branches}"),
    ]


def steps_lines(shown: MaskedThread, steps: Sequence[Step], *, with_state: bool) -> Iterator[Line]:
    yield run_heading(shown)
    if shown.run.recorded and shown.run.status == "unfinished":
        yield ["  ", shown.run.reason]
    last_in: dict[str, str] = {}
    for step in steps:
        yield []
        if step.parent_id and last_in.get(step.namespace, step.parent_id) != step.parent_id:
            yield [Span(f"Another branch, from checkpoint {short_id(step.parent_id)}", WAITING)]
        last_in[step.namespace] = step.id
        indent = "    " * len(step.scope)
        for line in _step_lines(shown, step, with_state, alone=len(steps) == 1):
            yield [indent, *line]


def short_id(checkpoint: str) -> str:
    return checkpoint[-_ID_END:]


def state_lines(state: State, width: int = _WIDTH) -> Iterator[Line]:
    if state.unreadable:
        yield ["  ", Span(f"The state cannot be read: {state.unreadable}", BAD)]
    yield from columns([[str(field), spelled(value, width)] for field, value in state.values.items()], 2)


def spelled(value: Value, width: int = _WIDTH) -> str:
    """A value on one line. A message is its role and what it says."""
    if isinstance(value, list) and value and is_message(value[-1]):
        return f"{counted(len(value), 'message')}, ending with {spelled(value[-1], width - 25)}"
    if not is_message(value):
        return literal(value, width)
    calls = value.get("tool_calls")
    said = [literal(value["content"], width)] if value["content"] or not calls else []
    for call in calls if isinstance(calls, list) else ():
        name, arguments = (call.get("name", ""), call.get("args", call)) if isinstance(call, dict) else ("", call)
        said.append(f"calls {name} {literal(arguments, width // 2)}")
    return f"{value.get('role') or value['type']}: {', '.join(said)}"


def change_line(change: Change, *, drove: bool = False, width: int = _WIDTH) -> Line:
    line: Line = ["  ", _SIGNS[change.kind], " ", Span(change.path, DROVE if drove else ""), "  "]
    before, after = change.before, change.after
    if change.kind != "changed":
        line.append(spelled(after if change.kind == "added" else before, width))
    elif isinstance(before, str) and isinstance(after, str) and len(before) + len(after) > width:
        # Cutting both texts short could hide the very words that changed.
        for span in word_diff(before, after):
            mark, style = _WORD_MARKS[span.kind]
            line.append(Span(mark.format(span.text if len(span.text) <= width else span.text[:width] + CUT), style))
    else:
        line += [faint(spelled(before, width // 2)), " → ", spelled(after, width // 2)]
    return [*line, Span("  ◆", DROVE)] if drove else line


def failure_lines(failure: Failure) -> Iterator[Line]:
    if failure.traceback:
        return block(failure.traceback, 2, BAD)
    return block(": ".join(filter(None, (failure.kind, failure.message))), 2, BAD)


def _step_lines(shown: MaskedThread, step: Step, with_state: bool, *, alone: bool) -> Iterator[Line]:
    nodes = "input" if step.source == "input" else targets_label([task.node for task in step.tasks])
    title = "/".join([*step.scope, nodes if step.tasks or step.source == "input" else "nodes not stored"])
    identity = "not completed" if step.source == "pending" else step.id if alone else short_id(step.id)
    yield [faint(f"Step {step.number}  "), strong(title), faint(f"   {identity}")]
    for pending in shown.pending_in([step]):
        yield from _pending_lines(pending)
    decisions = [decision for decision in shown.decisions_in(step) if decision.evidence != "edge_only"]
    yield from _diff_lines(shown.diff(step), shown.driving_changes(step), parallel=len(step.tasks) > 1, alone=alone)
    yield from _store_lines(shown, step, alone=alone)
    for decision in decisions:
        source = f"{node_label(decision.node)} " if decision.node != nodes else ""
        yield ["  ", faint(source), "→ ", destination(decision), "  ", Span(edge_label(decision), DROVE)]
    if with_state:
        yield ["  ", faint("State")]
        yield from (["  ", *line] for line in state_lines(shown.state(step), _WIDTH_ALONE if alone else _WIDTH))


def _diff_lines(diff: StepDiff, driving: Sequence[str], *, parallel: bool, alone: bool) -> Iterator[Line]:
    if diff.unreadable:
        yield ["  ", Span(f"This checkpoint cannot be read: {diff.unreadable}", BAD)]
    changes = diff.changes
    listed = changes if alone else changes[:_CHANGES_LISTED]
    for change in listed:
        drove = change.path in driving
        writers = f"  by {', '.join(map(node_label, change.nodes))}" if parallel and change.nodes else ""
        yield [*change_line(change, drove=drove, width=_WIDTH_ALONE if alone else _WIDTH), faint(writers)]
    if len(changes) > len(listed):
        yield ["  ", faint(f"{CUT} {counted(len(changes) - len(listed), 'more change')}; --checkpoint shows them all")]
    if unchanged := [field.field for field in diff.fields if not field.changes and not diff.unreadable]:
        note = "written but unchanged" if diff.applied else "written, but not yet in the state"
        yield ["  ", faint(f"= {', '.join(unchanged)}  {note}")]
    if inferred := [field.field for field in diff.fields if field.inferred]:
        yield ["  ", faint(f"Inferred from its writes, with a guessed reducer: {', '.join(inferred)}")]


def _store_lines(shown: MaskedThread, step: Step, *, alone: bool) -> Iterator[Line]:
    calls = shown.store_calls(step)
    listed = calls if alone else calls[:_CHANGES_LISTED]
    for task, call in listed:
        by = f"  by {node_label(task.node)}" if len(step.tasks) > 1 else ""
        outcome = _store_outcome(call, _WIDTH_ALONE if alone else _WIDTH)
        yield ["  ", faint(f"store {call.name} "), store_address(call), "  ", outcome, faint(by)]
    if len(calls) > len(listed):
        yield ["  ", faint(f"{CUT} {counted(len(calls) - len(listed), 'more store call')}")]


def _store_outcome(call: Call, width: int) -> Span:
    if call.error:
        return Span(f"{call.error.kind}: {call.error.message}", BAD)
    if call.name in STORE_WRITES:
        return Span(literal(call.input["value"], width) if "value" in call.input else "", "")
    found = call.output if isinstance(call.output, list) else [call.output] if call.output else []
    values = [item.get("value", item) if isinstance(item, dict) else item for item in found]
    return Span(f"found {literal(values[0] if call.name == 'get' else values, width) if values else 'nothing'}", "")


def _pending_lines(pending: Pending) -> Iterator[Line]:
    step, task, error = pending
    yield ["  ", node_in(step.scope, task.node), " ", status(task.status)]
    if error:
        yield from (["  ", *line] for line in failure_lines(error))
    for asked in task.interrupts if task.status == "interrupted" else ():
        yield ["    asks ", literal(asked.value, _WIDTH_ALONE)]
