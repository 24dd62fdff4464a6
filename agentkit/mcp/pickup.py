"""Let a repeated `dispatch` call pick up the work of one whose result never reached the client.

A client that times out has got no id. So each run has a ticket, a file in its folder that says what
was asked, and whether the result has been returned.
"""

import hashlib
import os
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentkit import api
from agentkit.core.states import GIVEN_UP, TaskState
from agentkit.files import private_folder, write_atomically
from agentkit.git.checkout.checkout_files import files_tree
from agentkit.mcp.call import Call
from agentkit.procs.identity import Process, identify, is_alive

_KEPT_SECONDS = 3600
"""How long after a run's end its result is still what a repeated call asks for."""
_SILENT_TIMEOUT_SECONDS = 55
"""After this time, a client may have given up without saying so. The usual limit is 60 seconds."""
_LATE_CANCEL_SECONDS = 1.0
"""A client that times out may send its repeat a moment before it cancels the first call."""

_claims: "WeakSet[Claim]" = WeakSet()
_locks: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()
_registry_lock = threading.Lock()


class _Ticket(Struct, frozen=True):
    run: str
    holder: float
    """When the call that follows the run was received."""
    since: float
    """While the holder waits, only a call after this time is a repeat. 0 once it has given up."""
    server: Process | None
    """The server that has the holder's call."""
    code: str
    """Identifies the code that the worker was given."""
    is_followed: bool = True
    """False once a call has seen the run end."""
    is_returned: bool = False
    """Whether the client has got the result, so that the same call now asks for new work."""
    stops: int = 0
    """How often the run was stopped because its call was cancelled."""


