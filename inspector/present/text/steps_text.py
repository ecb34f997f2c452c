"""Steps with their changes, and the tasks that have not completed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from ...analysis.agents.tools_run import named_scope
from ...analysis.prompt_changes import prompt_changes
from ...analysis.state.task_input import without_result
from ...analysis.state.word_diff import word_diff
from ...model.changes import Change
from ...model.messages import role_of, text_of, tool_calls_of
from ...model.previews import CUT, literal
from ...model.runs import State, Step
from ...model.topology import END
from ...model.trace import Failure
from ...model.values import MISSING, Value, is_message
from ...privacy.masked_thread import MaskedThread
from ..call_view import AttemptView, CallView, attempt_views, call_view
from ..decision_view import BranchContext, route_view
from ..diff_view import DiffView, diff_view
from ..labels import counted, failure_label, node_label, size_label, step_label
from ..task_calls import TaskCallView, subgraph_label, task_calls, timing_notes
from ..visit_view import TaskOutcomeView, VisitView, task_view, visit_view
from .lines import BAD, DROVE, FAINT, GOOD, WAITING, Line, Span, block, columns, faint, remarks, status, strong
from .why_text import destination, mention_span, phrases

_SIGNS = {"added": Span("+", GOOD), "removed": Span("-", BAD), "changed": Span("~", "blue")}
_WORD_MARKS = {"added": ("{{+{}+}}", GOOD), "removed": ("[-{}-]", BAD), "gap": ("{}", "dim"), "same": ("{}", "")}
_CHANGES_LISTED = 12  # for each step of a whole thread; one step alone shows them all
_TASK_CALLS_LISTED = 40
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
        faint(f"  {graph}{size_label(run)}{branches}"),
    ]


def steps_lines(shown: MaskedThread, steps: Sequence[Step], *, with_state: bool) -> Iterator[Line]:
    yield run_heading(shown)
    if shown.run.may_go_on or (shown.run.recorded and shown.run.status == "unfinished"):
        yield ["  ", shown.run.reason]
    last_in: dict[str, str] = {}
    for step in (shown.timeline.step(one.id) for one in steps):
        yield []
        if step.parent_id and last_in.get(step.namespace, step.parent_id) != step.parent_id:
            yield [Span(f"Another branch, from checkpoint {short_id(step.parent_id)}", WAITING)]
        if not shown.timeline.is_abandoned(step):
            last_in[step.namespace] = step.id
        indent = "    " * len(step.scope)
        for line in _step_lines(shown, step, with_state, alone=len(steps) == 1):
            yield [indent, *line]


def short_id(checkpoint: str) -> str:
    return checkpoint[-_ID_END:]


def state_lines(state: State, width: int = _WIDTH) -> Iterator[Line]:
    if state.unreadable:
        yield ["  ", Span(f"The state cannot be read: {state.unreadable}", BAD)]
    rows: list[Line] = [[str(field), spelled(value, width)] for field, value in without_result(state.values).items()]
    rows += [[faint("returned"), spelled(state.values[END], width)]] if END in state.values else []
    rows += [[field, f"{spelled(value, width)} (default)"] for field, value in state.defaults.items()]
    yield from columns(rows, 2)


def spelled(value: Value, width: int = _WIDTH) -> str:
    """A value on one line. A message is its role and what it says."""
    if isinstance(value, list) and value and is_message(value[-1]):
        return f"{counted(len(value), 'message')}, ending with {spelled(value[-1], width - 25)}"
    if not is_message(value):
        return literal(value, width)
    content, calls = value["content"], tool_calls_of(value)
    blocks = [one.get("type") for one in content if isinstance(one, dict)] if isinstance(content, list) else []
    text = text_of(value) if any(blocks) else content
    invalid = tool_calls_of({"tool_calls": value.get("invalid_tool_calls")})
    said = [literal(text, width)] if text or not (calls or blocks or invalid) else []
    said += [f"[{kind}]" for kind in blocks if kind and kind != "text"]
    said += [f"calls {call.name} {literal(call.arguments, width // 2)}" for call in calls]
    said += [f"invalid tool call {call.name} {literal(call.arguments, width // 2)}" for call in invalid]
    return f"{role_of(value)}: {', '.join(said)}"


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
    return block(failure_label(failure), 2, BAD)


def _step_lines(shown: MaskedThread, step: Step, with_state: bool, *, alone: bool) -> Iterator[Line]:
    identity = "not completed" if step.source == "pending" else step.id if alone else short_id(step.id)
    label = "/".join([*named_scope(shown.recording, step), step_label(replace(step, namespace=""))])
    yield [
        faint(f"Step {step.number}  "),
        strong(label),
        faint(f"   {identity}   {subgraph_label(shown, step)}".rstrip()),
    ]
    yield from _task_call_lines(task_calls(shown, step), alone=alone)
    for task in step.tasks:
        if not task.caller and (step.source == "pending" or task.status == "failed"):
            yield from _task_lines(task_view(shown, step, task))
    store_calls = shown.store_calls(step)  # first, since it reads all attempts in one query
    yield from _diff_lines(diff_view(shown, step), alone=alone)
    for task, call in store_calls[: None if alone else _CHANGES_LISTED]:
        by = f"  by {node_label(task.node)}" if len(step.tasks) > 1 else ""
        view = call_view(call)
        yield [
            "  ",
            *_call_line(view, _WIDTH_ALONE if alone else _WIDTH),
            faint(f"{by}  {view.facts}" if alone else by),
        ]
    if not alone and store_calls[_CHANGES_LISTED:]:
        yield ["  ", faint(f"{CUT} {counted(len(store_calls) - _CHANGES_LISTED, 'more store call')}")]
    yield from () if alone else _failed_call_lines(shown, step)
    for route in map(route_view, shown.decisions_in(step)):
        if route.explained:
            source = "" if route.source == label else f"{route.source} "
            yield ["  ", faint(source), "→ ", destination(route), "  ", Span(route.label, DROVE)]
    if alone:
        yield from _inside_lines(shown, step)
    if with_state:
        yield ["  ", faint("State")]
        yield from (["  ", *line] for line in state_lines(shown.state(step), _WIDTH_ALONE if alone else _WIDTH))


def _diff_lines(view: DiffView, *, alone: bool) -> Iterator[Line]:
    yield from remarks((view.unreadable, *view.dropped), BAD)
    if view.passed_up:
        yield ["  ", mention_span(view.passed_up)]
    changes = [change for field in view.fields for change in field.changes]
    listed = changes if alone else changes[:_CHANGES_LISTED]
    for change, drove, by in listed:
        yield [*change_line(change, drove=drove, width=_WIDTH_ALONE if alone else _WIDTH), "  ", faint(by)]
    if len(changes) > len(listed):
        yield ["  ", faint(f"{CUT} {counted(len(changes) - len(listed), 'more change')}; --checkpoint shows them all")]
    unchanged = (field for field in view.fields if field.unchanged)
    for (drove, note), fields in groupby(unchanged, lambda field: (field.drove, field.unchanged)):
        names = Span(", ".join(field.name for field in fields), DROVE if drove else FAINT)
        yield ["  ", faint("= "), names, faint(f"  {note}"), Span("  ◆" if drove else "", DROVE)]
    yield from remarks(field.inferred for field in view.fields)


def _call_line(call: CallView, width: int) -> Line:
    label, value = call.gist
    gist = f"{label} {'' if value is MISSING else spelled(value, width)}".strip()
    return [faint(f"{call.kind} "), f"{call.name} {call.address}".rstrip(), "  ", Span(gist, BAD if call.error else "")]


def _failed_call_lines(shown: MaskedThread, step: Step) -> Iterator[Line]:
    """Those that a retry, a fallback or a handler made up for. A step alone lists all of its calls."""
    failed = [call for task, call in shown.failed_calls(step) if task.status != "failed"]
    for call in failed[:_CHANGES_LISTED]:
        yield ["  ", *_call_line(call_view(call), _WIDTH)]
    if more := failed[_CHANGES_LISTED:]:
        yield ["  ", faint(f"{CUT} {counted(len(more), 'more failed call')}")]


def _task_call_lines(calls: Sequence[TaskCallView], *, alone: bool) -> Iterator[Line]:
    for call in calls if alone else calls[:_TASK_CALLS_LISTED]:
        spelled_call = Span(call.spelled(_WIDTH_ALONE if alone else _WIDTH // 2), BAD if call.failure else "")
        yield ["  " * (call.depth + 1), faint(call.mark and f"{call.mark:<2} "), strong(call.name), spelled_call]
    if not alone and (more := calls[_TASK_CALLS_LISTED:]):
        yield ["  ", faint(f"{CUT} {counted(len(more), 'more task')}; --checkpoint shows them all")]
    yield from remarks(() if alone else timing_notes(calls))


def _task_lines(task: TaskOutcomeView) -> Iterator[Line]:
    yield ["  ", task.name, " ", Span(task.outcome, status(task.status).style)]
    if task.failure:
        yield from (["  ", *line] for line in failure_lines(task.failure))
    for question in task.questions:
        yield ["    asks ", literal(question, _WIDTH_ALONE)]


def _inside_lines(shown: MaskedThread, step: Step) -> Iterator[Line]:
    """What only a step alone has room for: how its tasks came to run, and what they read and called."""
    branch = BranchContext(shown, shown.timeline.leaf_of(step))
    visits = [visit for visit in shown.timeline.walk(branch.leaf) if visit.step is step]
    for visit in visits[:_CHANGES_LISTED]:
        changes = prompt_changes(shown.recording, shown.timeline.walk(branch.leaf), visit)
        view, attempts = visit_view(branch, visit), attempt_views(shown.recording.attempts(visit.task.id), changes)
        if lines := list(_visit_lines(view, attempts)):
            yield []
            yield ["  ", strong(view.task.name)]
            yield from lines
    if more := visits[_CHANGES_LISTED:]:
        yield ["  ", faint(f"{CUT} {counted(len(more), 'more task')}")]


def _visit_lines(view: VisitView, attempts: Sequence[AttemptView]) -> Iterator[Line]:
    yield from remarks(view.notes, indent=4)
    if view.arrival:
        yield ["    ", mention_span(view.arrival.by), faint(": "), *phrases(view.arrival.sentence)]
    yield from columns([[faint("read"), path, mention_span(origin)] for path, origin in view.reads], 4)
    for attempt in attempts:
        yield ["    ", faint(attempt.heading)]
        if error := attempt.attempt.error:
            yield from block(failure_label(error), 6, BAD)
        yield from _call_lines(attempt.calls, 6)
        yield from block(attempt.attempt.output, 6)
        yield from remarks(attempt.gaps, indent=6)


def _call_lines(calls: Sequence[CallView], indent: int) -> Iterator[Line]:
    for call in calls:
        if call.kind != "store":  # those are listed with the step's changes
            yield [" " * indent, *_call_line(call, _WIDTH_ALONE), faint(f"  {call.facts}")]
            untold = call.exchange if call.error else call.exchange[:1]
            rows: list[Line] = [[faint(label), spelled(value)] for label, value in untold]
            rows += [[faint("offered"), ", ".join(tool.name for tool in call.tools)]] if call.tools else []
            yield from columns(rows, indent + 2)
            yield from remarks([call.changed.words] if call.changed else [], indent=indent + 2)
        yield from _call_lines([one for one in call.inner if not one.is_plumbing], indent + 2)
