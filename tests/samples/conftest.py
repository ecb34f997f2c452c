import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """chat_memory writes under the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRAPH_INSPECTOR_HISTORY_URL", raising=False)
