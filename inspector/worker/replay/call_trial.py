"""Sends one recorded call to the graph's own model again, with edits.

Only the node knows which model object it calls and what is bound to it. So its step is run in a throwaway copy of the
thread, as a replay would, up to that call.
"""

import copy
import tempfile
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from msgspec.structs import replace

from ...debug_log import carrying_on
from ...errors import InputError
from ...model.previews import with_files
from ...model.protocol.control import CallEdit, Fork, Pace
from ...model.trace import Call
from ...store import copy_thread, open_database
from ..compat.call_hooks import Outgoing
from ..compat.graph_parts import Graph
from ..lifetime import run_async
from ..parent_line import ParentLine
from ..record.attempt_draft import CURRENT, Draft
from ..record.call_log import CALL_LOG
from ..run.execution import Launcher
from ..run.orders import fork
from .recorded_reply import message_of
from .supplier import Supplier


def try_call(order: Fork, times: int, parent: ParentLine) -> tuple[Call, ...]:
    edit = order.call
    assert edit
    suppliers: list[Supplier] = []

    def only_up_to_it(supplier: Supplier) -> None:
        supplier.reuse, supplier.captures_edit = replace(supplier.reuse, live=False, accepts=True), True
        suppliers.append(supplier)

    with tempfile.TemporaryDirectory() as folder:
        scratch = str(Path(folder, "trial.sqlite"))
        with open_database(order.db) as source:
            copy_thread(source, order.thread, scratch)
        with open_database(scratch) as database:
            launcher = Launcher(scratch, Pace(), parent)
            ended = fork(replace(order, db=scratch), database, launcher, only_up_to_it)
            found = suppliers[0].branch.call(edit.task_id, edit.call_id)
    if (outgoing := suppliers[0].captured) is None or found is None:
        why = f"{ended.error.kind}: {ended.error.message}" if ended.error else ended.reason
        raise InputError(f"Today's code did not get as far as this call. {why}".strip(), "Replay the run to see why.")
    prompt = with_files(found[1].input if edit.prompt is None else edit.prompt, found[1].shared)
    return tuple(_sent(outgoing, edit, prompt, launcher.loaded.graph) for _ in range(times))


def _sent(outgoing: Outgoing, edit: CallEdit, prompt: list[Any], graph: Graph) -> Call:
    options = dict(outgoing.options)
    if "tools" in options:
        options["tools"] = _described(options["tools"], edit.descriptions)
    fields = type(outgoing.target).model_fields
    own = {name: name for name in fields} | {it.alias: name for name, it in fields.items() if it.alias}
    options |= {key: value for key, value in edit.settings.items() if key in options or key not in own}
    changed = {own[key]: value for key, value in edit.settings.items() if key in own and key not in options}
    model = outgoing.target.model_copy(update={**changed, "cache": False})
    given = list(map(message_of, prompt)) if isinstance(model, BaseChatModel) else prompt[0]["content"]
    draft = Draft(graph, "", "", "", 0)
    token = CURRENT.set(draft)
    try:
        with carrying_on("trying a call"):  # the model's error is on the call's record
            if outgoing.is_async:
                run_async(model.ainvoke(given, {"callbacks": [CALL_LOG]}, **options))
            else:
                model.invoke(given, {"callbacks": [CALL_LOG]}, **options)
    finally:
        CURRENT.reset(token)
    if not draft.calls:
        raise InputError("The model refused the request before sending it.", "Check the edited settings.")
    return next(iter(draft.calls.values()))


def _described(tools: Any, descriptions: dict[str, str]) -> Any:
    """Each provider has a form of its own, but in all of them a tool's description stands beside its name."""
    if isinstance(tools, list | tuple):
        return [_described(tool, descriptions) for tool in tools]
    if isinstance(tools, BaseTool) and tools.name in descriptions:
        return tools.model_copy(update={"description": descriptions[tools.name]})
    if not isinstance(tools, dict):
        return tools
    if isinstance(name := tools.get("name"), str) and name in descriptions:
        return {**copy.deepcopy(tools), "description": descriptions[name]}
    return {key: _described(item, descriptions) for key, item in tools.items()}
