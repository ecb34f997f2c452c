"""The State page's view of the long-term store."""

import streamlit as st

from ...model.previews import preview
from ...present.html.details_html import memories_html
from ...present.labels import counted
from ...workspace.facade import RunRef
from ..chrome import notice
from ..components import panel
from ..session import workspace

_SHOWN = 100
_SEARCHED = 100_000  # characters of each item


def browse_store(run: RunRef) -> None:
    thread, source = workspace().thread(run), workspace().source(run.db)
    if source and source.losses:
        notice("An Agent Server's long-term store is not shown here.")
        return
    counts = thread.store_namespaces()
    if not counts:
        notice("The long-term store in this database is empty. What a node puts in it shows here.")
        return
    st.caption("What the long-term store holds now, for all threads. A step's own reads and writes are under Calls.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        namespace = st.selectbox(
            "Namespace", list(counts), format_func=lambda it: f"{'/'.join(it)} ({counts[it]})", width=360
        )
        wanted = st.text_input("Containing", width=260).casefold()
        if not run.db and not workspace().read_only:
            _clear_button(sum(counts.values()))
    items = thread.store_items(namespace)[::-1]
    if wanted:
        items = [item for item in items if wanted in f"{item.key} {preview(item.value, _SEARCHED)}".casefold()]
    panel(memories_html(items[:_SHOWN]), "memories")
    if len(items) > _SHOWN:
        st.caption(f"The newest {_SHOWN} of {len(items)} are shown.")


def _clear_button(count: int) -> None:
    with st.popover("Clear the store", icon=":material/delete:"):
        st.write(f"Delete {counted(count, 'item')}, in every namespace? This cannot be undone.")
        st.button("Delete all items", type="primary", on_click=workspace().clear_store)
