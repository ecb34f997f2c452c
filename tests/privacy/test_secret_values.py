"""Secrets in the forms that people store, and those that a graph only has in its environment."""

import json
import shutil

import pytest

from inspector.privacy import environment_secrets
from inspector.privacy.masking import Masker, mask
from tests.cases.secret_values import MARK, ORDINARY, SECRETS, WORDS
from tests.cli.helpers import CASES, call, spawn


@pytest.mark.parametrize("name", SECRETS)
def test_each_form_is_masked_on_its_own(name):
    assert MARK not in json.dumps(mask({name: SECRETS[name]}))


def test_ordinary_text_is_left_alone():
    lookups = {
        "issue_key": "PROJ-1234",
        "cache_key": "9f86d081884c7d65",
        "tokens": ["the", "cat2024"],
        "key": "a1b2c3d4",
    }
    harmless = ORDINARY | lookups | {"auth": {"role": "admin"}, "first_pass": "approved", "pair": ["token", "count"]}
    masker = Masker()
    masker.learn_value(WORDS | SECRETS)
    assert masker.value(harmless) == harmless


def test_a_password_that_is_a_plain_word_is_masked_in_copies():
    masker = Masker()
    masker.learn_value({"password": "swordfish"})
    assert "swordfish" not in masker.text("login failed for swordfish")


@pytest.mark.parametrize(("value", "is_removed"), [(f"x{MARK}", False), (f"plainlookingvalue-{MARK}", True)])
def test_a_key_from_the_env_file_is_in_no_output(tmp_path, value, is_removed):
    """Each command is told nothing by the one before. A long key is still known when the file has gone."""
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(CASES / "secret_values.py", project)
    (project / ".env").write_text(f"SERVICE_API_KEY={value}\n")
    ran = spawn(tmp_path, "run", "project/secret_values.py", "--thread", "t")
    assert "connecting with •" in ran.err
    if is_removed:
        (project / ".env").unlink()
    outputs = [ran.out, ran.err]
    for words in (["runs"], ["show", "t", "--state"], ["why", "t"], ["lint", "t"]):
        outputs += [call(tmp_path, *words, *form).out for form in ([], ["--json"])]
    for name in ("run.json", "run.html", "run.sqlite"):
        assert call(tmp_path, "export", "t", "-o", name).status == 0
        outputs.append((tmp_path / name).read_bytes().decode("latin-1"))
    assert [output[:80] for output in outputs if MARK in output] == []
    assert call(tmp_path, "show", "t", "--state", "--json").json["steps"][-1]["state"]["ordinary"] == ORDINARY
    assert value in call(tmp_path, "runs", "--json", "--show-secrets").out


def test_an_announcement_is_taken_out_of_the_output_wherever_it_is_split(monkeypatch):
    monkeypatch.setattr(environment_secrets, "loaded", set())
    stream = b'before\x1esecrets ["hunter2hunter2"]\nafter \x1e\n'
    for at in range(1, len(stream)):
        assert (
            b"".join(environment_secrets.without_announcements(iter([stream[:at], stream[at:]])))
            == b"beforeafter \x1e\n"
        )
    assert environment_secrets.loaded == {"hunter2hunter2"}
