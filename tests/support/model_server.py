"""A scripted model on loopback, for the real agent CLIs to talk to.

    with ModelServer() as server:
        server.script("Add a greeting", shell("echo hi > hello.txt"), say("Done."))

Several agents can share a server: a request is answered from the script whose marker it holds.
A new wire format is one more `Dialect` in `DIALECTS`.
"""

import json
import threading
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
TOKENS_PER_REPLY = INPUT_TOKENS + OUTPUT_TOKENS


class Shell(NamedTuple):
    """Run a command with whichever shell tool the agent has."""

    command: str


class Tool(NamedTuple):
    """Call a tool by name. The arguments are a string for a free-form tool."""

    name: str
    arguments: dict | str


class Say(NamedTuple):
    """End the turn with a message."""

    text: str


class Fail(NamedTuple):
    """Answer with an HTTP error. `details` are further keys of the error object."""

    status: int
    message: str = "scripted failure"
    headers: dict | None = None
    details: dict | None = None


class Drop(NamedTuple):
    """Close the connection without an answer, as a network that has gone does."""


@dataclass
class Wait:
    """Hold a request until `gate` is set, then answer it with the next step."""

    gate: threading.Event = field(default_factory=threading.Event)
    reached: threading.Event = field(default_factory=threading.Event)


shell, tool, say, fail, drop, wait = Shell, Tool, Say, Fail, Drop, Wait


class Request(NamedTuple):
    path: str
    body: dict
    marker: str | None
    """The marker of the script that answered. None for a side request, such as for a title."""

    @property
    def text(self):
        """Every string in the request, unescaped."""
        return "\n".join(value for value in _walk(self.body) if isinstance(value, str))

    @property
    def tools(self):
        """The names of the tools that the agent offers to the model."""
        return _tool_names(self.body)


def _walk(value):
    yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _walk(child)


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _tool_names(body):
    nodes = [node for node in _walk(body) if isinstance(node, dict)]
    lists = (node.get(key) for node in nodes for key in ("tools", "functionDeclarations"))
    tools = (entry for entries in lists if isinstance(entries, list) for entry in entries)
    return {entry.get("function", entry).get("name") for entry in tools}


def _is_side_request(body):
    """Whether a request only asks for Grok's line about a turn, or for Codex's window title.

    Unlike other side requests, these two offer a shell.
    """
    last = str(body.get("messages", body.get("input", []))[-1:])
    return "ultra-short dashboard line" in last or "single-line task title" in last


def _messages_events(model, step):
    if isinstance(step, Say):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step.text}
    else:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    stop = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
    yield "message_delta", {"delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield "message_stop", {}


def _responses_events(model, step):
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"call_id": _new_id("call"), "name": step.name}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    response = {"id": _new_id("resp"), "model": model}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": TOKENS_PER_REPLY,
    }
    yield "response.created", {"response": response}
    yield "response.output_item.done", {"output_index": 0, "item": item | {"id": _new_id("item")}}
    yield "response.completed", {"response": response | {"usage": usage}}


def _chat_events(model, step):
    if isinstance(step, Say):
        delta, reason = {"content": step.text}, "stop"
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    chunk = {"id": _new_id("chat"), "object": "chat.completion.chunk", "created": 1, "model": model}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": TOKENS_PER_REPLY,
    }
    yield None, chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]}
    ending = {"index": 0, "delta": {}, "finish_reason": reason}
    yield None, chunk | {"choices": [ending], "usage": usage}
    yield None, "[DONE]"


def _gemini_events(_model, step):
    if isinstance(step, Say):
        part = {"text": step.text}
    else:
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": TOKENS_PER_REPLY,
    }
    yield None, {"candidates": [candidate], "usageMetadata": usage}


def _encode(kind, fields):
    if kind:
        return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"
    return f"data: {fields if isinstance(fields, str) else json.dumps(fields)}\n\n"


def _described_command(command):
    return {"command": command, "description": "A scripted step"}


