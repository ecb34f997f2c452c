"""Searches and counts across an agent's runs go by what `why` prints."""

import pytest

from tests.cli.helpers import ask, call


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    call(folder, "run", "help_desk", "--thread", "desk")
    call(folder, "resume", "desk", "--value", "approve")
    return folder


def finds(folder, *options):
    return bool(ask(folder, "runs", *options)["runs"])


def test_every_edge_that_why_prints_is_found(desk):
    lines = (line.split("  ")[1] for line in call(desk, "why", "desk").out.splitlines() if line.startswith("Step "))
    edges = {tuple(line.split(" → ")) for line in lines}
    assert {("billing/model", "END"), ("front_desk/tools", "billing"), ("START", "front_desk")} <= edges
    for source, target in edges:
        assert finds(desk, "--node", source)
        assert finds(desk, "--edge", source, target)
        assert finds(desk, "--edge", source.rpartition("/")[2], target)
    for never in (("front_desk/model", "END"), ("front_desk/tools", "END"), ("billing/tools", "billing")):
        assert not finds(desk, "--edge", *never)


def test_routes_count_a_handoff_once_and_leave_the_librarys_tests_to_json(desk):
    (graph,) = ask(desk, "routes")["graphs"]
    counts = {(edge["source"], edge["target"]): edge["count"] for edge in graph["edges"]}
    assert counts["front_desk", "billing"] == 1
    assert any(test["node"] == "model" for test in graph["tests"])
    headings = [line.strip() for line in call(desk, "routes").out.splitlines() if line.startswith("  After ")]
    assert headings == ['After START: active_agent == "billing"']
