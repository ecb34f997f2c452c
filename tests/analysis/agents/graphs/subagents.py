"""An agent that delegates as a deep agent does: one `task` tool, and a dict of subagents with different middleware."""

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Script(BaseChatModel):
    replies: tuple  # each a text, or the calls to make as (name, arguments)

    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None):
        planned = self.replies[turn := sum(message.type == "ai" for message in messages)]
        text, asked = (planned, []) if isinstance(planned, str) else ("", planned)
        calls = [{"name": name, "args": args, "id": f"{name}{turn}{at}"} for at, (name, args) in enumerate(asked)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=calls))])


def script(*replies):
    return Script(replies=replies)


def price(item: str) -> str:
    """Price an item."""
    return "40 euros"


def lint() -> str:
    """Check the spelling."""
    return "2 typos"


def delegating(subagents):
    def run(name, text):
        return subagents[name].invoke({"messages": [text]})["messages"][-1].content

    def task(subagent_type: str) -> str:
        """Delegate."""
        return run(subagent_type, "Go")

    return task


task = delegating(
    {
        "buyer": create_agent(script([("price", {"item": "pump"})], "40 euros"), [price]),
        "editor": create_agent(script([("lint", {})]), [lint], middleware=[ModelCallLimitMiddleware(run_limit=1)]),
    }
)
BUY, EDIT = (("task", {"subagent_type": name}) for name in ("buyer", "editor"))
graph = create_agent(script([BUY, EDIT], [BUY], "Done"), [task])
