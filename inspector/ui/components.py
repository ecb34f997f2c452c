"""Our browser components, assembled from the files in `assets`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from ..present.graph_drawing import STYLESHEET, Drawing
from ..present.html.environment import stylesheet
from .session import page_memory

ASSETS = Path(__file__).parent / "assets"

Action = dict[str, Any]
"""What a click on a view sends: its `kind`, and that kind's arguments."""


@cache
def asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


@cache
def component(
    name: str, html: str = "", *, scripts: tuple[str, ...] = (), styles: tuple[str, ...] = ()
) -> Callable[..., Any]:
    """`name`.js is the entry point, and `scripts` are what it uses."""
    return st.components.v2.component(
        f"inspector_{name}",
        html=f'<div class="views {name}">{html}</div>',
        css="\n".join(
            [stylesheet(), STYLESHEET.read_text(encoding="utf-8"), *(asset(f"{style}.css") for style in styles)]
        ),
        js="\n".join(asset(f"{script}.js") for script in ("dom", *scripts, name)),
    )


def panel(html: str, key: str) -> Action | None:
    """Shows a view, and returns the action that was just clicked in it."""
    action: Action | None = component("panel")(data=str(html), key=key, on_action_change=lambda: None).action
    return action


def run_list(html: str, key: str, part: str = "") -> tuple[Action | None, list[str]]:
    """Returns what was just clicked, and the threads that are ticked. Another `part` scrolls back to the top."""
    if (sent := (st.session_state.get(key) or {}).get("ticked")) is not None:
        page_memory()[key] = sent  # Streamlit forgets them whenever a filter leaves no list to show
    ticked = page_memory().get(key, [])
    # In a list, since Streamlit imports pandas to search a dict for tables.
    data = [{"html": str(html), "part": part, "ticked": ticked}]
    mount = component("runs", styles=("runs",))
    return mount(data=data, key=key, on_action_change=lambda: None, on_ticked_change=lambda: None).action, ticked


def picture(
    drawing: Drawing,
    key: str,
    *,
    marks: Mapping[str, str],
    badges: Mapping[str, int] | None = None,
    legend: Sequence[tuple[str, str]] = (),
    height: int = 480,
    grows: bool = False,
    focus: str | None = None,
) -> str | None:
    """Shows the graph with `marks` on its parts, and `focus` in sight. Returns the part that was just clicked.

    With `grows`, a long graph lengthens the page instead of being cut off.
    """
    focus = focus or next((part for part, mark in marks.items() if mark == "current"), None)
    graph = {"key": drawing.key, "svg": drawing.svg(), "grows": grows}
    data = {**graph, "classes": marks, "badges": badges or {}, "legend": legend, "height": height, "focus": focus}
    mount = component("picture", asset("canvas.html"), scripts=("canvas",), styles=("canvas",))
    picked: str | None = mount(data=data, key=key, on_pick_change=lambda: None).pick
    return picked


def name_in_url(parameters: dict[str, str]) -> None:
    """Unlike `st.query_params`, this adds nothing to the browser's history."""
    page_memory()["link"] = parameters
    with st.container(key="offstage"):
        component("link")(data=parameters, key="link")
