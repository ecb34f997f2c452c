import json
import os
import py_compile
from pathlib import Path

import pytest

from inspector.errors import LoadError, WorkerError
from inspector.locations import sample_names
from inspector.model.protocol.requests import Describe
from inspector.worker.load.targets import locate
from inspector.workspace.workers.worker_process import Worker
from tests.worker.helpers import write

GRAPH = "graph = chain('a').compile()\n"


@pytest.fixture(scope="module")
def describe(tmp_path_factory):
    with Worker(tmp_path_factory.mktemp("elsewhere")) as worker:
        yield lambda target: worker.ask(Describe(target=str(target)))


def nodes(info):
    return [node.name for node in info.topology.nodes[1:]]


def refusal(describe, target):
    with pytest.raises(LoadError) as raised:
        describe(target)
    return raised.value


def test_every_sample_loads_by_name_with_its_examples(describe):
    for name in sample_names():
        (info,) = describe(name)
        assert (info.name, info.target) == (name, f"{name}:graph")
        assert info.examples and info.input_schema["properties"]


def test_a_builder_its_graph_and_its_subgraph_are_one_choice(describe, tmp_path):
    source = "inner = chain('x').compile()\nbuilder = chain('a', a=inner)\napp = builder.compile()"
    file = write(tmp_path / "my flow #1.py", source)
    (info,) = describe(file)
    assert info.target == f"{file}:app"
    assert info.topology.inside(("a",)).node("x")


def test_several_graphs_are_offered_and_a_run_must_choose(describe, thread_of):
    thread = thread_of("one = chain('a').compile()\ntwo = chain('b')")
    assert [info.name for info in describe(thread.target)] == ["one", "two"]
    with pytest.raises(LoadError, match=r"flow\.py:one, .*flow\.py:two"):
        thread.start({})
    assert not Path(thread.db).exists()


@pytest.mark.parametrize(
    "source",
    [
        "def make(): return chain('a').compile()",
        "async def make(config): return chain(*config['configurable'].get('names', 'a'))",
        "from contextlib import contextmanager\n@contextmanager\ndef make():\n    yield chain('a').compile()",
        "import contextlib\n@contextlib.asynccontextmanager\nasync def make(config):\n    yield chain('a').compile()",
    ],
)
def test_factories(describe, tmp_path, source):
    assert nodes(describe(write(tmp_path / "factory.py", source) + ":make")[0]) == ["a"]


def test_only_an_evident_factory_is_called_unasked(describe, tmp_path):
    source = """
        def wipe(): os._exit(1)
        def build():
            builder = StateGraph(State)
            builder.add_node("a", logs("a")).add_edge(START, "a")
            return builder.compile()
    """
    assert [info.target.rpartition(":")[2] for info in describe(write(tmp_path / "f.py", source, HEAD))] == ["build"]


HEAD = (
    "import os\nfrom langgraph.graph import START, MessagesState as State, StateGraph\nlogs = lambda _: lambda s: {}\n"
)


def test_a_project_with_a_manifest_a_src_layout_and_names_like_ours(describe, tmp_path):
    for name in ("app", "pages", "inspector", "sample_graphs"):
        write(tmp_path / f"{name}.py", f"WORD = 'their {name}'", "")
    write(tmp_path / "src/shop/__init__.py", "", "")
    write(tmp_path / "src/shop/names.py", "FIRST = 'relative'", "")
    write(tmp_path / "libs/extra.py", "WORD = 'dependency'", "")
    source = """
        import app, pages, inspector, sample_graphs, extra
        from ..names import FIRST
        words = [it.WORD for it in (app, pages, inspector, sample_graphs, extra)]
        graph = chain(FIRST, os.environ["SHOP_NODE"], *words).compile()
    """
    file = write(tmp_path / "src/shop/flows/main.py", source)
    (tmp_path / "settings.env").write_text("\ufeffSHOP_NODE=from env\n", encoding="utf-8")
    manifest = {"dependencies": [".", "./libs", "numpy"], "graphs": {"shop": "./src/shop/flows/main.py:graph"}}
    (tmp_path / "langgraph.json").write_text(json.dumps(manifest | {"env": "settings.env"}))
    (info,) = describe(tmp_path)
    assert nodes(info)[:3] == ["relative", "from env", "their app"]
    assert nodes(info)[3:] == ["their pages", "their inspector", "their sample_graphs", "dependency"]
    assert info.target == f"{tmp_path / 'langgraph.json'}:shop"
    assert describe(info.target) == (info,)
    assert info.topology.node("relative").source.file == file
    assert "Did you mean 'shop'" in str(refusal(describe, f"{tmp_path}:shops"))


def with_manifest(folder, env, encoding):
    write(folder / "flow.py", "graph = chain(os.environ.get('SHOP_CITY', 'unset'))")
    manifest = json.dumps({"graphs": {"shop": "./flow.py:graph"}, "env": env}, ensure_ascii=False)
    (folder / "langgraph.json").write_text(manifest, encoding=encoding)
    return folder


def test_a_null_in_the_env_of_a_manifest_sets_nothing(describe, tmp_path):
    (info,) = describe(with_manifest(tmp_path, {"SHOP_CITY": None}, "utf-16"))
    assert nodes(info) == ["unset"]