class Dialect(NamedTuple):
    """The wire format of one vendor's API."""

    events: Callable
    """Turns a model's name and a Say or Tool step into the stream's (type, fields) pairs."""
    shells: dict[str, Callable]
    """The shell tools that agents offer, each with a function from a command to its arguments."""


DIALECTS = {
    "/v1/messages": Dialect(_messages_events, {"Bash": lambda command: {"command": command}}),
    "/v1/responses": Dialect(
        _responses_events,
        {
            "exec_command": lambda command: {"cmd": command, "login": False},
            "exec": lambda command: (
                f"text(await tools.exec_command({{cmd: {json.dumps(command)}, login: false}}))"
            ),
        },
    ),
    "/v1/chat/completions": Dialect(
        _chat_events, {"bash": _described_command, "run_terminal_command": _described_command}
    ),
    ":streamGenerateContent": Dialect(_gemini_events, {"run_shell_command": _described_command}),
}
"""The dialects, by the end of the request's path."""
_READERS = ("Read", "read", "read_file", "view")
"""Tools that read files. A request that offers one is a worker's, even if it has no shell."""
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def _dialect_at(path):
    return next((dialect for end, dialect in DIALECTS.items() if path.endswith(end)), None)


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self._scripts = {}
        self._waits = []
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        for step in self._waits:
            step.gate.set()
        self.shutdown()
        self.server_close()

    def script(self, marker, *steps):
        """Answer requests that hold `marker` with these steps; a last say, fail or drop repeats.

        A brief may quote other tasks, so the marker that comes first in a request decides.
        """
        if not steps or not isinstance(steps[-1], Say | Fail | Drop):
            steps = (*steps, Say("Done."))
        with self._lock:
            self._scripts[marker] = deque(steps)
            self._waits += [step for step in steps if isinstance(step, Wait)]

    def requests_for(self, marker):
        return [request for request in self.requests if request.marker == marker]

    def answer(self, path, body):
        """Log a request, and return the Say, Tool, Fail or Drop step that answers it."""
        request = Request(path, body, None)
        shells = _dialect_at(path).shells
        names = () if _is_side_request(body) else _tool_names(body)
        offered = [name for name in shells if name in names]
        is_work = offered or any(name in names for name in _READERS)
        marker = self._first_marker(request.text) if is_work else None
        self.requests.append(request._replace(marker=marker))
        if marker is None:
            return Fail(400, "no script's marker is in this request") if offered else Say("ok")
        while isinstance(step := self._next_step(marker), Wait):
            step.reached.set()
            step.gate.wait()
        if isinstance(step, Shell):
            return Tool(offered[0], shells[offered[0]](step.command))
        return step

    def _first_marker(self, text):
        with self._lock:
            present = [marker for marker in self._scripts if marker in text]
        return min(present, key=lambda marker: (text.index(marker), -len(marker)), default=None)

    def _next_step(self, marker):
        with self._lock:
            steps = self._scripts[marker]
            return steps.popleft() if len(steps) > 1 else steps[0]


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # tests stop agents in mid-request
            super().handle()

    def do_GET(self):
        self._refuse(Fail(404))

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        path = urlsplit(self.path).path
        if not (dialect := _dialect_at(path)):
            self._refuse(Fail(404))
            return
        body = json.loads(data)
        step = self.server.answer(path, body)
        if isinstance(step, Drop):
            return
        if isinstance(step, Fail):
            self._refuse(step)
            return
        stream = "".join(_encode(*event) for event in dialect.events(body.get("model"), step))
        self._reply(200, {"Content-Type": "text/event-stream"}, stream)

    def _refuse(self, step):
        error = {"type": _ERROR_TYPES.get(step.status, "api_error"), "message": step.message}
        text = json.dumps({"type": "error", "error": error | (step.details or {})})
        self._reply(step.status, {"Content-Type": "application/json"} | (step.headers or {}), text)

    def _reply(self, status, headers, text):
        data = text.encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Keep the tests' output clean; `ModelServer.requests` is the log."""
