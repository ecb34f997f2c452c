import dataclasses
import datetime
import enum
import math
import pickle
import random
import re
import subprocess
import sys
from collections import deque
from pathlib import Path

import numpy as np
import ormsgpack
import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from pydantic import SecretStr

from inspector.model.values import Object, Opaque, Typed, Unordered, is_message, same, to_json
from inspector.store.checkpoints import decoding
from inspector.store.checkpoints.decoding import decode
from tests.store.helpers import chain, counter, last_state, nodes, on, sqlite_place

dumps = JsonPlusSerializer().dumps_typed


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Box:
    inner: object


VALUES = [
    (None, None),
    (b"\xff", b"\xff"),
    (2**64 - 1, 2**64 - 1),
    (math.nan, math.nan),
    ({1: "a", None: "b", (1, 2): "c"}, {1: "a", None: "b", (1, 2): "c"}),
    (Colour.RED, 1),
    (deque([1]), [1]),
    (frozenset({2, 1}), Unordered([1, 2])),
    (Box(Box(1)), Object("Box", {"inner": {"inner": 1}})),
    (Send("work", 1), Object("Send", {"node": "work", "arg": 1})),
    (SecretStr("s3cret"), Typed("s3cret")),
    (Path("/a/b"), Typed("/a/b")),
    (re.compile("a+"), Typed("a+")),
    (datetime.time(1, 2), Typed("01:02:00")),
    (np.arange(6).reshape(2, 3), [[0, 1, 2], [3, 4, 5]]),
    (np.asfortranarray(np.arange(6.0).reshape(2, 3)), [[0, 1, 2], [3, 4, 5]]),
]


@pytest.mark.parametrize(("value", "expected"), VALUES)
def test_values(value, expected):
    decoded = decode(*dumps(value))
    assert same(decoded, expected)
    assert type(decoded) is type(expected)


def test_a_message_is_an_object_with_its_fields():
    message = decode(*dumps(AIMessage("hello", id="1")))
    assert (message.kind, message["id"], is_message(message)) == ("AIMessage", "1", True)


def test_nothing_that_the_data_names_is_called(tmp_path):
    made = tmp_path / "made"
    payload = ormsgpack.packb(["os", "mkdir", [str(made)]])
    assert decode("msgpack", ormsgpack.packb(ormsgpack.Ext(1, payload))) == {"args": [str(made)]}
    assert "pickle" in decode("pickle", pickle.dumps(1)).reason
    assert not made.exists()


def test_reading_imports_nothing_heavy(sqlite):
    sqlite.compile(chain(say=lambda s: {"box": [AIMessage("hello"), np.zeros(2)]})).invoke({}, on())
    script = (
        "import sys; from inspector.store import open_database\n"
        "recording = open_database(sys.argv[1]).recording('t')\n"
        "assert recording.state(recording.timeline.leaves[0]).values['box'][1] == [0, 0]\n"
        "heavy = {'langgraph', 'langchain_core', 'pydantic', 'numpy', 'pandas', 'streamlit', 'psycopg'}\n"
        "assert not heavy & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, sqlite.location], check=True)


def test_the_recorders_marker_for_an_unserialisable_value():
    assert decode(*dumps({"a": [{"__unserialisable__": "Lock"}]})) == {
        "a": [Opaque("Lock, which could not be stored", is_stand_in=True)]
    }


def test_limits(monkeypatch):
    objects = b"\x01"
    for _ in range(2000):
        objects = ormsgpack.packb(ormsgpack.Ext(7, objects))
    assert "nested" in decode("msgpack", objects).reason
    assert "nested" in str(to_json(decode("msgpack", b"\x91" * 400 + b"\x01")))
    for tag, data in [("msgpack", b"\x91" * 100_000), ("msgpack", b"\xdd\xff\xff\xff\xff"), ("json", b"[" * 100_000)]:
        assert decode(tag, data).reason == "damaged"
    assert "shape (200000,)" in decode(*dumps(np.zeros(200_000))).reason
    monkeypatch.setattr(decoding, "MAX_BYTES", 10)
    assert "limit" in decode(*dumps("long enough")).reason


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) or 1)
        data[at : at + chance.choice([0, 1, 1, 1, 1, 5])] = chance.randbytes(chance.choice([0, 1, 1, 1, 1]))
    return bytes(data)


def test_damaged_values_never_raise():
    chance = random.Random(1)
    blobs = [dumps(value)[1] for value, _ in VALUES] + [dumps([AIMessage("a"), datetime.date.min])[1]]
    results = [decode("msgpack", damaged(chance.choice(blobs), chance)) for _ in range(20_000)]
    assert 1000 < sum(isinstance(result, Opaque) for result in results) < 19_000
    assert len(to_json(results)) == len(results)


def test_damaged_rows_never_raise(sqlite):
    builder = chain(child=counter(1).compile()).add_node("work", lambda n: {"log": [n]})
    sqlite.compile(builder.add_conditional_edges("child", lambda s: [Send("work", 1)])).invoke({"n": 0}, on())
    sqlite.sql("UPDATE writes SET task_path = ''")
    cells = [
        (table, column, row, data)
        for table, column in (("checkpoints", "checkpoint"), ("checkpoints", "metadata"), ("writes", "value"))
        for row, data in sqlite.sql(f"SELECT rowid, {column} FROM {table}")
    ]
    chance = random.Random(2)
    for _ in range(150):
        table, column, row, data = chance.choice(cells)
        broken = chance.choice([None, 7, "text", *[damaged(data, chance)] * 9])
        sqlite.sql(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", broken, row)
        recording = sqlite.recording()
        assert sum(step.source != "pending" for step in recording.timeline.steps) == 7
        for visit in recording.timeline.walk():
            to_json([recording.state(visit.step).values, recording.sent(visit.step, visit.task)])
            recording.writes(visit.step)
        sqlite.sql(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", data, row)


class Reversed:
    def encrypt(self, data):
        return "reversed", data[::-1]

    def decrypt(self, name, data):
        return data[::-1]


def test_an_encrypted_thread_still_shows_its_path(tmp_path):
    with sqlite_place(tmp_path / "db", EncryptedSerializer(Reversed())) as place:
        place.compile(counter(2)).invoke({"n": 0}, on())
        place.sql("UPDATE writes SET task_path = ''")
        assert nodes(place.recording()) == ["count", "count"]
        assert last_state(place.recording()).unreadable == "This checkpoint is encrypted."


def test_on_postgres_a_pickle_spoils_only_its_field(postgres):
    postgres.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    postgres.compile(chain(a=lambda s: {"box": range(3)})).invoke({"n": 1}, on())
    values = last_state(postgres.recording()).values
    assert (values["n"], "pickle" in values["box"].reason) == (1, True)
