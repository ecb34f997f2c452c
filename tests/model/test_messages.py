from langchain_core.messages import AIMessage, convert_to_openai_messages

from inspector.model.messages import ToolCall, role_of, text_of, tool_calls_of


def test_both_styles_of_message_read_alike():
    reply = AIMessage([{"type": "text", "text": "On it."}], tool_calls=[{"id": "c1", "name": "pay", "args": {"n": 9}}])
    for stored in (reply.model_dump(), convert_to_openai_messages(reply)):
        assert (role_of(stored), text_of(stored)) == ("ai", "On it.")
        assert tool_calls_of(stored) == [ToolCall("c1", "pay", {"n": 9})]


def test_malformed_parts_are_kept_as_they_are_or_left_out():
    calls = [{"function": {"name": "pay", "arguments": "{n: 9"}}, "pay"]
    assert tool_calls_of({"role": "assistant", "content": None, "tool_calls": calls}) == [ToolCall("", "pay", "{n: 9")]
    assert text_of({"role": "user", "content": [{"type": "image", "base64": "AA=="}]}) == ""
    assert role_of({"content": "a document"}) == ""
