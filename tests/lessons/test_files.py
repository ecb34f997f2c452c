"""Finding and reading lesson files, and remembering progress."""

import re

import pytest

from inspector.errors import InputError, NotFoundError
from inspector.lessons.lesson_files import find_lessons, read_lesson
from inspector.lessons.parts import Find, LessonRun, Measure, Predict, Prose, Show
from inspector.lessons.progress import LessonProgress
from inspector.locations import BUNDLE

FRONT = '+++\ntitle = "Урок"\ngraph = "rag_qa"\ninput = { user_query = "押金" }\n+++\n'
PREDICT = '```toml predict\nnode = "judge"\nquestion = "Where?"\n```\n'


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.md", encoding="utf-8"):
        file = tmp_path / "lessons" / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode(encoding))
        return file

    return write


def test_ten_lessons_are_bundled_and_each_makes_the_learner_act(tmp_path):
    catalogue = find_lessons(tmp_path)
    assert catalogue.problems == ()
    assert [lesson.slug[:2] for lesson in catalogue.lessons] == [f"{number:02}" for number in range(1, 11)]
    assert all(lesson.bundled and lesson.summary and lesson.exercises for lesson in catalogue.lessons)


def test_no_bundled_lesson_shows_a_run_before_asking_for_its_route(tmp_path):
    for lesson in find_lessons(tmp_path).lessons:
        shown = {part.run: part.line for part in reversed(lesson.parts) if isinstance(part, Show)}
        predictions = [part for part in lesson.exercises if isinstance(part, Predict)]
        assert all(part.line <= shown.get(part.run, part.line) for part in predictions), lesson.slug


def test_parts_keep_their_order_and_other_code_stays_in_the_prose(write):
    code = "```toml\nplain = 1\n```\n\n````markdown\n```toml show\n```\n````"
    text = f'{FRONT}Hello\n{code}\n{PREDICT}```toml show\nnode = "judge"\n```\n```toml measure\n```\nBye'
    parts = read_lesson(write(text)).parts
    assert [type(part) for part in parts] == [LessonRun, Prose, Predict, Show, Measure, Prose]
    assert parts[1].text == f"Hello\n{code}"
    assert text.splitlines()[parts[2].line - 1] == "```toml predict"


