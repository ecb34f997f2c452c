import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.worker.replay.helpers")
pytest_plugins = ["tests.environments", "tests.postgres", "tests.served_threads"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# These start browsers, servers or many processes, or try many generated cases. Each is the start of a test's id.
SLOW = (
    *("browser/", "cli/", "export/", "workspace/", "test_debug_log"),
    *("analysis/findings/", "analysis/state/test_lineage", "analysis/test_runs", "worker/load/test_loading"),
    *("lessons/test_bundled", "lessons/test_session", "present/test_drift", "present/test_model_calls"),
    *("privacy/test_planted_secret", "privacy/test_secret_values", "samples/test_behaviour", "samples/test_findings"),
    *("store/test_agent_server", "store/test_copying", "store/trace/", "store/checkpoints/test_fixtures"),
    *("tracing/test_derivations", "tracing/test_transparency"),
    *("worker/run/", "worker/replay/", "worker/reevaluate/", "worker/record/test_live", "worker/record/test_record.py"),
    *("worker/record/test_same_run", "store/test_opening"),
)


@pytest.fixture(autouse=True, scope="session")
def own_settings(tmp_path_factory):
    """Code that a test attaches is not remembered among the settings of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything that a test can ask for, so a skip there is a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[2]}"
    return report
