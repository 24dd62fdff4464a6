"""Decide whether a task that is ready may start, and create the dispatch that it starts with."""

import math
import time
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.core.units import counted
from agentkit.engine.job import Job
from agentkit.engine.project.accounts import Account
from agentkit.engine.project.project import new_id
from agentkit.engine.run.account_availability import Unavailable
from agentkit.engine.run.account_jobs import AccountJobs
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.race import races
from agentkit.engine.run.task_settings import (
    account_of,
    candidate_accounts,
    lineup_of,
    own_account,
    resolve_settings,
    workers_for,
)
from agentkit.ledger import transitions
from agentkit.ledger.records import Dispatch, Entry, Step

_BUSY_POLL_SECONDS = 0.5
"""Another run does not wake this one when it frees an account."""


class Admission:
    """One round of decisions about what may start. It remembers each account's obstacle."""

    def __init__(
        self, context: RunContext, jobs: Collection[Job], reserved_id: Callable[[str], str | None]
    ) -> None:
        self._context = context
        self._run = context.run
        self._jobs = jobs
        self._reserved_id = reserved_id
        self._obstacles: dict[str, Unavailable | None] = {}
        self._busy_elsewhere: dict[str, Unavailable] = {}

    @property
    def retry_at(self) -> float | None:
        """The time at which a refused task may be admitted, if waiting alone will help."""
        obstacles = (*self._obstacles.values(), *self._busy_elsewhere.values())
        return min((o.until for o in obstacles if o and o.until), default=None)

    def has_room(self, reserved: int = 0) -> bool:
        """Whether another task may start, if `reserved` jobs are to stay free.

        The limits are `jobs` running workers, twice as many slots in use, and three times as many
        tasks waiting to land.
        """
        limit = self._run.jobs
        working = len(self._accounts_at_work()) + self._entrants_to_come() + reserved
        in_line = [job for job in self._jobs if job.entry.state is TaskState.CHECKING]
        waiting = sum(job.workspace.slot is not None for job in in_line)
        # Tasks land one by one, so a longer line would only slow that, and cause conflicts.
        return working < limit and working + waiting < 2 * limit and len(in_line) < 3 * limit

    def working(self) -> list[Job]:
        """Return the jobs that have a worker. A race has none of its own."""
        running = (job for job in self._jobs if job.entry.state is TaskState.RUNNING)
        return [job for job in running if not job.dispatch.lineup]

    def obstacle(self, entry: Entry) -> Unavailable | None:
        """Return what keeps a task from its next turn: its account, or the budget.

        A race may start if any of its entrants may.
        """
        dispatch = self._unfinished(entry)
        if dispatch and dispatch.step is not Step.PREPARE:
            return None
        if dispatch and entry.is_racing:
            contenders = races.contenders(self._context.ledger, entry)
            if not all(entrant.state is TaskState.WAITING for entrant in contenders):
                return None
            obstacles = [self.obstacle(entrant) for entrant in contenders]
        else:
            obstacles = [self._obstacle_of(task, dispatch) for task in self._workers(entry)]
        found = list(filter(None, obstacles))
        return self.soonest(found) if found and len(found) == len(obstacles) else None

    @staticmethod
    def soonest(obstacles: Sequence[Unavailable]) -> Unavailable:
        return min(obstacles, key=lambda obstacle: obstacle.until or math.inf)

    def ends_with_other_turns(self, obstacle: Unavailable) -> bool:
        """Whether the obstacle may only be that other workers have the account or the tokens."""
        if obstacle.reason == "budget":
            return bool(self.working())
        return obstacle.reason == "account-busy"

    def _obstacle_of(self, task: Task, dispatch: Dispatch | None) -> Unavailable | None:
        if dispatch and dispatch.lineup:
            dispatch = None
        _, unavailable = self._choose_account(task, dispatch)
        at_work = (job.dispatch.tokens + job.entry.live_tokens for job in self.working())
        refusal = self._context.budget.refusal(dispatch.tokens if dispatch else 0, at_work)
        if unavailable:
            return unavailable
        return Unavailable("budget", refusal) if refusal else None

    def reserve(self, entry: Entry, account_jobs: AccountJobs) -> Unavailable | None:
        """Count a task that is about to start among its account's jobs, or return why not."""
        dispatch = self._unfinished(entry)
        if dispatch and dispatch.step is not Step.PREPARE:
            return None
        task, *others = self._workers(entry)
        if others:  # each entrant is counted when it starts
            return None
        account, _ = self._choose_account(task, dispatch)
        return self._reserve_account(entry.task.id, account, account_jobs)

    def reserve_job(self, name: str, account: Account, account_jobs: AccountJobs) -> bool:
        """Like `reserve`, for a judge or a reviewer. Returns whether it may start."""
        is_full = len(self._accounts_at_work()) >= self._run.jobs
        if is_full or self._job_limit_reached(account):
            return False
        return self._reserve_account(name, account, account_jobs) is None

    def _reserve_account(
        self, name: str, account: Account, account_jobs: AccountJobs
    ) -> Unavailable | None:
        if account.label in self._busy_elsewhere:
            return self._busy_elsewhere[account.label]
        if account_jobs.reserve(name, account):
            return None
        message = f"{_job_limit(account)}, and another run is using it"
        busy = Unavailable("account-busy", message, time.time() + _BUSY_POLL_SECONDS)
        self._busy_elsewhere[account.label] = busy
        return busy

    def should_go_last(self, entry: Entry) -> bool:
        """Whether the task may itself cause its account's outage, which another task would show."""
        dispatch = self._unfinished(entry)
        if dispatch is None or dispatch.limited_since is None:
            return False
        return self._context.availability.has_repeated_outage(account_of(self._run, dispatch))

    def admit(self, name: str) -> tuple[Entry, Dispatch] | None:
        """Record that a task starts. Returns None if a command has just changed it or the run."""
        ledger = self._context.ledger
        with ledger.transaction():  # a pause or a stop comes before this, or sees the task
            if ledger.has_changed_since(self._run):
                return None
            entry = ledger.entry(self._run.id, name)
            is_in_line = entry.state.pending or ledger.held_tests_dispatch(entry)
            if not is_in_line or (entry.orders.is_halted and not entry.state.active):
                return None
            readable = tuple(filter(ledger.dispatch_if_known, entry.dispatches))
            entry = replace(entry, dispatches=readable)
            dispatch = self._dispatch_for(entry)
            entry = transitions.admit(ledger, entry, dispatch)
        if dispatch.step is Step.PREPARE and not dispatch.lineup:
            account = account_of(self._run, dispatch)
            self._context.availability.note_turn(account)
            self._obstacles.pop(account.label, None)
        return entry, dispatch

    def planned_dispatch(self, entry: Entry) -> Dispatch | None:
        """Return the dispatch that a task would start with, without recording it."""
        task, *others = self._workers(entry)
        account, obstacle = self._choose_account(task, None)
        if others or (obstacle and obstacle.reason != "account-busy"):
            return None
        return self._draft_dispatch(entry, task, account, entry.attempts + 1)

    def _workers(self, entry: Entry) -> list[Task]:
        """Return the task as each worker of its next turn gets it. Several make a race."""
        return workers_for(entry.task, self._lineup(entry))

    def _lineup(self, entry: Entry) -> tuple[str, ...]:
        if entry.entrant:
            return ()
        continued = self._continued(entry)
        if continued is None:
            has_failed = not entry.fresh and any(_counts(each.failure) for each in entry.failures)
            return lineup_of(self._run, entry.task, is_retry=has_failed)
        if continued.entered_as is None:
            return ()
        return continued.lineup or (continued.entered_as,)

    def _continued(self, entry: Entry) -> Dispatch | None:
        """Return the dispatch to continue: an unfinished one, or one with a conflict."""
        last = self._context.ledger.last_dispatch(entry)
        if last is None or last.step is not Step.ENDED:
            return last
        has_conflict = last.failure is not None and last.failure.kind is FailureClass.CONFLICT
        if not has_conflict or entry.fresh:
            return None
        # A run that has taken the task over may ask for other workers.
        is_wanted = last.entered_as in lineup_of(self._run, entry.task, is_retry=True)
        return last if last.run == entry.run or is_wanted else None

    def _entrants_to_come(self) -> int:
        """Count the entrants of the races that have started, and have yet to ask for them."""
        running = (job for job in self._jobs if job.entry.state is TaskState.RUNNING)
        opening = (job for job in running if job.task.id not in self._context.races.open)
        return sum(len(job.dispatch.lineup) for job in opening)

    def _choose_account(
        self, task: Task, dispatch: Dispatch | None
    ) -> tuple[Account, Unavailable | None]:
        """Return the first account that can serve, or else the soonest and why it cannot yet.

        A session stays with its account, unless a limit or an outage cut it short, or the account
        is not worth waiting for.
        """
        availability = self._context.availability
        ranked = candidate_accounts(self._run, task)
        if dispatch:
            own = account_of(self._run, dispatch)
            may_move = dispatch.limited_since or not availability.is_worth_waiting_for(own)
            ranked = [own, *ranked] if may_move else [own]
        reopening = []
        for account in ranked:
            if account.label not in self._obstacles:
                self._obstacles[account.label] = availability.obstacle(account)
            obstacle = self._obstacles[account.label]
            if obstacle is None:
                return account, self._job_limit_reached(account)
            reopening.append(obstacle.until or math.inf)
        soonest = ranked[reopening.index(min(reopening))]
        return soonest, self._obstacles[soonest.label]

    def _job_limit_reached(self, account: Account) -> Unavailable | None:
        most = account.settings.jobs
        if not most:
            return None
        if sum(other.label == account.label for other in self._accounts_at_work()) < most:
            return None
        return Unavailable("account-busy", _job_limit(account))

    def _accounts_at_work(self) -> list[Account]:
        """Return the account of each job that is taken."""
        workers = (job.task_settings.account for job in self.working())
        return [*workers, *self._context.races.granted().values()]

    def _dispatch_for(self, entry: Entry) -> Dispatch:
        dispatch = self._unfinished(entry)
        is_under_way = dispatch and (dispatch.step is not Step.PREPARE or entry.state.active)
        if dispatch and (is_under_way or dispatch.lineup):
            return dispatch
        if entry.race and not self._continued(entry):
            races.close(self._context.ledger, entry)  # it is open if its dispatch is damaged
            self._context.ledger.update_entry(entry.run, entry.task.id, race=None)
        lineup = self._lineup(entry)
        task, *others = workers_for(entry.task, lineup)
        if others:
            return self._new_race(entry, task, lineup)
        account, _ = self._choose_account(task, dispatch)
        if dispatch is None:
            return self._new_dispatch(entry, task, account, entry.attempts + 1)
        if account.label == account_of(self._run, dispatch).label:
            return dispatch
        self._context.ledger.update_dispatch(dispatch.id, step=Step.ENDED, ended=time.time())
        return self._new_dispatch(entry, task, account, dispatch.attempt)

    def _unfinished(self, entry: Entry) -> Dispatch | None:
        dispatch = self._context.ledger.last_dispatch(entry)
        return dispatch if dispatch and dispatch.step is not Step.ENDED else None

    def _new_race(self, entry: Entry, first: Task, lineup: tuple[str, ...]) -> Dispatch:
        account = own_account(self._run, first)
        draft = self._draft_dispatch(entry, first, account, entry.attempts + 1)
        dispatch = replace(draft, id=new_id("d"), lineup=lineup)
        self._context.ledger.put_dispatch(dispatch)
        return dispatch

    def _new_dispatch(self, entry: Entry, task: Task, account: Account, attempt: int) -> Dispatch:
        dispatch = self._draft_dispatch(entry, task, account, attempt)
        self._context.ledger.put_dispatch(dispatch)
        own = own_account(self._run, task)
        if account.label != own.label:
            self._context.warn(f"the fallback {account.label} took over from {own.label}")
        return dispatch

    def _draft_dispatch(self, entry: Entry, task: Task, account: Account, attempt: int) -> Dispatch:
        chosen = resolve_settings(self._run, task, account)
        return Dispatch(
            id=self._reserved_id(entry.task.id) or new_id("d"),
            run=entry.run,
            task=entry.task.id,
            attempt=attempt,
            provider=chosen.provider.name,
            model=chosen.launch.model,
            account=account.name,
            model_source=chosen.model_source,
            effort=chosen.launch.effort,
            started=time.time(),
            earlier=None if entry.fresh else self._latest_with_work(entry),
            entered_as=task.entrant,
        )

    def _latest_with_work(self, entry: Entry) -> str | None:
        if entry.dispatch is None:
            return entry.entrant.earlier if entry.entrant else None
        last = self._context.ledger.dispatch(entry.dispatch)
        if not last.snapshot and last.earlier:
            return last.earlier
        return last.id


def _counts(failure: Failure) -> bool:
    """Whether a failure suggests that the task is hard for its worker."""
    return failure.kind.retried and failure.kind is not FailureClass.CONFLICT


def _job_limit(account: Account) -> str:
    return f"{account.label} is limited to {counted(account.settings.jobs or 0, 'job')} at a time"
