"""What is known of `deepagents`, beyond the parts of `create_agent` that it is made of."""

SUBAGENT_TOOL, SUBAGENT_ARGUMENT = "task", "subagent_type"
_NO_SUCH_SUBAGENT = "We cannot invoke subagent "

DELTA_REDUCERS = ("_messages_delta_reducer", "_file_data_delta_reducer")
"""Those of its `messages` and `files`. The store follows their rules, so what it rebuilds there is no guess."""


def is_refusal(tool: object, result: str) -> bool:
    """`task` answers a call for a subagent that does not exist with a result that is not marked as an error."""
    return tool == SUBAGENT_TOOL and result.startswith(_NO_SUCH_SUBAGENT)
