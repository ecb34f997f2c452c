"""What is known of LangChain's `create_agent` and its middleware."""

JUMP = "jump_to"
BOOKKEEPING = frozenset(
    {"thread_model_call_count", "run_model_call_count", "thread_tool_call_count", "run_tool_call_count"}
    | {"hitl_edited_tool_calls"}
)
_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")


def hook_of(node: str) -> str:
    """`after_model` for the node `Guard.after_model`. Empty for a node that is no middleware's."""
    middleware, _, hook = node.rpartition(".")
    return hook if middleware and hook in _HOOKS else ""
