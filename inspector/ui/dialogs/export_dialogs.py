"""Taking something out of the debugger: a run as a file, or a decision as a test."""

import re
from typing import Literal

import streamlit as st

from ...errors import InputError
from ...export.generated_test import test_for
from ...model.runs import Step
from ...model.timeline import Visit
from ...workspace.facade import RunRef
from ..chrome import as_label, dialog
from ..downloads import download_button
from ..session import shared_workspace, workspace

_FORMATS: dict[Literal["html", "sqlite", "json"], str] = {
    "html": "A report that opens in any browser",
    "sqlite": "A database that Graph Inspector opens",
    "json": "JSON",
}


def _file_name(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_")[:60] or "run"


@dialog("Export")
def export_dialog(run: RunRef, leaf: Step | None) -> None:
    thread = shared_workspace().thread(run)
    kind = st.radio("As", list(_FORMATS), format_func=_FORMATS.__getitem__, key="dialog.format")
    fields = thread.state(leaf).values if leaf else {}
    # Not a multiselect, which throws away what was typed in it without Enter.
    chosen = st.pills(
        "Also remove every copy of", list(fields), selection_mode="multi", format_func=as_label, key="dialog.redact"
    )
    typed = st.text_area(
        "And of these paths, one to a line", height=68, placeholder="customer.email", key="dialog.paths"
    )
    redact = [*chosen, *filter(None, map(str.strip, typed.splitlines()))]
    st.caption("Keys, tokens and passwords are always masked.")

    def export() -> tuple[str, bytes]:
        name, content = thread.export(kind, redact=redact, leaf=leaf)
        return f"{_file_name(name)}.{kind}", content

    download_button("Download", export, primary=True)


@dialog("Keep as a test", "large")
def test_dialog(run: RunRef, visit: Visit, router: str) -> None:
    thread = shared_workspace().thread(run).in_full()
    decision = next((d for d in thread.decisions_of(visit.step, visit.task) if d.router == router), None)
    if decision is None:
        raise InputError("That decision belongs to another step.", "Choose it again.")
    target = st.text_input("The graph that the test loads", workspace().code_for(run) or thread.target)
    text = test_for(thread, decision, target)
    st.code(text, height=380)
    name = f"test_{_file_name(decision.node)}_route.py"
    download_button("Download", lambda: (name, text.encode()), primary=True)
