"""The template environment and the stylesheet that every view shares."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...analysis.routing.sentences import Phrase
from ...model.previews import literal
from ..decision_view import route_view
from ..labels import duration, node_label, place, targets_label

_HERE = Path(__file__).parent


def action(kind: str, **arguments: Any) -> Markup:
    """The attribute that makes an element send this action to the page when it is clicked."""
    return Markup('data-action="{}"').format(json.dumps({"kind": kind, **arguments}))


def phrases_html(phrases: Iterable[Phrase]) -> Markup:
    return Markup().join(Markup('<span class="{}-phrase">{}</span>').format(one.role, one.text) for one in phrases)


_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(action=action, route_view=route_view)
_templates.filters.update(
    literal=literal, node=node_label, targets=targets_label, duration=duration, place=place, phrases=phrases_html
)


def render(template: str, /, **context: Any) -> Markup:
    return Markup(_templates.get_template(f"{template}.html").render(context))


def render_file(template: Path, /, **context: Any) -> str:
    """For a template kept in another folder. It has the same filters, and can import parts.html."""
    return _templates.from_string(template.read_text(encoding="utf-8")).render(context)


@cache
def stylesheet() -> str:
    """Styles the views inside an element of class `views`. Colours come from Streamlit's theme where there is one."""
    return (_HERE / "views.css").read_text(encoding="utf-8")
