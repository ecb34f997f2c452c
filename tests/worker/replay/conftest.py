import pytest

pytest.register_assert_rewrite("tests.worker.replay.helpers")


@pytest.fixture
def thread_of(thread_of):
    """These files hold their subgraphs too."""

    def make(source, **options):
        thread = thread_of(source, **options)
        thread.target += ":graph"
        return thread

    return make
