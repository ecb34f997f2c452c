"""A loop that was still going when the run hit its limit on steps, although what decides its exit was moving."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ....model.decisions import Check, Decision
from ....model.findings import Severity
from ....model.messages import tool_calls_of
from ....model.paths import field_of
from ....model.previews import CUT
from ....model.timeline import Visit
from ....model.topology import START
from ....model.values import Json
from ...routing.clauses import name_of, paths_of, state_first
from ...state.message_lists import message_paths, messages_at
from ..check_input import At, CheckInput, Fault, is_library_router, listed, place_of_decision, quoted, router_of

_LAPS_UNEXPLAINED = 4  # with fewer, a stock thread that stops in a loop is more likely at a breakpoint
_RAISE = "If it only needs more turns, raise recursion_limit or --max-steps."
_AGENT_FIX = (
    "See in Conversation why the results do not let the model answer. Cap it with ModelCallLimitMiddleware, or raise "
    "recursion_limit or --max-steps if it only needs more turns."
)


def limit_hit(case: CheckInput, visits: Sequence[Visit]) -> Severity | None:
    """`error` if these visits end at LangGraph's recursion limit, and `warning` if we paused them at our own."""
    if not visits:
        return None
    launch = case.recording.launch_of(visits[-1].step)
    if launch is None:  # LangGraph stores the error only where a subgraph raised it
        root = next(visit for visit in reversed(visits) if not visit.depth)
        return "error" if any("GraphRecursionError" in task.error for task in root.step.tasks) else None
    if launch.error and launch.error.kind == "GraphRecursionError":
        return "error"
    return "warning" if launch.stop == "step_limit" else None


def still_looping(case: CheckInput, visits: Sequence[Visit], severity: Severity) -> Iterator[Fault]:
    """Of the innermost graph that was in a loop."""
    pending = dict.fromkeys(visit.step.namespace for visit in reversed(visits[-200:]) if visit.step.source == "pending")
    for namespace in pending:
        own = _since_input([visit for visit in visits if visit.step.namespace == namespace])
        if lap := _last_lap(own):
            yield _fault(case, own, lap, severity)
            return


def left_in_loop(case: CheckInput, visits: Sequence[Visit]) -> Iterator[Fault]:
    """A stock thread that stops in a loop. At the recursion limit, LangGraph stores nothing to say that it did."""
    own = _since_input([visit for visit in visits if not visit.depth])
    if not (lap := _last_lap(own)) or own[-1].task.status != "waiting" or case.recording.launch_of(own[-1].step):
        return
    laps = len({v.step.id for v in own if v.task.node == lap[0].task.node and v.step.source != "pending"})
    if laps >= _LAPS_UNEXPLAINED and not any(visit.task.interrupts for visit in own):
        before, after = case.recording.state_before(lap[0].step).values, case.recording.state(lap[-1].step).values
        moved = [name for name, value in after.items() if type(value) in (int, float) and before.get(name) != value]
        seen = [f"{name} to {quoted(after[name], name)}" for name in moved[:3]]
        yield Fault(
            severity="note",
            message=f"The run stops in the loop through {listed(visit.task.node for visit in lap)}, after {laps} turns."
            + (f" Its last turn brought {listed(seen)}." if moved else "")
            + " Its checkpoints do not say whether it hit the recursion limit, is paused or is still going.",
            fix="If it raised GraphRecursionError, attach its code to see the test that kept it going.",
            at=At(lap[-1].step, lap[-1].task),
            node=None,
        )


def out_of_steps(case: CheckInput) -> Iterator[Fault]:
    """`create_react_agent` stops just short of the limit, so its run looks finished."""
    for steps in case.passes:
        if len(steps) < 4 or steps[-1].source == "pending" or len(steps[-1].tasks) != 1:
            continue
        at = At(steps[-1], steps[-1].tasks[0])
        laps = sum(task.node == at.task.node for step in steps for task in step.tasks)
        accounts = (one.account for one in case.decisions.of(*at)) if laps > 1 and at.task.node == "agent" else ()
        if any(act.kind == "out_of_steps" for account in accounts if account for act in account.acts):
            yield Fault(
                severity="error",
                message=f"The model still called tools on its turn {laps}, with the step limit near, so the agent put "
                "an apology in place of its reply.",
                fix="See in Conversation why the results do not let the model answer, or raise recursion_limit.",
                at=at,
                field=at.task.wrote[0] if at.task.wrote else None,
            )


def _since_input(visits: Sequence[Visit]) -> Sequence[Visit]:
    """Of one graph's visits, those from its last START on."""
    return visits[max((at for at, visit in enumerate(visits) if visit.task.node == START), default=0) :]


def _last_lap(visits: Sequence[Visit]) -> Sequence[Visit]:
    """The completed visits since the node that is due next, or else the one before it, last ran."""
    done = [visit for visit in visits if visit.step.source != "pending"]
    due = {visit.task.node for visit in visits[len(done) :]}
    for nodes, end in ((due, len(done)), ({visit.task.node for visit in done[-1:]}, len(done) - 1)):
        earlier = [at for at in range(end) if done[at].task.node in nodes]
        if earlier and (end == len(done) or done[earlier[-1]].step is not done[-1].step):
            return done[earlier[-1] + len(done) - end :]
    return ()


