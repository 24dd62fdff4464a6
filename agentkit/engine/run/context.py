"""What all dispatches of a run share."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.escapes import plain
from agentkit.core.lifecycle import RunOrders
from agentkit.core.paths import PathSet
from agentkit.core.states import Failure, TaskState
from agentkit.core.units import seconds
from agentkit.engine.plan.live_plan import LivePlan
from agentkit.engine.project.accounts import credential_names, worker_masker
from agentkit.engine.project.project import Project
from agentkit.engine.run.availability import Availability
from agentkit.engine.run.budget import Budget
from agentkit.engine.run.landing_queue import LandingQueue
from agentkit.engine.run.schedule import is_held_by_request
from agentkit.engine.run.user_work import UserWork
from agentkit.git.checkout.target import Target
from agentkit.git.hooks import branch_view, hook_install
from agentkit.git.hooks.hook_commands import commands_for
from agentkit.git.hooks.users_hooks import RUN_AT_A_LANDING
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger import transitions
from agentkit.ledger.records import Answer, Entry, Run


class SubjectTrial(NamedTuple):
    """What the repository's hooks made of the usual commit subjects, before the first turn."""

    accepted: int | None
    """The place in `subjects.usual_forms` of the first that they accepted."""
    refusal: str | None
    """Their output for the default subject, if they refused it."""


class RunContext:
    def __init__(self, project: Project, run: Run, wake: Callable[[], None]) -> None:
        self.project = project
        self.repo = project.repo
        self.ledger = project.ledger
        self.run = run
        """For its request and its settings. Its state and its orders are the ledger's."""
        self.wake = wake
        """Has the supervisor look again."""
        self.masker = worker_masker(project, run.settings)
        self.credentials = credential_names(run.settings, project.env)
        self.target = Target(self.repo, run.target)
        self.queue = LandingQueue(run.check_jobs)
        self.pool = Pool(self.repo, run.settings.worktree, partial(self.ledger.warn, run.id))
        self.availability = self._availability()
        self.plan = LivePlan(self.repo, self.ledger, run)
        self.budget = Budget(run.request)
        self.user_work = UserWork(project, run, self.clean)

        # Read now, with git's settings, before any worker can change them.
        self.commit_hooks = {name: commands_for(self.repo, name) for name in RUN_AT_A_LANDING}
        self.commit_settings = branch_view.commit_settings(self.repo, run.target)
        self.hooks = hook_install.fingerprint(self.repo)

        self.subject_trial: SubjectTrial | None = None
        self.landed: list[Entry] = []
        self.answers: list[Answer] = []
        self.vetted = run.base
        """The latest tip that is known to hold no commit of a worker's own."""
        self.landed_on: dict[str | None, str] = {}
        """For each commit that this supervisor has landed, the tip that it was put on."""
        self.arrived: set[str] = set()
        """The dispatches named by commits that others have put on the target."""
        self.failing: dict[str, set[str]] = {}
        """For each check, the tasks that have failed it since it last passed."""
        self.reserved: dict[str, str] = {}
        """For each task with a warm agent, the id that its dispatch is to have."""
        self.nested: dict[str, StopSignal] = {}
        """The children and reviewers that are at work."""
        self.stacks: dict[tuple[str, str], str] = {}
        """Commits that hold a held task's work on top of another commit."""
        self.awaiting: set[str] = set()
        """The tasks whose tests await their implementation, and perhaps some that did before."""
        self.last_checked: dict[str, tuple[str | None, int, str | None]] = {}
        """For each task that expects to fail: the tip, the number of held tasks on it, and its
        own snapshot, as they were at its latest check."""

    def take_settings(self, run: Run) -> None:
        """Use the settings that a command has just recorded, for the jobs that start from now."""
        has_changed = run.settings != self.run.settings
        self.run = run
        if has_changed:
            self.masker = worker_masker(self.project, run.settings)
            self.credentials = credential_names(run.settings, self.project.env)
            self.pool.settings = run.settings.worktree
            self.availability = self._availability()
            self.subject_trial = None

    def _availability(self) -> Availability:
        settings = self.run.settings
        here = None if settings.cluster.address else self.project.env
        return Availability(self.ledger, here, seconds(settings.run.max_wait))

    @property
    def bookkeeping(self) -> PathSet:
        """The paths that agentkit alone changes in a task's commit."""
        return self.plan.location.bookkeeping

    def remember(self, entries: list[Entry]) -> None:
        """Learn from the ledger what briefs tell of the run so far."""
        landed = (entry for entry in entries if entry.state is TaskState.LANDED)
        self.landed = sorted(landed, key=lambda entry: entry.ended or 0)
        for entry in (*entries, *(n for e in entries for n in self.ledger.nested(e))):
            self.budget.record(entry.task.id, entry.tokens + entry.live_tokens)
        self.answers = [answer for entry in entries for answer in entry.answers]
        self.awaiting.update(entry.task.id for entry in entries if self.ledger.red_tests(entry))

    def passed_unlanded(self, entries: Iterable[Entry]) -> list[Entry]:
        """Of these tasks, those that --no-land holds, apart from tests that were written first."""
        held = (entry for entry in entries if is_held_by_request(entry) and not entry.is_history)
        return [entry for entry in held if not self.ledger.red_tests(entry)]

    def clean(self, text: str) -> str:
        """A worker's or a command's text, made safe to store and to show."""
        return self.masker.mask(plain(self.masker.mask(text)))

    def clean_failure(self, failure: Failure) -> Failure:
        message, output = self.clean(failure.message), self.clean(failure.output)
        return replace(failure, message=message, output=output)

    def pause(self, message: str) -> None:
        with self.ledger.transaction():
            revision = self.ledger.run(self.run.id).revision + 1
            transitions.give_run(self.ledger, self.run.id, RunOrders.pause)
            self.ledger.update_run(self.run.id, message=message, revision=revision)
        self.wake()
