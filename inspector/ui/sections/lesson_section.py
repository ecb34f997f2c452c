"""One lesson on screen: its prose, its real runs in the debugger's own components, and its exercises."""

import json

import streamlit as st
from markupsafe import Markup

from ...lessons.lesson_session import LessonSession
from ...lessons.parts import ChangeField, Exercise, Find, Measure, PosedExercise, Prose, Scene, Show, Verdict
from ...model.protocol.control import Edit
from ...model.values import MISSING, to_json
from ...present.decision_view import decision_view
from ...present.html.details_html import findings_html, state_html
from ...present.html.listing_html import listing_html
from ...present.html.why_html import why_html
from ...workspace.facade import RunRef
from ..board.board import board
from ..board.outline import Outline, outline_of
from ..chrome import as_label, notice, reporting
from ..components import panel, picture
from ..session import Cursor, open_in_debugger, workspace

_BOARD_HEIGHT = 680
_SCENE_HEIGHT = 330


def show_lesson(session: LessonSession) -> None:
    lesson, solved = session.lesson, session.solved
    for part in lesson.revealed(solved):
        key = f"lesson.{lesson.slug}.{part.line}"
        if isinstance(part, Prose):
            st.markdown(part.text, width=860)
        elif isinstance(part, Show):
            with st.spinner("Running the graph…"):
                scene = session.scene(part)
            _debugger(scene, key, part.tab)
        elif isinstance(part, Measure):
            _sizes(session, part)
        elif isinstance(part, Exercise):
            with st.container(border=True, key=f"exercise-{'solved' if part.key in solved else 'open'}-{part.line}"):
                _exercise(session, part, key, is_solved=part.key in solved)


def _run(scene: Scene) -> RunRef:
    return RunRef(db=workspace().key_of_lessons(), thread=scene.thread)


def _outline(scene: Scene) -> Outline:
    outline = outline_of(workspace().thread(_run(scene)), scene.visit.step.id)
    assert outline
    return outline


def _debugger(scene: Scene, key: str, tab: str = "diff") -> None:
    run = _run(scene)
    if f"{key}.cursor" not in st.session_state or st.session_state[f"{key}.cursor"].run != run:
        st.session_state[f"{key}.cursor"] = Cursor(run=run, task=scene.visit.task.id, tab=tab)
    board(_outline(scene), st.session_state[f"{key}.cursor"], key=f"{key}.board", height=_BOARD_HEIGHT)


def _sizes(session: LessonSession, part: Measure) -> None:
    with st.spinner("Running the graphs…"):
        sizes = session.measure(part)
    rows = [
        {"run": size.name, "checkpoints": size.checkpoints, "checkpoint bytes": size.checkpoint_bytes}
        | {"model calls": size.model_calls, "prompt characters": size.prompt_characters}
        for size in sizes
    ]
    st.dataframe(rows, hide_index=True, width=860)


def _exercise(session: LessonSession, part: Exercise, key: str, *, is_solved: bool) -> None:
    st.markdown(f"{':green-badge[✓ solved]' if is_solved else ':blue-badge[Your turn]'} {part.question}")
    if not is_solved:
        with st.spinner("Running the graph…"):
            question = session.question(part)
        if isinstance(part, Find) and (part.text or not part.node):
            _debugger(question.scene, key)
        else:
            _scene(question, key)
        with reporting():
            if (answer := _answer(session, part, question, key)) is not None:
                with st.spinner("Checking against the real run…"):
                    st.session_state[f"{key}.verdict"] = session.answer(part, answer)
                st.rerun()
    elif f"{key}.verdict" not in st.session_state or not _is_right(st.session_state[f"{key}.verdict"]):
        with reporting(), st.spinner("Running the graph…"):
            st.session_state[f"{key}.verdict"] = session.solution(part)
    if verdict := st.session_state.get(f"{key}.verdict"):
        _verdict(verdict, key)


def _is_right(verdict: Verdict | None) -> bool:
    """This tab may hold a wrong answer to an exercise that another has since solved."""
    return verdict is None or verdict.correct


def _scene(question: PosedExercise, key: str) -> None:
    """The run up to the decision, and what the router has to go by. Nothing here shows where it went."""
    outline, visit = _outline(question.scene), question.scene.visit
    drawing = outline.drawing
    marks = dict.fromkeys(outline.parts_used(drawing, before=visit.index), "visited taken")
    marks[drawing.node_ids.get(outline.folding.place(visit), "")] = "current"
    sources = [source for source in question.sources if not source.library]
    is_prebuilt = bool(question.sources) and not sources  # its router is plumbing, and the last messages decide
    graph, state, *code = st.columns([4, 8] if is_prebuilt else [3.2, 3.4, 5.4])
    with graph:
        picture(drawing, f"{key}.picture", marks=marks, height=_SCENE_HEIGHT)
    with state, st.container(height=_SCENE_HEIGHT, autoscroll=is_prebuilt):
        st.caption("The state")
        panel(
            state_html(outline.thread.state(visit.step), (), interactive=False),
            f"{key}.state",
        )
    if code:
        with code[0]:
            panel(Markup().join(listing_html(source, whole=True) for source in sources), f"{key}.code")


def _answer(session: LessonSession, part: Exercise, question: PosedExercise, key: str) -> str | Edit | None:
    if not isinstance(part, ChangeField):
        with st.container(horizontal=True):
            clicked = [
                choice
                for choice, label in question.choices.items()
                if st.button(as_label(label), key=f"{key}.{choice}")
            ]
        return clicked[0] if clicked else None
    state = _outline(question.scene).thread.state(question.scene.visit.step).values
    path = st.pills("Field", list(question.choices), format_func=as_label, key=f"{key}.path")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        now = state.get(path or "", MISSING)
        was = "" if now is MISSING else json.dumps(to_json(now), ensure_ascii=False)
        typed = st.text_input("New value", placeholder=was[:80], key=f"{key}.value", width=360)
        forking = st.button("Fork and run", type="primary", key=f"{key}.fork", disabled=not path)
    return session.edit(part, path, typed) if forking and path and typed.strip() else None


def _verdict(verdict: Verdict, key: str) -> None:
    notice(f"{'✓' if verdict.correct else '✗'} {verdict.text}", "good" if verdict.correct else "bad", key=key)
    # Without their branch they name no other edges, which would give a later exercise away.
    shown = workspace().thread(_run(verdict.scene))
    html = why_html(decision_view(decision, shown=shown) for decision in verdict.decisions)
    if verdict.findings:
        html += findings_html(verdict.findings)
    with st.container(width=860):
        clicked = panel(html, f"{key}.why") if html else None
    if (
        st.button("See it in the debugger", key=f"{key}.open", type="tertiary", icon=":material/open_in_new:")
        or clicked
    ):
        task = clicked["task"] if clicked else verdict.scene.visit.task.id
        open_in_debugger(_run(verdict.scene), task=task)
