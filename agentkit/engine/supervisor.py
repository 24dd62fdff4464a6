"""The supervisor's loop: admit what the scheduler allows, collect what ends, sleep in between."""

import threading
import time
import traceback
from collections.abc import Callable
from queue import SimpleQueue

from agentkit.core.errors import AgentkitError
from agentkit.core.graph import Graph
from agentkit.core.scheduler import Outcome, Scheduler
from agentkit.core.states import RunState, TaskState
from agentkit.core.task import Task
from agentkit.engine import nesting, pipeline
from agentkit.engine.admitting import Admission
from agentkit.engine.context import RunContext
from agentkit.engine.job import Job
from agentkit.engine.live_plan import Reading
from agentkit.engine.notifying import Notifier
from agentkit.engine.outcomes import MANUAL, NO_LAND
from agentkit.engine.rechecks import Rechecks
from agentkit.engine.reclaiming import reclaim
from agentkit.engine.replanning import replan
from agentkit.engine.warming import Reservation, WarmPool
from agentkit.git import stash
from agentkit.ledger.records import Entry

_LONGEST_SLEEP = 2.0
"""Nothing rings when the user edits the plan."""


class Supervisor:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._ledger = context.ledger
        self._run = context.run
        self._jobs: dict[str, Job] = {}
        self._ended: SimpleQueue[tuple[str, BaseException | None]] = SimpleQueue()
        self._entries: dict[str, Entry] = {}
        self._followed: Reading | None = None
        self._is_behind = False
        self._notifier = Notifier(context)
        self._warm = WarmPool(context)
        self._rechecks = Rechecks(context)

    def serve(self, wait: Callable[[float], object]) -> None:
        for message in reclaim(self._context.project, self._context.pool):
            self._ledger.warn(self._run.id, message)
        self._reconcile()
        while True:
            self._ledger.store.require_in_place()
            if self._was_steered():
                self._reconcile()
            self._collect()
            self._follow_plan()
            retry_at = self._admit()
            if self._jobs or retry_at:
                wait(
                    min(_LONGEST_SLEEP, max(retry_at - time.time(), 0))
                    if retry_at
                    else _LONGEST_SLEEP
                )
            elif self._rechecks.grant_last_turn(self._run, self._entries, self._graph):
                self._reconcile()
            elif self._leave():
                self._notifier.end()
                return

    def _was_steered(self) -> bool:
        """Whether a command has changed the run since it was read. If so, the bell rings too."""
        return self._ledger.revision(self._run.id) != self._run.revision

    def _reconcile(self) -> None:
        """Build everything from the ledger: at the start, and after any change from outside."""
        with self._ledger.transaction():
            self._run = self._ledger.run(self._run.id)
            entries = self._ledger.entries(self._run.id)
        self._context.remember(entries)
        self._entries = {entry.task.id: entry for entry in entries}
        tasks = [entry.task for entry in entries if entry.state is not TaskState.DONE]
        self._graph = Graph(tasks, parallel=self._run.request.parallel)
        active = {e.task.id for e in entries if e.state.active} | self._jobs.keys()
        scheduled = {name for name in active if not self._ledger.red_tests(self._entries[name])}
        resting = (task.id for task in tasks if task.id not in scheduled)
        outcomes = {name: self._outcome(self._entries[name]) for name in resting}
        ended = {name: outcome for name, outcome in outcomes.items() if outcome is not None}
        self._scheduler = Scheduler(self._graph, ended=ended, active=scheduled)
        self._warm.foresee(self._graph)
        for entry in entries:
            self._notifier.questions(entry)
            if entry.state is TaskState.WAITING and entry.task.ambiguity:
                self._explain(entry.task.id, "plan", entry.task.ambiguity)
        for name in active:
            entry = self._entries[name]
            if name not in self._jobs:
                self._start(name, Admission(self._context, self._jobs.values()))
            elif entry.stop:
                self._jobs[name].stop.set()
        nesting.pass_on_stops(self._context)

    def _follow_plan(self) -> None:
        reading = self._context.plan.read()
        if reading is not None and reading is not self._followed:
            self._followed = reading
            self._is_behind = not replan(self._context, reading)
            self._reconcile()
            self._collect()

    def _outcome(self, entry: Entry) -> Outcome | None:
        """How a task's dependents see it. None while it may yet start."""
        if entry.moved_to:
            latest = self._ledger.latest_entry(self._run.scope, entry.task.key)
            is_ok = latest and (latest.state.succeeded or self._ledger.red_tests(latest))
            return Outcome.OK if is_ok else Outcome.PARKED
        is_stacked = entry.reason == NO_LAND and not self._run.lands
        if entry.state.succeeded or (entry.state is TaskState.HELD and is_stacked):
            return Outcome.OK
        if self._ledger.red_tests(entry):
            return Outcome.OK
        if entry.state is TaskState.BLOCKED and entry.reason == MANUAL:
            return Outcome.MANUAL
        if entry.state is TaskState.WAITING:
            left_out = self._run.only is not None and entry.task.id not in self._run.only
            return Outcome.PARKED if entry.paused or left_out or entry.task.ambiguity else None
        if entry.state in (TaskState.HELD, TaskState.ASKING, TaskState.INTERRUPTED):
            return Outcome.PARKED
        return Outcome.FAILED

    def _collect(self) -> None:
        while not self._ended.empty():
            name, error = self._ended.get()
            del self._jobs[name]
            if self._is_behind:
                self._followed = None  # a retry is to get the task as the plan has it now
            if error is not None:
                self._record_crash(name, error)
            entry = self._ledger.entry(self._run.id, name)
            if entry.stop and entry.state is TaskState.WAITING:
                entry = self._ledger.update_entry(entry.run, name, state=entry.stop, stop=None)
            self._entries[name] = entry
            if not self._ledger.red_tests(entry):
                self._context.awaiting.discard(name)
            self._notifier.questions(entry)
            outcome = self._outcome(entry)
            if outcome is None:
                self._scheduler.requeue(name)
            else:
                self._scheduler.finish(name, outcome)
        for stalled in self._scheduler.take_stalled():
            cause = self._entries[stalled.because]
            if not self._entries[stalled.task].retry:  # `land` had it in line
                message = f"it waits for {stalled.because}, which is {cause.state}"
                self._explain(stalled.task, "parent-held", message, TaskState.HELD)
            elif stalled.outcome is Outcome.MANUAL:
                message = f"it depends on {stalled.because}, which a person must do"
                self._explain(stalled.task, "dependency", message, TaskState.SKIPPED)
            elif stalled.outcome is Outcome.FAILED:
                message = f"it waits for {stalled.because}, which did not land"
                self._explain(stalled.task, "dependency", message, TaskState.SKIPPED)
            else:
                message = f"it waits for {stalled.because}, which is {cause.state}"
                self._explain(stalled.task, "dependency", message)

    def _record_crash(self, name: str, error: BaseException) -> None:
        """A fault of agentkit's own. The dispatch stays at its step, and its slot stays taken."""
        if isinstance(error, AgentkitError):  # the ledger cannot be written, so nothing can go on
            raise error
        traceback.print_exception(error)
        message = self._context.clean(f"agentkit itself failed: {error}")
        changes = {"state": TaskState.INTERRUPTED, "reason": "internal-error", "message": message}
        self._ledger.update_entry(self._run.id, name, **changes)

    def _explain(
        self, name: str, reason: str, message: str, state: TaskState = TaskState.WAITING
    ) -> None:
        known = self._entries[name]
        if (known.state, known.reason, known.message) == (state, reason, message):
            return
        with self._ledger.transaction():
            if not self._was_steered():
                changes = {"state": state, "reason": reason, "message": message}
                self._entries[name] = self._ledger.update_entry(self._run.id, name, **changes)

    def _admit(self) -> float | None:
        """Start what can start. Returns when to try again, if time alone will help."""
        admission = Admission(self._context, self._jobs.values())

        def can_start(task: Task) -> bool:
            if obstacle := admission.obstacle(self._entries[task.id]):
                self._explain(task.id, obstacle.reason, obstacle.message)
            return obstacle is None

        for name in self._rechecks.due(self._run, self._entries, self._jobs):
            self._start(name, admission)
        is_open = self._run.only is not None or not (self._run.paused or self._run.stop)
        while is_open and admission.has_room() and (task := self._scheduler.start(can_start)):
            self._start(task.id, admission)
        is_busy = is_open and bool(self._jobs) and self._run.only is None
        self._warm.tend(self._entries, admission, is_open=is_busy)
        return admission.retry_at

    def _start(self, name: str, admission: Admission) -> None:
        with self._ledger.transaction():  # a pause or a stop comes before this, or sees the task
            admitted = None if self._was_steered() else admission.admit(name)
        if admitted is None:
            return
        entry, dispatch = admitted
        self._entries[name] = entry
        parents = self._held_parents(entry)
        job = self._jobs[name] = Job(self._context, entry, dispatch, parents)
        if entry.stop:
            job.stop.set()
        warm = self._warm.take(name)
        threading.Thread(target=self._drive, args=(job, warm), name=name, daemon=True).start()

    def _held_parents(self, entry: Entry) -> list[Entry]:
        """Under --no-land, the held work that a task builds on, or that its held tests test."""
        if self._run.lands:
            return []
        ordered = [self._entries[task.id] for task in self._graph.order()]
        if self._ledger.red_tests(entry):
            return [] if entry.land else self._context.passed_unlanded(ordered)
        above = set(self._graph.ancestors(entry.task.id))
        held = (e for e in ordered if e.task.id in above and e.state is TaskState.HELD)
        return [parent for parent in held if not self._ledger.red_tests(parent)]

    def _drive(self, job: Job, warm: Reservation | None) -> None:
        error = None
        try:
            if warm:
                warm.hand_over(job)
            pipeline.drive(job)
        except BaseException as caught:  # noqa: BLE001 (the loop reports it)
            error = caught
        self._ended.put((job.task.id, error))
        self._context.wake()

    def _leave(self) -> bool:
        """Record how the run ended, unless someone has just given it more to do."""
        self._warm.close()
        self._context.pool.tidy()
        stash.unpin_present(self._context.repo)
        with self._ledger.transaction():
            if self._was_steered():
                return False
            ending = {"state": self._final_state(), "ended": time.time()}
            self._ledger.update_run(self._run.id, supervisor=None, only=None, **ending)
        return True

    def _final_state(self) -> RunState:
        states = {entry.state for entry in self._entries.values() if not entry.moved_to}
        if self._run.stop is TaskState.CANCELLED:
            return RunState.CANCELLED
        if self._run.paused and not all(state.succeeded for state in states):
            return RunState.PAUSED
        if TaskState.INTERRUPTED in states or (self._run.stop and TaskState.WAITING in states):
            return RunState.INTERRUPTED
        if TaskState.ASKING in states:
            return RunState.NEEDS_INPUT
        waits = (e for e in self._entries.values() if e.state is TaskState.WAITING)
        return RunState.PAUSED if any(entry.paused for entry in waits) else RunState.FINISHED
