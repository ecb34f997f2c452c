"""Two agents share one chat: the front desk hands money matters to billing, where a person approves each refund."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command

from sample_graphs.parts.corpus import ARTICLES
from sample_graphs.parts.desk_rules import respond_at_desk
from sample_graphs.parts.model import chat_model
from sample_graphs.parts.text import coverage

CHARGES: dict[str, list[dict[str, Any]]] = {
    "ada": [
        {"id": "C-101", "ride": "Monday's ride to the harbour", "euros": 3.25},
        {"id": "C-102", "ride": "Tuesday's ride to the park", "euros": 4.6},
        {"id": "C-103", "ride": "Tuesday's ride to the park", "euros": 4.6},
    ],
    "lin": [{"id": "C-201", "ride": "Sunday's ride along the river", "euros": 12.0}],
}


@dataclass
class Context:
    rider: Literal["ada", "lin"] = "ada"  # who is signed in


class State(MessagesState):
    active_agent: NotRequired[Literal["front_desk", "billing"]]  # the caller, the transfer tools -> who_answers


def charges_of(context: Context | None) -> list[dict[str, Any]]:
    return CHARGES[(context or Context()).rider]


def notes_for(agent: str, runtime: ToolRuntime[Context]) -> dict[str, Any]:
    """A handoff leaves the agent that is running, so the messages that it added have to be taken along."""
    note = ToolMessage(f"Transferred to {agent}.", name=f"transfer_to_{agent}", tool_call_id=runtime.tool_call_id)
    return {"messages": [*runtime.state["messages"], note], "active_agent": agent}


@tool(parse_docstring=True)
def search_help(query: str) -> str:
    """Find the help centre's article on bikes, stations, prices or accounts.

    Args:
        query: A few keywords.
    """
    best = max(ARTICLES.values(), key=lambda article: coverage(query, article))
    return best if coverage(query, best) >= 0.5 else "No article covers that."


@tool
def transfer_to_billing(runtime: ToolRuntime[Context]) -> Command[str]:
    """Hand the chat to billing, who can see the rider's charges and refund them."""
    return Command(goto="billing", graph=Command.PARENT, update=notes_for("billing", runtime))


@tool
def list_charges(runtime: ToolRuntime[Context]) -> list[dict[str, Any]]:
    """List what the rider was charged this week."""
    return charges_of(runtime.context)


@tool(parse_docstring=True)
def refund(charge: str, euros: float, runtime: ToolRuntime[Context]) -> str:
    """Pay a charge back to the rider's card, in whole or in part.

    Args:
        charge: The charge's id, such as C-101.
        euros: How much to pay back.
    """
    paid = sum(one["euros"] for one in charges_of(runtime.context) if one["id"] == charge)
    if not 0 < euros <= paid:
        return f"Nothing was refunded: the rider paid {paid:.2f} euros for {charge}."
    return f"Refunded {euros:.2f} euros of {charge}."


@tool
def transfer_to_front_desk(runtime: ToolRuntime[Context]) -> Command[str]:
    """Hand the chat back to the front desk, for anything that is not about the rider's charges."""
    return Command(goto="front_desk", graph=Command.PARENT, update=notes_for("front_desk", runtime))


model = chat_model(respond_at_desk)
approval: HumanInTheLoopMiddleware[Any, Context] = HumanInTheLoopMiddleware(
    {"refund": {"allowed_decisions": ["approve", "edit", "reject"]}}
)

front_desk = create_agent(
    model,
    [search_help, transfer_to_billing],
    system_prompt="You are the front desk of a city bike scheme. Look answers up, and leave charges to billing.",
    context_schema=Context,
    name="front_desk",
)
billing = create_agent(
    model,
    [list_charges, refund, transfer_to_front_desk],
    system_prompt="You handle the charges of a city bike scheme. Look at them before you refund one.",
    middleware=[approval],
    context_schema=Context,
    name="billing",
)


def who_answers(state: State) -> Literal["billing", "front_desk"]:
    if state.get("active_agent") == "billing":
        return "billing"
    return "front_desk"


builder = StateGraph(State, context_schema=Context)
builder.add_node("front_desk", front_desk, destinations=("billing", END))
builder.add_node("billing", billing, destinations=("front_desk", END))
builder.add_conditional_edges(START, who_answers)
graph = builder.compile(name="help_desk")

EXAMPLES = {
    title: {"messages": [{"role": "user", "content": text}], "active_agent": "front_desk"}
    for title, text in {
        "A double charge": "I was charged twice for Tuesday's ride!",
        "A question for the front desk": "Can I borrow a helmet?",
        "Two refunds to approve": "Please refund C-101 and C-102.",
        "A look at the bill": "What have I paid this week?",
    }.items()
}
