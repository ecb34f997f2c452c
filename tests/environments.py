"""A project's environment, in which Graph Inspector is not installed."""

import os
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.fixture(scope="session")
def project_python(tmp_path_factory):
    """The one that GRAPH_INSPECTOR_TEST_PYTHON names, or else one with our own LangGraph and nothing else."""
    return Path(os.environ.get("GRAPH_INSPECTOR_TEST_PYTHON") or environment(tmp_path_factory.mktemp("environment")))


def environment(folder, *, holding=("langgraph",)):
    """Links to installed packages, so that no network is needed. Returns its interpreter."""
    venv.create(folder, symlinks=True)
    packages = packages_of(folder)
    for distribution in _with_dependencies(holding):
        for file in distribution.files:
            # LangGraph is a namespace that several distributions fill, so it is linked file by file.
            part = Path(file) if file.parts[0] == "langgraph" else Path(file.parts[0])
            if not {"..", "__pycache__"} & set(part.parts) and not (packages / part).exists():
                (packages / part).parent.mkdir(parents=True, exist_ok=True)
                (packages / part).symlink_to(distribution.locate_file(part))
    return Path(folder, "bin", "python")


def packages_of(folder):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))


def _with_dependencies(names):
    found, waiting = {}, list(names)
    while waiting:
        distribution = metadata.distribution(waiting.pop())
        if found.setdefault(distribution.name, distribution) is distribution:
            needs = map(Requirement, distribution.requires or ())
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found.values()
