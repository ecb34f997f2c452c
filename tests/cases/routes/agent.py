"""The routers inside LangChain's `create_agent`, with middleware that jumps."""

from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import END


class Scripted(FakeMessagesListChatModel):
    """Answers by the length of the conversation, so every run is the same."""

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        self.i = sum(message.type == "ai" for message in messages)
        return super()._generate(messages, *args, **options)


def weather(city: str) -> str:
    """Tell the weather."""
    return f"Rain in {city}"


def asking(*cities):
    return AIMessage("", tool_calls=[{"name": "weather", "args": {"city": city}, "id": city} for city in cities])


@before_model(can_jump_to=["end"])
def budget(state, runtime):
    return {"jump_to": "end"} if len(state["messages"]) > 4 else None


model = Scripted(responses=[asking("Oslo"), asking("Lima"), AIMessage("Wet.")])
builder = create_agent(model, [weather], middleware=[budget]).builder

GATE = "budget.before_model"
TURN = [
    {"node": GATE, "targets": ["model"], "drives": ["jump_to"], "not_drives": ["messages"]},
    {
        "node": "model",
        "targets": ["tools"],
        "drives": ["messages"],
        "not_drives": ["jump_to"],
        "writers": {"messages": "model"},
    },
    {"node": "tools", "targets": [GATE], "drives": ["messages"], "not_drives": ["jump_to"]},
]
INPUT = {"messages": [{"role": "user", "content": "Weather in Oslo and Lima?"}]}
EXPECT = [
    *TURN,
    *TURN,
    {
        "node": GATE,
        "targets": [END],
        "drives": ["jump_to"],
        "not_drives": ["messages"],
        "values": {"jump_to": "end"},
        "writers": {"jump_to": GATE},
    },
]
