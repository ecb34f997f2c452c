"""A default of a Pydantic model or a dataclass is in no checkpoint, yet every node sees it."""

import dataclasses
import operator
import uuid
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.analysis.state.task_input import state_with_defaults
from inspector.worker.load.field_types import defaults_of
from inspector.worker.load.graph_shape import topology_of
from tests.store.helpers import chain, on


class Model(BaseModel):
    rounds: int = 0
    max_rounds: int = 3
    total: Annotated[int, operator.add] = 5


@dataclasses.dataclass
class Data:
    rounds: int = 0
    max_rounds: int = 3


@pytest.mark.parametrize("schema", [Model, Data])
def test_attached_code_gives_the_fields_that_were_never_set(sqlite, schema):
    graph = sqlite.compile(chain(schema, work=lambda state: {"rounds": state.rounds + 1}))
    graph.invoke({"rounds": 1}, on())
    recording = AnalysedThread(sqlite.database, "t", attached=topology_of(graph, "graph")).recording
    state = state_with_defaults(recording, recording.timeline.leaves[0])
    assert (state.values["rounds"], state.defaults) == (2, {"max_rounds": 3})


def test_a_factory_is_never_called_but_a_model_is_read():
    class Outer(BaseModel):
        limits: Data = Field(default_factory=Data)
        items: list = Field(default_factory=list)
        key: uuid.UUID = Field(default_factory=uuid.uuid4)
        needed: int

    assert defaults_of(Outer) == {"limits": {"rounds": 0, "max_rounds": 3}, "items": []}
