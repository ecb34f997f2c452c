"""Commands, Sends, nested subgraphs, several routers on a node and narrow schemas, on a dataclass state."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, Send


@dataclass
class Job:
    topics: list[str]
    depth: int = 1
    audience: str = "staff"
    notify: bool = True
    archive: bool = False
    stuck: bool = False
    owner: str = ""
    notes: Annotated[list[str], operator.add] = field(default_factory=list)

    @property
    def public(self):
        return self.audience == "press"


@dataclass
class Context:
    max_depth: int = 2


class Depth(TypedDict):
    depth: int


def idle(state):
    return {}


def entry(state):
    return "plan" if state.topics and not state.public else END


def too_deep(state, runtime: Runtime[Context]):
    return END if state.depth > (runtime.context or Context()).max_depth else "narrow"


def only_depth(state: Depth):
    return "announce" if all(value == 2 for value in state.values()) else END


def channels(state):
    chosen = ["a_mail"]
    if state.notify:
        chosen.append("b_page")
    if state.archive:
        chosen.append("c_file")
    return chosen


def by_audience(state):
    return "d_press" if state.public else "d_staff"


def by_depth(state):
    return "e_long" if state.depth > 1 else "e_short"


def fan_out(state):
    print("for", state.audience)
    return [Send("research", {"topic": topic}) for topic in state.topics if topic != "skip"]


def research(task) -> Command[Literal["gather"]]:
    if task["topic"].startswith("x"):
        return Command(goto=END)
    return Command(goto="gather", update={"notes": [task["topic"]]})


def gather(state) -> Command[Literal["supervise", "__end__"]]:
    owner = "editor" if state.audience == "staff" else "counsel"
    return Command(update={"owner": owner}, goto="supervise" if len(state.notes) > 1 else END)


def handoff(goto, **update):
    return Command(goto=goto, update=update)


async def supervise(state) -> Command[Literal["editor", "__end__"]]:
    if state.archive:
        return handoff(END)
    return handoff(state.owner, stuck=state.depth > 1)


def dispatch(state) -> Command[Literal["team"]]:
    update = {}
    if state.notify:
        update["audience"] = "board"
    return Command(goto="team" if state.owner else END, update=update)


def escalate(state):
    if state.stuck:
        return Command(graph=Command.PARENT, goto="lead", update={"owner": state.audience})
    return {}


def after_lead(state) -> Command[Literal["sign"]]:
    return Command(goto=[Send("sign", {"by": name}) for name in state.owner.split(",")], update={"depth": state.depth})


worker = StateGraph(Job)
worker.add_node(escalate)
worker.add_node("rest", idle)
worker.add_conditional_edges(START, lambda job: "escalate" if job.depth else "rest", ["escalate", "rest"])

team = StateGraph(Job, output_schema=TypedDict("Owned", {"owner": str}))
team.add_node("worker", worker.compile(), destinations=("lead",))
team.add_node("lead", after_lead)
team.add_node("sign", idle)
team.add_edge(START, "worker")

builder = StateGraph(Job, context_schema=Context)
builder.add_node("plan", lambda _: {"depth": 2})
ENDINGS = ("b_page", "c_file", "d_press", "d_staff", "e_short")
for name in ("narrow", "announce", "a_mail", "e_long", "pause", *ENDINGS):
    builder.add_node(name, idle)
builder.add_node(research)
builder.add_node(gather)
builder.add_node(supervise)
builder.add_node("editor", dispatch)
builder.add_node("team", team.compile())
builder.add_conditional_edges(START, entry, ["plan", END])
builder.add_conditional_edges("plan", too_deep, ["narrow", END])
builder.add_conditional_edges("narrow", only_depth, ["announce", END])
builder.add_conditional_edges("announce", channels, ["a_mail", "b_page", "c_file"])
builder.add_conditional_edges("a_mail", by_audience, ["d_press", "d_staff"])
builder.add_conditional_edges("a_mail", by_depth, ["e_long", "e_short"])
builder.add_edge("e_long", "pause")
builder.add_conditional_edges("pause", fan_out, ["research"])


def expect(node, targets, drives, spares="", **more):
    return {"node": node, "targets": targets, "drives": drives.split(), "not_drives": spares.split(), **more}


INPUT = {"topics": ["tides", "skip", "moons"], "audience": "staff"}
EXPECT = [
    expect(START, ["plan"], "topics audience", "depth", writers={"topics": START, "audience": START}),
    expect("plan", ["narrow"], "depth", "topics", outside=[2], writers={"depth": "plan"}, recorded_only=True),
    expect("narrow", ["announce"], "depth", "audience", values={"depth": 2}),
    expect("announce", ["a_mail", "b_page"], "notify archive", "topics"),
    expect("a_mail", ["d_staff"], "audience", "depth"),
    expect("a_mail", ["e_long"], "depth", "audience"),
    expect("pause", ["research", "research"], "topics", "audience depth"),
    expect("research", ["gather"], "topic", live_only=True),
    expect("research", ["gather"], "topic", live_only=True),
    expect("gather", ["supervise"], "notes", "audience", writers={"notes": "research"}, live_only=True),
    expect("supervise", ["editor"], "owner", "depth", writers={"owner": "gather"}, live_only=True),
    expect("editor", ["team"], "owner", "notify", live_only=True),
    expect(START, ["escalate"], "depth", writers={"depth": "plan"}),
    expect("escalate", ["lead"], "stuck", "audience", writers={"stuck": "supervise"}, live_only=True),
    expect("lead", ["sign"], "owner", "depth", writers={"owner": "escalate"}, live_only=True),
]
