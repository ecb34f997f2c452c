import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.cli.helpers import STOCK, ask, refusal
from tests.export.helpers import ACCOUNT, EMAIL, GRAPHS, KEY, LATER_EMAIL

WORKSPACE = ".graph-inspector/runs.sqlite"
SUFFIXES = ["sqlite", "html", "json"]


def exported(folder, path, *options):
    ask(folder, "export", "t", "-o", path, *options)
    return path.read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_secrets_are_masked_unless_asked_for(leaky, tmp_path, suffix):
    masked = exported(leaky, tmp_path / f"masked.{suffix}")
    assert KEY.encode() not in masked
    assert EMAIL.encode() in masked
    assert KEY.encode() in exported(leaky, tmp_path / f"whole.{suffix}", "--show-secrets")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_redacted_value_is_in_none_of_the_bytes(leaky, tmp_path, suffix):
    data = exported(leaky, tmp_path / f"run.{suffix}", "--redact", "customer.email", "--redact", "customer.account")
    for gone in (EMAIL, EMAIL[:8], LATER_EMAIL, LATER_EMAIL[:8], KEY, str(ACCOUNT)):
        assert gone.encode() not in data
    assert ACCOUNT.to_bytes(4) not in data
    assert b"family" in data
    assert b"no reply from" in data


def test_keys_escaped_copies_and_the_thread_id_are_redacted_too(tmp_path):
    thread = f"chat-{EMAIL}"
    customer = {"email": EMAIL, "account": ACCOUNT, "kin": {"Wilhelmina": 'It\'s\nmy "aunt" in Zanzibar'}}
    value = json.dumps({"customer": customer, "api_key": KEY})
    ask(tmp_path, "run", GRAPHS / "leaky.py", "--thread", thread, "--input", value)
    ask(tmp_path, "resume", thread, "--value", LATER_EMAIL, status=1)
    ask(tmp_path, "fork", thread, "--step", 3, "--set", "customer.kin.Wilhelmina=Mombasa", status=1)
    for suffix in SUFFIXES:
        ask(tmp_path, "export", thread, "-o", f"run.{suffix}", "--redact", "customer")
        data = (tmp_path / f"run.{suffix}").read_bytes()
        assert [gone for gone in (EMAIL, "Wilhelmina", "aunt", "Zanzibar", "Mombasa") if gone.encode() in data] == []
        assert b"chat-redacted" in data


def test_a_redacted_database_replays_alone(leaky, tmp_path):
    exported(leaky, tmp_path / "run.db", "--redact", "customer.email")
    assert [path.name for path in tmp_path.iterdir()] == ["run.db"]
    with closing(sqlite3.connect(tmp_path / "run.db")) as connection:
        assert connection.execute("PRAGMA freelist_count").fetchone() == (0,)

    def outline(folder, *db):
        steps, (decision,) = ask(folder, "show", "t", *db)["steps"], ask(folder, "why", "t", *db)["decisions"]
        return [(step["checkpoint_id"], step["nodes"]) for step in steps], decision["targets"], decision["tests"]

    assert outline(tmp_path, "--db", "run.db") == outline(leaky)


def test_the_json_export_has_the_commands_shapes(leaky, tmp_path):
    document = json.loads(exported(leaky, tmp_path / "run.txt", "--format", "json"))
    assert document.items() >= (ask(leaky, "show", "t") | ask(leaky, "why", "t")).items()
    assert [document["run"]] == ask(leaky, "runs")["runs"]
    assert document["state"]["customer"]["email"] == LATER_EMAIL


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "run.html", "--redact", "customer.emial"], "nothing would be redacted"),
        (["-o", "run.html", "--redact", "customer", "--show-secrets"], "one or the other"),
        (["-o", "run.pdf"], "tells no format"),
        (["-o", "absent/run.html"], "cannot be written"),
        (["-o", WORKSPACE, "--force"], "is the database that is being read"),
        (["-o", f"{WORKSPACE}-wal", "--format", "json", "--force"], "is the database that is being read"),
    ],
)
def test_a_refused_export_writes_nothing(leaky, options, cause):
    before = (leaky / WORKSPACE).read_bytes()
    assert cause in refusal(leaky, "export", "t", *options)
    assert [path.name for path in leaky.iterdir()] == [".graph-inspector"]
    assert (leaky / WORKSPACE).read_bytes() == before


def test_a_file_is_replaced_only_by_force_and_the_source_never(tmp_path):
    shutil.copy(STOCK, tmp_path / "stock.db")
    (tmp_path / "link.db").symlink_to("stock.db")
    (tmp_path / "old.json").write_text("old")
    export = ["export", "linear", "--db", "stock.db", "-o"]
    assert "being read" in refusal(tmp_path, *export, "link.db", "--force")
    assert "--force" in refusal(tmp_path, *export, "old.json")
    assert ask(tmp_path, *export, "old.json", "--force") == {"path": str(tmp_path / "old.json"), "format": "json"}
    assert json.loads((tmp_path / "old.json").read_text())["thread"] == "linear"
    assert (tmp_path / "stock.db").read_bytes() == STOCK.read_bytes()


def test_a_run_in_postgres_is_resumed_and_exported_redacted(postgres_url, tmp_path):
    value = {"customer": {"email": EMAIL, "account": ACCOUNT}, "api_key": KEY}
    ask(tmp_path, "run", GRAPHS / "leaky.py", "--thread", "t", "--input", json.dumps(value), "--db", postgres_url)
    ask(tmp_path, "resume", "t", "--value", LATER_EMAIL, "--db", postgres_url, status=1)
    data = exported(tmp_path, tmp_path / "run.db", "--db", postgres_url, "--redact", "customer.email")
    assert not any(gone.encode() in data for gone in (EMAIL, LATER_EMAIL, KEY, postgres_url))
    assert [run["status"] for run in ask(tmp_path, "runs", "--db", "run.db")["runs"]] == ["failed"]