class Claim:
    """One call's hold on the run that does its work: a new run, or that of an earlier call."""

    def __init__(self, call: Call, project: api.Project, request: api.RunRequest) -> None:
        self._call, self._project, self._mode = call, project, request.mode
        self._server = identify(os.getpid())
        self.notes: tuple[str, ...] = ()
        self._digest = _digest_of(project, request)
        with _registry_lock:
            self._lock = _locks.setdefault(self._digest, threading.Lock())
        with self._lock:
            earlier = self._earlier_ticket()
            self.is_new = earlier is None
            """Whether this call has started or resumed the worker."""
            if earlier:
                self.run = earlier.run
                self.notes = (f"this repeats the call that started {self.run}, and has its result",)
                self.is_new = self._resume_if_cut_short(earlier)
            else:
                started = api.start(project, request)
                self.run, self.notes = str(started.run), started.notes
            self._sees_end = self.is_new or bool(earlier and earlier.is_followed)
            since = 0 if call.is_cancelled else call.received + _SILENT_TIMEOUT_SECONDS
            code = earlier.code if earlier and not self.is_new else self._code
            stops = earlier.stops if earlier else 0
            self._write(_Ticket(self.run, call.received, since, self._server, code, stops=stops))
            with _registry_lock:
                _claims.add(self)

    def is_taken_over(self) -> bool:
        """Whether a later call has picked the run up."""
        ticket = _read(self._path)
        return ticket is not None and ticket.holder != self._ticket.holder

    def offer(self) -> None:
        """Hand the run back to an earlier call that still waits, or let any call pick it up."""
        with self._lock:
            self._hand_back()
            if self._ticket.since and _read(self._path) == self._ticket:
                self._write(replace(self._ticket, since=0))

    def stop(self) -> None:
        """Stop the worker and keep its work, unless another call wants it."""
        with self._lock:
            self._hand_back()
            if not self.is_taken_over() and api.run_status(self._project, self.run).live:
                self._write(replace(self._ticket, since=0, stops=self._ticket.stops + 1))
                api.cancel(self._project, self.run)

    def release(self) -> bool:
        """Record that the run has ended, and return whether this call is the one to announce it."""
        with self._lock:
            if self.is_taken_over():
                return False
            ticket = _read(self._path) or self._ticket
            is_returned = ticket.is_returned or not self._call.is_cancelled
            self._write(replace(ticket, since=0, is_followed=False, is_returned=is_returned))
            return self._sees_end

    @property
    def _path(self) -> Path:
        return self._project.run_folder(self.run) / f"ticket.{self._digest}"

    @cached_property
    def _code(self) -> str:
        """Identify the code that a worker would be given now."""
        repo = self._project.repo
        head = repo.commit("HEAD") or ""
        if head and self._mode is api.Mode.REVIEW:
            return f"{head} {files_tree(repo)}"
        return head

    def _hand_back(self) -> None:
        waiting = _waiting_claim(self.run)
        if waiting and not self.is_taken_over():
            waiting._write(waiting._ticket)

    def _write(self, ticket: _Ticket) -> None:
        self._ticket = ticket
        private_folder(self._path.parent)
        write_atomically(self._path, msgspec.json.encode(ticket))

    def _earlier_ticket(self) -> _Ticket | None:
        """Return the ticket of the call that this one repeats, if there is one."""
        tickets = []
        for path in self._project.repo.state.glob(f"runs/*/ticket.{self._digest}"):
            ticket = _read(path)
            if ticket and self._is_given_up(ticket) and not self._is_outdated(ticket):
                tickets.append(ticket)
        return min(tickets, key=lambda ticket: ticket.since, default=None)

    def _is_given_up(self, ticket: _Ticket) -> bool:
        """Whether the client of the ticket's call has stopped waiting, or may have."""
        if not ticket.since or ticket.server is None:
            return True
        if ticket.server != self._server:
            return not is_alive(ticket.server)
        received, waiting = self._call.received, _waiting_claim(ticket.run)
        if waiting is None or ticket.since < received:
            return True
        was_sent_together = received < ticket.holder + _LATE_CANCEL_SECONDS
        return not was_sent_together and waiting._call.await_cancel(received + _LATE_CANCEL_SECONDS)

    def _is_outdated(self, ticket: _Ticket) -> bool:
        run = self._project.ledger.run_if_known(ticket.run)
        if run is None or ticket.is_returned:
            return True
        status = api.run_status(self._project, run.id)
        if run.mode is api.Mode.REVIEW and ticket.code != self._code:
            return True
        if status.live:
            return False
        task = status.tasks[0]
        if task.reason in GIVEN_UP or time.time() > run.started + status.elapsed + _KEPT_SECONDS:
            return True
        if run.mode is api.Mode.REVIEW:
            return self._was_cut_short(ticket)
        # Stopped work is continued, and work that is in the checkout must not be done twice.
        if task.state.stopped or task.state is TaskState.LANDED or run.mode.edits_checkout:
            return False
        return ticket.code != self._code

    def _resume_if_cut_short(self, ticket: _Ticket) -> bool:
        if not self._was_cut_short(ticket):
            return False
        api.resume(self._project, ticket.run)
        return True

    def _was_cut_short(self, ticket: _Ticket) -> bool:
        """Whether only a crash or a cancelled call has stopped the run, and no user's order."""
        project, run = self._project, ticket.run
        if not api.run_status(project, run).tasks[0].state.stopped:
            return False
        return sum(event.type == "order" for event in api.events(project, run)) <= ticket.stops


def mark_returned(project: api.Project, run: str) -> None:
    """Record that the client has got a run's result in another way."""
    with suppress(OSError):  # a worker's sandbox lets it read results, but write nothing
        for path in project.run_folder(run).glob("ticket.*"):
            ticket = _read(path)
            if ticket and not ticket.is_returned:
                write_atomically(path, msgspec.json.encode(replace(ticket, is_returned=True)))


def _waiting_claim(run: str) -> Claim | None:
    """Return the claim of a call to this server that still waits for the run, if there is one."""
    with _registry_lock:
        waiting = (claim for claim in _claims if not claim._call.is_cancelled)
        return next((claim for claim in waiting if claim.run == run), None)


def _digest_of(project: api.Project, request: api.RunRequest) -> str:
    """Identify what was asked. A caller that has timed out may well try another time limit."""
    asked = (project.cwd, project.repo.branch(), replace(request, timeout=None))
    return hashlib.sha256(ascii(asked).encode()).hexdigest()[:24]


def _read(path: Path) -> _Ticket | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Ticket)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
