"""Takes every bundled lesson as a learner would: a wrong answer to each exercise, then a right one."""

import pytest

from inspector.lessons.lesson_files import BUNDLED, read_lesson
from inspector.lessons.parts import Exercise, Measure, Show
from inspector.lessons.progress import LessonProgress
from inspector.model.protocol.control import Edit


def edit(path, value):
    return Edit(path=path, value=value)


# For each exercise: a wrong answer, words of the explanation that it gets, and a right answer.
ANSWERS = {
    "01-state": [
        ("charge", "balance was 250", "ask_top_up"),
        (edit("minutes", 1), "ask_top_up", edit("fare", 250)),
    ],
    "02-reducers": [
        ("street", "faults", "workshop"),
        ("check_brakes", "check_lights", "check_lights"),
    ],
    "03-structured-routing": [
        ("add_to_queue", "not urgent", "send_mechanic"),
        ("send_mechanic", "urgent", "add_to_queue"),
        ("assessment", "is_urgent was True", "is_urgent"),
    ],
    "04-loops": [
        ("answer", "need_more_context was True", "rewrite"),
        ("rewrite", "retry_count was 3", "fallback"),
        (edit("retry_count", 0), "no sooner", edit("retry_count", 3)),
        ("unlock", "retries", "back_off"),
    ],
    "05-state-size": [
        ("apologise", "score was 1", "answer"),
        ("reply", "library", "library"),
    ],
    "06-human-review": [
        ("hand_off", 'risk_level was "high"', "human_review"),
        ("risk_level", "approved was True", "approved"),
        (edit("risk_level", "low"), "take_action", edit("approved", False)),
        ("notify", "Move that after the interrupt() call", "review"),
    ],
    "07-memory": [
        ("__end__", "history_size was 8", "summarise"),
        ("history-key", "prompt", "history-unused"),
        ("history-unused", "answer", "history-key"),
        ("history-key", "session", "shared-session"),
    ],
    "08-custom-parts": [
        ("gate", "tool_calls", "tools"),
        ("tool-description", "CHF", "tool-raised"),
        ("answer", "blocked was True", "blocked"),
    ],
    "09-agents": [
        ("__end__", "search_help", "tools"),
        ("tools", "without calling a tool", "__end__"),
        ("tools", "reject", "model"),
        ("messages", "billing", "active_agent"),
    ],
    "10-origins": [
        ("fare", "needs_review was True", "needs_review"),
        ("measure", "first appears in the result of dock_log", "look_up"),
        ("answer", "a document from KeywordFirstRetriever", "retrieve"),
    ],
}


def test_the_memory_lesson_is_not_solved_by_taking_its_buttons_in_order():
    diagnoses = read_lesson(BUNDLED / "07-memory.md").exercises[1:]
    rights = [right for _, _, right in ANSWERS["07-memory"][1:]]
    assert [list(part.choices).index(right) for part, right in zip(diagnoses, rights, strict=True)] == [2, 0, 1]


def check_sizes(sizes):
    small, large, right = sizes
    assert [size.name for size in sizes] == ["Too small", "Too large", "Right"]
    assert {(size.checkpoints, size.model_calls) for size in sizes} == {(4, 1)}
    assert small.checkpoint_bytes < right.checkpoint_bytes < large.checkpoint_bytes / 10
    assert small.prompt_characters == len("Answer from these passages only.Is a helmet included?")
    assert small.prompt_characters < right.prompt_characters < large.prompt_characters / 5


@pytest.mark.parametrize("file", sorted(BUNDLED.glob("*.md")), ids=lambda file: file.stem)
def test_a_learner_completes_it(file, open_session):
    lesson = read_lesson(file)
    answers = {part.key: row for part, row in zip(lesson.exercises, ANSWERS[lesson.slug], strict=True)}
    session = open_session(lesson)
    session.start()
    for part in lesson.parts:
        assert part in lesson.revealed(session.solved)
        if isinstance(part, Show):
            assert session.scene(part).visit.task.node == part.node.rpartition("/")[2]
        elif isinstance(part, Measure):
            check_sizes(session.measure(part))
        elif isinstance(part, Exercise):
            wrong, explanation, right = answers[part.key]
            verdict = session.answer(part, wrong)
            assert not verdict.correct
            assert explanation in verdict.text
            assert lesson.revealed(session.solved)[-1] == part
            assert session.answer(part, right).correct
            assert session.solution(part).correct
    assert lesson.is_complete(LessonProgress().solved(lesson))
