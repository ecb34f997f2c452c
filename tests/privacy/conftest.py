from tests.analysis.conftest import run  # noqa: F401
