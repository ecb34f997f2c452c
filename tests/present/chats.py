"""A two-turn chat with a picture, reasoning, parallel tool calls, a subagent and a summary, by the real ChatOpenAI."""

import base64
import io

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, dynamic_prompt
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image

from inspector import record
from tests.openai_stand_in import OpenAIStandIn, Reply

LINKED = "https://pictures.invalid/receipt.png"


def picture(size=(240, 120)):
    file = io.BytesIO()
    Image.effect_noise(size, 64).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


@tool(parse_docstring=True)
def find_order(customer: str, limit: int = 1) -> str:
    """Find the customer's latest order.

    Args:
        customer: The name on the account.
        limit: How many orders to look at.
    """
    return '{"order": "A-10", "total_cents": 1080, "note": "<b>fragile</b>"}'


def record_refund_chat(db, thread="chat"):
    thinking = {"type": "thinking", "thinking": "Damage in transit is covered.", "signature": "x"}
    ruling = AIMessage([thinking, {"type": "text", "text": "Refund it in full."}], name="policy")
    policy = create_agent(GenericFakeChatModel(messages=iter([ruling])), [], name="policy")

    @tool
    def ask_policy(question: str) -> str:
        """Ask the policy agent."""
        return policy.invoke({"messages": [("user", question)]})["messages"][-1].text

    @dynamic_prompt
    def instructions(request):
        return f"You handle refunds. Be {'brief' if len(request.messages) > 1 else 'thorough'}."

    both = [("find_order", {"customer": "ada"}), ("ask_policy", {"question": "Is a broken vase refunded?"})]
    with OpenAIStandIn(Reply(tool_calls=both), "I refunded 1080 EUR.", "Sorry, that should be 10.80 EUR.") as server:
        summaries = GenericFakeChatModel(messages=iter(["Ada's vase broke, and she was refunded."]))
        middleware = [instructions, SummarizationMiddleware(summaries, trigger=("messages", 6), keep=("messages", 2))]
        model = ChatOpenAI(**server.settings, streaming=True, stream_usage=True)
        agent = create_agent(model, [find_order, ask_policy], middleware=middleware, checkpointer=InMemorySaver())
        graph, config = record(agent, db), {"configurable": {"thread_id": thread}}
        first = [{"type": "text", "text": "My vase arrived broken."}, image(picture()), image(LINKED)]
        for content in (first, "That is far too much!"):
            graph.invoke({"messages": [{"role": "user", "content": content}]}, config)
