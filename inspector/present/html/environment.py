"""The template environment and the stylesheet that every view shares."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...model.previews import literal
from ..labels import duration, node_label, place

_HERE = Path(__file__).parent


def action(kind: str, **arguments: Any) -> Markup:
    """The attribute that makes an element send this action to the page when it is clicked."""
    return Markup('data-action="{}"').format(json.dumps({"kind": kind, **arguments}))


_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(action=action)
_templates.filters.update(literal=literal, node=node_label, duration=duration, place=place)


def render(template: str, /, **context: Any) -> Markup:
    return Markup(_templates.get_template(f"{template}.html").render(context))


@cache
def stylesheet() -> str:
    """Styles the views inside an element of class `views`. Colours come from Streamlit's theme where there is one."""
    return (_HERE / "views.css").read_text(encoding="utf-8")
