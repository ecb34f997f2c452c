"""Secrets in the forms that people store, and those that a graph only has in its environment."""

import json
import shutil

import pytest

from inspector.model.previews import MASK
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


@pytest.mark.parametrize("name", ["db_pass", "AZURE_OPENAI_KEY", "PGPASSWORD", "X-Api-Key", "clientSecret", "jwt"])
@pytest.mark.parametrize("form", ["{}={}", "{{'{}': '{}'}}", "url=https://x.example/?{}={}&q=1", "config {}: {}"])
def test_a_name_is_as_secret_in_a_text_as_in_the_state(name, form):
    assert mask({name: MARK}) == {name: MASK}
    assert mask(form.format(name, MARK)) == form.format(name, MASK)


@pytest.mark.parametrize(
    "text", ["Unexpected token: 123456", "max_tokens=100000", "cache_key=9f86d081", "PWD=/home/kit2", "bypass=route66"]
)
def test_an_everyday_name_in_a_text_hides_nothing(text):
    assert mask(text) == text


LONG_THREAD = """
import os
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict, total=False):
    n: int
    api_key: str
    note: str

def work(state):
    key = "only-" + os.environ["SERVICE_API_KEY"][1:] if state["n"] == 80 else ""
    note = {40: os.environ["SERVICE_API_KEY"], 81: state.get("api_key")}.get(state["n"], "")
    return {"n": state["n"] + 1, "api_key": key, "note": f"used {note}"}

def again(state):
    return "work" if state["note"] and state["n"] < 160 else END

graph = StateGraph(State).add_node(work).add_edge(START, "work").add_conditional_edges("work", again).compile()
"""


def test_secrets_in_the_middle_of_a_long_thread_are_masked(tmp_path):
    """Step 41 quotes the key from the file, and step 82 one that only step 81 holds."""
    (tmp_path / "long.py").write_text(LONG_THREAD)
    (tmp_path / ".env").write_text(f"SERVICE_API_KEY=x{MARK}\n")
    assert spawn(tmp_path, "run", "long.py", "--input", '{"n": 0}', "--thread", "t", "--max-steps", 200).status == 0
    for words in (["show", "t", "--step", 41], ["why", "t", "--step", 41], ["show", "t"], ["test", "t", "--step", 82]):
        shown = call(tmp_path, *words).out
        assert f"used {MASK}" in shown, words
        assert MARK not in shown, words
    for name in ("run.json", "run.html", "run.sqlite"):
        assert call(tmp_path, "export", "t", "-o", name).status == 0
        assert MARK.encode() not in (tmp_path / name).read_bytes()
