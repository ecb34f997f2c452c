import pytest


@pytest.fixture
def thread_of(thread_of):
    """These files hold their subgraphs too."""

    def make(source, **options):
        thread = thread_of(source, **options)
        thread.target += ":graph"
        return thread

    return make
