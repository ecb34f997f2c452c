import shutil

import pytest

from tests.cli.helpers import SCORE, STOCK, ask


@pytest.fixture(scope="session")
def scored(tmp_path_factory):
    """A folder with `score.py` and its run `t`, for tests that only read."""
    folder = tmp_path_factory.mktemp("scored")
    shutil.copy(SCORE, folder / "score.py")
    ask(folder, "run", "score.py", "--thread", "t")
    return folder


@pytest.fixture
def project(scored, tmp_path):
    """The same, to change."""
    shutil.copytree(scored, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def stock(tmp_path):
    shutil.copy(STOCK, tmp_path / "stock.db")
    return tmp_path
