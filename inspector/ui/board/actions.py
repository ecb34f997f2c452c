"""What a click inside the board does."""

from dataclasses import replace
from functools import partial

import streamlit as st

from ...model.protocol.control import Breakpoint
from ..chrome import close_dialog
from ..components import Action
from ..dialogs.answer_dialog import answer_dialog
from ..dialogs.attach_dialog import attach_dialog, with_code, with_target
from ..dialogs.call_dialog import call_dialog
from ..dialogs.edit_dialogs import open_fork, what_if_dialog
from ..dialogs.export_dialogs import test_dialog
from ..dialogs.field_dialogs import history_dialog, value_dialog
from ..session import Cursor, Inquiry, workspace
from .origin_tab import inquiry_in
from .outline import Outline
from .search_box import search


def act(action: Action, outline: Outline, cursor: Cursor) -> None:
    assert cursor.run
    run, visit = cursor.run, outline.locate(cursor)
    if "of" in action:  # an agent's decision is shown at its model, and held by a later task
        visit = next((one for one in outline.visits if one.task.id == action["of"]), visit)
    if action["kind"] in ("answer", "fork_with", "try_call"):
        outline.thread.require_runnable()
    match action["kind"]:
        case "go":
            if "keep" in action:  # a link of a chain, which must not change as the cursor moves
                cursor.inquiry = replace(cursor.inquiry, address=action["keep"])
            go_to_task(outline, cursor, action["task"])
        case "origin":
            cursor.tab, cursor.inquiry = "origin", inquiry_in(action, visit, cursor.inquiry)
        case "whole_origin":
            cursor.inquiry = replace(cursor.inquiry, address=action["address"], is_whole=True)
        case "previous_origin":
            cursor.inquiry = cursor.inquiry.previous or Inquiry()
        case "where":
            search(outline, cursor, action["typed"])
        case "messages":
            cursor.messages = action["path"]
        case "more_messages":
            cursor.message_limit *= 3
        case "focus":
            cursor.focus = outline.real_edge(action["part"]).target
        case "idle":
            cursor.shows_idle = action["shown"]
            cursor.move((visit if cursor.shows_idle else outline.folding.owner(visit)).task.id)
            st.rerun()
        case "break":
            with_target(run, partial(_toggle_breakpoint, outline, action))
        case "history":
            history_dialog(outline, cursor, action["path"], tuple(action["scope"]))
        case "value":
            step = outline.thread.timeline.step(action["checkpoint"]) if action["checkpoint"] else visit.step
            value_dialog(outline.thread, step, action["path"])
        case "answer":
            with_code(run, lambda: answer_dialog(run, outline.leaf))
        case "attach":
            attach_dialog(run, None)
        case "what_if":
            with_code(run, lambda: what_if_dialog(run, outline.leaf, visit))
        case "search":
            with_code(run, lambda: workspace().search_alternatives(run, visit.task.id))
        case "fork_with":
            towards = partial(workspace().fork_towards, run, visit, action["router"], action["targets"])
            with_code(run, lambda: open_fork(outline.leaf, towards))
        case "try_call":
            with_code(run, lambda: call_dialog(run, outline.leaf, visit.task.id, action["call"]))
        case "keep_test":
            test_dialog(run, visit, action["router"])


def go_to_task(outline: Outline, cursor: Cursor, task_id: str) -> None:
    cursor.move(task_id)
    found = outline.thread.timeline.find_task(task_id)
    if found and not outline.has(task_id):
        cursor.branch = outline.thread.timeline.leaf_of(found[0]).id
        st.rerun()


def breakpoint_parts(outline: Outline, target: str) -> list[str]:
    """The nodes and edges of the drawing that have a breakpoint."""
    drawing, parts = outline.drawing, []
    for point in workspace().breakpoints(target):
        if point.kind == "edge":
            ends = (point.scope, point.subject, point.target)
            edges = ((part, outline.real_edge(part)) for part in drawing.edges)
            parts += [part for part, edge in edges if (edge.scope, edge.source, edge.target) == ends]
        elif point.kind in ("before", "after"):
            places = ((part, outline.folding.boxes.real_place(*drawn)) for drawn, part in drawing.node_ids.items())
            parts += [part for part, place in places if place == (point.scope, point.subject)]
    return parts


def _toggle_breakpoint(outline: Outline, action: Action, target: str) -> None:
    drawing = outline.drawing
    if action["type"] == "change":
        point = Breakpoint(kind="change", subject=action["subject"])
    elif action["type"] == "edge":
        edge = outline.real_edge(action["part"])
        point = Breakpoint(kind="edge", subject=edge.source, target=edge.target, scope=edge.scope)
    else:
        drawn = next(key for key, part in drawing.node_ids.items() if part == action["part"])
        scope, node = outline.folding.boxes.real_place(*drawn)
        point = Breakpoint(kind=action["type"], subject=node, scope=scope)
    workspace().toggle_breakpoint(target, point)
    close_dialog()  # if it had to ask for the code
