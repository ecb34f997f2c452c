"""What outlives a rerun: the server's workspace, and each tab's cursor."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NoReturn

import streamlit as st

from ..analysis.conversation import LATEST
from ..model.runs import Step
from ..model.timeline import Visit
from ..workspace.facade import RunRef, Workspace
from .server.settings import settings

TABS = ("diff", "state", "calls", "code", "findings", "origin")
VIEWS = ("graph", "conversation")

Landing = Literal["first decision", "outcome", "latest"]


@cache
def shared_workspace() -> Workspace:
    """It always masks secrets, so it also makes whatever leaves as a file."""
    return Workspace(settings.db, read_only=settings.read_only, python=settings.python)


def workspace() -> Workspace:
    """As this tab sees it."""
    return shared_workspace().with_secrets() if st.session_state.get("secrets_shown") else shared_workspace()


@dataclass(frozen=True)
class Inquiry:
    """What the Origin tab shows."""

    address: str = ""  # of a value; while it is empty, the tab follows the cursor
    text: str = ""  # to find the first appearance of
    is_forward: bool = False
    is_whole: bool = False  # it was asked to go further than a chain does at first
    previous: "Inquiry | None" = None  # the one that was left for it


@dataclass
class Download:
    """A file that was asked for."""

    make: Callable[[], tuple[str, bytes]]
    key: str = field(default_factory=lambda: f"file-{secrets.token_hex(4)}")  # of its hidden button
    file: tuple[str, bytes] | None = None
    made: float = 0.0  # by the monotonic clock


@dataclass
class Cursor:
    """Where the debugger is. `task` names the visit, since indices shift while a run grows."""

    run: RunRef | None = None
    branch: str = ""  # a step that the branch passes through; empty for the newest
    task: str = ""  # or the start of its id
    step: int | None = None  # from a link that names no task
    landing: Landing = "outcome"  # where to go while no task is chosen
    tab: str = "diff"
    view: str = "graph"
    messages: str = ""  # the path of the list that Conversation shows; empty for the usual one
    message_limit: int = LATEST
    sought: str = ""  # the text whose steps are listed
    inquiry: Inquiry = field(default_factory=Inquiry)
    focus: str = ""  # the target of an edge that was clicked and not taken
    note: str = ""
    forked_from: str = ""  # the end of the branch that was just forked
    shows_idle: bool = False  # middleware steps that did nothing are listed and drawn
    epoch: int = 0  # counts the moves made by the server, which outrank the browser's
    openings: int = 0  # counts the calls of `open`, each of which the whole page must catch up with
    dialog: Callable[[], None] | None = None  # draws the one that is open, until another run or branch is
    download: Download | None = None

    def open(self, run: RunRef, *, branch: str = "", task: str = "", landing: Landing = "outcome") -> None:
        self.run, self.branch, self.landing, self.forked_from = run, branch, landing, ""
        self.messages, self.message_limit, self.sought, self.inquiry = "", LATEST, "", Inquiry()
        self.dialog = None
        self.move(task)
        self.openings += 1

    def follow(self, link: Mapping[str, str]) -> None:
        """A link that names no step leaves the cursor where it is on the same branch."""
        run, branch, step = RunRef(db=link.get("db", ""), thread=link["run"]), link.get("branch", ""), link.get("step")
        if (run, branch) == (self.run, self.branch) and not step:
            return
        self.open(run, branch=branch, task=link.get("task", ""))
        self.step = int(step) if step and step.isdecimal() and len(step) < 12 else None
        self.tab = link["tab"] if link.get("tab") in TABS else TABS[0]
        self.view = link["view"] if link.get("view") in VIEWS else VIEWS[0]
        self.inquiry = Inquiry(link.get("origin", ""), link.get("text", ""), bool(link.get("forward")))

    def move(self, task: str) -> None:
        self.task, self.step, self.focus, self.note = task, None, "", ""
        self.epoch += 1

    def link(self, leaf: Step, visit: Visit) -> dict[str, str]:
        """It names the branch, so that it means the same after a fork."""
        assert self.run
        is_alone = not visit.depth and len(visit.step.tasks) < 2
        parts = {"db": self.run.db, "run": self.run.thread, "branch": leaf.id[-10:], "step": str(visit.step.number)}
        parts |= {"task": "" if is_alone else visit.task.id[:13], "tab": "" if self.tab == TABS[0] else self.tab}
        if self.tab == "origin":
            asked = self.inquiry
            parts |= {"origin": asked.address, "text": asked.text, "forward": "1" * asked.is_forward}
        return parts | {"view": "" if self.view == VIEWS[0] else self.view}


def cursor() -> Cursor:
    """Any other read of the session ends a script that a rerun has overtaken, which would lose a run just started."""
    found: Cursor = st.session_state.to_dict().get("cursor") or st.session_state.setdefault("cursor", Cursor())
    return found


def arrive(page: str) -> None:
    """A link is read once: when the tab opens, or Back or Forward leads to its page. Then the page writes it."""
    if st.session_state.get("page") == page:
        return
    link = {} if st.session_state.get("switching_to") == page else st.query_params.to_dict()
    if "run" in link:
        cursor().follow(link)
    if "page" in st.session_state:
        cursor().dialog = None
    st.session_state.update(page_memory={"unread link": link}, switching_to=None, page=page)


def page_memory() -> dict[str, Any]:
    """What is kept between reruns until the page is left."""
    memory: dict[str, Any] = st.session_state.setdefault("page_memory", {})
    return memory


def unread_link() -> dict[str, str]:
    """The link by which this page was reached, the first time that it is asked for."""
    link: dict[str, str] = page_memory().pop("unread link", {})
    return link


def switch_page(page: str) -> NoReturn:
    """Streamlit rewrites the link before it leaves a page, so Back would lead to the bare page were it not given."""
    link = page_memory().get("link") or st.query_params.to_dict()
    st.session_state.switching_to = page
    st.switch_page(f"pages/{page}.py", query_params={name: value for name, value in link.items() if value})


def open_in_debugger(run: RunRef, *, branch: str = "", task: str = "") -> None:
    thread = workspace().thread(run)
    if not branch and (found := thread.timeline.find_task(task)):
        leaf = thread.timeline.leaf_of(found[0])
        branch = "" if leaf is thread.branch_end() else leaf.id
    cursor().open(run, branch=branch, task=task)
    switch_page("debugger")
