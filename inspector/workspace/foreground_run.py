"""What the commands that run code need of the facade."""

import socket
from collections.abc import Collection, Hashable
from contextlib import closing, suppress

from ..errors import InspectorError
from ..model.protocol.control import Fork, Order, Pace, Progress, Resume, Start
from ..present.text.terminal import Relay
from ..privacy.masking import masker_for, masking_errors
from ..store import open_database
from ..store.trace.launch_index import LaunchIndex
from .workers.interpreters import Interpreter
from .workers.live_run import LiveRun


class ForegroundRun:
    """A run that a command waits for. What the graph prints goes to standard error, masked."""

    def __init__(self, order: Order, pace: Pace, interpreter: Interpreter, *, show_secrets: bool) -> None:
        self._order, self._show_secrets = order, show_secrets
        self._masker = masker_for(show_secrets)
        self._revision: Hashable = None  # of the thread, when its secrets were last learnt
        match order:
            case Start():
                self._masker.learn_value([order.input, order.config, order.context])
            case Resume():
                self._masker.learn_value(order.answers)
            case Fork():
                self._masker.learn_value({edit.path: edit.value for edit in order.edits})
        self._relay = Relay(self._masked)
        self._live = LiveRun(order, pace, interpreter, on_output=self._relay)

    @property
    def progress(self) -> Progress:
        self._learn_thread()
        return self._masker.record(self._live.progress)

    def wait(self) -> None:
        """On Ctrl-C the run is stopped, resumably, before the interrupt goes on."""
        try:
            with masking_errors(self._masked):
                self._live.wait()
        except KeyboardInterrupt:
            self._live.stop()
            raise
        finally:
            self._relay.flush()

    def _masked(self, text: str) -> str:
        if text:
            self._learn_thread()
        return self._masker.text(text)

    def _learn_thread(self) -> None:
        """A node may print a secret that an earlier one put in the state. Output that arrives meanwhile waits."""
        if self._show_secrets:
            return
        with suppress(InspectorError), closing(open_database(self._order.db)) as database:  # it may not exist yet
            if (revision := database.revision(self._order.thread)) != self._revision:
                self._masker.learn_for_screen(database.recording(self._order.thread))
                self._revision = revision


class NewRuns:
    """The runs that are stored from now on. Making one raises if the database cannot be written."""

    def __init__(self, db: str) -> None:
        self._launches = LaunchIndex(db)

    def made_by(self, pids: Collection[int]) -> list[str]:
        """The thread of each call that these processes of this machine made."""
        host = socket.gethostname()
        return [launch.thread for launch in self._launches.added() if launch.pid in pids and launch.host == host]
