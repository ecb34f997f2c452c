"""What is observed of any node: its reads, its changes to state in place, and its effects."""

import copy
import io
import logging

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel

from tests.tracing.helpers import define, watch

OUTBOX = []
MODEL = FakeListChatModel(responses=["fine"])


def watched(body, tmp_path=None):
    text = f"def send(text):\n    OUTBOX.append(text)\n\ndef node(s):\n    {body}\n"
    node = define(text, OUTBOX=[], CACHE={}, copy=copy, io=io, logging=logging, FOLDER=tmp_path)["node"]
    watcher, result = watch(node, {"items": [2, 1], "job": {"n": 1, "tags": []}, "n": 1})
    assert not isinstance(result, Exception)
    return watcher


@pytest.mark.parametrize(
    ("body", "reads"),
    [
        ("return {'n': s['job']['n'] + s.get('absent', 0)}", ("job.n", "absent")),
        ("return {'n': len(s['items']) + s['items'][0]}", ("items", "items[0]")),
        ("return {**s, 'n': 2}", ()),
        ("return s", ()),
        ("print(s); return {'n': s['n']}", ("n",)),
    ],
)
def test_reads(body, reads):
    watcher = watched(body)
    assert (watcher.reads, watcher.reads_complete, watcher.watched) == (reads, True, True)


def test_a_piece_of_state_may_go_to_a_model():
    watcher, _ = watch(lambda s: {"answer": MODEL.invoke(s["question"]).content}, {"question": "?", "n": 1})
    assert (watcher.reads, watcher.reads_complete, watcher.effects) == (("question",), True, ())


def test_the_whole_state_going_to_a_chain_leaves_reads_incomplete():
    chain = ChatPromptTemplate.from_template("{question}") | MODEL
    watcher, _ = watch(lambda s: {"answer": chain.invoke(s).content}, {"question": "?"})
    assert not watcher.reads_complete


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ("s['n'] = 2; del s['job']['n']", ["n", "job.n"]),
        ("s['n'] += 1", ["n"]),
        ("items = s['items']; items += [1]", ["items"]),
        ("tags = s['job']['tags']; tags.append(1)", ["job.tags"]),
        ("s['items'].sort(key=abs)", ["items"]),
        ("s.update(n=2)", ["n"]),
        ("s.setdefault('log', []).append(1)", ["log"]),
        ("dict(s)['items'].pop()", ["items"]),
        ("for value in s.values():\n        if isinstance(value, list): value.clear()", ["items"]),
        ("s.setdefault('n', 0); s.pop('absent', 0); s.get('log', []).append(1)", []),
        ("n = s['n']; n += 1; items = list(s['items']); items.append(1); view = dict(s); view['n'] = 2", []),
        ("copy.deepcopy(s)['job']['tags'].append(1); s['job'].copy()['n'] = 2; (s['items'] + [1]).pop()", []),
    ],
)
def test_mutations(body, paths):
    watcher = watched(body)
    assert [mutation.path for mutation in watcher.mutations] == paths
    assert watcher.effects == ()


def test_setting_an_attribute_of_a_model_is_a_mutation():
    class State(BaseModel):
        n: int = 0

    def node(state):
        state.n = 1

    (mutation,) = watch(node, State())[0].mutations
    assert (mutation.path, mutation.file, mutation.line) == ("n", __file__, node.__code__.co_firstlineno + 1)


@pytest.mark.parametrize(
    ("body", "sources"),
    [
        ("OUTBOX.append(s['n'])", ["OUTBOX.append(s['n'])"]),
        ("send('hi')", ["OUTBOX.append(text)"]),
        ("CACHE['k'] = 1", ["CACHE['k'] = 1"]),
        ("global COUNT; COUNT = 1", ["COUNT = 1"]),
        ("(FOLDER / 'a').write_text('x')", ["(FOLDER / 'a').write_text('x')"]),
        ("with open(FOLDER / 'a', 'a') as file: file.write('x')", ["open(FOLDER / 'a', 'a')", "file.write('x')"]),
        ("print(1); logging.getLogger('n').info('x'); io.StringIO().write('x'); list(OUTBOX).append(1)", []),
    ],
)
def test_effects(body, sources, tmp_path):
    assert [effect.source for effect in watched(body, tmp_path).effects] == sources


def test_effects_before_an_exception_are_kept():
    def node(state):
        OUTBOX.append(1)
        raise RuntimeError
        OUTBOX.clear()

    assert [effect.source for effect in watch(node, {})[0].effects] == ["OUTBOX.append(1)"]
