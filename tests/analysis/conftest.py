import pytest

from tests.analysis.helpers import Runner


@pytest.fixture
def run(tmp_path):
    runner = Runner(tmp_path)
    yield runner
    runner.close()
