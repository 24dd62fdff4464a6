"""The supervisor's loop: start the tasks that the scheduler allows, and collect those that end."""

import time
from collections import ChainMap
from collections.abc import Callable
from functools import partial
from itertools import islice

from agentkit.core.lifecycle import may_start
from agentkit.core.plan.scheduler import Outcome, Scheduler, Stalled
from agentkit.core.plan.task import Task
from agentkit.core.states import PARENT_HELD, RunState, TaskState
from agentkit.engine.job import Job
from agentkit.engine.plan.live_plan import Reading
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.project.dropped_commits import gone_from_target
from agentkit.engine.project.orphaned_slots import reclaim_slots
from agentkit.engine.run import schedule
from agentkit.engine.run.account_jobs import AccountJobs
from agentkit.engine.run.context import RunContext
from agentkit.engine.steps import children
from agentkit.engine.supervisor import held_behind, recommendations
from agentkit.engine.supervisor.admission import Admission
from agentkit.engine.supervisor.baseline import Baseline
from agentkit.engine.supervisor.blame import Blame
from agentkit.engine.supervisor.entrants import Entrants
from agentkit.engine.supervisor.job_threads import JobThreads
from agentkit.engine.supervisor.notifier import Notifier
from agentkit.engine.supervisor.plan_sync import replan
from agentkit.engine.supervisor.rechecks import Rechecks
from agentkit.engine.supervisor.reserved_jobs import ReservedJobs
from agentkit.engine.supervisor.spare_slot import SpareSlot
from agentkit.engine.supervisor.warm_pool import WarmPool
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry

_LONGEST_SLEEP = 2.0
"""An edit of the plan does not wake the supervisor, so it also polls."""


