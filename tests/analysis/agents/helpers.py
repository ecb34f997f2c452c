import itertools

from langchain_core.messages import AIMessage

from inspector.analysis.routing.sentences import plain
from inspector.present.decision_view import route_view
from tests.analysis.helpers import CASES, load

scripted = load(CASES / "agents" / "scripted.py")
ASK = {"messages": [{"role": "user", "content": "Hello"}]}


def model(*replies):
    """Each reply is a text, or the calls to make as (name, arguments)."""
    turns = itertools.count()

    def reply(messages):
        turn = next(turns)
        planned = replies[min(turn, len(replies) - 1)]
        if isinstance(planned, str | AIMessage):
            return AIMessage(planned) if isinstance(planned, str) else planned.model_copy()
        calls = [{"name": name, "args": args, "id": f"{name}{turn}{at}"} for at, (name, args) in enumerate(planned)]
        return AIMessage("", tool_calls=calls)

    return scripted.Scripted(reply=reply)


def said(shown):
    routes = (route_view(one) for one in shown.decisions() if one.is_explained and not one.idle)
    return [f"{route.source} → {route.destination}: {plain(route.sentence)}" for route in routes]
