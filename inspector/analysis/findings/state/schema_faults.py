"""What the state holds that it need not, and what it holds to no purpose."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ....model.paths import field_of, format_path
from ....model.runs import EDIT, Step
from ....model.topology import START, Node, Scope, Topology
from ....model.values import MISSING, Value, is_message
from ....privacy.exposure import Sensitive, find_sensitive
from ...state.field_usage import size_of
from ...state.identity import identical
from ...state.task_input import is_edit
from ..check_input import (
    SAMPLED_VISITS,
    At,
    CheckInput,
    Fault,
    fields_read_by,
    is_installed,
    listed,
    named,
    quoted,
    router_of,
)
from ..routes.router_faults import is_free_text, wording_tested

LARGE_BYTES = 10_000
_PACKED = re.compile(r"""^\s*\{\s*["']\w+["']\s*:|^\s*\[?[A-Za-z_]+\]?\s*=\s*\S|^\s*\[?[A-Z_]{3,}\]?:\s*\S""", re.M)
_BLANK: tuple[Value, ...] = (None, "", [], {}, 0, MISSING)


def lost_write(case: CheckInput) -> Iterator[Fault]:
    compared: Counter[object] = Counter()
    for steps in case.passes:
        for field, first, second in _unread_until_rewritten(case, steps):
            key = (second.step.scope, field, first.task.node, second.task.node)
            compared[key] += 1
            declared = case.field(second.step, field)
            if compared[key] > SAMPLED_VISITS or declared is None or declared.reducer:
                continue
            lost, kept = case.written(first, field), case.written(second, field)
            if lost not in _BLANK and not identical(lost, kept):
                path = format_path((field,))
                yield Fault(
                    severity="note",
                    message=f"{first.task.node} wrote {field} = {quoted(lost, path)} in step {first.step.number}, and "
                    f"{second.task.node} replaced it with {quoted(kept, path)} before anything had read it.",
                    fix=f"Read or route on {field} in between, or give it a reducer that keeps both.",
                    at=second,
                    field=field,
                )


def _unread_until_rewritten(case: CheckInput, steps: Sequence[Step]) -> Iterator[tuple[str, At, At]]:
    unread: dict[str, At] = {}
    for step in steps:
        if step.source == "pending" or is_edit(step):
            unread.clear()
            continue
        for task in step.tasks:
            reads = _reads(case, At(step, task))
            unread = {} if reads is None else {field: at for field, at in unread.items() if field not in reads}
        for at in (At(step, task) for task in step.tasks if task.node != START):
            yield from ((field, unread[field], at) for field in at.task.wrote if field in unread)
            unread |= dict.fromkeys(at.task.wrote, at)
        for decision in (decision for task in step.tasks for decision in case.decisions_of(task)):
            for field in fields_read_by(decision) if decision.kind == "router" else ():
                unread.pop(field, None)


def _reads(case: CheckInput, at: At) -> set[str] | None:
    """The fields that a node may have read, or None for any. A subgraph may have read all that it takes in."""
    if at.task.node in (START, EDIT):
        return set()
    node = case.node(at.step, at.task.node)
    if node and node.subgraph and node.source is None:
        return {field.name for field in node.subgraph.fields if field.is_input}
    reads = case.fields_read(at.task)
    return set(node.sees) if reads is None and node and node.sees is not None else reads


def unused_field(case: CheckInput) -> Iterator[Fault]:
    if case.recording.run.status != "finished":
        return
    read: dict[Scope, set[str]] = defaultdict(set)
    unknown: set[Scope] = set()
    for at in case.tasks:
        scope, reads = at.step.scope, _reads(case, at)
        read[scope].update(reads or (), *map(fields_read_by, case.decisions_of(at.task)))
        if reads is None:
            unknown.add(scope)
    for scope, visits in case.first_visits.items():
        first = next(iter(visits.values()))
        graph, caller = case.graph(first.step), case.timeline.find_task(first.step.parent_task or "")
        for field in graph.fields if graph and scope not in unknown else ():
            writer = case.writers.get((scope, field.name))
            if caller and case.field(caller[0], field.name):
                continue  # a subgraph that shares its parent's schema need not use all of it
            if not (field.is_input or field.is_output) and _has_library_nodes(graph):
                continue  # it may be private to a middleware
            if field.name in read[scope] or (writer and field.is_output) or _may_use(graph, visits, field.name):
                continue
            yield Fault(
                severity="note",
                message=f"{field.name}, from {named(writer.task.node)}, is neither read nor output."
                if writer
                else f"{field.name} is in the schema, but nothing wrote or read it.",
                fix=f"Remove {field.name}, or have the node that needs it read it.",
                at=writer or first,
                node="" if writer else None,
                field=field.name,
            )


def _has_library_nodes(graph: Topology | None) -> bool:
    return graph is not None and any(node.source and is_installed(node.source.file) for node in graph.nodes)


def _may_use(graph: Topology | None, ran: dict[str, At], field: str) -> bool:
    """Whether code that this run did not reach names the field. A router may have returned before reading it."""
    name = re.compile(rf"""["'.]{re.escape(field)}\b""")

    def names_it(node: Node) -> bool:
        sources = [router.source for router in node.routers] + ([] if node.name in ran else [node.source])
        return any(source is None or name.search(source.text) for source in sources)

    return graph is not None and any(map(names_it, graph.nodes))


def large_field(case: CheckInput) -> Iterator[Fault]:
    reported = set()
    for step in case.sampled:
        values = case.recording.state(step).values
        sizes = {field: size_of(value) for field, value in values.items()}
        field = max(sizes, key=sizes.__getitem__, default="")
        if not field or field in reported or sizes[field] < max(LARGE_BYTES, sum(sizes.values()) / 2):
            continue
        reported.add(field)
        writer = next((At(step, task) for task in step.tasks if field in task.wrote), None)
        if at := writer or case.writers.get((step.scope, field)):
            yield Fault(
                severity="note",
                message=f"{field} took {sizes[field] / 1000:,.0f} kB at step {step.number}, which is "
                f"{sizes[field] / sum(sizes.values()):.0%} of the state. SQLite stores all of it again at every step.",
                fix="Trim or summarise it, or keep it in a store or a file and put only its key in the state.",
                at=at,
                field=field,
            )


def sensitive_value(case: CheckInput) -> Iterator[Fault]:
    reported = set()
    for at, field, found in _sensitive(case):
        if (field, found.common) in reported or (field, False) in reported:
            continue
        reported.add((field, found.common))
        article = "an" if found.kind[0] in "AEIOaeio" else "a"
        yield Fault(
            severity="note" if found.common else "warning",
            message=f"{found.path}, from {named(at.task.node)}, holds {article} {found.kind}. "
            "Checkpoints store it in clear.",
            fix="Keep only an id or a masked form in the state, or encrypt the checkpoints."
            if found.personal
            else "Read it from the environment or the run's context where it is used, and keep it out of the state.",
            at=at,
            field=field,
        )
    for launch in case.recording.launches if case.tasks else ():
        scalars = {key: value for key, value in launch.config.items() if isinstance(value, str)}
        for found in find_sensitive(scalars):
            yield Fault(
                severity="warning",
                message=f"The config value {found.path} is sensitive, and LangGraph copies it into the metadata "
                "of each checkpoint.",
                fix="Pass it in the run's context, or begin its key with two underscores.",
                at=case.tasks[0],
                node=None,
                about=found.path,
            )


def _sensitive(case: CheckInput) -> Iterator[tuple[At, str, Sensitive]]:
    """In the sampled writes, then in each branch's last state, which holds whatever piled up after those."""
    for step in (*case.sampled, *(leaf for leaf in case.timeline.leaves if leaf.source == "pending")):
        tasks = {task.id: task for task in step.tasks}
        for write in case.recording.writes(step) if step.tasks else ():
            at = At(step, tasks.get(write.task_id, step.tasks[0]))
            yield from ((at, write.field, found) for found in find_sensitive(write.value, (write.field,), common=True))
    for leaf in case.timeline.leaves:
        for field, value in case.recording.state(leaf).values.items() if leaf.tasks else ():
            for found in find_sensitive(value, (field,), common=True)[:1]:
                writer = case.decisions.lineage.writer(leaf, leaf.tasks[-1], found.path)
                origin = case.timeline.find_task(writer.task_id) if writer else None
                yield At(*origin) if origin else case.writers.get(((), field), At(leaf, leaf.tasks[-1])), field, found


def only_messages(case: CheckInput) -> Iterator[Fault]:
    for scope in case.first_visits:
        tasks = [at for at in case.tasks if at.step.scope == scope and at.task.node != START and at.task.wrote]
        fields = {field for at in tasks for field in at.task.wrote}
        if len(fields) != 1:
            continue
        (field,) = fields
        if evidence := next(_packing(case, tasks[:SAMPLED_VISITS], scope, field), None):
            at, words = evidence
            yield Fault(
                severity="note",
                message=f"The nodes write only {field}, and the task's own state travels inside them: {words}.",
                fix="Give each fact that a node or router needs its own field, and keep messages for conversation.",
                at=at,
                field=field,
            )


def _packing(case: CheckInput, tasks: Sequence[At], scope: Scope, field: str) -> Iterator[tuple[At, str]]:
    messages = [(at, item) for at in tasks for item in _messages(case, at, field)]
    for at, message in messages:
        text = message["content"]
        if "tool" not in (message.get("type"), message.get("role")) and isinstance(text, str) and _PACKED.search(text):
            yield at, f"{at.task.node} wrote {quoted(text)}"
    for at in tasks if messages else ():
        node = case.node(at.step, at.task.node)
        used = [path for one in case.attempts(at.task) for path in one.reads or ()]
        if (made := case.provenance(at.task)) and not any(one.gap for one in made.writes):
            derivations = (*made.writes, *(one.given[0] for one in made.handovers if not one.calls))
            used = [it.path for one in derivations for it in one.ingredients if it.kind == "state" and it.path]
        paths = [path for path in dict.fromkeys(used) if field_of(path) == field]
        if paths and node and node.parses_content:
            yield at, f"{at.task.node} parses the text of {listed(paths, limit=2)}"
    for at, decision in case.made if messages else ():
        causes = [c for c in decision.explanation.driven_by if c.field == field and at.step.scope == scope]
        if paths := [c.path for c in causes if is_free_text(c) and wording_tested(decision, c) is not None]:
            yield at, f"{router_of(decision)} searches {listed(paths, limit=2)} for its route"


def _messages(case: CheckInput, at: At, field: str) -> list[Value]:
    """The messages that a task added, in their stored form: a write may be in shorthand."""
    before, after = (s.values.get(field) for s in (case.recording.state_before(at.step), case.recording.state(at.step)))
    added = after[len(before) if isinstance(before, list) else 0 :] if isinstance(after, list) else []
    return list(filter(is_message, added))
