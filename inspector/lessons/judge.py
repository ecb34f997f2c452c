"""Judges a learner's answers against a recorded run. An exercise that its run cannot settle is an InputError."""

from collections.abc import Iterable, Iterator, Sequence

from ..analysis.origins.chain import chain_of
from ..analysis.origins.waypoints import Question
from ..analysis.routing.decision_evidence import Decisions
from ..analysis.routing.sentences import headline, plain
from ..analysis.routing.taken_edges import drawn_topology, hops_of
from ..errors import InputError
from ..model.decisions import Decision
from ..model.derivations import Link
from ..model.findings import Finding
from ..model.previews import CUT, literal
from ..model.protocol.control import Edit
from ..model.recording import Recording
from ..model.runs import EDIT
from ..model.timeline import Visit
from ..model.topology import END, START, Scope, Source, Topology
from ..present.origins.chain_view import origin_view
from ..workspace.typed_values import parse_replacement
from .parts import ChangeField, Find, PosedExercise, Predict, Scene, Verdict

_LONGEST_PATH = 8
_FLAGS = {"yes": True, "true": True, "no": False, "false": False}
_MEND = "Mend the lesson, or the graph that it names."


class Judge:
    """The newest branch of one run, with its findings."""

    def __init__(self, recording: Recording, findings: Sequence[Finding] = ()) -> None:
        self._recording = recording
        self._findings = findings
        self._visits = recording.timeline.walk()
        self._decisions = Decisions(recording)
        self._topology = drawn_topology(recording)

    def scene(self, node: str, visit: int) -> Scene:
        visits = [one for one in self._visits if _name(one) == node]
        if visit > len(visits):
            nodes = ", ".join(dict.fromkeys(map(_name, self._visits)))
            raise InputError(f"the run has no visit {visit} to {node!r}, only {len(visits)}. It ran: {nodes}.", _MEND)
        return self._at(visits[visit - 1])

    def ending(self) -> Scene:
        return self._at(self._visits[-1])

    # Predict the next edge

    def ask_route(self, part: Predict) -> PosedExercise:
        scene = self.scene(part.node, part.visit)
        graph = self._graph(scene.visit)
        edges = [edge for edge in graph.edges if edge.source == scene.visit.task.node]
        targets = [edge.target for edge in edges]
        if not all(edge.declared for edge in edges):  # the hops seen would give the answer away
            targets = [*(node.name for node in graph.nodes if node.name != START), END]
        # Sorted, so that the order says nothing about the route either.
        names = sorted({*targets, *self._taken(scene.visit)}, key=lambda name: (name == END, name))
        return PosedExercise(scene=scene, choices=_labelled(names), sources=self._deciding_code(scene.visit))

    def judge_route(self, part: Predict, answer: str) -> Verdict:
        scene = self.scene(part.node, part.visit)
        taken, decisions = self._taken(scene.visit), self._decided(scene.visit)
        why = _why(decisions) or "No router had a say: that edge is always taken."
        text = f"The run went to {_listed(taken)}. {why}"
        return Verdict(correct=answer in taken, text=text, scene=scene, decisions=decisions)

    # Change one field

    def ask_change(self, part: ChangeField) -> PosedExercise:
        scene = self.scene(part.node, part.visit)
        if part.reach not in _node_names(self._topology):
            raise InputError(f"the graph has no node {part.reach!r} to reach.", _MEND)
        if self._steps_to(part.reach, scene.visit) == 1:
            raise InputError(f"the run goes straight to {part.reach!r} with no change.", _MEND)
        fields = _labelled(field.name for field in self._graph(scene.visit).fields)
        return PosedExercise(scene=scene, choices=fields, sources=self._deciding_code(scene.visit))

    def edit(self, part: ChangeField, field: str, typed: str) -> Edit:
        """What a learner means by typing that over a field. For a flag, yes and no are as good as true and false."""
        visit = self.scene(part.node, part.visit).visit
        old = self._recording.state(visit.step).values.get(field)
        declared = next((one.type for one in self._graph(visit).fields if one.name == field), "")
        word = typed.strip().casefold()
        if word in _FLAGS and (isinstance(old, bool) or declared.startswith("bool")):
            return Edit(path=field, value=_FLAGS[word])
        return Edit(path=field, value=parse_replacement(typed, old, declared, f"The value for {field}"))

    def judge_change(self, part: ChangeField, edit: Edit, fork: "Judge") -> Verdict:
        """`fork` is this run, forked with `edit` after the part's visit."""
        edited = next(visit for visit in reversed(fork._visits) if visit.task.node == EDIT)
        later = fork._visits[edited.index + 1 :]
        steps = fork._steps_to(part.reach, edited)
        original = self._steps_to(part.reach, self.scene(part.node, part.visit).visit)
        correct = steps is not None and (original is None or steps < original)

        deciders = [visit for visit in (edited, *later) if fork._decided(visit)]
        if correct:  # the last decision on the way is the one that led there
            goal = next(visit for visit in later if _name(visit) == part.reach)
            deciders = [visit for visit in reversed(deciders) if visit.index < goal.index]
        decisions = fork._decided(deciders[0]) if deciders else ()

        went = f"went to {_path(later)}" if later else "ran no further node"
        sentences = [f"With {edit.path} = {literal(edit.value)}, the run {went}.", _why(decisions)]
        if steps is not None and not correct:
            sentences.append(f"It reached {part.reach} no sooner than before.")
        if fork._recording.run.status == "failed":
            sentences.append(f"It then failed: {fork._recording.run.reason}")
        scene = fork._at(deciders[0] if deciders else edited)
        return Verdict(correct=correct, text=" ".join(filter(None, sentences)), scene=scene, decisions=decisions)

    # Find the field or the bug

    def ask_find(self, part: Find) -> PosedExercise:
        if part.text:
            self._first_appearance(part)
            names = [START, *(name.rpartition("/")[2] for name in _node_names(self._topology))]
            return PosedExercise(scene=self.scene(part.node, part.visit), choices=_labelled(names))
        if part.node:
            scene = self.scene(part.node, part.visit)
            names = [*(field.name for field in self._graph(scene.visit).fields), *self._drivers(scene.visit)]
            return PosedExercise(scene=scene, choices=_labelled(names), sources=self._deciding_code(scene.visit))
        blamed = [_subject(finding, part) for finding in self._sought(part)]
        if part.pick == "code":
            choices = part.choices
        elif part.pick == "node":
            choices = _labelled([*(name.rpartition("/")[2] for name in _node_names(self._topology)), *blamed])
        else:
            choices = _labelled(sorted({*(field.name for field in self._topology.fields), *blamed}))
        first = next((visit for visit in self._visits if visit.task.node != START), self._visits[0])
        return PosedExercise(scene=self._at(first), choices=choices)

    def judge_find(self, part: Find, answer: str) -> Verdict:
        if part.text:
            link, text = self._first_appearance(part)
            visit = next((one for one in self._visits if one.task.id == link.task_id), self._visits[0])
            text += f" That is in {_listed([link.node])}."
            return Verdict(correct=answer == link.node, text=text, scene=self._at(visit))
        if part.node:
            scene = self.scene(part.node, part.visit)
            drivers, decisions = self._drivers(scene.visit), self._decided(scene.visit)
            text = f"The route was driven by {_listed(drivers)}. {_why(decisions)}"
            return Verdict(correct=answer in drivers, text=text, scene=scene, decisions=decisions)
        sought = self._sought(part)
        matching = [finding for finding in sought if _subject(finding, part) == answer]
        finding = (matching or sought)[0]
        visit = next((one for one in self._visits if one.task.id == finding.task_id), self._visits[-1])
        text = f"{finding.message} {finding.fix}"
        return Verdict(correct=bool(matching), text=text, scene=self._at(visit), findings=(finding,))

    def _first_appearance(self, part: Find) -> tuple[Link, str]:
        asked = Question(part.path, self.scene(part.node, part.visit).visit.step.id)
        chain = chain_of(self._recording, self._decisions.lineage, asked, lambda value, _: value, text=part.text)
        if chain.first is None:
            raise InputError(f"{part.text!r} is not in {part.path} or in its origins.", _MEND)
        return chain.links[chain.first], plain(origin_view(chain, part.text).match)

    def _sought(self, part: Find) -> list[Finding]:
        def is_sought(finding: Finding) -> bool:
            if part.choices:
                return finding.code in part.choices
            return finding.code == part.code if part.code else finding.severity != "note"

        sought = [finding for finding in self._findings if is_sought(finding) and _subject(finding, part)]
        if not sought:
            wanted = " or ".join(part.choices) or part.code or "error or warning"
            found = ", ".join(dict.fromkeys(finding.code for finding in self._findings)) or "none"
            raise InputError(f"the run has no {wanted} that names a {part.pick}. Its findings: {found}.", _MEND)
        return sought

    def _drivers(self, visit: Visit) -> list[str]:
        fields = [cause.field for decision in self._decided(visit) for cause in decision.explanation.driven_by]
        if not fields:
            raise InputError(f"no field drove the route after {_name(visit)!r}.", _MEND)
        return list(dict.fromkeys(fields))

    def _taken(self, visit: Visit) -> list[str]:
        targets = [hop.target for hop in hops_of(visit, self._decided(visit), self._topology)]
        if not targets:
            raise InputError(f"the run took no edge after {_name(visit)!r}.", _MEND)
        return list(dict.fromkeys(targets))

    def _steps_to(self, node: str, start: Visit) -> int | None:
        """How many steps after `start` the node runs. None if it never does."""
        steps: set[str] = set()
        for visit in self._visits[start.index + 1 :]:
            if visit.step is not start.step and visit.step.parent_task != start.task.id:
                steps.add(visit.step.id)
                if _name(visit) == node:
                    return len(steps)
        return None

    def _deciding_code(self, visit: Visit) -> tuple[Source, ...]:
        return tuple(source for decision in self._decided(visit) for source in decision.explanation.sources)

    def _decided(self, visit: Visit) -> tuple[Decision, ...]:
        return self._decisions.of(visit.step, visit.task)

    def _graph(self, visit: Visit) -> Topology:
        return self._topology.inside(visit.step.scope) or self._topology

    def _at(self, visit: Visit) -> Scene:
        return Scene(thread=self._recording.run.thread, visit=visit)


def _name(visit: Visit) -> str:
    return "/".join((*visit.step.scope, visit.task.node))


def _path(visits: Sequence[Visit]) -> str:
    names = [_name(visit) for visit in visits]
    return " → ".join(names if len(names) <= _LONGEST_PATH else [*names[: _LONGEST_PATH - 2], CUT, names[-1]])


def _node_names(graph: Topology, scope: Scope = ()) -> Iterator[str]:
    for node in graph.nodes:
        if node.name != START:
            yield "/".join((*scope, node.name))
        if node.subgraph:
            yield from _node_names(node.subgraph, (*scope, node.name))


def _subject(finding: Finding, part: Find) -> str:
    return {"node": finding.node, "field": finding.field, "code": finding.code}[part.pick] or ""


def _labelled(names: Iterable[str]) -> dict[str, str]:
    return {name: {START: "START", END: "END"}.get(name, name) for name in names}


def _listed(names: Iterable[str]) -> str:
    return " and ".join(_labelled(names).values())


def _why(decisions: Iterable[Decision]) -> str:
    return " ".join(plain(headline(decision)) for decision in decisions)
