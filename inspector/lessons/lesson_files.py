"""Finds lessons and reads their files. Nothing here imports or runs the graphs that they name."""

import difflib
import hashlib
import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, NoReturn, TypeVar

import msgspec
from markdown_it import MarkdownIt
from msgspec.structs import replace

from ..analysis.findings import CODES
from ..errors import InputError, NotFoundError
from ..locations import SAMPLES
from ..model.record import Record
from ..text_files import EncodingError, decode_text
from .parts import ChangeField, Exercise, Find, Lesson, LessonRun, Measure, Part, Predict, Prose, Show

BUNDLED: Final = SAMPLES / "lessons"
TEACHER_FOLDER: Final = "lessons"

_FRONT_MATTER_MARK = "+++"
_KINDS: dict[str, type[Part]] = {
    "run": LessonRun,
    "show": Show,
    "predict": Predict,
    "change": ChangeField,
    "find": Find,
    "measure": Measure,
}
_RUN_KEYS = ("graph", "input", "config", "context", "name", "max_steps")
_GOING_ON = {"turn": "turn", "answer": "resume"}  # a key of a run block, and the kind of run that it makes
_TARGET = re.compile(r"(.+?)(:[^:/\\]+)?")
_SEE_DOCS = "docs/lessons.md describes the format."

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Catalogue:
    lessons: tuple[Lesson, ...]
    problems: tuple[InputError, ...]  # one for each file that could not be read

    def get(self, slug: str) -> Lesson:
        for lesson in self.lessons:
            if lesson.slug == slug:
                return lesson
        raise NotFoundError(f"There is no lesson {slug[:80]!r}.", "Choose one from the list.")


def find_lessons(folder: Path | None = None) -> Catalogue:
    """The bundled lessons, then those in `lessons/` under `folder`, which is by default the current one."""
    lessons, problems = [], []
    for place in dict.fromkeys([BUNDLED, ((folder or Path.cwd()) / TEACHER_FOLDER).resolve()]):
        for file in sorted(place.glob("*.md")):
            try:
                if file.stem.lower() != "readme":
                    lessons.append(read_lesson(file))
            except InputError as problem:
                problems.append(problem)
    return Catalogue(tuple(lessons), tuple(problems))


def read_lesson(file: Path) -> Lesson:
    file = file.absolute()
    lines = _read_lines(file)
    marks = [at for at, line in enumerate(lines) if line.strip() == _FRONT_MATTER_MARK]
    if len(marks) < 2 or any(line.strip() for line in lines[: marks[0]]):
        raise lesson_error(file, 1, "a lesson starts with its title and graph between two +++ lines.", _SEE_DOCS)

    front = _Block(file, marks[0] + 1, lines[marks[0] + 1 : marks[1]])
    values = front.read(("title", "summary", *_RUN_KEYS))
    heading: dict[str, Any] = {key: values.pop(key) for key in ("title", "summary") if key in values}
    bundled = file.parent == BUNDLED
    slug = file.stem if bundled else f"local-{file.stem}"
    lesson = front.build(Lesson, heading, slug=slug, file=str(file), bundled=bundled, parts=())

    run = _run(front, values, None)
    parts: list[Part] = [run]
    for line, kind, body in _sections(file, lines, marks[1] + 1):
        block = _Block(file, line, body)
        if kind is Prose:
            parts.append(Prose(line=line, run=run.run, text="\n".join(body).strip("\n")))
        elif kind is LessonRun:
            run = _run(block, block.read((*_RUN_KEYS, *_GOING_ON)), run)
            parts.append(run)
        else:
            parts.append(_about(run, kind, block))
    return replace(lesson, parts=tuple(parts))


def lesson_error(file: Path | str, line: int, cause: str, next_step: str = "", *, detail: str = "") -> InputError:
    return InputError(f"{file}, line {line}: {cause}", next_step, detail=detail)


def file_of(target: str) -> Path | None:
    """The file behind the graph of a lesson's run, where that can be told without importing it."""
    candidates = (Path(target), Path(target.rpartition(":")[0]), SAMPLES / f"{target}.py")
    return next((path for path in candidates if path.is_absolute() and path.is_file()), None)


