"""Which recorded runs to remove, and removing them. Whatever it returns is masked."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Self

from ..analysis.run_removal import RemovalVerdict, RunsRemoved
from ..errors import DatabaseError, InputError
from ..locations import workspace_database
from ..model.recording import Recording
from ..privacy.masking import masker_for
from ..store import locate, open_database, open_for_writing
from ..store.tending import delete_threads, owns_checkpoints, reclaim_space
from ..store.thread_listing import NEEDS_ATTENTION


class Pruning:
    def __init__(self, db: str, *, show_secrets: bool, force: bool) -> None:
        """With `force`, named runs and those that need attention go too."""
        self._database, self._masker, self._force = open_database(db), masker_for(show_secrets), force
        if self._database.losses:
            self._database.close()
            raise InputError("An Agent Server is only read.", "Delete its threads through the server.")
        self._began = time.time()
        self._is_workspace = self._database.location == locate(workspace_database()).address

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def named(self, threads: Sequence[str]) -> list[RemovalVerdict]:
        return [self._verdict(self._database.recording(name)) for name in dict.fromkeys(threads)]

    def matching(self, *, until: float | None, keep: int | None, statuses: Collection[str]) -> list[RemovalVerdict]:
        """The recorded runs that meet all that is given. To name a status is to say that its runs may go."""
        verdicts: list[RemovalVerdict] = []

        def judge(recording: Recording) -> None:
            if recording.run.recorded or self._is_workspace:
                verdicts.append(self._verdict(recording, any_status=bool(statuses)))

        self._database.runs(statuses=statuses, look_inside=judge)
        verdicts.sort(key=lambda verdict: verdict.run.updated or 0, reverse=True)
        return [it for it in verdicts[keep:] if until is None or (it.run.updated or 0) <= until]

    def remove(self, verdicts: Sequence[RemovalVerdict]) -> RunsRemoved:
        """A run that has moved on since it was judged stays."""
        doomed = {it.run.thread: it for it in verdicts if not it.spared}
        for name in self._database.threads(since=self._began):
            doomed.pop(name, None)
        with closing(open_for_writing(self._database.location)) as writer:
            delete_threads(writer, doomed, with_checkpoints={name for name in doomed if doomed[name].with_checkpoints})
            try:
                return RunsRemoved(tuple(doomed), reclaim_space(writer))
            except DatabaseError as error:
                return RunsRemoved(tuple(doomed), problem=error.cause)

    def _verdict(self, recording: Recording, *, any_status: bool = False) -> RemovalVerdict:
        run = recording.run
        shown = self._masker.for_row(recording, (run.reason, run.note)).record(run)
        is_ours = owns_checkpoints(recording, is_workspace=self._is_workspace)
        if run.status == "running":
            return RemovalVerdict(shown, "running", is_ours)
        if not run.recorded and not is_ours:
            return RemovalVerdict(shown, "not_ours", is_ours)
        if (run.name or run.note) and not self._force:
            return RemovalVerdict(shown, "named", is_ours)
        is_kept = run.status in NEEDS_ATTENTION and not (self._force or any_status)
        return RemovalVerdict(shown, "needs_attention" if is_kept else "", is_ours)
