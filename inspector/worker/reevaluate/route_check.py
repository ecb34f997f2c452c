"""Today's routers on stored decisions: which of them would now go elsewhere."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec.structs import replace

from ...analysis.routing.graph_fit import Fit, fit_of
from ...model.decisions import Decision
from ...model.previews import literal
from ...model.protocol.evaluation import CheckReport, RouteChange, Unjudged
from ...model.runs import Step, Task
from ...model.topology import END
from ...model.values import MISSING, same
from ..load.graph_shape import topology_of
from ..record.decision_capture import WatchedRouter
from .reproduction import COMMAND, GONE, reproduce_task
from .router_scene import NotEvaluatedError, RouterScene
from .thread_scenes import ThreadScenes

_Verdict: TypeAlias = RouteChange | Unjudged | Literal["same"]


@dataclass
class Retrial:
    """A recorded decision, and what its router decides today on the rebuilt input."""

    scene: RouterScene
    router: WatchedRouter
    today: Decision


def retry(scenes: ThreadScenes, step: Step, task: Task, was: Decision, recorded: Sequence[Decision]) -> Retrial:
    """`recorded` holds all the task's decisions. Raises NotEvaluatedError."""
    if was.kind == "command":
        raise NotEvaluatedError(COMMAND)
    exits = scenes.code.exits(step, was.node, scenes.recording)
    if exits is None:
        raise NotEvaluatedError(GONE)
    router = _successor(was, recorded, exits.routers)
    scene = scenes.scene(step, task, exits)
    today = scene.ask(router)
    _require_same_input(was, today)
    return Retrial(scene, router, today)


def same_route(was: Decision, now: Decision) -> bool:
    return was.fault == now.fault and _hops(was) == _hops(now)


def _hops(decision: Decision) -> object:
    """Each Send is a task of its own, while a node that is named twice runs once."""
    targets = [target for target in decision.targets if target != END]
    return Counter(targets) if decision.sends else Counter(set(targets))


def _successor(was: Decision, recorded: Sequence[Decision], routers: Sequence[WatchedRouter]) -> WatchedRouter:
    """The router of that name, or else the one that has taken its place on the node."""
    by_name = {router.name: router for router in routers}
    if was.router in by_name:
        return by_name[was.router]
    names = dict.fromkeys(it.router for it in recorded if it.kind == "router" and it.node == was.node)
    gone, new = [name for name in names if name not in by_name], [it for it in routers if it.name not in names]
    if len(gone) != len(new):
        raise NotEvaluatedError(f"The node {was.node} no longer has the router {was.router}.")
    return new[gone.index(was.router)]


def _require_same_input(was: Decision, today: Decision) -> None:
    """Refuses a rebuilt state that contradicts the values which the router was recorded to have seen."""
    seen = {cause.path: cause for cause in was.explanation.driven_by}
    for now in today.explanation.driven_by:
        then = seen.get(now.path)
        if then is None or now.missing or then.cut or now.cut:
            continue
        is_scalar = not isinstance(then.value, list | dict)
        if not then.missing and not (same(then.value, now.value) if is_scalar else then.size == now.size):
            raise NotEvaluatedError(
                f"The router saw {now.path} as {literal(then.value)}, but what is stored gives {literal(now.value)}."
            )


def check_threads(threads: Iterable[ThreadScenes]) -> CheckReport:
    """A thread that is only like the graph is taken for a run of its earlier code, unless the graph has runs too."""
    judged: list[tuple[str, Fit, list[_Verdict]]] = []
    topology = lru_cache(maxsize=8)(lambda code: topology_of(code.loaded.graph, code.loaded.name))
    for scenes in threads:
        fit = fit_of(scenes.recording, topology(scenes.code), scenes.code.loaded.target)
        judged.append((scenes.thread, fit, [] if fit.kind == "other" else list(_judge_thread(scenes))))
    own = [fit for _, fit, found in judged if fit.kind == "own" and found]
    verdicts: list[_Verdict] = []
    skipped = []
    for thread, fit, found in judged:
        if fit.kind == "other" or (fit.kind == "copy" and any(it.is_recorded for it in own)):
            skipped.append(thread)
        elif fit.kind == "partial" and (own or (fit.nodes and fit.fields)):
            verdicts += (_doubted(it, fit) if isinstance(it, RouteChange) else it for it in found)
        else:
            verdicts += found
    return CheckReport(
        same=verdicts.count("same"),
        changed=tuple(it for it in verdicts if isinstance(it, RouteChange)),
        unjudged=tuple(it for it in verdicts if isinstance(it, Unjudged)),
        skipped_threads=tuple(skipped),
    )


def _judge_thread(scenes: ThreadScenes) -> Iterator[_Verdict]:
    decisions = scenes.recording.all_decisions()
    for step, task in scenes.in_batches(scenes.tasks()):
        if recorded := decisions.get(task.id):
            yield from (_judge_recorded(scenes, step, task, was, recorded) for was in recorded)
        else:
            yield from _judge_unrecorded(scenes, step, task)


def _doubted(change: RouteChange, fit: Fit) -> Unjudged:
    reason = f"{change.was.reason} {fit.difference} So it may be a run of another graph."
    return Unjudged(thread=change.thread, decision=change.was, reason=reason.strip())


def _judge_recorded(
    scenes: ThreadScenes, step: Step, task: Task, was: Decision, recorded: Sequence[Decision]
) -> _Verdict:
    try:
        now = retry(scenes, step, task, was, recorded).today
    except NotEvaluatedError as refusal:
        return Unjudged(thread=scenes.thread, decision=was, reason=str(refusal))
    return "same" if same_route(was, now) else _change(scenes, step, task, was, now)


def _judge_unrecorded(scenes: ThreadScenes, step: Step, task: Task) -> Iterator[_Verdict]:
    """A recorded task that decided nothing is judged like this too, if its node has since gained a router."""
    if scenes.launch_of(step):
        exits = scenes.code.exits(step, task.node, scenes.recording)
        if exits is None or not exits.routers:
            return
    for found in reproduce_task(scenes, step, task):
        if found.today:
            yield _change(scenes, step, task, found.decision, found.today)
        elif found.decision.evidence == "reproduced":
            yield "same"
        else:
            yield Unjudged(thread=scenes.thread, decision=found.decision, reason=found.decision.reason)


def _change(scenes: ThreadScenes, step: Step, task: Task, was: Decision, now: Decision) -> RouteChange:
    def with_writers(decision: Decision) -> Decision:
        causes = tuple(
            replace(it, written_by=scenes.lineage.writer(step, task, it.path, seen=MISSING if it.missing else it.value))
            for it in decision.explanation.driven_by
        )
        return replace(decision, explanation=replace(decision.explanation, driven_by=causes))

    return RouteChange(thread=scenes.thread, was=with_writers(was), now=with_writers(now))
