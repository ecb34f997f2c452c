import pytest

from tests.store.helpers import postgres_place, sqlite_place


@pytest.fixture
def sqlite(tmp_path):
    with sqlite_place(tmp_path / "stock.sqlite") as place:
        yield place


@pytest.fixture
def postgres(postgres_url):
    with postgres_place(postgres_url) as place:
        yield place


@pytest.fixture(params=["sqlite", "postgres"])
def place(request):
    return request.getfixturevalue(request.param)
