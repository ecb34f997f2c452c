"""What the import rules cannot see: pages/ is not a package, and an attribute is not an import."""

import ast
import tomllib

import pytest

from tests.cli.helpers import ROOT

CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
DOOR = next(contract for contract in CONTRACTS if "masked" in contract["name"])
PAGES = [ROOT / "app.py", *(ROOT / "pages").glob("*.py")]
VIEWS = PAGES + [
    file
    for package in (ROOT / name.replace(".", "/") for name in DOOR["source_modules"])
    for file in (package.rglob("*.py") if package.is_dir() else [package.with_suffix(".py")])
]


def nodes(file, kind):
    return [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, kind)]


def users_of(is_wanted):
    """The views that use such an attribute of anything but `self`."""
    return {
        file.relative_to(ROOT).as_posix()
        for file in VIEWS
        for node in nodes(file, ast.Attribute)
        if is_wanted(node.attr) and ast.unparse(node.value) not in ("self", "cls")
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_imports_nothing_that_holds_stored_values(page):
    imported = [name.name for node in nodes(page, ast.Import) for name in node.names]
    imported += [f"{node.module}.{name.name}" for node in nodes(page, ast.ImportFrom) for name in node.names]
    forbidden = tuple(f"{module}." for module in DOOR["forbidden_modules"])
    assert imported
    assert [name for name in imported if f"{name}.".startswith(forbidden)] == []


def test_no_view_reaches_behind_the_facade():
    assert users_of(lambda name: name.startswith("_") and not name.endswith("__")) == set()


def test_only_the_show_secrets_switch_lifts_the_mask():
    assert users_of(lambda name: name == "with_secrets") == {"inspector/ui/session.py"}
