"""OpenAI's chat completions on loopback, so that the real ChatOpenAI can be tested.

with OpenAIStandIn(Reply(tool_calls=[("weather", {"city": "Ghent"})]), "Take a coat.") as server:
    ChatOpenAI(**server.settings).invoke("Hi")
    assert server.requests[0]["messages"] == [{"role": "user", "content": "Hi"}]
"""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    text: str = ""
    tool_calls: Sequence[tuple[str, dict]] = ()  # each a name and its arguments
    usage: tuple[int, int] = (11, 7)  # tokens in and out
    status: int = 200  # any other makes `text` the message of an error
    finish: str = ""  # the finish_reason, such as "length"; by default the one that fits
    breaks_with: str = ""  # the message of an error that ends a stream after its text


class OpenAIStandIn:
    """Gives `replies` in order, and an error after the last. Each is a Reply, a text, or a function of the request."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.requests = []  # their bodies
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.settings = {"model": "stand-in", "base_url": self.url, "api_key": "none", "max_retries": 0}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        """The reply, and a number that makes its ids differ from all earlier ones, as real ids do."""
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            reply = self.replies.pop(0) if self.replies else Reply("The stand-in has no reply left.", status=400)
        reply = reply(request) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply, number


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._fail(404, f"The stand-in does not serve {self.path}.")
        reply, number = self.server.stand_in.answer(request)
        if reply.status != 200:
            return self._fail(reply.status, reply.text)
        head = {"id": f"chatcmpl-{number}", "created": 0, "model": request["model"]}
        calls = [
            {"id": f"call_{number}_{at}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for at, (name, args) in enumerate(reply.tool_calls)
        ]
        given, made = reply.usage
        usage = {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}
        finish = reply.finish or ("tool_calls" if calls else "stop")
        if not request.get("stream"):
            message = {"role": "assistant", "content": reply.text or None, **({"tool_calls": calls} if calls else {})}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return self._send(
                200, json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
            )
        deltas = [
            {"role": "assistant", "content": ""},
            *({"content": word} for word in re.findall(r"\S+|\s+", reply.text)),
            *({"tool_calls": [{"index": at, **call}]} for at, call in enumerate(calls)),
        ]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        if request.get("stream_options", {}).get("include_usage"):  # like OpenAI, only when asked
            chunks.append({"choices": [], "usage": usage})
        events = [*(json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks), "[DONE]"]
        if reply.breaks_with:
            events[len(deltas) :] = [json.dumps({"error": {"message": reply.breaks_with, "type": "server_error"}})]
        return self._send(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")

    def _fail(self, status, message):
        self._send(status, json.dumps({"error": {"message": message, "type": "stand_in_error"}}))

    def _send(self, status, text, kind="application/json"):
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
