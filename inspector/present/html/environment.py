"""The template environment and the stylesheet that every view shares."""

import json
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...analysis.routing.sentences import Phrase
from ...model.messages import is_summary, role_of
from ...model.previews import literal
from ...model.values import MISSING
from ..labels import brief_label, counted, moment, node_label, place
from .value_html import action, change_html, content_html, speaker, tool_call_html, value_html

_HERE = Path(__file__).parent


def phrases_html(phrases: Iterable[Phrase], addresses: Mapping[str, str] | str | None = None) -> Markup:
    """With `addresses`, by path or one for all, a path opens that chain of origins."""

    def marked(phrase: Phrase) -> Markup:
        address = addresses.get(phrase.text) if isinstance(addresses, Mapping) else addresses
        if phrase.role != "path" or not address:
            return Markup('<span class="{}-phrase">{}</span>').format(phrase.role, phrase.text)
        button = Markup('<button class="path-phrase" {} title="Where it came from">{}</button>')
        return button.format(action("origin", address=address), phrase.text)

    return Markup().join(map(marked, phrases))


_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(action=action, value_html=value_html, change_html=change_html, missing=MISSING)
_templates.globals.update(content_html=content_html, tool_call_html=tool_call_html)
_templates.globals.update(speaker=speaker, role_of=role_of, is_summary=is_summary)
_templates.filters.update(
    brief=brief_label, counted=counted, indented_json=partial(json.dumps, indent=2, ensure_ascii=False)
)
_templates.filters.update(literal=literal, node=node_label, moment=moment, place=place, phrases=phrases_html)


def render(template: str, /, **context: Any) -> Markup:
    return Markup(_templates.get_template(f"{template}.html").render(context))


def compile_templates() -> None:
    """Otherwise each is compiled when it is first rendered."""
    for name in _templates.list_templates():
        _templates.get_template(name)


def render_file(template: Path, /, **context: Any) -> str:
    """For a template kept in another folder. It has the same filters, and can import parts.html."""
    return _templates.from_string(template.read_text(encoding="utf-8")).render(context)


@cache
def stylesheet() -> str:
    """Styles the views inside an element of class `views`. Colours come from Streamlit's theme where there is one."""
    return (_HERE / "views.css").read_text(encoding="utf-8")
