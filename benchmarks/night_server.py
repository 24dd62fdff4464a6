"""The scripted provider of the `night` benchmark. It counts turns and checks for every contender.

It listens on loopback, which a sandboxed worker can reach. A turn is a single request: it is
refused at once during the outage or the rate limit, and otherwise it is served to its end.
"""

import json
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import StreamRequestHandler, TCPServer
from typing import NamedTuple

from benchmarks import night_worker
from benchmarks.night_script import CHECK_SECONDS, Script

_OVERLOADED = (
    'API Error: 529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}'
)
_RATE_LIMITED = "API Error: 429 Rate limit reached. Please try again in {seconds}s."
_SECONDS_OF_A_MERGE = 1.0
"""A turn that belongs to no task, and only resolves a conflict, is as short as any can be."""


class Event(NamedTuple):
    seconds: float
    kind: str
    """`turn`, `resolve` (a turn that finds a conflict), `refused`, `check` or `flake`."""
    task: str


class Server(TCPServer):
    request_queue_size = 64

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.events: list[Event] = []
        self._script = script
        self._started = time.monotonic()

    def command(self, role: str) -> list[str]:
        """Return the command that runs `night_worker.py` against this server."""
        return [sys.executable, "-IS", night_worker.__file__, str(self.server_address[1]), role]

    def start_clock(self) -> None:
        self._started = time.monotonic()

    def seconds(self) -> float:
        return time.monotonic() - self._started

    def count(self, *kinds: str) -> int:
        return sum(event.kind in kinds for event in self.events)

    def answer_check(self, name: str) -> dict[str, object]:
        runs = sum(e.task == name and e.kind in ("check", "flake") for e in self.events)
        task = self._script.tasks.get(name)
        flakes = task is not None and runs in task.flaky_runs
        self.events.append(Event(self.seconds(), "flake" if flakes else "check", name))
        return {"seconds": CHECK_SECONDS, "flakes": flakes}

    def answer_turn(self, kind: str, name: str) -> dict[str, object]:
        now = self.seconds()
        refusal = self._refusal(now)
        self.events.append(Event(now, "refused" if refusal else kind, name))
        if refusal:
            return {"error": refusal}
        if not name:
            return {"seconds": _SECONDS_OF_A_MERGE}
        task = self._script.tasks[name]
        return {
            "seconds": task.seconds,
            "needs": task.needs,
            "edits_shared_file": task.edits_shared_file,
            "fails_once": task.fails_once,
        }

    def _refusal(self, now: float) -> str | None:
        if self._script.outage.covers(now):
            return _OVERLOADED
        if self._script.rate_limit.covers(now):
            return _RATE_LIMITED.format(seconds=math.ceil(self._script.rate_limit.end - now))
        return None


class _Handler(StreamRequestHandler):
    server: Server

    def handle(self) -> None:
        kind, _, task = self.rfile.readline().decode().strip().partition(" ")
        if kind == "check":
            reply = self.server.answer_check(task)
        else:
            reply = self.server.answer_turn(kind, task)
        self.wfile.write(json.dumps(reply).encode())


@contextmanager
def serving(script: Script) -> Iterator[Server]:
    with Server(script) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
