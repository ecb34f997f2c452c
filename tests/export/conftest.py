import json

import pytest

from tests.cli.helpers import ask
from tests.export.helpers import ACCOUNT, EMAIL, GRAPHS, KEY, LATER_EMAIL, REMARK


@pytest.fixture(scope="session")
def leaky(tmp_path_factory):
    """A folder whose run `t` was interrupted, resumed and failed."""
    folder = tmp_path_factory.mktemp("leaky")
    value = {"customer": {"email": EMAIL, "account": ACCOUNT, "plan": "family"}, "api_key": KEY, "remark": REMARK}
    config = {"contact": EMAIL, "api_key": KEY}
    ask(
        folder,
        "run",
        GRAPHS / "leaky.py",
        "--thread",
        "t",
        "--input",
        json.dumps(value),
        "--config",
        json.dumps(config),
    )
    ask(folder, "resume", "t", "--value", LATER_EMAIL, status=1)
    return folder
