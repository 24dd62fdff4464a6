"""The supervisor's loop: admit what the scheduler allows, collect what ends, sleep in between."""

import threading
import time
import traceback
from collections.abc import Callable
from queue import SimpleQueue

from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import may_start
from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.core.plan.task import Task
from agentkit.core.states import RunState, TaskState
from agentkit.engine.job import Job
from agentkit.engine.plan.live_plan import Reading
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.project.dropped import gone_from_target
from agentkit.engine.project.orphans import reclaim
from agentkit.engine.run import schedule
from agentkit.engine.run.context import RunContext
from agentkit.engine.steps import children, pipeline
from agentkit.engine.supervisor.admission import Admission
from agentkit.engine.supervisor.notifier import Notifier
from agentkit.engine.supervisor.plan_sync import replan
from agentkit.engine.supervisor.rechecks import Rechecks
from agentkit.engine.supervisor.warm_pool import Reservation, WarmPool
from agentkit.git import stash
from agentkit.ledger import transitions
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
        self._seen_tip = context.repo.tip(context.run.target)
        self._notifier = Notifier(context)
        self._warm = WarmPool(context)
        self._rechecks = Rechecks(context)

    def serve(self, wait: Callable[[float], object]) -> None:
        for message in reclaim(self._context.project, self._context.pool):
            self._ledger.warn(self._run.id, message)
        self._context.user_work.start()
        self._catch_up()
        while True:
            self._ledger.store.require_in_place()
            if self._was_steered():
                self._context.plan.look_again()  # the command may have reopened a task
                self._catch_up()
            self._collect()
            if self._follow_plan() | self._follow_target():
                self._reconcile()
                self._collect()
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

    def _catch_up(self) -> None:
        """Take in the run's orders, its settings and the plan, before any task continues."""
        self._run = self._ledger.run(self._run.id)
        self._context.use_settings_of(self._run)
        self._follow_plan()
        self._reconcile()

    def _reconcile(self) -> None:
        """Build everything from the ledger: at the start, and after any change from outside."""
        entries = self._ledger.entries(self._run.id)
        self._context.load(entries)
        self._entries = {entry.task.id: entry for entry in entries}
        self._gone = gone_from_target(self._context.repo, self._run, entries)
        self._graph = schedule.graph_of(self._run, entries)
        self._behind_no_land = schedule.behind_no_land(self._ledger, self._graph, entries)
        active = {e.task.id for e in entries if e.state.active} | self._jobs.keys()
        scheduled = {name for name in active if not self._ledger.red_tests(self._entries[name])}
        resting = (task.id for task in self._graph.tasks if task.id not in scheduled)
        outcomes = {name: self._outcome(self._entries[name]) for name in resting}
        ended = {name: outcome for name, outcome in outcomes.items() if outcome is not None}
        self._scheduler = Scheduler(self._graph, ended=ended, active=scheduled)
        self._warm.foresee(self._graph)
        for entry in entries:
            self._notifier.questions(entry)
            if entry.state is TaskState.WAITING and not entry.is_history:
                self._explain_own_wait(entry)
        for name in active:
            if name not in self._jobs:
                self._start(
                    name, Admission(self._context, self._jobs.values(), self._warm.reserved_id)
                )
            elif self._entries[name].orders.stop_as:
                self._jobs[name].stop.set()
        children.pass_on_stops(self._context)

    def _follow_plan(self) -> bool:
        """Apply the user's edits of the plan. Returns whether there were any."""
        reading = self._context.plan.read()
        if reading is None or reading is self._followed:
            return False
        self._followed = reading
        self._is_behind = not replan(self._context, self._run, reading)
        return True

    def _follow_target(self) -> bool:
        """Whether the user has taken a landed task off the target, or put one back."""
        context = self._context
        old_tip, self._seen_tip = self._seen_tip, context.repo.tip(self._run.target)
        if context.target_guard.moved_only_by_landings(old_tip, self._seen_tip):
            return False
        return gone_from_target(context.repo, self._run, self._entries.values()) != self._gone

    def _outcome(self, entry: Entry) -> Outcome | None:
        """How a task's dependents see it. None while it may yet start."""
        name, only = entry.task.id, self._run.orders.only
        if name in self._gone:
            return Outcome.FAILED
        outcome = schedule.outcome_of(self._ledger, entry)
        is_left_out = name in self._behind_no_land or (only is not None and name not in only)
        return Outcome.PARKED if outcome is None and is_left_out else outcome

    def _explain_own_wait(self, entry: Entry) -> None:
        name = entry.task.id
        if entry.task.ambiguity:
            state = TaskState.HELD if entry.approved else TaskState.WAITING
            self._explain(name, "plan", entry.task.ambiguity, state)
        elif name in self._behind_no_land and not self._ledger.red_tests(entry):
            message = f"it waits for {self._behind_no_land[name]}, which you asked not to land"
            self._explain(name, "dependency", message)

    def _collect(self) -> None:
        while not self._ended.empty():
            name, error = self._ended.get()
            del self._jobs[name]
            if error is not None:
                self._record_crash(name, error)
            entry = self._entries[name] = self._ledger.entry(self._run.id, name)
            is_in_line = entry.state is TaskState.WAITING
            if self._is_behind or (is_in_line and is_ticked(self._run, entry, self._followed)):
                self._followed = None  # a retry is to get the task as the plan has it now
            if not self._ledger.red_tests(entry):
                self._context.awaiting.tasks.discard(name)
            self._notifier.questions(entry)
            outcome = self._outcome(entry)
            if outcome is None:
                self._scheduler.requeue(name)
            else:
                self._scheduler.finish(name, outcome)
        for stalled in self._scheduler.take_stalled():
            cause = self._entries[stalled.because]
            if self._entries[stalled.task].approved:  # `land` had it in line
                message = f"it waits for {stalled.because}, which is {cause.state}"
                self._explain(stalled.task, "parent-held", message, TaskState.HELD)
            elif stalled.outcome is Outcome.MANUAL:
                message = f"it depends on {stalled.because}, which a person must do"
                self._explain(stalled.task, "dependency", message, TaskState.SKIPPED)
            elif stalled.because in self._gone:
                message = f"it waits for {stalled.because}, whose commit has left the branch"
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
        entry = self._ledger.entry(self._run.id, name)
        if entry.state.active:
            outcome = (TaskState.INTERRUPTED, "internal-error", message)
            transitions.park(self._ledger, entry, *outcome, entry.branch)

    def _explain(
        self, name: str, reason: str, message: str, state: TaskState = TaskState.WAITING
    ) -> None:
        known = self._entries[name]
        if (known.state, known.reason, known.message) == (state, reason, message):
            return
        with self._ledger.transaction():
            if not self._was_steered():
                self._entries[name] = transitions.stall(self._ledger, known, state, reason, message)

    def _admit(self) -> float | None:
        """Start what can start. Returns when to try again, if time alone will help."""
        admission = Admission(self._context, self._jobs.values(), self._warm.reserved_id)

        def can_start(task: Task) -> bool:
            entry = self._entries[task.id]
            if not may_start(self._run.orders, entry.orders, task.id):
                return False
            if obstacle := admission.obstacle(entry):
                self._explain(task.id, obstacle.reason, obstacle.message)
            return obstacle is None

        for name in self._rechecks.due(self._run, self._entries, self._jobs):
            self._start(name, admission)
        orders = self._run.orders
        is_open = orders.only is not None or not orders.is_halted
        while is_open and admission.has_room() and (task := self._scheduler.start(can_start)):
            self._start(task.id, admission)
        is_busy = is_open and bool(self._jobs) and orders.only is None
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
        job = self._jobs[name] = Job.create(self._context, entry, dispatch, parents)
        if entry.orders.stop_as:
            job.stop.set()
        warm = self._warm.take(name)
        threading.Thread(target=self._drive, args=(job, warm), name=name, daemon=True).start()

    def _held_parents(self, entry: Entry) -> list[Entry]:
        """Under --no-land, the held work that a task builds on, or that its held tests test."""
        if not (entry.orders.no_land or entry.orders.released):
            return []
        ordered = [self._entries[task.id] for task in self._graph.order()]
        if self._ledger.red_tests(entry):
            return self._context.passed_unlanded(ordered) if entry.orders.holds_work else []
        above = set(self._graph.ancestors(entry.task.id))
        held = (e for e in ordered if e.task.id in above and e.state is TaskState.HELD)
        return [e for e in held if not (e.is_history or self._ledger.red_tests(e))]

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
        self._context.user_work.finish()
        with self._ledger.transaction():
            if self._was_steered():
                return False
            state = self._final_state()
            for_good = state in (RunState.FINISHED, RunState.CANCELLED)
            transitions.give_run(self._ledger, self._run.id, lambda o: o.end(for_good=for_good))
            self._ledger.update_run(self._run.id, supervisor=None, state=state, ended=time.time())
        return True

    def _final_state(self) -> RunState:
        entries = [entry for entry in self._entries.values() if not entry.is_history]
        states, orders = {entry.state for entry in entries}, self._run.orders
        if orders.stop is TaskState.CANCELLED:
            return RunState.CANCELLED
        if orders.paused and not all(state.succeeded for state in states):
            return RunState.PAUSED
        if TaskState.INTERRUPTED in states or (orders.stop and TaskState.WAITING in states):
            return RunState.INTERRUPTED
        if TaskState.ASKING in states:
            return RunState.NEEDS_INPUT
        is_paused = any(e.state is TaskState.WAITING and e.orders.paused for e in entries)
        return RunState.PAUSED if is_paused else RunState.FINISHED
