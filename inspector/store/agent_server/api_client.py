"""The requests that we make of an Agent Server. None changes it, and every failure becomes one of our errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx
import msgspec
from langgraph_sdk.client import SyncLangGraphClient

from ...errors import DatabaseError
from ...model.values import Json
from .address import SERVER_KEY, URL_FORM, ServerAddress
from .replies import DrawnGraph, ServerThread, Snapshot

THREADS_PER_PAGE = 1000  # the most that a server gives
CHECKPOINTS_PER_PAGE = 250  # each holds the whole state
PARALLEL_REQUESTS = 6
_RUNS_PER_PAGE = 100
_TIMEOUT = httpx.Timeout(120, connect=10)
_READING_POSTS = ("/threads/search", "/threads/count", "/history")
_LISTED: Any = ["thread_id", "created_at", "updated_at", "metadata", "status", "interrupts"]


class RefusedRequestError(DatabaseError):
    """The server is there, and answered this request with an error."""

    def __init__(self, cause: str, next_step: str, status: int) -> None:
        super().__init__(cause, next_step)
        self.status = status


class ApiClient:
    """Safe across threads."""

    def __init__(self, address: ServerAddress) -> None:
        self._address = address
        self._key = address.key()
        # The SDK's own client sends a LangSmith key to any host. No redirect is followed, so ours goes only here.
        self._http = httpx.Client(
            base_url=address.url,
            headers={"x-api-key": self._key} if self._key else {},
            timeout=_TIMEOUT,
            trust_env=not address.is_local,
            event_hooks={"request": [_require_reading]},
        )
        self._sdk = SyncLangGraphClient(self._http)

    def close(self) -> None:
        self._http.close()

    def greet(self) -> None:
        try:
            next(self.threads(page=1), None)
        except RefusedRequestError as error:
            if error.status in (401, 403, 429) or error.status >= 500:
                raise
            raise DatabaseError(
                f"{self._address.url} is not an Agent Server: asked for its threads, it answered {error.status}.",
                URL_FORM,
            ) from None

    def count(self) -> int:
        with self._explained():
            return msgspec.convert(self._sdk.threads.count(), int)

    def threads(self, status: Any = None, page: int = THREADS_PER_PAGE) -> Iterator[ServerThread]:
        """Newest first and without their state, fetched as they are needed."""
        seen: set[str] = set()  # a thread that changes meanwhile shifts the pages
        offset, page = 0, min(page, THREADS_PER_PAGE)
        while True:
            with self._explained():
                reply = self._sdk.threads.search(
                    status=status, limit=page, offset=offset, sort_by="updated_at", sort_order="desc", select=_LISTED
                )
                threads = msgspec.convert(reply, list[ServerThread])
            unseen = [thread for thread in threads if thread.thread_id not in seen]
            seen.update(thread.thread_id for thread in unseen)
            yield from unseen
            if len(threads) < page or not unseen:
                return
            offset, page = offset + page, THREADS_PER_PAGE

    def thread(self, thread: str) -> ServerThread:
        with self._explained():
            return msgspec.convert(self._sdk.threads.get(thread), ServerThread)

    def history(self, thread: str, namespace: str = "", page: int = CHECKPOINTS_PER_PAGE) -> Iterator[Snapshot]:
        """The checkpoints of every branch in one namespace, newest first, fetched as they are needed."""
        checkpoint: Any = {"checkpoint_ns": namespace} if namespace else None
        before: Any = None
        while True:
            with self._explained():
                reply = self._sdk.threads.get_history(thread, limit=page, before=before, checkpoint=checkpoint)
                snapshots = msgspec.convert(reply, list[Snapshot])
            yield from snapshots
            if len(snapshots) < page:
                return
            # The server takes no other form, though the SDK declares two.
            previous, before = before, {"configurable": {"checkpoint_id": snapshots[-1].id}}
            if before == previous:
                raise DatabaseError(f"{self._address.url} does not page a thread's history.", "Upgrade the server.")

    def first_input(self, thread: str) -> Json:
        offset, oldest = 0, None
        with self._explained():
            while True:
                runs: Any = self._sdk.runs.list(thread, limit=_RUNS_PER_PAGE, offset=offset)
                oldest = min(runs, key=lambda run: run["created_at"], default=oldest)
                if len(runs) < _RUNS_PER_PAGE:
                    return (oldest.get("kwargs") or {}).get("input") if oldest else None
                offset += _RUNS_PER_PAGE

    def drawing(self, assistant: str, *, with_subgraphs: bool) -> DrawnGraph:
        with self._explained():
            return msgspec.convert(
                self._sdk.assistants.get_graph(quote(assistant, ""), xray=with_subgraphs), DrawnGraph
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        url = self._address.url
        try:
            yield
        except httpx.HTTPStatusError as error:
            raise self._refusal(error.response) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise DatabaseError(
                f"No server answers at {url}: {self._quoted(str(error))}.",
                "Start it, as with `langgraph dev` in the project's folder, or check the URL.",
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = self._quoted(str(error)) or type(error).__name__
            raise DatabaseError(f"{url} cannot be read: {reason}.", "Check the server, then try again.") from None
        except (msgspec.ValidationError, ValueError, LookupError, TypeError):
            raise DatabaseError(f"{url} does not answer as an Agent Server does.", URL_FORM) from None

    def _refusal(self, response: httpx.Response) -> RefusedRequestError:
        address, status = self._address, response.status_code
        if status not in (401, 403):
            cause = f"{address.url} answered {status}: {self._quoted(response.text) or response.reason_phrase}."
            return RefusedRequestError(cause, "Look at the server's log, and check that it serves this graph.", status)
        if self._key:
            cause = f"{address.url} refused the key in {address.key_variable()} ({status})."
            return RefusedRequestError(cause, f"Set {SERVER_KEY} to a key that may read its threads.", status)
        next_step = f"Set {SERVER_KEY} to its key. A LangSmith key is sent only to LangSmith's own deployments."
        if not address.is_private:
            next_step = f"No key is sent to another machine over http://. Use its https:// URL, and set {SERVER_KEY}."
        return RefusedRequestError(f"{address.url} asks for an API key ({status}).", next_step, status)

    def _quoted(self, text: str) -> str:
        return " ".join((text.replace(self._key, "***") if self._key else text).split())[:300].rstrip(".")


def _require_reading(request: httpx.Request) -> None:
    if request.method != "GET" and not (request.method == "POST" and request.url.path.endswith(_READING_POSTS)):
        raise RuntimeError(f"{request.method} {request.url.path} could change the server.")
