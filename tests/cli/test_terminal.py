"""Users' text stays text, and their secrets stay off the screen."""

import json
import re

import pytest

from tests.cli.helpers import GRAPHS, ask, call

KEY = "sk-Zx81kQ0pLm42Vb77TtYy"
TEXT = f"[bold]a[/bold] \x1b]0;title\x07 \x9b2J \u202e :smile: {KEY}\nError: ours?"
THREAD = "[link=x]t\x1b[5m"
VIEWS = [["runs"], ["show", THREAD, "--state"], ["why", THREAD], ["lint"], ["routes"], ["compare", THREAD, "plain"]]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    target = f"{GRAPHS / 'awkward.py'}:hostile"
    ask(folder, "run", target, "--input", '{"text": ""}', "--thread", "plain")
    return folder, call(folder, "run", target, "--input", json.dumps({"text": TEXT}), "--thread", THREAD)


def assert_inert(text):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert KEY not in text


def test_the_run_and_what_it_prints(hostile):
    _, done = hostile
    assert done.status == 1
    assert_inert(done.out + done.err)
    assert "[bold]a[/bold]" in done.out
    assert "••••••" in done.err


@pytest.mark.parametrize("words", VIEWS, ids=lambda words: words[0])
def test_each_view_plain_coloured_and_as_json(hostile, monkeypatch, words):
    folder, _ = hostile
    plain, document = call(folder, *words), call(folder, *words, "--json")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "1000")
    coloured = call(folder, *words)
    assert plain.status in (0, 1), plain.err
    assert_inert(plain.out)
    assert_inert(document.out)
    assert "\x1b[" in coloured.out
    assert re.sub("\x1b\\[[0-9;]+m", "", coloured.out) == plain.out


def test_json_keeps_the_text_exact_and_secrets_show_only_on_request(hostile):
    folder, _ = hostile
    assert ask(folder, "show", THREAD, "--state")["steps"][-1]["state"]["text"] == TEXT.replace(KEY, "••••••")
    assert ask(folder, "show", THREAD, "--state", "--show-secrets")["steps"][-1]["state"]["text"] == TEXT


def test_ordinary_values_are_not_masked(tmp_path):
    value = {
        "max_tokens": 50,
        "token_count": "12",
        "key": "colour",
        "note": "ask-for-the-password-policy",
        "id": "a" * 32,
    }
    options = ["--input", json.dumps({"text": "", "log": [value]}), "--config", '{"model": "m"}', "--context", "{}"]
    assert ask(tmp_path, "run", f"{GRAPHS / 'awkward.py'}:configured", *options)["state"]["log"] == [value]
