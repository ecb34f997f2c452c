"""Every command, file and Python call, on a run that holds one secret everywhere. The pages are in tests/browser."""

import shutil

import pytest

import inspector
from inspector.cli import COMMANDS
from tests.cases.planted_secret import MARK, SECRET
from tests.cli.helpers import CASES, ask, call

GRAPH = "planted_secret.py"
RUNNING = [
    ("run", GRAPH, "--thread", "t"),
    ("resume", "t"),  # refused, with the question
    ("fork", "t", "--step", 2, "--set", "note=stop"),
    ("run", GRAPH, "--thread", "u", "--json"),
    ("resume", "u", "--value", f"yes, {SECRET}"),
    ("replay", "u"),
    ("replay", "u", "--json"),
]
READING = [
    ("runs",),
    ("show", "u", "--state"),
    ("show", "u", "--step", 2),
    ("why", "u"),
    ("origin", "u", "note"),
    ("origin", "u", "messages[-1]", "--text", "found"),
    ("origin", "u", "api_key", "--forward"),
    ("compare", "t"),
    ("compare", "t", "u"),
    ("lint",),
    ("routes",),
    ("test", "u", "--step", 3),
    ("delete", "t", "u", "--dry-run"),
    ("prune", "--keep", 0, "--dry-run"),
]
LOADING = [("fork", "u", "--step", 2, "--set", "note=stop", "--preview"), ("check", "changed.py")]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The folder, and how each of `RUNNING` ended."""
    folder = tmp_path_factory.mktemp("planted")
    shutil.copy(CASES / GRAPH, folder)
    (folder / "changed.py").write_text((CASES / GRAPH).read_text().replace('!= "stop"', '== "stop"'))
    return folder, [call(folder, *words) for words in RUNNING]


def test_no_command_is_left_out():
    """`open` is the pages, `export` has its own test, and `record` leaves a program's streams alone."""
    assert {words[0] for words in RUNNING + READING + LOADING} == COMMANDS.keys() - {"open", "export", "record"}


def test_running_shows_no_secret(planted):
    _, ended = planted
    assert [done.status for done in ended] == [0, 2, 0, 0, 1, 0, 0]
    assert "signing in with •" in ended[0].err
    assert "401 when signed with •" in ended[4].out
    assert [done for done in ended if MARK in done.out + done.err] == []


@pytest.mark.parametrize("form", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("words", READING + LOADING, ids=lambda words: " ".join(map(str, words)))
def test_reading_shows_no_secret(planted, words, form):
    done = call(planted[0], *words, *form)
    assert done.status in (0, 1), done.err
    assert done.out
    assert MARK not in done.out + done.err


@pytest.mark.parametrize("name", ["run.html", "run.json", "run.sqlite"])
def test_an_export_holds_the_secret_only_on_request(planted, tmp_path, name):
    ask(planted[0], "export", "u", "-o", tmp_path / name)
    assert MARK.encode() not in (tmp_path / name).read_bytes()
    ask(planted[0], "export", "u", "-o", tmp_path / name, "--force", "--show-secrets")
    assert MARK.encode() in (tmp_path / name).read_bytes()


def test_the_python_api_shows_no_secret(planted):
    with inspector.open(planted[0] / ".graph-inspector" / "runs.sqlite") as runs:
        run = runs.run("u")
        tables = runs.runs(), run.steps(state=True), run.decisions(), run.findings()
        shown = repr([run.state, run._repr_html_(), *(table.to_dict() for table in tables)])
    assert "signed with •" in shown
    assert MARK not in shown


@pytest.mark.parametrize(
    "condition",
    [("--where", 'api_key.startswith("quiet")'), ("--where", '"quiet" in note'), ("--text", "quiet-")],
    ids=" ".join,
)
def test_a_filter_sees_only_what_may_be_shown(planted, condition):
    assert ask(planted[0], "runs", *condition)["runs"] == []
    assert len(ask(planted[0], "runs", *condition, "--show-secrets")["runs"]) == 4
