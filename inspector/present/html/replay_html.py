"""A replay's first difference, and one reply of a call that was tried."""

from markupsafe import Markup

from ..call_view import CallView
from ..replay_view import ReplayView
from .environment import render


def replay_html(view: ReplayView) -> Markup:
    return render("replay", view=view)


def reply_html(title: str, view: CallView) -> Markup:
    return render("reply", title=title, view=view)
