"""Where the app, its pages and the samples are: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# An editable install leaves stale copies in site-packages, so the checkout is found from this file.
BUNDLE = PACKAGE / "bundled" if (PACKAGE / "bundled" / "app.py").exists() else PACKAGE.parent
SAMPLES = BUNDLE / "sample_graphs"

WORKSPACE_FOLDER = ".graph-inspector"


def sample_names() -> list[str]:
    return sorted(path.stem for path in SAMPLES.glob("*.py") if not path.name.startswith("_"))


def sample_behind(target: str) -> str:
    """The name of the sample that `target` loads, if it is one."""
    name = target.removesuffix(":graph")
    return name if name in sample_names() else ""


def workspace_database() -> Path:
    return Path.cwd() / WORKSPACE_FOLDER / "runs.sqlite"