@dataclass(frozen=True)
class _Block:
    """Some TOML in a lesson."""

    file: Path
    line: int  # of the fence or +++ that opens it
    body: list[str]

    def read(self, keys: Collection[str]) -> dict[str, Any]:
        try:
            values: dict[str, Any] = msgspec.to_builtins(tomllib.loads("\n".join(self.body)))  # dates become text
        except tomllib.TOMLDecodeError as error:
            cause, _, place = str(error).rpartition(" (at ")
            offset = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(self.body)
            advice = 'Write each value like name = "text" or input = { count = 1 }.'
            raise lesson_error(self.file, self.line + offset, f"this is not TOML: {cause}.", advice) from None
        except (RecursionError, ValueError):
            self.fail("", "a value here is too large or too deeply nested.", "Move it into the graph's file.")
        for key in values:
            if key not in keys:
                self.fail(key, f"`{key}` is not a key of this block.", _suggest(key, keys))
        return values

    def build(self, kind: type[R], values: dict[str, Any], **derived: Any) -> R:
        try:
            return msgspec.convert(values | derived, kind)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at `$.")
            if key := re.match(r"\w+", path):
                self.fail(key[0], f"`{key[0]}` cannot be used: {cause}.", _SEE_DOCS)
            self.fail("", f"this block needs {cause.rpartition(' ')[2]}.", _SEE_DOCS)

    def fail(self, key: str, cause: str, next_step: str) -> NoReturn:
        assignment = re.compile(rf"""\s*[\["']?{re.escape(key)}["']?\s*[=.\]]""")
        offset = next((at for at, line in enumerate(self.body, 1) if key and assignment.match(line)), 0)
        raise lesson_error(self.file, self.line + offset, cause, next_step) from None


def _read_lines(file: Path) -> list[str]:
    try:
        text = decode_text(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.", "Check the file.") from None
    except EncodingError as error:
        raise lesson_error(file, error.line, f"this is not {error.encoding} text.", "Save the file as UTF-8.") from None
    return re.split(r"\r\n?|\n", text)


def _sections(file: Path, lines: list[str], start: int) -> Iterator[tuple[int, type[Part], list[str]]]:
    """The prose and the blocks from `start` on, each with its first line's number. Other code stays in the prose."""
    at = start
    for token in MarkdownIt().parse("\n" * start + "\n".join(lines[start:])):
        words = token.info.split()
        if token.type != "fence" or not token.map:
            continue
        first, after = token.map
        if len(words) != 2 or words[0].lower() != "toml":
            if kind := next((word for word in re.findall(r"\w+", token.info.lower())[:2] if word in _KINDS), None):
                cause = f"a block fenced `{token.info.strip()}` would only be shown as code."
                raise lesson_error(file, first + 1, cause, f"Open it with {token.markup}toml {kind}.")
            continue
        if words[1] not in _KINDS:
            raise lesson_error(file, first + 1, f"`{words[1]}` is not a kind of block.", _suggest(words[1], _KINDS))
        if token.level:
            raise lesson_error(file, first + 1, "this block is inside a list or a quote.", "Move it to the margin.")
        if after - first < 2 or not re.fullmatch(rf"\s*{token.markup}+\s*", lines[after - 1]):
            raise lesson_error(file, first + 1, "this block is never closed.", f"End it with {token.markup}.")
        if "".join(lines[at:first]).strip():
            yield at + 1, Prose, lines[at:first]
        yield first + 1, _KINDS[words[1]], lines[first + 1 : after - 1]
        at = after
    if "".join(lines[at:]).strip():
        yield at + 1, Prose, lines[at:]


def _run(block: _Block, values: dict[str, Any], before: LessonRun | None) -> LessonRun:
    """What the block leaves out is as in the run before."""
    going_on = [key for key in _GOING_ON if key in values]
    starting = [key for key in ("graph", "input") if key in values]
    if going_on and len(clash := going_on + starting) > 1:
        block.fail(clash[1], f"`{clash[0]}` goes on from the run before, so `{clash[1]}` cannot go with it.", _SEE_DOCS)
    if going_on:
        values = values | {"kind": _GOING_ON[going_on[0]], "input": values[going_on[0]]}
    if isinstance(graph := values.get("graph"), str):
        values = values | {"graph": _target(block, graph)}
    if before is None:
        return block.build(LessonRun, values, line=block.line, run=0)
    kept = {"graph": before.graph, "config": before.config, "context": before.context}
    if before.kind != "resume":
        kept["input"] = before.input
    return block.build(LessonRun, kept | values, line=block.line, run=before.run + 1)


def _target(block: _Block, graph: str) -> str:
    """A sample's name or `module:name` stays as it is; a path is made absolute from the lesson's folder."""
    samples = sorted(file.stem for file in SAMPLES.glob("[!_]*.py"))
    parts = _TARGET.fullmatch(graph)
    if graph in samples or not parts:
        return graph
    path = block.file.parent / parts[1]
    if path.exists():
        return f"{path.resolve()}{parts[2] or ''}"
    if not parts[2] or path.suffix in (".py", ".json", ".ipynb"):
        advice = f"Give a path from the lesson's own folder, or one of: {', '.join(samples)}."
        block.fail("graph", f"{graph!r} is neither a file nor a sample.", advice)
    return graph


def _about(run: LessonRun, kind: type[Part], block: _Block) -> Part:
    values = block.read([name for name in kind.__struct_fields__ if name not in ("line", "run", "key")])
    derived: dict[str, Any] = {"line": block.line, "run": run.run}
    if issubclass(kind, Exercise):
        # Named by its content, so that progress outlives edits to the prose around it.
        content = msgspec.json.encode([kind.__name__, run.run, values], order="sorted")
        derived["key"] = hashlib.sha256(content).hexdigest()[:12]
    part = block.build(kind, values, **derived)
    if isinstance(part, Find):
        _check_find(part, block)
    return part


def _check_find(find: Find, block: _Block) -> None:
    for key, code in (("code", find.code), *((code, code) for code in find.choices)):
        if code and code not in CODES:
            block.fail(key, f"`{code}` is not a finding's code.", _suggest(code, CODES))
    if (find.path or find.text) and not (find.path and find.text.strip() and find.node):
        block.fail("path" if find.path else "text", "`node`, `path` and `text` go together.", _SEE_DOCS)
    if find.node and (find.pick != "field" or find.code):
        cause = "with `node`, the learner picks the field that drove its route."
        block.fail("node", cause, "Remove either `node`, or `pick` and `code`.")
    if (find.pick == "code") != bool(find.choices):
        block.fail("pick" if find.pick == "code" else "choices", 'pick = "code" and `choices` go together.', _SEE_DOCS)


def _suggest(word: str, known: Collection[str]) -> str:
    if near := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean `{near[0]}`?"
    return f"Use one of: {', '.join(known)}." if known else "It takes none."
