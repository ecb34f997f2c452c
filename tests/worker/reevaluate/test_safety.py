"""Re-evaluation leaves no mark, and stored data cannot choose what is run."""

import logging
import sys
from typing import Annotated, Any, TypedDict

import msgspec
import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda

from inspector.worker.rebuild.reviver import Reviver, UnreadableError
from tests.worker.reevaluate.helpers import causes, one_router, reproduced, run


class State(TypedDict, total=False):
    n: int
    other: Any


def test_routers_with_effects_are_not_run(tmp_path):
    model, calls, file = FakeListChatModel(responses=["a", "b"]), [], tmp_path / "mark"

    def appends(s):
        calls.append(s["n"])
        return "a"

    def writes(s):
        file.write_text("x")
        return "a"

    def spins(s):
        while s["n"]:
            pass

    routers = [
        appends,
        writes,
        spins,
        lambda s: model.invoke("?").content,
        lambda s: RunnableLambda(appends),
        RunnableLambda(str) | model | StrOutputParser(),
    ]
    run(one_router(State, lambda s: "a"), tmp_path / "db", {"n": 1})
    for router in routers:
        (decision,) = reproduced(one_router(State, router), tmp_path / "db", search=True)
        assert (decision.evidence, decision.targets, causes(decision)) == ("edge_only", ("a",), {})
        assert "was not run again" in decision.reason
    assert (calls, model.i, file.exists()) == ([], 0, False)


def with_reducer(reducer):
    schema = TypedDict("Reduced", {"n": Annotated[int, reducer]})  # noqa: UP013
    return one_router(schema, lambda s: "a" if s["n"] == 3 else "b", node=lambda _: {"n": 2})


def test_a_reducer_runs_muted(tmp_path, capsys, caplog):
    def add(old, new):
        print("adding")
        logging.warning("adding")
        return old + new

    run(with_reducer(lambda old, new: old + new), tmp_path / "db", {"n": 1})
    assert causes(*reproduced(with_reducer(add), tmp_path / "db")) == {"n": 3}
    assert (capsys.readouterr().out, caplog.text) == ("", "")


def test_a_reducer_reaches_no_file_and_no_model(tmp_path):
    model = FakeListChatModel(responses=["3", "4"])
    reducers = {
        "uses a file": lambda old, new: (tmp_path / "mark").write_text("abc"),
        "calls a model": lambda old, new: int(model.invoke("?").content),
    }
    run(with_reducer(lambda old, new: old + new), tmp_path / "db", {"n": 1})
    for said, reducer in reducers.items():
        assert said in reproduced(with_reducer(reducer), tmp_path / "db")[0].reason
    assert (model.i, (tmp_path / "mark").exists()) == (0, False)


def stored(code, *payload):
    return msgspec.msgpack.encode(msgspec.msgpack.Ext(code, msgspec.msgpack.encode(payload)))


def test_stored_data_neither_imports_nor_calls(tmp_path, monkeypatch):
    (tmp_path / "named_by_data.py").write_text("class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    folder = str(tmp_path / "made")
    blobs = [
        ("msgpack", stored(2, "named_by_data", "Thing", {})),
        ("msgpack", stored(0, "os", "mkdir", folder)),
        ("msgpack", stored(1, "os", "makedirs", [folder])),
        ("msgpack", stored(3, "pathlib", "os", folder, "mkdir")),
        ("msgpack", stored(5, "langchain_core.language_models.fake_chat_models", "FakeListChatModel", {}, "")),
        ("msgpack", b"\xdd\xff\xff\xff\xff"),
        ("pickle", b"\x80\x04N."),
    ]
    for blob in blobs:
        with pytest.raises(UnreadableError):
            Reviver([]).revive(*blob)
    assert "named_by_data" not in sys.modules
    assert not (tmp_path / "made").exists()


def test_a_class_that_is_gone_stops_only_the_router_that_reads_it(tmp_path):
    def state():
        class Forgotten(msgspec.Struct):
            def model_dump(self):
                return {}

        return {"n": 1, "other": Forgotten()}

    run(one_router(State, lambda s: "a"), tmp_path / "db", state())
    (blind,) = reproduced(one_router(State, lambda s: "a" if s["n"] else "b"), tmp_path / "db")
    (reading,) = reproduced(one_router(State, lambda s: "b" if s.get("other") else "a"), tmp_path / "db")
    assert blind.evidence == "reproduced"
    assert "Forgotten, a class that today's code does not define" in reading.reason
