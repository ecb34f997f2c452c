"""Explains a run that was not recorded, by asking today's routers again and comparing with the stored hops.

Say the checkpoints show a hop from `grade` to `rewrite`. If the router of `grade`, on the rebuilt state, also chooses
`rewrite`, its explanation is shown as reproduced. If not, only the edge is shown, with the reason.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ...analysis.routing.decision_evidence import NOT_INFERRED
from ...model.decisions import Decision
from ...model.runs import EDIT, UNKNOWN, Step, Task
from ...model.topology import END, START
from ..compat import graph_parts
from ..rebuild.rebuilder import spans_several
from ..record.decision_capture import WatchedRouter
from .current_graph import Exits
from .router_scene import NotEvaluatedError, RouterScene
from .thread_scenes import ThreadScenes

COMMAND = "The node chose this itself with Command(goto=...), and only a fork runs a node again."
GONE = "This node is not in today's graph, or is in a subgraph that cannot be found without running its caller."
_NO_EDGE = "No edge of today's graph leads there: the node returned a Command, or the graph has changed."
_BY_HAND = "The edit may have been made as another node, which is not stored."


@dataclass(eq=False)
class Reproduction:
    """What became of one stored choice."""

    decision: Decision  # reproduced, or the stored edge with the reason
    today: Decision | None = None  # set when the router now decides otherwise
    router: WatchedRouter | None = None
    scene: RouterScene | None = None


def reproduce_task(scenes: ThreadScenes, step: Step, task: Task) -> list[Reproduction]:
    """Empty for a task that chose nothing."""
    if task.status in ("waiting", "interrupted") or task.node == UNKNOWN or step.source in ("input", "fork"):
        return []
    if task.node == EDIT and scenes.launch_of(step) and not scenes.recording.decisions(task.id):
        return []  # a fork that runs a step again asks no router
    if spans_several(step, scenes.timeline.parent(step)):
        return []  # not even the edges are stored
    if (found := scenes.exits(step, task)) is None:
        chose = task.status == "finished" and (task.hops or task.wrote)
        return [Reproduction(_edge_only(step, task, GONE, _stored(task)))] if chose else []
    if jump := _jump_to_parent(scenes, step, task):
        return [Reproduction(jump)]
    return _Trial(scenes, step, task, found).findings()


def _jump_to_parent(scenes: ThreadScenes, step: Step, task: Task) -> Decision | None:
    """For a task that left its subgraph by Command(graph=PARENT): it stores no writes, and no router ran."""
    caller = scenes.timeline.find_task(step.parent_task or "")
    if not caller or step.source != "pending" or task.status != "finished" or len(step.tasks) > 1:
        return None
    if task.hops or task.wrote or caller[1].status != "finished":
        return None
    outer = scenes.code.exits(caller[0], caller[1].node, scenes.recording)
    targets = [target for target in _stored(caller[1]) if not outer or target not in outer.static]
    return _edge_only(step, task, COMMAND, targets or _stored(caller[1]), kind="command", to_parent=True)


@dataclass(eq=False)
class _Trial:
    """Asks each router of one task, and shares the task's stored hops out among them."""

    scenes: ThreadScenes
    step: Step
    task: Task
    exits: list[Exits]  # several only for the edit of a parallel step
    asked: list[Reproduction] = field(default_factory=list)
    refused: list[tuple[WatchedRouter, str]] = field(default_factory=list)
    raised: list[tuple[Reproduction, Exception]] = field(default_factory=list)

    def findings(self) -> list[Reproduction]:
        for exits in self.exits:
            for router in exits.routers:
                self._ask(exits, router)
        if self.task.error and (failed := self._stored_fault()):
            return failed
        if self.task.status == "failed":
            return self._unexplained_failure()
        if self.task.node == EDIT and not (self.asked or self.refused):
            return []
        return self._against_hops()

    def _ask(self, exits: Exits, router: WatchedRouter) -> None:
        try:
            scene = self.scenes.scene(self.step, self.task, exits)
            self.asked.append(Reproduction(scene.ask(router), None, router, scene))
        except NotEvaluatedError as refusal:
            self.refused.append((router, str(refusal)))
            return
        if scene.error:
            self.raised.append((self.asked[-1], scene.error))

    def _stored_fault(self) -> list[Reproduction]:
        """The routers up to one that fails today exactly as the task did then."""
        for finding, error in self.raised:
            if repr(error) == self.task.error and not self._may_be_the_nodes(finding, error):
                return self.asked[: self.asked.index(finding) + 1]
        return []

    def _may_be_the_nodes(self, finding: Reproduction, error: Exception) -> bool:
        """Whether the node may have raised this error itself, on the same missing key, before its router ran."""
        if self.task.wrote or self.task.hops or finding.decision.fault != "raised":
            return False
        return any(self.exits[0].mentions(cause.field) for cause in finding.decision.explanation.driven_by)

    def _unexplained_failure(self) -> list[Reproduction]:
        """Output beside an error shows that the node finished and a router failed."""
        if not self.task.wrote or not (self.asked or self.refused):
            return []
        if self.refused:
            router, reason = self.refused[0]
            return [Reproduction(self._failed(router, reason))]
        finding = self.raised[0][0] if self.raised else self.asked[0]
        return [self._differing(finding, self._failed(finding.router, ""))]

    def _against_hops(self) -> list[Reproduction]:
        wrong = [finding for finding in self.asked if not self._fits(finding.decision)]
        rest = self._unexplained([finding.decision for finding in self.asked if finding not in wrong])
        if rest and self.asked and not (wrong or self.refused or self._is_goto(rest)):
            able = (finding for finding in self.asked if finding.router and _may_choose(finding.router, rest[0]))
            wrong = [next(able, self.asked[0])]
        findings = {finding.router: finding for finding in self.asked}
        findings |= {it.router: self._differing(it, self._share(it.router, rest, "")) for it in wrong}
        findings |= {router: Reproduction(self._share(router, rest, reason)) for router, reason in self.refused}
        ordered = [findings[router] for router in self._routers()]
        return ordered if wrong or self.refused else [*self._goto(rest), *ordered]

    def _unexplained(self, fitting: Sequence[Decision]) -> list[str]:
        """The stored hops that neither these decisions nor a static edge account for."""
        routed = {target for decision in fitting for target in decision.targets}
        sent = {target for decision in fitting if decision.sends for target in decision.targets}
        explained = {"edge": routed | self._static(), "send": sent}
        rest = [hop.target for hop in self.task.hops if hop.via != "join" and hop.target not in explained[hop.via]]
        if self.scenes.recording.run.served:  # a hidden subgraph's nodes have no names
            rest = [target for target in rest if target != UNKNOWN]
        if self.task.node == EDIT:  # its hops are all that was pending, whoever chose them
            rest = [target for target in rest if any(_may_choose(router, target) for router in self._routers())]
        return [target for target in rest if not self._is_ignored_target(target)]

    def _static(self) -> set[str]:
        if self.scenes.recording.run.served:  # a server's hops do not always tell a join from a plain edge
            return {to for exits in self.exits for to in graph_parts.static_targets(exits.graph, exits.node)}
        return {target for exits in self.exits for target in exits.static}

    def _routers(self) -> list[WatchedRouter]:
        return [router for exits in self.exits for router in exits.routers]

    def _fits(self, decision: Decision) -> bool:
        """Hops to END are never stored."""
        was_ignored = decision.fault == "unknown" and any(map(self._is_ignored_target, _stored(self.task)))
        if decision.fault and not was_ignored:
            return False
        targets = set(decision.targets) - {END}
        if self.task.possible_hops:
            return targets <= {hop.target for hop in (*self.task.hops, *self.task.possible_hops)}
        edges = {hop.target for hop in self.task.hops if hop.via == "edge"}
        if not decision.sends:
            return targets <= edges
        sent = Counter(hop.target for hop in self.task.hops if hop.via == "send")
        today = Counter(it for finding in self.asked if finding.decision.sends for it in finding.decision.targets)
        # A list that holds Sends may name plain targets as well.
        return all(today[it] == sent[it] or (sent and it in edges and today[it] == sent[it] + 1) for it in targets)

    def _is_ignored_target(self, target: str) -> bool:
        """A hop to a node that does not exist is stored like any other."""
        unknown = (finding.decision for finding in self.asked if finding.decision.fault == "unknown")
        return any(repr(target[:80]) in decision.error for decision in unknown)

    def _is_goto(self, targets: list[str]) -> bool:
        """Whether hops that no router accounts for can only be those of a Command."""
        exits = self.exits[0]
        declared = [router for router in exits.routers if router.branch.spec.ends]
        if self.task.node == EDIT or any(_may_choose(router, target) for router in declared for target in targets):
            return False
        return set(targets) <= set(exits.gotos) or (exits.may_goto and len(declared) == len(exits.routers))

    def _goto(self, rest: list[str]) -> list[Reproduction]:
        exits = self.exits[0]
        if self.task.node in (EDIT, START) and not rest:
            return []
        if not rest and (exits.routers or not (exits.gotos or (exits.mentions("goto") and not exits.static))):
            return []
        if rest and not exits.may_goto:
            return [Reproduction(_edge_only(self.step, self.task, _NO_EDGE, rest))]
        beside_static = [] if END in exits.gotos else [it for it in _stored(self.task) if it in exits.gotos]
        return [Reproduction(_edge_only(self.step, self.task, COMMAND, rest or beside_static, kind="command"))]

    def _share(self, router: WatchedRouter | None, targets: Sequence[str], reason: str) -> Decision:
        """The stored hops that this router can have chosen."""
        assert router
        if len(self._routers()) > 1:
            targets = [target for target in targets if _may_choose(router, target)]
        if not targets and not _may_choose(router, END):  # then it chose what a static edge leads to as well
            targets = [target for target in _stored(self.task) if _may_choose(router, target)]
        return _edge_only(self.step, self.task, reason, targets, router=router)

    def _failed(self, router: WatchedRouter | None, reason: str) -> Decision:
        edge = _edge_only(self.step, self.task, reason, (), router=router)
        return replace(edge, targets=(), fault="raised", error=self.task.error)

    def _differing(self, finding: Reproduction, was: Decision) -> Reproduction:
        today, scene = finding.decision, finding.scene
        outcome = f"fails with {today.error}" if today.fault else f"goes to {_named(today.targets)}"
        reason = f"Today's router gives a different result: it {outcome.rstrip('.')}."
        doubt = _BY_HAND if self.task.node == EDIT else ""
        if scene and self.scenes.recording.run.served:
            doubt = self._lost_by_server(scene, today) or doubt
        if scene and (unknown := scene.unknown_to_it(today)):
            doubt = f"It may depend on {unknown}, which is not stored."
        return Reproduction(replace(was, reason=f"{reason} {doubt}".strip()), None if doubt else today, finding.router)

    def _lost_by_server(self, scene: RouterScene, today: Decision) -> str:
        read = today.explanation.fields_read
        if untyped := sorted(scene.view.untyped & read if read else scene.view.untyped):
            return f"It may depend on the type of {', '.join(untyped)}, which the Agent Server does not give."
        beside = {hop.target for task in self.step.tasks if task.id != self.task.id for hop in task.hops}
        if self.step.source == "pending" or beside.intersection(today.targets) or UNKNOWN in _stored(self.task):
            return NOT_INFERRED
        return ""


def _may_choose(router: WatchedRouter, target: str) -> bool:
    ends = router.branch.spec.ends
    return not ends or target in ends.values()


def _stored(task: Task) -> list[str]:
    return [hop.target for hop in task.hops if hop.via != "join"]


def _named(targets: Sequence[str]) -> str:
    counts = Counter("END" if target == END else target for target in targets or (END,))
    return ", ".join(name if count == 1 else f"{name} {count} times" for name, count in counts.items())


def _edge_only(
    step: Step,
    task: Task,
    reason: str,
    targets: Sequence[str],
    *,
    router: WatchedRouter | None = None,
    kind: Literal["router", "command"] = "router",
    to_parent: bool = False,
) -> Decision:
    return Decision(
        step=step.number,
        namespace=step.namespace,
        task_id=task.id,
        node=router.node if router else task.node,
        router=router.name if router else task.node if kind == "command" else "",
        kind=kind,
        evidence="edge_only",
        reason=reason,
        targets=tuple(targets) or (UNKNOWN if task.possible_hops else END,),
        sends=any(hop.via == "send" and hop.target in targets for hop in task.hops),
        to_parent=to_parent,
    )