def test_a_run_keeps_what_it_leaves_out(write):
    graph = write("", "my graph.py")
    blocks = ['graph = "my graph.py:agent"', "turn = { day = 2030-01-02 }", "answer = false", 'graph = "pkg.mod:graph"']
    lesson = read_lesson(write(FRONT + "".join(f"```toml run\n{block}\n```\n" for block in blocks) + PREDICT))
    assert [(run.kind, run.graph, run.input) for run in lesson.runs] == [
        ("new", "rag_qa", {"user_query": "押金"}),
        ("new", f"{graph}:agent", {"user_query": "押金"}),
        ("turn", f"{graph}:agent", {"day": "2030-01-02"}),
        ("resume", f"{graph}:agent", False),
        ("new", "pkg.mod:graph", None),
    ]
    assert lesson.exercises[0].run == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(write, encoding):
    plain = read_lesson(write(FRONT + PREDICT))
    assert read_lesson(write((FRONT + PREDICT).replace("\n", "\r\n"), encoding=encoding)) == plain


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# Just notes", 1, "between two +++ lines"),
        ('+++\ngraph = "rag_qa"\n+++', 1, "needs `title`"),
        ('+++\ntitle = "T"\n+++', 1, "needs `graph`"),
        ('+++\ntitle = "T"\ngraph = "gone.py:graph"\n+++', 3, "neither a file nor a sample"),
        ('+++\ntitle = "T"\ngraph = rag_qa\n+++', 3, "not TOML"),
        ('+++\ntitle = "T"\ngraph = 1\n+++', 3, "`graph` cannot be used"),
        (FRONT + "```toml predcit\n```", 6, "Did you mean `predict`?"),
        (FRONT + '```predict\nnode = "a"\n```', 6, "Open it with ```toml predict."),
        (FRONT + "```measure toml\n```", 6, "Open it with ```toml measure."),
        (FRONT + '```toml find\nquestion = "?"\ncode = "stuck-lop"\n```', 8, "Did you mean `stuck-loop`?"),
        (
            FRONT + '```toml find\nquestion = "?"\npick = "code"\n[choices]\nhistory-kye = "x"\n```',
            10,
            "`history-key`?",
        ),
        (FRONT + '```toml show\nnode = "a"\nvist = 2\n```', 8, "Did you mean `visit`?"),
        (FRONT + '```toml show\nnode = "a"\nvisit = 0\n```', 8, "`visit` cannot be used"),
        (FRONT + '```toml show\nnode = "a"\ntab = "graph"\n```', 8, "`tab` cannot be used"),
        (FRONT + '```toml show\nnode = "a"\n', 6, "never closed"),
        (FRONT + "- item\n  ```toml measure\n  ```", 7, "inside a list"),
        (FRONT + '```toml change\nnode = "a"\nquestion = "?"\n```', 6, "needs `reach`"),
        (FRONT + "```toml run\nanswer = true\ninput = {}\n```", 8, "cannot go with it"),
        (FRONT + '```toml find\nquestion = "?"\npick = "code"\n```', 8, "go together"),
        (FRONT + '```toml find\nquestion = "?"\nnode = "a"\npick = "node"\n```', 8, "picks the field"),
        (FRONT + f"```toml run\ninput = {'[' * 5000}\n```", 6, "too deeply nested"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_fault_names_its_file_and_line(write, text, line, words):
    file = write(text)
    with pytest.raises(InputError) as raised:
        read_lesson(file)
    assert str(raised.value).startswith(f"{file}, line {line}: ")
    assert words in str(raised.value)


def test_a_broken_lesson_does_not_hide_the_others(write, tmp_path):
    write(FRONT, "01-state.md")
    write("About this folder", "README.md")
    write('+++\ntitle = "Урок"\n+++', "old.md", encoding="cp1251")
    catalogue = find_lessons(tmp_path)
    assert catalogue.get("01-state").bundled
    assert not catalogue.get("local-01-state").bundled
    [problem] = catalogue.problems
    assert "old.md, line 2: this is not UTF-8" in str(problem)
    with pytest.raises(NotFoundError):
        catalogue.get("local-old")


def test_every_block_in_the_manual_can_be_read(write):
    manual = (BUNDLE / "docs" / "lessons.md").read_text("utf-8")
    lesson = read_lesson(write("\n".join(re.findall(r"^````markdown\n(.*?)^````", manual, re.M | re.S))))
    assert {type(part) for part in lesson.parts} >= {LessonRun, Prose, Predict, Show, Find}


def test_progress_reveals_the_lesson_and_outlives_an_edit_of_the_prose(write, tmp_path):
    lesson = read_lesson(write(f"{FRONT}{PREDICT}The answer."))
    assert lesson.revealed(LessonProgress(tmp_path).solved(lesson)) == lesson.parts[:2]
    LessonProgress(tmp_path).mark_solved(lesson, lesson.exercises[0])

    edited = read_lesson(write(f"{FRONT}A new opening.\n{PREDICT}The answer."))
    solved = LessonProgress(tmp_path).solved(edited)
    assert edited.is_complete(solved)
    assert edited.revealed(solved) == edited.parts
    assert not LessonProgress(tmp_path).solved(read_lesson(write(FRONT + PREDICT.replace("judge", "rerank"))))

    LessonProgress(tmp_path).reset(edited)
    assert not LessonProgress(tmp_path).solved(edited)


@pytest.mark.parametrize("damage", [b"", b"{", b"[1]", b'{"\xff": []}'])
def test_a_damaged_progress_file_starts_afresh(write, tmp_path, damage):
    lesson, progress = read_lesson(write(FRONT + PREDICT)), LessonProgress(tmp_path)
    progress.file.parent.mkdir()
    progress.file.write_bytes(damage)
    progress.mark_solved(lesson, lesson.exercises[0])
    assert lesson.is_complete(progress.solved(lesson))
