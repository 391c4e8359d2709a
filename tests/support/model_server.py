"""A scripted model server on loopback that speaks Chat Completions and Responses.

    with ModelServer({"coder": [[("done", {"summary": "ok"})], "only prose"]}) as server:
        ...  # base_url is server.url

The script is `{role: [reply, ...]}` or a function `(role, request_json) -> reply`. A reply is a
list of (tool name, arguments) pairs, a str of prose, or a Raw. `pages` holds JSON or a Raw by
path, or a list of those to give in turn.
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


@dataclass
class Raw:
    """Sent as it is, after `delay` seconds; a body that is not text goes as JSON.

    With `drip`, that many seconds pass before each byte of the body.
    """

    status: int = 200
    body: object = ""
    headers: dict | None = None
    delay: float = 0
    drip: float = 0


@dataclass
class Received:
    role: str
    path: str
    body: dict
    headers: Message = field(repr=False)

    @property
    def text(self):
        """All the text of the messages, with the arguments of earlier calls."""
        return "\n".join(_texts([self.body.get(k) for k in ("instructions", "messages", "input")]))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def tokens(self):
        return (len(self.text) + len(json.dumps(self.body.get("tools", [])))) // 4


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for key in ("content", "text", "output", "tool_calls", "function", "arguments"):
            yield from _texts(value.get(key))


class ModelServer:
    def __init__(self, script):
        self.requests, self.pages = [], {}
        self._script = script if callable(script) else _in_order(script)
        self._ids = count(1)
        self._closing = threading.Event()
        self._bugs = []

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.answer, self._http.closing = self._answer, self._closing
        self._http.pages = self.pages
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._bugs:
            raise self._bugs[0]

    def _answer(self, request):
        self.requests.append(request)
        shape = {"/v1/chat/completions": _completion, "/v1/responses": _response}.get(request.path)
        if shape is None:
            return error(404, f"There is no {request.path}")
        try:
            reply = self._script(request.role, request.body)
            if isinstance(reply, Raw):
                return reply
            text, pairs = (reply, []) if isinstance(reply, str) else ("", reply)
            calls = [(f"call_{next(self._ids)}", name, json.dumps(args)) for name, args in pairs]
        except Exception as bug:
            self._bugs.append(bug)
            return error(400, f"The script raised {bug!r}")
        written = (len(text) + sum(len(name + args) for _, name, args in calls)) // 4
        body = shape(text, calls, request.tokens, written)
        return Raw(200, {"id": "scripted", "model": request.body.get("model"), **body})


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers)


def _in_order(script):
    left = {role: deque(replies) for role, replies in script.items()}

    def next_reply(role, _):
        if not left.get(role):
            return error(400, f"The script has no reply left for the {role}")
        return left[role].popleft()

    return next_reply


def _completion(text, calls, read, written):
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in calls
        ]
    reason = "tool_calls" if calls else "stop"
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written},
    }


def _response(text, calls, read, written):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "role": "assistant", "content": content}] if text else []
    output += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in calls
    ]
    usage = {"input_tokens": read, "output_tokens": written}
    return {"status": "completed", "output": output, "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        role = self.headers.get("X-Stuart-Role", "")
        if self.path in self.server.pages:
            return self.do_GET()
        return self._send(self.server.answer(Received(role, self.path, body, self.headers)))

    def do_GET(self):
        page = self.server.pages.get(self.path) or error(404, "No such page")
        page = page.pop(0) if isinstance(page, list) else page
        self._send(page if isinstance(page, Raw) else Raw(200, page))

    def _send(self, raw):
        if self.server.closing.wait(raw.delay):
            return
        data = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        data = data.encode() if isinstance(data, str) else data
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        with suppress(ConnectionError):
            self.send_response(raw.status)
            for name, value in (headers | (raw.headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in [bytes([byte]) for byte in data] if raw.drip else [data]:
                if self.server.closing.wait(raw.drip):
                    return
                self.wfile.write(piece)

    def log_message(self, *_):
        pass
