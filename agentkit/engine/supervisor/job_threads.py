"""Run each job in a thread of its own, and collect the jobs that have ended."""

import threading
import traceback
from collections.abc import Iterator
from queue import SimpleQueue

from agentkit.core.errors import AgentkitError
from agentkit.core.states import TaskState
from agentkit.engine.job import Job
from agentkit.engine.run.account_jobs import AccountJobs
from agentkit.engine.run.context import RunContext
from agentkit.engine.steps import pipeline
from agentkit.engine.supervisor.warm_pool import Reservation
from agentkit.ledger import transitions


class JobThreads:
    """Only the loop's thread calls this."""

    def __init__(self, context: RunContext, account_jobs: AccountJobs) -> None:
        self._context = context
        self._account_jobs = account_jobs
        self._ended: SimpleQueue[tuple[str, BaseException | None]] = SimpleQueue()
        self.jobs: dict[str, Job] = {}
        """The jobs that `take_ended` has yet to yield, by the id of their entry."""

    def start(self, job: Job, warm: Reservation | None = None) -> None:
        """Run a job that has been admitted, and count its worker against its account."""
        name = job.entry.task.id
        if job.entry.state is TaskState.RUNNING and not job.dispatch.lineup:
            self._account_jobs.hold(name, job.task_settings.account, job.records.folder)
        if job.entry.orders.stop_as:
            job.stop.set()
        self.jobs[name] = job
        threading.Thread(target=self._drive, args=(name, job, warm), name=name, daemon=True).start()

    def take_ended(self) -> Iterator[tuple[str, Job]]:
        while not self._ended.empty():
            name, error = self._ended.get()
            job = self.jobs.pop(name)
            if error is not None:
                self._record_crash(name, error)
            yield name, job

    def _drive(self, name: str, job: Job, warm: Reservation | None) -> None:
        error = None
        try:
            if warm:
                warm.hand_over(job)
            pipeline.drive(job)
        except BaseException as caught:  # noqa: BLE001 (the loop reports it)
            error = caught
        self._ended.put((name, error))
        self._context.wake()

    def _record_crash(self, name: str, error: BaseException) -> None:
        """Interrupt a task after a bug in agentkit. Its step and its slot stay as they are."""
        if isinstance(error, AgentkitError):
            raise error  # the ledger cannot be written, so nothing can continue
        traceback.print_exception(error)
        ledger = self._context.ledger
        message = self._context.clean(f"internal error in agentkit: {error}")
        entry = ledger.entry(self._context.run.id, name)
        if entry.state.active:
            state = TaskState.INTERRUPTED
            transitions.park(ledger, entry, state, "internal-error", message, entry.branch)
