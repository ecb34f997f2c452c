"""One database as the pages, the command line and the Python API read it. Whatever it returns is masked."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.routing.graph_fit import fits_of
from ..analysis.routing.route_statistics import GraphRoutes, Samples, survey
from ..analysis.run_query import Query, matches
from ..errors import NotFoundError
from ..locations import workspace_database
from ..model.protocol.control import GraphInfo
from ..model.protocol.evaluation import CheckReport
from ..model.recording import Recording
from ..model.runs import RunSummary
from ..model.topology import Topology
from ..privacy.masking import Masker, mask, masker_for
from ..store import Database, Location, locate, open_database
from .open_thread import OpenThread
from .workers.evaluator import Evaluator
from .workers.interpreters import Interpreter
from .workers.worker_process import OnAdvance


def location_of(db: str | None) -> Location:
    """Of the database that the user named, or else of the workspace."""
    return locate(workspace_database() if db is None else db)


def open_source(db: str | Path | None, *, show_secrets: bool) -> "RunSource":
    """Read-only: a missing workspace is not created."""
    if db is None and not workspace_database().exists():
        raise NotFoundError(
            f"Nothing has been run in {Path.cwd()}.",
            "Start with `graph-inspector run TARGET`, or name a database with --db.",
        )
    return RunSource(open_database(workspace_database() if db is None else db), show_secrets)


def masked_message(text: str, *, show_secrets: bool) -> str:
    """For the last stop of any error. One that concerns a thread has already lost that thread's secrets."""
    return text if show_secrets else str(mask(text))


class RunSource:
    def __init__(self, database: Database, show_secrets: bool, attached: Sequence[GraphInfo] = ()) -> None:
        """A stock thread gets its defaults and its untaken edges from the `attached` graph that fits it."""
        self._database = database
        self.attached = attached
        self.show_secrets = show_secrets
        self.label = database.label
        self.losses = database.losses  # only an Agent Server has any
        self.newest_first = database.newest_first
        self.stamps, self.pulse = database.stamps, database.pulse  # they tell only that something has changed

    def close(self) -> None:
        self._database.close()

    def count(self) -> int:
        return self._database.count()

    def threads(
        self,
        *,
        statuses: Collection[str] = (),
        since: float | None = None,
        until: float | None = None,
        attention_first: bool = False,
    ) -> list[str]:
        """Newest first. Far cheaper than `runs`, which has to look inside each for its secrets."""
        return self._database.threads(statuses=statuses, since=since, until=until, attention_first=attention_first)

    def thread(self, name: str) -> OpenThread:
        return OpenThread(self._analysed(name), show_secrets=self.show_secrets)

    def each(self, names: Iterable[str]) -> Iterator[OpenThread]:
        """As `thread` of each, for a pass over many."""
        for recording in self._database.recordings(names):
            yield OpenThread(self._analysed(recording), show_secrets=self.show_secrets)

    def _analysed(self, thread: str | Recording) -> AnalysedThread:
        bare = AnalysedThread(self._database, thread)
        graph = self._code_of(bare.recording)
        return AnalysedThread(self._database, bare.recording, attached=graph) if graph else bare

    def _code_of(self, recording: Recording) -> Topology | None:
        fits = () if recording.run.recorded else fits_of(recording, self.attached)
        return next((graph.topology for graph, fit in fits if fit.is_usable), None)

    def runs(
        self,
        offset: int = 0,
        limit: int | None = None,
        *,
        statuses: Collection[str] = (),
        since: float | None = None,
        until: float | None = None,
        attention_first: bool = False,
    ) -> list[RunSummary]:
        """As `Database.runs`."""
        listing = partial(self._database.runs, offset, limit, statuses=statuses, since=since, until=until)
        return self._masked(partial(listing, attention_first=attention_first))

    def newest_but(self, thread: str, limit: int) -> list[RunSummary]:
        """As `Database.newest_but`."""
        return self._masked(partial(self._database.newest_but, thread, limit))

    def runs_of(self, names: Sequence[str]) -> list[RunSummary]:
        """As `Database.runs_of`."""
        return self._masked(partial(self._database.runs_of, names))

    def _masked(self, listing: Callable[..., list[RunSummary]]) -> list[RunSummary]:
        """An error, an input or a note may quote a secret that is elsewhere in its thread."""
        shared = masker_for(self.show_secrets)
        masked: dict[str, RunSummary] = {}

        def look_inside(recording: Recording) -> None:
            run = recording.run
            masked[run.thread] = shared.for_row(recording, (run.reason, run.note)).record(run)

        runs = listing(look_inside=look_inside)
        for run in runs:
            if run.thread not in masked:  # of an Agent Server's thread, a list has only the input
                own = masker_for(self.show_secrets)
                own.learn_value(run.input)
                masked[run.thread] = own.record(run)
        return [masked[run.thread] for run in runs]

    def matches(self, name: str, query: Query) -> bool:
        """Asked of the masked thread, or `api_key.startswith("sk-a")` would read a key letter by letter."""
        analysed = self._analysed(name)
        # Masking only takes text away, so what the stored thread lacks can be ruled out without its cost.
        if not matches(analysed.recording, replace(query, condition=None)):
            return False
        shown = OpenThread(analysed, show_secrets=self.show_secrets)
        return matches(shown.recording, Query(text=query.text, condition=query.condition))

    def routes(self, names: Iterable[str]) -> list[GraphRoutes]:
        recordings, shared = self._database.recordings(names), masker_for(self.show_secrets)
        if self.attached:
            recordings = (self._analysed(recording).recording for recording in recordings)
        return [
            replace(graph, topology=shared.for_row(self._database.recording(graph.threads[0])).record(graph.topology))
            for graph in survey(recordings, self._code_of, partial(_masked_samples, shared))
        ]

    def check(
        self, target: str, interpreter: Interpreter, names: Sequence[str] = (), on_advance: OnAdvance | None = None
    ) -> CheckReport:
        """Today's routers on every stored decision of these threads. By default, of all."""
        with Evaluator(target, self._database.location, interpreter) as evaluator:
            return self.check_with(evaluator, names, on_advance)

    def check_with(
        self, evaluator: Evaluator, names: Sequence[str] = (), on_advance: OnAdvance | None = None
    ) -> CheckReport:
        for name in names:
            self._database.recording(name)  # a mistyped name must not pass for a clean check
        if not names:
            self._database.fetch_all()
        report = evaluator.check(names or None, on_advance)
        thread = lru_cache(maxsize=1)(self.thread)
        return replace(
            report,
            changed=tuple(thread(one.thread).masked(one) for one in report.changed),
            unjudged=tuple(thread(one.thread).masked(one) for one in report.unjudged),
        )


def _masked_samples(shared: Masker, recording: Recording, samples: Samples) -> Samples:
    shown = [part for test, sample in samples for part in (test.subject, test.against, test.threshold, sample.value)]
    masker, masked = shared.for_row(recording, shown), []
    for test, sample in samples:
        names = tuple(re.findall(r"\w+", f"{test.subject} {test.against}"))  # a secret on either side hides both
        subject, against = masker.text(test.subject), masker.text(test.against)
        test = replace(test, subject=subject, against=against, threshold=masker.value(test.threshold, names))
        masked.append((test, replace(sample, value=masker.value(sample.value, names))))
    return masked
