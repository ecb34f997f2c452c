"""What the facade gives to someone with whom a run is shared."""

import shutil

import pytest

from inspector.errors import InputError, NotFoundError
from inspector.workspace.facade import RunRef, Workspace
from tests.cases.planted_secret import MARK
from tests.cli.helpers import CASES, STOCK, ask

THREAD = "chat-ada-lovelace"
OWN = RunRef(thread=THREAD)  # what a link without `db=` asks for


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner")
    ask(folder, "run", CASES / "planted_secret.py", "--thread", THREAD)
    shutil.copy(STOCK, folder / "team.db")
    return folder


@pytest.fixture
def serve(folder, monkeypatch, request):
    monkeypatch.chdir(folder)

    def start(*arguments, **options):
        workspace = Workspace(*arguments, **options)
        request.addfinalizer(workspace.close)
        return workspace

    return start


def test_sharing_a_database_does_not_share_the_owners_workspace(serve):
    assert serve("team.db").thread(OWN).id == THREAD
    shared = serve("team.db", read_only=True)
    with pytest.raises(NotFoundError, match="not open"):
        shared.thread(OWN)
    assert shared.source(OWN.db) is None
    assert list(shared.database_labels()) == [shared.first_db]


def test_a_read_only_workspace_shows_no_secret_and_changes_nothing(serve):
    assert MARK in serve().with_secrets().thread(OWN).state().values["note"]
    shared = serve(read_only=True).with_secrets()
    assert MARK not in shared.thread(OWN).state().values["note"]
    for change in (lambda: shared.delete(THREAD), lambda: shared.annotate(THREAD, "a", "b"), shared.clear_store):
        with pytest.raises(InputError, match="read-only"):
            change()


@pytest.mark.parametrize("format", ["html", "json", "sqlite"])
def test_an_export_is_not_named_after_what_was_redacted(serve, format):
    name, content = serve().thread(OWN).export(format, redact=["customer"])
    assert name == "chat-redacted"
    assert b"lovelace" not in content
