"""Navigation and theme. Start it with `graph-inspector open`, or `streamlit run app.py` in a checkout."""

import streamlit as st
from starlette.middleware import Middleware

from inspector.ui.chrome import ICON, page_frame
from inspector.ui.server.access_guard import AccessGuard
from inspector.ui.server.lifespan import lifespan
from inspector.ui.server.settings import settings


def main() -> None:
    st.set_page_config(page_title="Graph Inspector", page_icon=ICON, layout="wide")
    pages = [
        st.Page("pages/debugger.py", title="Debugger", default=True),
        st.Page("pages/runs.py", title="Runs"),
        st.Page("pages/compare.py", title="Compare"),
        st.Page("pages/state.py", title="State"),
        st.Page("pages/learn.py", title="Learn"),
    ]
    page = st.navigation(pages, position="top")
    with page_frame(page.url_path or "debugger"):
        page.run()


# An App, unlike a plain script, also runs `main` for a deep link to a fresh server.
app = st.App(main, middleware=[Middleware(AccessGuard, settings=settings)], lifespan=lifespan)
