"""One `langgraph dev` for every test that reads its threads."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

PROJECT = Path(__file__).parent / "cases" / "served"
CALLS = {
    "agent": ("agent", {"messages": [{"role": "user", "content": "Weather in Oslo?"}]}),
    "limited": ("limited", {"messages": [{"role": "user", "content": "Weather in Oslo?"}]}),
    "fan": ("fan", {"items": [2, 3]}),
    "rivals": ("rivals", {"items": []}),
    "tree": ("tree", {"until": 2}),
    "typed": ("typed", {}),
    "failed": ("counter", {"until": -1, "api_key": "hunter2-hunter2"}),
    "asking": ("nested", {"amount": 500}),
    "paid": ("nested", {"amount": 500}),
    "forked": ("counter", {"until": 2}),
    "runaway": ("counter", {"until": 50}),
}


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """Its `threads` are the ids of the threads that CALLS made, by name."""
    from langgraph_sdk import get_sync_client

    from tests.agent_server import agent_server

    project = shutil.copytree(PROJECT, tmp_path_factory.mktemp("served") / "project")
    with agent_server(project) as server, get_sync_client(url=server.url, api_key=None) as client:

        def call(name):
            thread, (graph, given) = client.threads.create()["thread_id"], CALLS[name]
            config = {"recursion_limit": 2} if name == "runaway" else None
            client.runs.wait(thread, graph, input=given, config=config, raise_error=False)
            if name == "paid":
                client.runs.wait(thread, graph, command={"resume": True})
            if name == "forked":
                earlier = client.threads.get_history(thread)[1]["checkpoint_id"]
                edit = client.threads.update_state(thread, {"until": 3}, checkpoint_id=earlier)
                client.runs.wait(thread, graph, checkpoint_id=edit["checkpoint"]["checkpoint_id"])
            return thread

        with ThreadPoolExecutor(len(CALLS)) as pool:
            threads = dict(zip(CALLS, pool.map(call, CALLS), strict=True))
        yield SimpleNamespace(url=server.url, client=client, project=project, threads=threads)
