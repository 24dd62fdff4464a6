"""Start the entrants of the open races, and tell each race when to stop waiting for them."""

import time
from collections.abc import Mapping

from agentkit.core.lifecycle import may_start
from agentkit.core.race.ranking import Standing
from agentkit.core.states import TaskState
from agentkit.engine.job import Job
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.run.account_availability import Unavailable
from agentkit.engine.run.account_jobs import AccountJobs
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.race import races
from agentkit.engine.steps.race import deciding
from agentkit.engine.supervisor.admission import Admission
from agentkit.engine.supervisor.job_threads import JobThreads
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry, RestingState

_QUESTION_DELAY = 60.0
"""The most seconds that a question is kept from the user, while another entrant waits to start."""
_HALTED = RestingState(
    state=TaskState.WAITING, reason=None, message="the race stopped before every entrant had run"
)


class Entrants:
    def __init__(self, context: RunContext, account_jobs: AccountJobs) -> None:
        self._context = context
        self._ledger = context.ledger
        self._account_jobs = account_jobs
        self.threads = JobThreads(context, account_jobs)

    def collect(self) -> None:
        for _ in self.threads.take_ended():
            continue

    def serve(
        self, jobs: Mapping[str, Job], entries: Mapping[str, Entry], admission: Admission
    ) -> None:
        """Give the free jobs to judges and to entrants, before any new task gets one."""
        for name, request in self._context.races.jobs.copy().items():
            if not request.is_granted and admission.reserve_job(
                name, request.account, self._account_jobs
            ):
                request.grant()
        for name in list(self._context.races.open):
            self._serve_race(jobs[name], entries[name], admission)

    def _serve_race(self, race: Job, task: Entry, admission: Admission) -> None:
        run = self._context.run
        is_halted = (
            race.stop.is_set()
            or not may_start(run.orders, task.orders, task.task.id)
            or is_ticked(run, task, self._context.plan.latest)
        )
        entrants = self._ledger.latest_entrants(race.entry)
        obstacles: list[Unavailable] = []
        is_waiting = is_cut_short = False
        for entrant in entrants:
            job = self.threads.jobs.get(entrant.task.id)
            if job:
                is_waiting = True
                if race.stop.is_set() or entrant.orders.stop_as:
                    job.stop.set()
            elif self._is_under_way(entrant):
                is_waiting = True
                self._start(race, entrant, admission)
            elif entrant.state is not TaskState.WAITING or entrant.orders.cancelled:
                continue
            elif is_halted:
                is_cut_short = True
            elif obstacle := self._try_to_start(race, entrant, admission):
                obstacles.append(obstacle)
            else:
                is_waiting = True
        if is_waiting or any(map(admission.ends_with_other_turns, obstacles)):
            return
        if is_cut_short:
            self._end_wait(race, _HALTED)
        else:
            self._end_wait_despite(race, entrants, obstacles)

    def _end_wait_despite(
        self, race: Job, entrants: list[Entry], obstacles: list[Unavailable]
    ) -> None:
        """With no entrant at work, decide whether to wait for those that cannot start."""
        contenders = [entrant for entrant in entrants if not entrant.orders.cancelled]
        if obstacles and len(obstacles) == len(contenders):
            reason, message, _ = Admission.soonest(obstacles)
            self._end_wait(
                race, RestingState(state=TaskState.WAITING, reason=reason, message=message)
            )
            return
        standings = (deciding.result_of(entrant).standing for entrant in contenders)
        best = min(standings, default=Standing.UNFINISHED)
        until = Admission.soonest(obstacles).until if obstacles else None
        is_too_long = best is Standing.ASKING and (until or 0) > time.time() + _QUESTION_DELAY
        if until is None or best is Standing.PASSED or is_too_long:
            self._end_wait(race, None)

    def _end_wait(self, race: Job, rest: RestingState | None) -> None:
        self._context.races.open.pop(race.task.id).put(rest)

    def _is_under_way(self, entrant: Entry) -> bool:
        """Whether an earlier supervisor left a worker or a check, which must be followed."""
        if entrant.state is TaskState.WAITING:
            return races.has_open_turn(self._ledger, entrant)
        return entrant.state.active

    def _try_to_start(self, race: Job, entrant: Entry, admission: Admission) -> Unavailable | None:
        """Start an entrant, or return what is in its way. It also waits if no job is free."""
        obstacle = admission.obstacle(entrant)
        if obstacle is None and admission.has_room():
            obstacle = admission.reserve(entrant, self._account_jobs)
            if obstacle is None:
                self._start(race, entrant, admission)
        if obstacle and (entrant.reason, entrant.message) != (obstacle.reason, obstacle.message):
            with self._ledger.transaction():
                if not self._ledger.has_changed_since(self._context.run):
                    state, (reason, message, _) = TaskState.WAITING, obstacle
                    transitions.stall(self._ledger, entrant, state, reason, message)
        return obstacle

    def _start(self, race: Job, entrant: Entry, admission: Admission) -> None:
        admitted = admission.admit(entrant.task.id)
        if admitted is None:
            return
        entrant, dispatch = admitted
        job = Job.create(self._context, entrant, dispatch, race.records.held_dependencies)
        if race.stop.is_set():
            job.stop.set()
        self.threads.start(job)
