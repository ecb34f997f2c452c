"""A decision as a pytest file that passes today and fails when the route changes."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..analysis.agents.tools_run import named_scope
from ..analysis.routing.sentences import headline, plain
from ..analysis.state.task_input import reducer_of
from ..errors import InputError, NotFoundError
from ..model.decisions import Decision
from ..model.paths import field_of, parse_path, value_at
from ..model.previews import MASK
from ..model.runs import Step, Task
from ..model.values import MISSING, Value
from ..present.labels import node_label, targets_label
from ..privacy.masked_thread import MaskedThread
from .python_literals import WIDTH, Speller, UnspellableError, bracketed, indented, quoted

RUNS_NODE = (
    "This route is chosen inside the node, by Command(goto=...), so the test runs the node itself, "
    "with any model call or other effect that it has."
)


def test_for(shown: MaskedThread, decision: Decision, target: str, *, relative: bool = True) -> str:
    """With `relative`, a file below the current folder is named from there, so the test can move with its project."""
    found = shown.timeline.find_task(decision.task_id)
    if found is None:
        raise NotFoundError(f"Thread {shown.id!r} has no step {decision.step} any more.", "Open the run again.")
    if decision.evidence == "edge_only":
        raise InputError(f"Only the edge of this decision is known. {decision.reason}", "A test needs its router.")
    test = _Test(shown, *found, decision, Speller())
    return test.source(from_here(target) if relative else target)


test_for.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it wherever it is imported


@dataclass
class _Test:
    shown: MaskedThread
    step: Step
    task: Task
    decision: Decision
    speller: Speller

    def source(self, target: str) -> str:
        state, update = self._input()
        test, stored = self._test(update), self._state(state)
        if self.decision.fault:
            self.speller.modules.add("pytest")
        classes = [f"{name} = graph.constructor({quoted(dotted)})" for dotted, name in self.speller.classes.items()]
        head = [
            '"""Holds one routing decision of a stored run. Written by `graph-inspector test`."""',
            *self.speller.imports(),
            "from inspector.testing import load",
            "\n".join([f"graph = {self._call('load', [quoted(target), 'near=__file__'], config=True)}", *classes]),
        ]
        return "\n\n\n".join(["\n\n".join(head), test, stored]) + "\n"

    def _test(self, update: dict[str, Value]) -> str:
        decision = self.decision
        arguments = [quoted(decision.node), "stored_state()", *self._options(update)]
        call = self._call("graph.run_node" if decision.kind == "command" else "graph.route", arguments)
        remarks = [
            f"Step {decision.step} of thread {self.shown.run.thread} went from {node_label(decision.node)} "
            f"to {targets_label(decision.targets)}: {plain(headline(decision))}",
            *([RUNS_NODE] if decision.kind == "command" else []),
        ]
        if decision.fault:
            name = f"{decision.node} fails to route"
            remarks.append("This holds the fault. Once it is mended, assert the right route instead.")
            kind = quoted(decision.error_kind if decision.fault == "raised" else "LookupError")
            body = f"with pytest.raises(Exception) as fault:\n{indented(call)}\nassert fault.typename == {kind}"
        else:
            name = f"{decision.node} goes to {' and '.join(dict.fromkeys(decision.targets)) or 'no node'}"
            body = f"assert {call} == {self.speller.of(list(decision.targets))}"
        identifier = "_".join(re.findall("[a-z0-9]+", name.lower()))[:80]
        return f"def test_{identifier}():\n" + indented("\n".join([*map(_comment, remarks), body]))

    def _options(self, update: dict[str, Value]) -> Iterator[str]:
        graph = self.shown.topology(self.step).inside(self.step.scope)
        node = graph.node(self.decision.node) if graph else None
        if self.decision.kind == "router" and (not node or len(node.routers) != 1):
            yield f"router={quoted(self.decision.router)}"
        if self.step.scope:
            yield f"inside={self.speller.of(list(named_scope(self.shown.recording, self.step)))}"
        if update:
            yield f"update={self._spelled('the update', update)}"
        if (launch := self.shown.launch_of(self.step)) and launch.context is not None:
            yield f"context={self.speller.of(launch.context)}"
        if self._read_fields() & {"remaining_steps", "is_last_step"}:
            yield f"step={self.step.number}"

    def _call(self, function: str, arguments: list[str], *, config: bool = False) -> str:
        if config and (launch := self.shown.launch_of(self.step)) and launch.config:
            arguments = [*arguments, f"config={self.speller.of(launch.config)}"]
        return bracketed(f"{function}(", arguments, ")")

    def _input(self) -> tuple[dict[str, Value], dict[str, Value]]:
        """The state, and the node's writes whose result alone was never stored and is left to the real reducer."""
        recording, step, task = self.shown.recording, self.step, self.task
        state = dict(self.shown.seen(step, task, self.decision))
        if unreadable := recording.state(step).unreadable:
            raise InputError(f"The state at this step cannot be read: {unreadable}", "Choose another step.")
        if self.decision.kind == "command":
            if any(attempt.answers for attempt in recording.attempts(task.id)):
                raise InputError(
                    f"{RUNS_NODE} But {task.node} waits at interrupt(), which works only within a run.",
                    "Test it by invoking the graph and resuming it.",
                )
            return state, {}
        writes = recording.writes(step)
        shared = {write.field for write in writes if write.task_id != task.id or step.source == "pending"}
        update = {
            write.field: write.value
            for write in writes
            if write.task_id == task.id and write.field in shared
            if not write.overwrite and reducer_of(recording, step, write.field) != ""
        }
        state |= {field: recording.state_before(step).values.get(field, MISSING) for field in update}
        return {field: value for field, value in state.items() if value is not MISSING}, update

    def _state(self, state: dict[str, Value]) -> str:
        self._refuse_masked_tests(state)
        fields, notes = [], []
        for field, value in state.items():
            if field in self._read_fields():
                fields.append(f"{self.speller.of(field)}: {self._spelled(field, value)}")
                continue
            try:
                fields.append(f"{self.speller.of(field)}: {self.speller.of(value)}")
            except UnspellableError as error:
                notes.append(_comment(f"Left out: {field}, which holds {error}."))
        if self.shown.is_masked and any(MASK in field for field in fields):
            notes.append(_comment("Secrets are masked."))
        return "def stored_state():\n" + indented("\n".join([*notes, f"return {bracketed('{', fields, '}')}"]))

    def _spelled(self, name: str, value: Value) -> str:
        try:
            return self.speller.of(value)
        except UnspellableError as error:
            raise InputError(f"The route needs {name}, which holds {error}.", "Write this test by hand.") from None

    def _refuse_masked_tests(self, state: dict[str, Value]) -> None:
        """A masked text still passes a test of whether it is there, but hardly any other."""
        for check in (check for test in self.decision.explanation.tests for check in test.checks):
            for operand in filter(None, (check.left, check.right)):
                if operand.path and check.operator in ("", "is", "is not"):
                    continue
                for path in operand.paths:
                    value = value_at(state, parse_path(path))
                    if self.shown.is_masked and isinstance(value, str) and MASK in value:
                        raise InputError(
                            f"The route tests {path}, which holds a secret, so a masked test could take another route.",
                            "To write the secret into the test, use `graph-inspector test --show-secrets`.",
                        )

    def _read_fields(self) -> set[str]:
        explanation = self.decision.explanation
        return {cause.field for cause in explanation.driven_by} | set(map(field_of, explanation.also_read))


def _comment(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return textwrap.fill(printable, WIDTH - 4, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def from_here(target: str) -> str:
    with suppress(ValueError):
        return Path(target).relative_to(Path.cwd()).as_posix()
    return target