class Supervisor:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._ledger = context.ledger
        self._run = context.run
        self._account_jobs = AccountJobs(context)
        self._threads = JobThreads(context, self._account_jobs)
        self._jobs = self._threads.jobs
        self._entries: dict[str, Entry] = {}
        self._applied_plan: Reading | None = None
        self._has_deferred_edits = False
        """The plan changed for a task that was running, and must be applied again when it ends."""
        self._seen_tip = context.repo.tip(context.run.target)
        self._notifier = Notifier(context)
        self._warm = WarmPool(context)
        self._reserved = ReservedJobs()
        self._spare = SpareSlot(context)
        self._rechecks = Rechecks(context)
        self._baseline = Baseline(context)
        self._blame = Blame(context, self._baseline)
        self._entrants = Entrants(context, self._account_jobs)
        self._all_jobs = ChainMap(self._jobs, self._entrants.threads.jobs)

    def serve(self, wait: Callable[[float], object]) -> None:
        """Drive the run until nothing is left to do. `wait` sleeps until woken or timed out."""
        for message in reclaim_slots(self._context.project, self._context.pool):
            self._ledger.warn(self._run.id, message)
        self._context.user_work.start()
        self._reload()
        while True:
            self._ledger.store.require_in_place()
            if self._ledger.has_changed_since(self._run):
                self._context.plan.invalidate()  # the command may have reopened a task
                self._reload()
            self._collect()
            plan_changed = self._follow_plan()
            target_changed = self._have_landed_tasks_changed()
            if self._blame.update() or plan_changed or target_changed:
                self._rebuild()
                self._collect()
            resting = (entry for name, entry in self._entries.items() if name not in self._jobs)
            deadline = recommendations.take_when_due(self._ledger, self._run, resting)
            if self._ledger.has_changed_since(self._run):  # it may have changed itself just now
                continue
            retry_at = min(filter(None, (self._admit(), deadline)), default=None)
            if retry_at:
                wait(min(_LONGEST_SLEEP, max(retry_at - time.time(), 0)))
            elif self._jobs or self._baseline.is_awaited or self._blame.awaits_check:
                wait(_LONGEST_SLEEP)
            elif self._rechecks.grant_last_turn(self._run, self._entries, self._graph):
                self._rebuild()
            elif self._try_to_end():
                self._notifier.notify_end()
                return

    def _reload(self) -> None:
        """Read the run's orders, its settings and the plan again, before any task continues."""
        with self._ledger.transaction():
            self._run = self._ledger.run(self._run.id)
            if self._run.message and not self._run.orders.is_halted:  # it explained a lifted pause
                self._run = self._ledger.update_run(self._run.id, message=None)
        self._context.use_settings_of(self._run)
        self._follow_plan()
        self._rebuild()

    def _rebuild(self) -> None:
        """Rebuild the graph and the scheduler from the ledger, and adopt the active tasks."""
        self._baseline.follow_run()
        entries = self._blame.load(self._ledger.entries(self._run.id), self._jobs)
        self._context.load(entries)
        self._entries = {entry.task.id: entry for entry in entries}
        self._dropped = gone_from_target(self._context.repo, self._run, entries)
        self._graph = schedule.graph_of(self._run, entries)
        self._behind_no_land = schedule.blocked_by_no_land(self._ledger, self._graph, entries)
        active = {e.task.id for e in entries if e.state.active} | self._jobs.keys()
        scheduled = {
            name for name in active if not self._ledger.held_tests_dispatch(self._entries[name])
        }
        resting = (task.id for task in self._graph.tasks if task.id not in scheduled)
        outcomes = {name: self._outcome(self._entries[name]) for name in resting}
        ended = {name: outcome for name, outcome in outcomes.items() if outcome is not None}
        self._scheduler = Scheduler(self._graph, ended=ended, active=scheduled)
        self._warm.rank_tasks(self._graph)
        for entry in entries:
            self._notifier.notify_questions(entry)
            if entry.state is TaskState.WAITING and not entry.is_history:
                self._record_wait_reason(entry)
        for name in active:
            if name not in self._jobs:
                self._start(name, self._new_admission())
            elif self._entries[name].orders.stop_as:
                self._jobs[name].stop.set()
        children.pass_on_stops(self._context)

    def _follow_plan(self) -> bool:
        """Apply the user's edits of the plan. Returns whether there were any."""
        reading = self._context.plan.read()
        if reading is None or reading is self._applied_plan:
            return False
        self._applied_plan = reading
        self._has_deferred_edits = not replan(self._context, self._run, reading)
        return True

    def _have_landed_tasks_changed(self) -> bool:
        """Whether the user has taken a landed task off the target, or put one back."""
        context = self._context
        old_tip, self._seen_tip = self._seen_tip, context.repo.tip(self._run.target)
        if context.target_guard.moved_only_by_landings(old_tip, self._seen_tip):
            return False
        return gone_from_target(context.repo, self._run, self._entries.values()) != self._dropped

    def _outcome(self, entry: Entry) -> Outcome | None:
        """Return how a task has ended, as its dependents see it. None while it may yet start."""
        name, only = entry.task.id, self._run.orders.only
        if name in self._dropped:
            return Outcome.FAILED
        if self._blame.spares_dependents_of(entry):
            return Outcome.PARKED
        outcome = schedule.outcome_of(self._ledger, entry)
        is_left_out = name in self._behind_no_land or (only is not None and name not in only)
        return Outcome.PARKED if outcome is None and is_left_out else outcome

    def _record_wait_reason(self, entry: Entry) -> None:
        """Record why a task waits, if the plan is unclear about it or --no-land is in its way."""
        name = entry.task.id
        if entry.task.ambiguity:
            state = TaskState.HELD if entry.approved else TaskState.WAITING
            self._record_wait(name, "plan", entry.task.ambiguity, state)
        elif name in self._behind_no_land and not self._ledger.held_tests_dispatch(entry):
            message = f"waiting for {self._behind_no_land[name]}, which you asked not to land"
            self._record_wait(name, "dependency", message)

    def _collect(self) -> None:
        """Tell the scheduler about the jobs that have ended."""
        must_rebuild = False
        self._entrants.collect()
        for name, job in self._threads.take_ended():
            self._reserved.note_end(job)
            known = self._entries[name]
            entry = self._entries[name] = self._ledger.entry(self._run.id, name)
            if entry.state.active:  # an entrant was chosen, and a new job continues its work
                must_rebuild = True
                continue
            self._blame.note_end(job, entry, self._entries.values())
            is_in_line = entry.state is TaskState.WAITING
            if self._has_deferred_edits or (
                is_in_line and is_ticked(self._run, entry, self._applied_plan)
            ):
                self._applied_plan = None  # a retry is to get the task as the plan has it now
            if not self._ledger.held_tests_dispatch(entry):
                self._context.awaiting.tasks.discard(name)
            self._notifier.notify_questions(entry)
            outcome = self._outcome(entry)
            if outcome is None:
                self._scheduler.requeue(name)
            else:
                self._scheduler.finish(name, outcome)
            has_released = held_behind.release(self._context, self._graph, self._entries, entry)
            if has_released or entry.conflict_paths != known.conflict_paths:
                must_rebuild = True
        if must_rebuild:
            self._rebuild()
        for stalled in self._scheduler.take_stalled():
            self._record_stalled(stalled)

    def _record_stalled(self, stalled: Stalled) -> None:
        """Record that a task cannot start because of how one of its dependencies ended."""
        name, cause = stalled.task, stalled.because
        waits = f"waiting for {cause}, which is {self._entries[cause].state}"
        if self._entries[cause].state is TaskState.FAILED:  # and will be retried after a pause
            waits = f"waiting for {cause} to land"
        if self._entries[name].approved:  # `land` had it in line
            self._record_wait(name, PARENT_HELD, waits, TaskState.HELD)
            return
        state = TaskState.SKIPPED
        if stalled.outcome is Outcome.MANUAL:
            message = f"the task depends on {cause}, which a person must do"
        elif cause in self._dropped:
            message = f"the commit of {cause} was no longer on the target branch"
        elif stalled.outcome is Outcome.FAILED:
            resume = f"once {cause} has landed, run `agentkit resume {self._run.id}`"
            message = f"the task depends on {cause}, which had not landed; {resume}"
        else:
            message, state = waits, TaskState.WAITING
        self._record_wait(name, "dependency", message, state)

    def _record_wait(
        self, name: str, reason: str, message: str, state: TaskState = TaskState.WAITING
    ) -> None:
        """Record why a task cannot start, unless the ledger says so already."""
        known = self._entries[name]
        if (known.state, known.reason, known.message) == (state, reason, message):
            return
        with self._ledger.transaction():
            if not self._ledger.has_changed_since(self._run):
                self._entries[name] = transitions.stall(self._ledger, known, state, reason, message)

    def _new_admission(self) -> Admission:
        return Admission(self._context, self._all_jobs.values(), self._warm.reserved_id)

    def _admit(self) -> float | None:
        """Start what can start. Returns when to try again, if time alone will help."""
        admission = self._new_admission()
        working = [job.entry.task.id for job in admission.working()]
        self._account_jobs.keep_only([*working, *self._context.races.granted()])
        self._entrants.serve(self._jobs, self._entries, admission)
        waiting_for_tip: dict[str, str] = {}

        def can_start(task: Task) -> bool:
            entry = self._entries[task.id]
            if not may_start(self._run.orders, entry.orders, task.id):
                return False
            if obstacle := admission.obstacle(entry):
                self._record_wait(task.id, obstacle.reason, obstacle.message)
                return False
            parents = partial(self._held_dependencies, entry)
            cause = self._baseline.obstacle(entry, self._jobs.values(), parents)
            if cause:
                waiting_for_tip.setdefault(task.id, cause)
                return False
            busy = admission.reserve(entry, self._account_jobs)
            if busy:
                self._record_wait(task.id, busy.reason, busy.message)
            return busy is None

        for name in self._rechecks.due(self._run, self._entries, self._jobs):
            self._start(name, admission)
        orders = self._run.orders
        is_open = orders.only is not None or not orders.is_halted
        self._reserved.retry_at = None
        if is_open:
            self._fill(admission, can_start)
        for name, cause in islice(waiting_for_tip.items(), 1):  # the next in line says why
            self._record_wait(name, "tip", cause)
        is_busy = is_open and bool(self._jobs) and orders.only is None
        self._warm.update(self._entries, admission, is_open=is_busy)
        if is_busy:
            self._spare.update(self._all_jobs.values(), self._scheduler.best_ready())
        deadlines = (admission.retry_at, self._baseline.retry_at, self._reserved.retry_at)
        return min(filter(None, deadlines), default=None)

    def _fill(self, admission: Admission, can_start: Callable[[Task], bool]) -> None:
        """Start the best tasks that can start, until there is no room."""
        last_in_line: set[str] = set()

        def can_start_first(task: Task) -> bool:
            if admission.should_go_last(self._entries[task.id]):
                last_in_line.add(task.id)
                return False
            return can_start(task)

        def can_start_last(task: Task) -> bool:
            return task.id in last_in_line and can_start(task)

        for may_start_now in (can_start_first, can_start_last):
            while admission.has_room(self._reserved.count(self._jobs.values(), self._scheduler)):
                task = self._scheduler.start(may_start_now)
                if task is None:
                    break
                self._start(task.id, admission)
            if not last_in_line:
                break

    def _start(self, name: str, admission: Admission) -> None:
        admitted = admission.admit(name)
        if admitted is None:
            return
        entry, dispatch = admitted
        self._entries[name] = entry
        job = Job.create(self._context, entry, dispatch, self._held_dependencies(entry))
        self._threads.start(job, self._warm.take(name))

    def _held_dependencies(self, entry: Entry) -> list[Entry]:
        return held_behind.held_dependencies(self._context, self._graph, self._entries, entry)

    def _try_to_end(self) -> bool:
        """Record how the run ended. Returns False if a command has just given it more to do."""
        self._warm.close()
        self._spare.close()
        self._baseline.close()
        self._context.pool.tidy()
        self._context.user_work.finish()
        with self._ledger.transaction():
            if self._ledger.has_changed_since(self._run):
                return False
            state = self._final_state()
            is_final = state in (RunState.FINISHED, RunState.CANCELLED)
            transitions.order_run(self._ledger, self._run.id, lambda o: o.end(is_final=is_final))
            if state is RunState.FINISHED and self._run.orders.paused_for_tip:  # all has landed
                self._ledger.update_run(self._run.id, message=None)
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
