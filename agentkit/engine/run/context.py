"""What all dispatches of a run share."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from agentkit.core.escapes import strip_controls
from agentkit.core.lifecycle import RunOrders
from agentkit.core.paths import PathSet
from agentkit.core.states import Failure
from agentkit.engine.plan.live_plan import LivePlan
from agentkit.engine.project.accounts import credential_names, worker_masker
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.engine.project.project import Project
from agentkit.engine.run.account_availability import Availability
from agentkit.engine.run.awaiting_tests import AwaitingTests
from agentkit.engine.run.budget import Budget
from agentkit.engine.run.check_cache import CheckCache
from agentkit.engine.run.commit_hooks import RepoHooks
from agentkit.engine.run.landing_queue import LandingQueue
from agentkit.engine.run.race.requests import RaceRequests
from agentkit.engine.run.run_history import RunHistory
from agentkit.engine.run.schedule import can_be_built_on
from agentkit.engine.run.target_guard import TargetGuard
from agentkit.engine.run.user_work_backup import UserWorkBackup
from agentkit.git.checkout.target import Target
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry, Run


class RunContext:
    """The services of one run. State that changes during the run belongs to one of them."""

    def __init__(self, project: Project, run: Run, wake: Callable[[], None]) -> None:
        self.project = project
        self.repo = project.repo
        self.ledger = project.ledger
        self.run = run
        """Use this for the request and the settings. Read the state and orders from the ledger."""
        self.wake = wake
        """Wakes the supervisor's loop."""
        self.masker = worker_masker(project, run.settings)
        self.credentials = credential_names(run.settings, project.env)
        self.sandbox = machine_sandbox(run.settings, project.env)
        self.target = Target(self.repo, run.target)
        self.target_guard = TargetGuard(run.base)
        self.queue = LandingQueue(run.check_jobs)
        self.pool = Pool(self.repo, run.settings.worktree, self.warn)
        self.availability = self._availability()
        self.plan = LivePlan(self.repo, self.ledger, run)
        self.budget = Budget(run)
        self.user_work = UserWorkBackup(project, run, self.clean)
        self.hooks = RepoHooks(self.repo, run.target)
        self.history = RunHistory()
        self.check_cache = CheckCache()
        self.awaiting = AwaitingTests()
        self.running_children: dict[str, StopSignal] = {}
        """The stop signal of each child and reviewer that is running, by dispatch id."""
        self.races = RaceRequests(wake)

    def use_settings_of(self, run: Run) -> None:
        """Use the settings that a command has just recorded, for the jobs that start from now."""
        has_changed = run.settings != self.run.settings
        self.run = run
        if has_changed:
            self.masker = worker_masker(self.project, run.settings)
            self.credentials = credential_names(run.settings, self.project.env)
            self.sandbox = machine_sandbox(run.settings, self.project.env)
            self.pool.settings = run.settings.worktree
            self.availability = self._availability()
            self.budget.use_limits_of(run)
            self.hooks.subject_trial = None

    def _availability(self) -> Availability:
        return Availability(self.project, self.ledger, self.run.settings)

    @property
    def bookkeeping(self) -> PathSet:
        """The paths that agentkit alone changes in a task's commit."""
        return self.plan.location.bookkeeping

    def load(self, entries: list[Entry]) -> None:
        """Rebuild the history, the budget and the awaiting tasks from the run's entries."""
        self.history.load(entries)
        for entry in entries:
            entrants = self.ledger.entrants_in_same_run(entry)
            for member in (entry, *self.ledger.nested(entry), *entrants):
                self.budget.record(member)
            if self.ledger.held_tests_dispatch(entry):
                self.awaiting.tasks.add(entry.task.id)

    def passed_unlanded(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return those of these tasks that passed and are held, except tests that await code."""
        held = (entry for entry in entries if can_be_built_on(entry) and not entry.is_history)
        return [entry for entry in held if not self.ledger.held_tests_dispatch(entry)]

    def clean(self, text: str) -> str:
        """Mask secrets and remove terminal codes, so that the text is safe to store and show."""
        return self.masker.mask(strip_controls(self.masker.mask(text)))

    def clean_failure(self, failure: Failure) -> Failure:
        message, output = self.clean(failure.message), self.clean(failure.output)
        return replace(failure, message=message, output=output)

    def warn(self, message: str) -> None:
        """Add a warning about the whole run."""
        self.ledger.warn(self.run.id, message)

    def pause(
        self, message: str, order: Callable[[RunOrders], RunOrders] = RunOrders.pause
    ) -> None:
        """Pause the run, with the reason that the user will see."""
        with self.ledger.transaction():
            revision = self.ledger.run(self.run.id).revision + 1
            transitions.order_run(self.ledger, self.run.id, order)
            self.ledger.update_run(self.run.id, message=message, revision=revision)
        self.wake()
