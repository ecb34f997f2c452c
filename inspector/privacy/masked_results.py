"""Results that span several threads or branches, masked for showing."""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.routing.route_statistics import GraphRoutes, Spread, survey
from ..analysis.run_comparison import Comparison, Side, compare
from ..model.protocol.evaluation import CheckReport
from ..model.recording import Recording
from ..model.runs import Step
from ..store import Database
from .masked_thread import MaskedThread, masker_for
from .masking import Masker


def masked_comparison(
    left: MaskedThread, left_leaf: Step | None, right: MaskedThread, right_leaf: Step | None
) -> Comparison:
    comparison = compare(
        Side(left.analysed.recording, left_leaf, left.analysed.decisions),
        Side(right.analysed.recording, right_leaf, right.analysed.decisions),
    )
    for masker in (left.masker, right.masker):
        if divergence := comparison.divergence:
            values = tuple(
                replace(one, left=masker.value(one.left, one.path), right=masker.value(one.right, one.path))
                for one in divergence.values
            )
            comparison = replace(comparison, divergence=replace(divergence, values=values))
        comparison = masker.record(comparison)
    return comparison


def masked_routes(database: Database, threads: Iterable[str], show_secrets: bool) -> list[GraphRoutes]:
    masker = masker_for(show_secrets)

    def opened(thread: str) -> Recording:
        recording = database.recording(thread)
        masker.learn_value(recording.run.input)
        return recording

    graphs = survey(map(opened, threads))
    return [replace(graph, spreads=tuple(_spread(one, masker) for one in graph.spreads)) for graph in graphs]


def masked_report(database: Database, report: CheckReport, show_secrets: bool) -> CheckReport:
    @lru_cache(maxsize=1)
    def masker(thread: str) -> Masker:
        return MaskedThread(AnalysedThread(database, thread), show_secrets=show_secrets).masker

    return replace(
        report,
        changed=tuple(masker(one.thread).record(one) for one in report.changed),
        unjudged=tuple(map(masker_for(show_secrets).record, report.unjudged)),
    )


def _spread(spread: Spread, masker: Masker) -> Spread:
    names = tuple(re.findall(r"\w+", f"{spread.subject} {spread.against}"))  # a secret on either side hides both
    samples = tuple(replace(sample, value=masker.value(sample.value, names)) for sample in spread.samples)
    return replace(spread, threshold=masker.value(spread.threshold, names), samples=samples)