@pytest.mark.parametrize(
    ("city", "encoding", "cause"),
    [("Bern\0", "utf-8", "variable 'SHOP_CITY' cannot be set"), ("Zürich", "cp1252", "line 1 is not UTF-8 text")],
)
def test_a_fault_in_a_manifest_is_named(describe, tmp_path, city, encoding, cause):
    assert cause in refusal(describe, with_manifest(tmp_path, {"SHOP_CITY": city}, encoding)).cause


def test_a_module_is_found_from_the_folder_with_its_env(tmp_path):
    write(tmp_path / "pkg/flow.py", "graph = chain(os.environ['NODE_NAME'], os.environ['LANGSMITH_TRACING'])")
    (tmp_path / ".env").write_text("NODE_NAME=dotenv")
    with Worker(tmp_path) as worker:
        (info,) = worker.ask(Describe(target="pkg.flow:graph"))
    assert nodes(info) == ["dotenv", os.environ.get("LANGSMITH_TRACING", "false")]
    assert info.target == f"{tmp_path / 'pkg/flow.py'}:graph"


def test_an_edit_is_picked_up_despite_cached_bytecode(describe, tmp_path):
    helper = Path(write(tmp_path / "naming.py", "NAME = 'old'", ""))
    file = write(tmp_path / "types.py", "from naming import NAME\ngraph = chain(NAME)")
    py_compile.compile(str(helper))
    assert nodes(describe(file)[0]) == ["old"]
    stat = helper.stat()
    helper.write_text("NAME = 'new'")
    os.utime(helper, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert nodes(describe(file)[0]) == ["new"]


@pytest.mark.parametrize(
    ("source", "cause", "advice"),
    [
        ("import not_installed_here", "ModuleNotFoundError", "Install not_installed_here"),
        ("os.environ['SOME_SERVICE']", "KeyError: 'SOME_SERVICE'", ".env"),
        ("sys.exit(3)", "sys.exit(3)", "__main__"),
        ("input()", "EOFError", "__main__"),
        ("def broken(:", "SyntaxError", "Mend"),
    ],
)
def test_an_import_error_shows_only_the_users_frames(describe, tmp_path, source, cause, advice):
    error = refusal(describe, write(tmp_path / "bad.py", source))
    assert cause in error.cause and "bad.py:" in error.cause
    assert advice in error.next_step
    assert "bad.py" in error.detail
    assert "importlib" not in error.detail and "worker" not in error.detail.replace(str(tmp_path), "")


def test_what_is_not_a_graph_is_named(describe, tmp_path):
    file = write(tmp_path / "flow.py", GRAPH + "number = 3\ndef needy(model): ...")
    assert "Did you mean 'graph'" in str(refusal(describe, f"{file}:grahp"))
    assert "of type int, not a graph" in str(refusal(describe, f"{file}:number"))
    assert "needy(model) needs arguments" in str(refusal(describe, f"{file}:needy"))
    assert "has no graph" in str(refusal(describe, write(tmp_path / "empty.py", "", "")))
    assert "Did you mean 'rag_qa'" in str(refusal(describe, "rag_q"))


@pytest.mark.parametrize("target", ["", "nowhere/flow.py", "a b", "x" * 5000, "\0", "{folder}", "{folder}/bad.json"])
def test_bad_targets(tmp_path, target):
    (tmp_path / "bad.json").write_text("{")
    if target.isalpha():
        assert locate(target)[0].module == target
    else:
        with pytest.raises(LoadError):
            locate(target.format(folder=tmp_path))


def test_noise_on_any_descriptor_leaves_the_protocol_whole(describe, tmp_path):
    noise = "import subprocess\nos.write(1, b'\\x1einspector {\\n\\xff')\nsubprocess.run('echo hi; cat', shell=True)\n"
    assert nodes(describe(write(tmp_path / "noisy.py", noise + GRAPH))[0]) == ["a"]


def test_a_malformed_request_is_refused_and_the_worker_goes_on(shared_worker):
    with pytest.raises(WorkerError, match="malformed request"):
        shared_worker.ask(Describe(target=7), timeout=60)
    assert shared_worker.alive


def test_an_import_that_hangs_is_ended(tmp_path):
    with Worker() as worker, pytest.raises(WorkerError, match="did not answer"):
        worker.ask(Describe(target=write(tmp_path / "slow.py", "time.sleep(600)")), timeout=0.2)
    assert not worker.alive


def test_topology_tells_edges_apart(describe):
    cases = Path(__file__).parents[2] / "cases"
    (control,) = describe(cases / "routes/control.py")
    kinds = {(edge.source, edge.target): edge.kind for edge in control.topology.edges}
    assert kinds["__start__", "price"] == "conditional"
    assert (kinds["price", "screen"], kinds["screen", "hold"], kinds["split", "pack"]) == ("static", "command", "send")
    fields = {field.name: (field.type, field.reducer) for field in control.topology.fields}
    assert (fields["customer"], fields["packed"]) == (("Customer", ""), ("list[str]", "operator.add"))
    assert control.input_schema["required"] == ["customer", "items"]

    (undeclared,) = describe(cases / "bugs/drawing_without_path_map.py")
    assert undeclared.topology.node("read_sensor").routers[0].targets is None
    assert not [edge for edge in undeclared.topology.edges if edge.source == "read_sensor"]


def test_a_graph_held_by_an_object_is_found_and_named_after_its_file(describe, tmp_path):
    source = """
        class Agent:
            def __init__(self): self.graph = chain("a").compile()
        bot = Agent()
    """
    (info,) = describe(write(tmp_path / "email.py", source))
    assert (info.name, info.target) == ("email", f"{tmp_path / 'email.py'}:bot.graph")