def _fault(case: CheckInput, visits: Sequence[Visit], lap: Sequence[Visit], severity: Severity) -> Fault:
    ran = Counter(node for node, _ in {(v.task.node, v.step.id) for v in visits if v.step.source != "pending"})
    made = [(visit, decision) for visit in lap for decision in case.decisions_of(visit.task)]
    laps = max(ran[visit.task.node] for visit in [visit for visit, _ in made] or lap)
    lead = (
        f"The loop through {listed(visit.task.node for visit in lap)} was still going at the step limit, after "
        f"{laps} turn{'s' * (laps > 1)}."
    )
    if not made:
        at = At(lap[-1].step, lap[-1].task)
        return Fault(
            severity=severity, message=lead, fix=f"Give it an edge that can lead out. {_RAISE}", at=at, node=None
        )
    visit, decision = max(reversed(made), key=lambda one: (can_leave(case, *one), not is_library_router(one[1])))
    series = [
        (one, it) for one in visits for it in case.decisions_of(one.task)
        if (it.node, it.router) == (decision.node, decision.router)
    ]  # fmt: skip
    words, fix, field = _agent_exit(case, series) or _exit(decision, [it for _, it in series])
    return Fault(
        severity=severity,
        message=f"{lead} {words}",
        fix=fix,
        at=At(visit.step, visit.task),
        node=decision.node,
        field=field,
        location=place_of_decision(decision),
    )


def can_leave(case: CheckInput, visit: Visit, decision: Decision) -> bool:
    """Whether the router has a target from which the graph cannot come back to it."""
    graph = case.graph(visit.step)
    edges = [edge for edge in graph.edges if edge.source == decision.node and edge.router] if graph else []
    return not graph or not edges or any(not graph.leads_to(edge.target, decision.node) for edge in edges)


def _agent_exit(case: CheckInput, series: Sequence[tuple[Visit, Decision]]) -> tuple[str, str, str | None] | None:
    """An agent's loop ends with a reply that calls no tool, whatever its library's routers compare."""
    last = series[-1][0]
    if not any(one.account for one in case.decisions.of(last.step, last.task)):
        return None
    state = case.decisions.seen(last.step, last.task, series[-1][1])
    for path in message_paths(state):
        calls = [call for message in messages_at(state, path)[-12:] for call in tool_calls_of(message)][-3:]
        if calls:
            spelled = listed(f"{call.name} {quoted(call.arguments, width=40)}" for call in calls)
            words = f"It ends when the model answers without calling a tool, and its last calls were {spelled}."
            return words, _AGENT_FIX, str(path[0])
    return None


def _exit(last: Decision, series: Sequence[Decision]) -> tuple[str, str, str | None]:
    """The tests that kept the loop going, with what each saw; the fix; and the field."""
    router, causes = router_of(last), last.explanation.driven_by
    tests = [test for test in last.explanation.tests if test.deciding or test.passed_over][-2:]
    checks = [check for test in tests for check in map(state_first, test.checks) if any(paths_of(check.left))]
    if not checks:
        seen = (
            f" It went by {listed(cause.path for cause in causes)}." if causes else " It went by no field of the state."
        )
        fix = f"Give {router} a limit on turns. {_RAISE}"
        return f"{_capital(router)} never chose a way out.{seen}", fix, causes[0].field if causes else None
    courses = {name_of(check.left): (check, _values_seen(check, series)) for check in checks}
    ranked = sorted(courses.values(), key=lambda one: (not _skips(*one), len(one[1]) < 2))[:3]
    seen = "; ".join(_course(*one, turns=len(series)) for one in ranked)
    check, values = ranked[0]
    words, fix = (
        "",
        f"Give {router} a limit on turns, or have the loop bring {name_of(check.left)} to its exit. {_RAISE}",
    )
    if check.right and _skips(check, values):
        words = f" It went past {check.right.value} without ever being equal to it."
        fix = f"Test with {'>=' if values[-1] > values[0] else '<='} instead of for equality."
    field = field_of(next(filter(None, paths_of(check.left))))
    return (
        f"{_capital(router)} decides its exit by {listed(_spelled(one) for one, _ in ranked)}, and {seen}.{words}",
        fix,
        field,
    )


def _values_seen(check: Check, series: Sequence[Decision]) -> list[Json]:
    """On each turn, with a value that stayed the same given once."""
    operands = (it.left for one in series for test in one.explanation.tests for it in map(state_first, test.checks))
    return [value for value, _ in groupby(one.value for one in operands if one.source == check.left.source)]


def _skips(check: Check, values: Sequence[Json]) -> bool:
    goal = check.right.value if check.right and check.operator in ("==", "!=") else None
    are_numbers = all(type(one) in (int, float) for one in (goal, *values))
    return are_numbers and goal not in values and min(values) < goal < max(values)


def _course(check: Check, values: Sequence[Json], *, turns: int) -> str:
    path = next(filter(None, paths_of(check.left)))
    shown = [quoted(value, path, 30) for value in (values if len(values) <= 6 else (*values[:4], *values[-2:]))]
    if len(values) > 6:
        shown.insert(4, CUT)
    return f"{name_of(check.left)} {'was' if values[1:] or turns < 2 else 'stayed'} {', '.join(shown)}"


def _spelled(check: Check) -> str:
    if (right := check.right) is None:
        return f"the truth of {name_of(check.left)}"
    value = quoted(right.value, next(filter(None, paths_of(check.left))), 40)
    return f"{name_of(check.left)} {check.operator} {value if right.constant else f'{name_of(right)} ({value})'}"


def _capital(words: str) -> str:
    return f"T{words[1:]}" if words.startswith("the ") else words
