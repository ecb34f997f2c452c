"""The places in a step's state that its routers decided on."""

from collections.abc import Callable, Iterator, Sequence

from ...model.decisions import Decision
from ...model.paths import StatePath, absolute, parse_path
from ...model.recording import Recording
from ...model.runs import Step, Task
from ..agents.idle_steps import idle_after
from ..state.stable_paths import Place
from ..state.task_input import routed_on


def driving_paths(
    recording: Recording, step: Step, decisions_at: Callable[[Step, Task], Sequence[Decision]]
) -> Iterator[tuple[str, StatePath]]:
    """Each with the node that it was decided for, since an agent's router may run in an idle step after it."""
    values = recording.state(step).values
    carried = [one for idle in idle_after(recording, step) for one in decisions_at(*idle) if one.made_at]
    for task in step.tasks if step.source != "input" else ():
        for decision in (*decisions_at(step, task), *carried):
            for cause in decision.explanation.driven_by if decision.kind == "router" else ():
                path = parse_path(cause.path)
                if decision.account and len(step.tasks) > 1:  # each parallel tool saw its own result last
                    seen = routed_on(recording, step, task)
                    path = Place.of(seen, absolute(seen, path)).path_in(values) or path
                if path:
                    yield task.node, absolute(values, path)
