"""The keys that the config form offers."""

from contextlib import closing

from inspector.workspace.facade import Workspace
from tests.worker.helpers import write

FLOW = """
    from langchain_core.prompts import PromptTemplate
    from langchain_core.runnables import ConfigurableField

    class Settings(TypedDict):
        depth: int

    def note(state, {asked}):
        return {{}}

    prompt = PromptTemplate.from_template("Hi").configurable_fields(template=ConfigurableField("greeting"))
    builder = StateGraph(State, Settings).add_node(note).add_node("prompt", prompt).add_edge(START, "note")
    graph = builder.compile().with_config(configurable={{"retries": 2}})
"""


def kinds(path, asked):
    with closing(Workspace()) as workspace:
        [graph] = workspace.graphs(f"{write(path, FLOW.format(asked=asked))}:graph")
    return {name: schema["type"] for name, schema in graph.config_schema["properties"].items()}


def test_what_the_graph_declares_is_offered_though_no_file_names_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    declared = {"greeting": "string", "retries": "integer"}
    assert kinds(tmp_path / "by_config.py", "config") == {"depth": "integer", **declared}
    assert kinds(tmp_path / "by_runtime.py", "config, runtime") == declared
