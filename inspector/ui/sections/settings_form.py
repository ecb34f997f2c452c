"""A run's config and context as forms, for a new run, a turn and a fork."""

import streamlit as st

from ...model.protocol.control import GraphInfo, RunSettings
from ...model.runs import Step
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_object, parse_value
from ..session import workspace
from .input_form import input_form


class SettingsForm:
    """Drawn when it is made, and read only when asked, so that half-typed JSON does not hide the rest of a dialog."""

    def __init__(self, graph: GraphInfo, start: RunSettings) -> None:
        key = f"dialog.settings.{graph.target}"
        self._start = start
        context = {} if start.context is None else start.context
        st.caption("**Context**, which a node reads as `runtime.context`")
        self._context = input_form(graph.context_schema, context, f"{key}.context", "Context")
        st.caption('**Config**, which a node reads as `config["configurable"]`')
        self._config = input_form(graph.config_schema, start.config, f"{key}.config", "Config")

    def read(self) -> RunSettings:
        context = parse_value(self._context.strip() or "{}", "The context")
        is_unset = context == {} and self._start.context is None
        config = parse_object(self._config.strip() or "{}", "The config")
        return RunSettings(config=config, context=None if is_unset else context)


def changed_settings(run: RunRef, step: Step) -> SettingsForm | None:
    """Behind a switch, since the schemas have to be loaded from the code."""
    if not st.toggle("Change config or context", key="dialog.settings", help="Otherwise they stay as they were."):
        return None
    with st.spinner("Loading the graph…"):
        graph = workspace().graph_of(run)
    return SettingsForm(graph, workspace().thread(run).settings(step))
