"""Short lessons on state-driven routing. Each is a real run, and each answer is judged against it."""

from collections.abc import Sequence

import streamlit as st

from inspector.lessons.lesson_files import find_lessons
from inspector.lessons.lesson_session import LessonSession
from inspector.lessons.parts import Lesson
from inspector.lessons.progress import LessonProgress
from inspector.ui.chrome import as_label, notice, show_error
from inspector.ui.sections.lesson_section import show_lesson
from inspector.ui.session import workspace
from inspector.workspace.chosen_code import sample_model_note

_START_OVER = "Forget this lesson's answers and chat history, and run its code afresh."


def go_to(lesson: Lesson | None) -> None:
    st.query_params.from_dict({"lesson": lesson.slug} if lesson else {})


def contents(lessons: Sequence[Lesson]) -> None:
    st.subheader("Learn state-driven routing", anchor=False)
    st.text(f"Each lesson is a real run, and your answers are judged against it. {sample_model_note()}")
    progress = LessonProgress()
    for number, lesson in enumerate(lessons, 1):
        solved, total = len(progress.solved(lesson)), len(lesson.exercises)
        state = ":green-badge[✓ done]" if solved == total else f":gray-badge[{solved} of {total}]"
        with st.container(border=True, horizontal=True, vertical_alignment="center", width=860):
            title = f"**{number}\\. {as_label(lesson.title)}** {state}  \n:gray[{as_label(lesson.summary)}]"
            st.markdown(title, width="stretch")
            st.button("Open", key=f"open.{lesson.slug}", on_click=go_to, args=(lesson,))


def session_of(lesson: Lesson) -> LessonSession:
    session: LessonSession | None = st.session_state.get("lesson_session")
    if session is None or session.lesson != lesson:
        if session:
            session.close()
        session = st.session_state.lesson_session = LessonSession(lesson, workspace().lessons_db)
    return session


def take(lesson: Lesson, following: Lesson | None) -> None:
    session = session_of(lesson)
    with st.container(horizontal=True, gap="medium"):  # first, so that a lesson whose code fails has them too
        st.button("All lessons", icon=":material/arrow_back:", type="tertiary", on_click=go_to, args=(None,))
        if st.button("Start over", icon=":material/restart_alt:", type="tertiary", help=_START_OVER):
            start_over(session)
    st.subheader(as_label(lesson.title), anchor=False)
    # A link may name a lesson, so one that is not ours runs its code only after a click.
    if not session.started and not lesson.bundled:
        st.text(f"{lesson.summary}\nStarting it runs the code that {lesson.file} names.")
        if not st.button("Start the lesson", type="primary"):
            return
    if not session.started:
        with st.spinner("Running the graph…"):
            session.start()
    show_lesson(session)
    if lesson.is_complete(session.solved):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(":green-badge[✓ Lesson complete]", width="content")
            if following:
                st.button(f"Next: {as_label(following.title)}", type="primary", on_click=go_to, args=(following,))


def start_over(session: LessonSession) -> None:
    session.start_over()
    for key in [key for key in st.session_state if str(key).startswith(f"lesson.{session.lesson.slug}.")]:
        del st.session_state[key]


if workspace().read_only:
    notice("Lessons run code, and this server is read-only. Start Graph Inspector on your own machine to take them.")
else:
    catalogue = find_lessons()
    slugs = [lesson.slug for lesson in catalogue.lessons]
    if (slug := st.query_params.get("lesson")) in slugs:
        at = slugs.index(slug)
        take(catalogue.lessons[at], next(iter(catalogue.lessons[at + 1 :]), None))
    else:
        if slug:
            notice(f"There is no lesson called {slug!r}.", "bad")
        contents(catalogue.lessons)
        for problem in catalogue.problems:
            show_error(problem)
