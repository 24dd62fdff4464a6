"""What the threads of races ask of the supervisor's loop. `supervisor/entrants.py` answers."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from agentkit.engine.project.accounts import Account
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger.records import RestingState


class JobRequest:
    """A race's judge, or its winner's reviewer, needs one of the run's and the account's jobs."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.is_granted = False
        self.answered = threading.Event()

    def grant(self) -> None:
        self.is_granted = True
        self.answered.set()


class RaceRequests:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self.open: dict[str, SimpleQueue[RestingState | None]] = {}
        """The races that wait for their entrants, by task id."""
        self.jobs: dict[str, JobRequest] = {}
        """By the id of the judge or the reviewer."""

    def await_entrants(self, task_id: str) -> RestingState | None:
        """Have a race's entrants run. Returns None if the race can be decided, or else why not."""
        ended: SimpleQueue[RestingState | None] = SimpleQueue()
        self.open[task_id] = ended
        self._wake()
        return ended.get()

    @contextmanager
    def holding_job(self, name: str, account: Account, stop: StopSignal) -> Iterator[None]:
        """Wait for a free job, and hold it within this block. Raises if `stop` is set first."""
        request = self.jobs[name] = JobRequest(account)
        try:
            self._wake()
            with stop.on_stop(request.answered.set):
                request.answered.wait()
            stop.check()
            yield
        finally:
            del self.jobs[name]
            self._wake()

    def granted(self) -> dict[str, Account]:
        requests = self.jobs.copy()  # other threads add and remove requests
        return {name: each.account for name, each in requests.items() if each.is_granted}
