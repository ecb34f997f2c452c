"""What is known of `deepagents`, beyond the parts of `create_agent` that it is made of."""

SUBAGENT_TOOL, SUBAGENT_ARGUMENT = "task", "subagent_type"

DELTA_REDUCERS = ("_messages_delta_reducer", "_file_data_delta_reducer")
"""Those of its `messages` and `files`. The store follows their rules, so what it rebuilds there is no guess."""
