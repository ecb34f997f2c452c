"""Graphs whose model and tools never answer twice alike, and count the calls that are really made."""

import textwrap
from pathlib import Path

from inspector.analysis.replay.likeness import without_ids
from inspector.model.protocol.control import Replay, Resume
from inspector.present.replay_view import replay_view
from inspector.workspace.run_source import open_source
from tests.worker.helpers import Thread

PARTS = """
import secrets
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.language_models import LLM, BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from pydantic import BaseModel

def spend(what):
    with open("spent", "a") as log:
        print(what, file=log)
    return secrets.token_hex(4)

def calls(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": secrets.token_hex(4)}])

class Model(BaseChatModel):
    reply: Any = None
    temperature: float = 0.0
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **options):
        from langchain_core.utils.function_calling import convert_to_openai_tool
        return self.bind(tools=[convert_to_openai_tool(one) for one in tools])

    def _generate(self, messages, stop=None, run_manager=None, **options):
        mark = spend("model")
        message = self.reply(messages) if self.reply else None
        return ChatResult(generations=[ChatGeneration(message=message or AIMessage(f"said {mark}"))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for word in ("one ", "two ", spend("model")):
            yield ChatGenerationChunk(message=AIMessageChunk(word))

MODEL = Model()

def once(name, **args):
    "Calls the tool, and then answers."
    return Model(reply=lambda messages: None if messages[-1].type == "tool" else calls(name, **args))

def asks(prompt):
    return lambda state: {"log": [MODEL.invoke(prompt).content]}

@tool
def look(what: str) -> str:
    "Looks it up."
    return f"{what} {spend('tool')}"
"""
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


def source(text):
    return PARTS + textwrap.dedent(text)


def spent():
    """The calls that were really made since this was last asked."""
    path = Path("spent")
    made = path.read_text().split() if path.exists() else []
    path.write_text("")
    return made


def edit(old, new, file="flow.py"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


class Replayed(Thread):
    def __init__(self, original, name="again", **options):
        super().__init__(original.db, name, original.target, original.worker)
        self.original = original
        spent()
        self.carry_out(Replay(db=self.db, thread=name, original=original.name, **options))

    def go_on(self, **options):
        self.carry_out(Resume(db=self.db, thread=self.name, **options))
        return self

    @property
    def report(self):
        return opened(self).replay_report()

    @property
    def heading(self):
        return replay_view(self.report).heading

    def assert_same(self):
        assert self.heading == "The same as the original."
        assert spent() == []
        assert self.status == self.original.status
        assert without_ids(self.state) == without_ids(self.original.state)
        return self.report


def opened(thread):
    return open_source(thread.db, show_secrets=False).thread(thread.name)
