"""Routers on Pydantic models, dataclasses, enums and messages."""

import dataclasses
import enum
import sys
from datetime import date
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langgraph.graph import END, add_messages
from langgraph.prebuilt import tools_condition
from pydantic import BaseModel, computed_field

sys.path.insert(0, str(Path(__file__).with_name("support")))
from route_chain import Chain
from route_rules import field_of


class Phase(enum.StrEnum):
    GO = "go"
    STOP = "stop"
    RETRY = "retry"


class Severity(enum.IntEnum):
    LOW = 1
    HIGH = 3


@dataclasses.dataclass
class Budget:
    spent: int = 0
    cap: int = 10
    owner: str = "ops"

    @property
    def left(self):
        return self.cap - self.spent

    def __bool__(self):
        return self.left > 0


class Review(BaseModel):
    passed: bool = False
    notes: list[str] = []

    def needs_work(self):
        return not self.passed


class Span(NamedTuple):
    start: int
    end: int


class Ticket(BaseModel):
    title: str
    messages: Annotated[list[AnyMessage], add_messages] = []
    phase: Phase = Phase.GO
    severity: Severity = Severity.LOW
    budget: Budget = Budget()
    review: Review | None = None
    span: Any = None
    due: date | None = None
    tags: set[str] = set()
    turns: int = 0
    max_turns: int = 4
    urgent: bool = False

    @property
    def exhausted(self):
        return self.turns >= self.max_turns

    @computed_field
    @property
    def alarming(self) -> bool:
        return self.urgent or self.severity >= Severity.HIGH

    def next_step(self):
        return "stop" if self.exhausted else self.phase.value

    def __getitem__(self, key):
        return getattr(self, key)


chain = Chain(Ticket)
builder, EXPECT, case = chain.builder, chain.expect, chain.case
INPUT = {"title": "Printer on fire"}


def calling(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": name}])


@case({"turns": 4}, "stop", "turns max_turns", "title", values={"turns": 4, "max_turns": 4})
def state_property(state):
    return "stop" if state.exhausted else "go"


@case({"severity": Severity.HIGH}, "stop", "severity", "urgent title")
def computed(state):
    return "stop" if state.alarming else "go"


@case({"turns": 0, "phase": Phase.RETRY}, "retry", "phase", "title severity")
def state_method(state):
    return state.next_step()


case({"turns": 9}, "stop", "turns max_turns", "phase", name="unbound_method")(Ticket.next_step)


@case({"phase": Phase.STOP}, "stop", "phase", "turns", writers={"phase": "enum_identity"})
def enum_identity(state):
    return "stop" if state.phase is Phase.STOP else "go"


@case({"phase": Phase.GO}, "go", "phase", paths=["phase"])
def enum_as_route(state):
    return state.phase


@case({"phase": Phase.RETRY}, "retry", "phase", "severity")
def enum_pattern(state):
    match state.phase:
        case Phase.GO | Phase.STOP:
            return state.phase.value
        case Phase.RETRY:
            return "retry"


@case({"budget": Budget(spent=10)}, "stop", "budget", paths=["budget.spent", "budget.cap"])
def nested_property(state):
    return "go" if state.budget.left > 0 else "stop"


@case({"budget": Budget(spent=2)}, "go", "budget", "turns")
def own_truth_value(state):
    return "go" if state.budget else "stop"


@case({"budget": Budget(spent=7)}, "stop", "budget", "title", paths=["budget.spent"])
def dataclass_as_dict(state):
    return "stop" if dataclasses.asdict(state.budget)["spent"] > 5 else "go"


@case({}, "retry", "review", "title")
def optional_model(state):
    return "go" if state.review and state.review.passed else "retry"


@case({"review": Review(notes=["typo"])}, "retry", "review", paths=["review.passed"])
def nested_method(state):
    return "retry" if state.review.needs_work() else "go"


@case({"review": Review(passed=True)}, "go", "review", "title turns", paths=["review.passed"])
def class_pattern(state):
    match state:
        case Ticket(review=Review(passed=True)):
            return "go"
    return "retry"


@case({"urgent": True}, "stop", "urgent", "title turns review")
def dumped(state):
    return "stop" if state.model_dump()["urgent"] else "go"


@case({"urgent": False}, "go", "urgent", "title turns review")
def copied(state):
    draft = state.model_copy(update={"turns": 0})
    return "stop" if draft.urgent else "go"


@case({"urgent": True}, "stop", "urgent", "title turns review")
def through_vars(state):
    return "stop" if vars(state).get("urgent") else "go"


@case({"turns": 2}, "retry", "turns", "title urgent", values={"turns": 2})
def subscripted_model(state):
    return "retry" if state["turns"] < 3 else "stop"


@case({"turns": 1}, "retry", "turns", "title urgent")
def accessor_on_a_model(state):
    return "retry" if field_of(state, "turns") < 3 else "stop"


@case({"span": Span(2, 9)}, "stop", "span", "title")
def named_tuple(state):
    _, end = state.span
    return "stop" if end > 5 else "go"


@case({"due": date(2020, 1, 1)}, "stop", "due")
def overdue(state):
    return "stop" if state.due < date(2024, 6, 1) else "go"


@case({"tags": {"legal", "vip"}}, "stop", "tags")
def set_intersection(state):
    return "stop" if state.tags & {"legal", "press"} else "go"


@case({"messages": [HumanMessage("quit")]}, "stop", "messages", "turns", paths=["messages[-1].content"])
def user_said_quit(state):
    last = state.messages[-1]
    return "stop" if isinstance(last, HumanMessage) and last.content.lower() in {"q", "quit"} else "go"


@case({"messages": [calling("delete", path="/")]}, "stop", "messages", paths=["messages[-1].tool_calls[0].name"])
def by_tool_name(state):
    *_, last = state.messages
    if not getattr(last, "tool_calls", None):
        return "go"
    return "stop" if last.tool_calls[0]["name"] == "delete" else "retry"


@case({"messages": [calling("search")]}, "go", "messages", "title", paths=["messages[-1].tool_calls"])
def wraps_the_prebuilt(state):
    if tools_condition(state) == END:
        return "stop"
    return "go"


@case(
    {"messages": [ToolMessage("boom", tool_call_id="search", status="error")]},
    "retry",
    "messages",
    "turns",
    paths=["messages[-1].status"],
    writers={"messages": "tool_failed"},
)
def tool_failed(state):
    for message in reversed(state.messages):
        if message.type == "tool":
            return "retry" if message.status == "error" else "go"
    return "stop"


@case({"messages": [AIMessage("FINAL ANSWER: 4")]}, "stop", "messages", "title")
def text_of_a_message(state):
    return "stop" if "FINAL ANSWER" in state.messages[-1].text else "go"


@case({}, "retry", "messages max_turns", "turns")
def counts_replies(state):
    replies = [m for m in state.messages if isinstance(m, AIMessage)]
    return "stop" if len(replies) >= state.max_turns else "retry"


@case(
    {"messages": [AIMessage("cut", response_metadata={"finish_reason": "length"})]},
    "retry",
    "messages",
    values={"messages[-1].response_metadata.finish_reason": "length"},
)
def finish_reason(state):
    return "retry" if state.messages[-1].response_metadata.get("finish_reason") == "length" else "go"
