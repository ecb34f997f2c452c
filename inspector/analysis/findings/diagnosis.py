"""Runs the checks, and turns their faults into one finding each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from ...model.findings import Finding, Severity
from ...model.recording import Recording
from ...privacy.masking import Masker
from .calls.chat_history_faults import ChatSession, session_ids, sessions, shared_session
from .check_input import CheckInput, Fault, place
from .failed_runs import run_failed
from .registry import CHECKS, RUN_FAILED, SHARED_SESSION
from .silencing import Silence

_SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def diagnose(
    recording: Recording, *, others: Iterable[Recording] = (), silenced: Iterable[Silence] = ()
) -> list[Finding]:
    """The findings of one thread, gravest first. `others` is read only if this one keeps a message history."""
    return diagnose_all([recording], others=others, silenced=silenced)


def diagnose_all(
    recordings: Iterable[Recording], *, others: Iterable[Recording] = (), silenced: Iterable[Silence] = ()
) -> list[Finding]:
    """The findings of many threads, thread by thread, in one pass that keeps no recording."""
    silences = set(silenced)
    found: dict[str, list[Finding]] = {}
    used: list[tuple[str, ChatSession]] = []
    for recording in recordings:
        case, thread = CheckInput(recording), recording.run.thread
        found[thread] = [
            _finding(code, fault, thread, _location(case, fault))
            for code, check in CHECKS.items()
            if Silence(code) not in silences
            for fault in _once_each(check, case)
        ]
        standing = [finding for finding in found[thread] if Silence(finding.code, finding.field) not in silences]
        found[thread][:0] = [_finding(RUN_FAILED, it, thread, _location(case, it)) for it in run_failed(case, standing)]
        used += [(thread, session) for session in sessions(case)]
    for thread, fault in _shared(used, (other for other in others if other.run.thread not in found)):
        found[thread].append(_finding(SHARED_SESSION, fault, thread, fault.location))
    return [
        finding
        for findings in found.values()
        for finding in sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))
        if silences.isdisjoint({Silence(finding.code), Silence(finding.code, finding.field)})
    ]


def _shared(used: list[tuple[str, ChatSession]], others: Iterable[Recording]) -> Iterator[tuple[str, Fault]]:
    threads: dict[str, dict[str, None]] = defaultdict(dict)
    for thread, session in used:
        threads[session.id][thread] = None
    for other in others if used else ():
        for session_id in session_ids(other):
            threads[session_id][other.run.thread] = None
    for thread, session in used:
        if len(threads[session.id]) > 1:
            yield thread, shared_session(session, thread, threads[session.id].keys())


def _once_each(check: Callable[[CheckInput], Iterable[Fault]], case: CheckInput) -> Iterable[Fault]:
    """Of faults that are alike, the first of the gravest."""
    kept: dict[object, Fault] = {}
    for fault in check(case):
        key = (fault.at.step.scope, _node(fault), fault.field, fault.about)
        if key not in kept or _SEVERITIES.index(fault.severity) < _SEVERITIES.index(kept[key].severity):
            kept[key] = fault
    return kept.values()


def _node(fault: Fault) -> str | None:
    return fault.at.task.node if fault.node == "" else fault.node


def _location(case: CheckInput, fault: Fault) -> str | None:
    node = case.node(fault.at.step, _node(fault) or "")
    return fault.location or place(node.source if node else None)


def _finding(code: str, fault: Fault, thread: str, location: str | None) -> Finding:
    step, task = fault.at
    return Finding(
        code=code,
        severity=fault.severity,
        message=Masker().text(re.sub("^the ", "The ", fault.message)),
        fix=Masker().text(fault.fix),
        thread=thread,
        node=_node(fault),
        field=fault.field,
        step=step.number,
        namespace=step.namespace,
        task_id=task.id,
        location=location,
    )
