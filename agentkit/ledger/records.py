"""The records that the ledger stores.

A `Run` has an `Entry` for each of its tasks, and an entry has a `Dispatch` for each attempt. An
`Event` reports a change to any of them. A `Cooldown` belongs to an account. The other classes are
values inside these records.

Records are stored as JSON under their field names, so never rename a field, and give a new field a
default. Times are Unix times in seconds.
"""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from agentkit.core.flags.flag import Evidence
from agentkit.core.judge.edits import TestsChanged
from agentkit.core.kinds import Kind, Mode
from agentkit.core.lifecycle import Orders, RunOrders
from agentkit.core.plan.planning import Planned
from agentkit.core.plan.task import Task
from agentkit.core.race.records import Entrant, Race
from agentkit.core.report.findings import Finding, Verdict
from agentkit.core.report.report import Question
from agentkit.core.request import RunRequest
from agentkit.core.sandbox.use import SandboxUse
from agentkit.core.settings import SandboxSettings, Settings
from agentkit.core.states import Failure, RunState, TaskState

SNAPSHOT_REFS = "refs/agentkit/"
"""This prefix and a dispatch's id name the ref of that dispatch's latest snapshot."""
SALVAGED_REFS = f"{SNAPSHOT_REFS}salvaged/"
"""The prefix of the refs that save files which were found in a slot and are in no snapshot."""
KEPT_REFS = f"{SNAPSHOT_REFS}aside/kept/"
"""The prefix of the refs that save what a worker left in its own stash, branches or tags."""
BEFORE_REFS = f"{SNAPSHOT_REFS}before/"
"""This prefix and a dispatch's id name the ref of the user's files before a direct edit."""
_REVIEW_SCOPE = "/reviews/"
"""The prefix of a review's scope. It starts with a slash, which no plan's path does."""


Baseline = Literal["green", "red"]


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The base of all records. A field that has its default value is not stored."""


class Run(Record, frozen=True, kw_only=True):
    """One batch of tasks that the user started, with the settings that it uses."""

    id: str
    started: float
    request: RunRequest
    """The arguments and flags of the command that started the run."""
    settings: Settings
    brief: str
    """The brief's template. It and `settings` are read again when the user continues the run."""
    checkout: str
    """The checkout that the run was started from, as `Repository.to_stored_path` writes it."""
    plan: str | None
    """The plan's path from the checkout's root. None for a run of a prompt."""
    slug: str
    """The plan's short name, as in `SLUG:TASK`."""
    target: str
    """The branch that tasks land on."""
    base: str
    """The target's tip when the run began."""
    provider: str | None
    """The provider for tasks that name none."""
    branch: str | None = None
    """The checkout's branch at the start. On another branch, the plan's file is another plan."""
    checkout_base: str | None = None
    """The checkout's commit at the start. It differs from `base` only with `--onto`."""
    plan_format: str = ""
    plan_digest: str | None = None
    """A digest of the plan at the start. None makes the supervisor read the plan again."""
    named: tuple[str, ...] = ()
    """The ids of the tasks that were asked for by name."""
    named_keys: frozenset[str] = frozenset()
    """The keys of the named tasks, and of all their subtasks."""
    close_command: str | None = None
    """For a plan that agentkit never writes, the command that closes landed tasks."""
    kind: Kind = Kind()
    """The run's kind, with the mode that the user asked for."""
    context: tuple[str, ...] = ()
    """The documents given with `--context`, as paths from the checkout's root."""
    children: tuple[str, ...] = ()
    """The ids of the runs that name this one as their parent."""
    may_detect_checks: bool = False
    """Whether checks may still be detected, because no settings file or detection has set any."""
    has_detected_setup: bool = False
    """Whether `worktree.setup` comes from detection and not from a settings file."""

    state: RunState = RunState.RUNNING
    supervisor: int | None = None
    """The supervisor's process id."""
    epoch: int = 0
    """Increases for each new supervisor. A supervisor that finds a later epoch exits."""
    revision: int = 0
    """Increases when a command changes the run, so that no supervisor exits without seeing it."""
    orders: RunOrders = RunOrders()
    """The user's orders for the whole run, such as pause or cancel."""
    message: str | None = None
    """Why the run is paused or has stopped, for the user."""
    warnings: tuple[str, ...] = ()
    baseline: Baseline | None = None
    """How the checks ended on the untouched tip. None if that is not known."""
    flaky: tuple[str, ...] = ()
    """The checks that have both passed and failed on the same files, masked."""
    ended: float | None = None

    @property
    def mode(self) -> Mode:
        return self.kind.mode

    @property
    def jobs(self) -> int:
        """How many workers may run at once."""
        return self.request.jobs or self.settings.run.jobs

    @property
    def check_jobs(self) -> int:
        """How many tasks may be checked at once."""
        return self.settings.run.check_jobs or self.jobs

    @property
    def checks(self) -> tuple[str, ...]:
        """The checks for every task. A task may add its own."""
        return self.request.checks or self.settings.run.checks

    @property
    def reserve_tokens(self) -> int | None:
        return self.request.reserve_tokens or self.settings.run.reserve_tokens

    @property
    def budget_tokens(self) -> int | None:
        return self.request.budget_tokens or self.settings.run.budget_tokens

    @property
    def budget_usd(self) -> float | None:
        return self.request.budget_usd or self.settings.run.budget_usd

    @property
    def notify(self) -> str | None:
        """The user's command that is told of questions, and of the run's end."""
        return self.request.notify or self.settings.run.notify

    @property
    def lands(self) -> bool:
        """Whether work that passes its checks lands. If not, the work is held."""
        return self.request.land and self.kind.land

    @property
    def redoes(self) -> bool:
        """Whether the run also dispatches tasks that are already done."""
        return self.request.again or self.mode is Mode.REVIEW

    @property
    def scope(self) -> str:
        """The plan's path, as a part of the key of each task's current record.

        Runs with the same scope continue each other's tasks. Reviews have a separate scope, because
        a review is not an attempt at its task.
        """
        return self.scope_at(self.plan)

    def scope_at(self, plan: str | None) -> str:
        """Return the scope that this run would have if its plan were at the path `plan`."""
        prefix = _REVIEW_SCOPE if self.mode is Mode.REVIEW else ""
        return prefix + (plan or "")


class FailedAttempt(Record, frozen=True, kw_only=True):
    """A dispatch that failed."""

    dispatch: str
    number: int
    failure: Failure
    others: tuple[Failure, ...] = ()
    """In a race, how the other entrants failed."""
    is_retried: bool = False
    """Whether the task went back in line for another attempt, and did not end as failed."""


class Answer(Record, frozen=True, kw_only=True):
    """The user's answer to a worker's question."""

    question: Question
    text: str
    is_automatic: bool = False
    """Whether `run.on_question` took the worker's recommendation, because nobody answered."""


class Origin(Record, frozen=True, kw_only=True):
    """Why a nested task exists: a worker spawned it, or it reviews a worker's snapshot."""

    dispatch: str
    """The id of the parent dispatch."""
    reviews: str | None = None
    """For a reviewer, the snapshot that it reviews."""
    reviews_tests: bool = False
    """Whether a reviewer is asked about edits to the judge, and not about the whole change."""
    choices: tuple[str, ...] = ()
    """For a race's judge, the letters of the changes that it chooses among."""
    reserve: int | None = None
    """For a child, the tokens that it may use."""
    nonce: str | None = None
    """Identifies the spawn request, so that a request that is seen twice starts only one child."""


class Entry(Record, frozen=True, kw_only=True):
    """A task's record in one run.

    For each target, scope and task key, at most one entry is current. The others are history.
    """

    run: str
    """The id of the run that owns the task, or once owned it."""
    task: Task
    target: str
    """The branch that the task lands on."""
    scope: str
    """Identifies the task's plan. See `Run.scope`."""
    inbox: str
    """The name of the folder with the task's messages. A run that takes the task over keeps it."""
    position: int = 0
    """The task's place in the plan. A task that was added later may come before others."""
    state: TaskState = TaskState.WAITING
    """Changes only in `agentkit.ledger.transitions`."""
    dispatches: tuple[str, ...] = ()
    """The ids of the task's dispatches, oldest first, including those of earlier runs."""
    attempts: int = 0
    """The number of the latest attempt."""
    spent: int = 0
    """How many failures in this run count against the limit on attempts."""
    conflicts: int = 0
    """How many attempts ended in a merge conflict. These have a separate limit."""
    conflict_paths: tuple[str, ...] = ()
    """The paths of those conflicts. The scheduler counts them as the task's own."""
    failures: tuple[FailedAttempt, ...] = ()
    """All failed attempts, oldest first."""
    failure: Failure | None = None
    """The failure that ended the task. None while it is being retried."""
    reason: str | None = None
    """A short code for why the task is in its state, such as `retry` or `discarded`."""
    message: str | None = None
    """The same for people to read."""
    commit: str | None = None
    """The commit that the task landed as."""
    branch: str | None = None
    """The branch with the task's work, if that has not landed."""
    before: str | None = None
    """In direct mode, the commit with the user's files from before the worker's edits."""
    summary: str | None = None
    """The summary from the worker's report."""
    artifacts: tuple[str, ...] = ()
    """What the worker's report lists as its results, such as files or links."""
    story_complete_reason: str | None = None
    """The worker's reason why its story is, or is not, complete."""
    findings: tuple[Finding, ...] = ()
    """What a review found."""
    planned: Planned | None = None
    """The plan that a planner wrote."""
    paths: tuple[str, ...] = ()
    """The paths that the work changes. A very long list is cut short."""
    undeclared: tuple[str, ...] = ()
    """The changed paths that are outside the files that the task names."""
    missed_files: bool = False
    """Whether the task names its files, and its worker changed only other files."""
    tests_changed: TestsChanged | None = None
    """Set if the latest checks passed only by the task's own edits to the judge. It is masked."""
    ci_changed: tuple[str, ...] = ()
    """The CI workflows that the work changes."""
    evidence: Evidence = {}
    """The evidence for the other flags that the work's diff decides. It is masked."""
    denied_tools: tuple[str, ...] = ()
    """The latest tool calls that the task's workers were denied. They are masked."""
    unchanged: bool = False
    """Whether the worker reported that nothing needed changing, and the gates found no change."""
    questions: tuple[Question, ...] = ()
    """The worker's questions that the user has not answered yet."""
    notified: bool = False
    """Whether the `--notify` command has been told of `questions`."""
    answers: tuple[Answer, ...] = ()
    tokens: int = 0
    """The tokens that finished turns have used."""
    estimated: bool = False
    """Whether some of `tokens` are an estimate, because the provider did not report them."""
    live_tokens: int = 0
    """The tokens of the turn in progress, which are not in `tokens` yet."""
    cost: float | None = None
    live_cost: float = 0
    """The cost of the turn in progress, which is not in `cost` yet."""
    action: str | None = None
    """What the active task is doing now, for the user."""
    started: float | None = None
    ended: float | None = None

    orders: Orders = Orders()
    """The user's orders for this task, such as pause or `--no-land`."""
    retry: bool = True
    """Whether a failed attempt may be followed by another."""
    approved: bool = False
    """Whether the user has asked to land exactly this work, including any changes to git hooks."""
    accepted: bool = False
    """Whether the user has accepted this work in a review. Another turn or a failure ends that."""
    fresh: bool = False
    """Whether the next dispatch starts without the work of earlier ones."""
    is_history: bool = False
    """Whether the run only found the task already done, or has stopped owning it."""
    moved_to: str | None = None
    """The id of the later run that took over the task and its work."""
    nested: tuple[str, ...] = ()
    """The ids of the task's children and reviewers. Each id names both a task and a dispatch."""
    origin: Origin | None = None
    """Set only for a child or a reviewer."""
    race: Race | None = None
    """The race that the task's latest attempt is, or that its work comes from."""
    entrants: tuple[str, ...] = ()
    """The ids of the entrants' entries, of all the task's races."""
    entrant: Entrant | None = None
    """Set only for an entrant."""
    has_late_checks: bool = False
    """Whether checks were detected for this task after the run had started with none."""
    had_last_turn: bool = False
    """Whether the task has had the one extra turn that a run allows for tests that still fail."""
    carried: bool = False
    """Whether the run took the task over unasked, because its tests await an implementation."""

    @property
    def dispatch(self) -> str | None:
        """The id of the latest dispatch."""
        return self.dispatches[-1] if self.dispatches else None

    @property
    def is_nested(self) -> bool:
        """Whether this is a child, a reviewer or an entrant, and not a task of the user's."""
        return bool(self.origin or self.entrant)

    @property
    def is_racing(self) -> bool:
        """Whether the task's latest attempt is a race in which no entrant is chosen yet."""
        return self.race is not None and self.race.is_open

    @property
    def is_accepted(self) -> bool:
        """Whether the work is accepted. Held work that was accepted counts once it has landed."""
        return self.accepted and self.state.succeeded

    @property
    def has_own_work(self) -> bool:
        """Whether the entry has work that has not landed, and that no later run has taken over."""
        return bool(self.dispatches) and not self.moved_to and self.state is not TaskState.LANDED


class Step(StrEnum):
    """What a dispatch does next. A step is recorded before it is taken, and is safe to repeat."""

    PREPARE = "prepare"
    WORK = "work"
    LAND = "land"
    ENDED = "ended"


class CheckResult(Record, frozen=True, kw_only=True):
    """How one check ended."""

    command: str
    exit_code: int
    seconds: float


class CheckFailure(Record, frozen=True, kw_only=True):
    """A check that failed a dispatch's work."""

    command: str
    """The check, masked."""
    tree: str | None
    """The merged tree that it failed on. None for work that is not meant to land."""


class TargetMove(Record, frozen=True, kw_only=True):
    """A move of the target from `parent` to `commit`, recorded before it is made."""

    parent: str
    commit: str
    tick_in_place: bool
    """Whether the plan is ticked in the user's working tree instead of in the commit."""


class RestingState(Record, frozen=True, kw_only=True):
    """A state that a task is about to be left in, with `Entry.reason` and `Entry.message`."""

    state: TaskState
    reason: str | None
    message: str | None


class ReviewResult(Record, frozen=True, kw_only=True):
    """A reviewer's verdict on a snapshot."""

    snapshot: str
    dispatch: str
    """The id of the reviewer's dispatch."""
    provider: str
    model: str | None
    verdict: Verdict
    summary: str


class OldJudgeFailure(Record, frozen=True, kw_only=True):
    """A snapshot passes its checks, but fails one with the judge as the target has it."""

    snapshot: str
    target: str
    """The commit that had the judge."""
    tree: str
    """The snapshot merged with that commit."""
    changed: TestsChanged
    failure: Failure
    """How the check failed, masked."""
    review: ReviewResult | None = None
    """The approval, if a reviewer accepted the edits."""


class HeldTests(Record, frozen=True, kw_only=True):
    """A copy of some fields of a `Dispatch`, from the time when its tests were held."""

    tip: str | None
    base: str
    snapshot: str
    summary: str | None
    opinion: ReviewResult | None
    red: Failure


class Dispatch(Record, frozen=True, kw_only=True):
    """One attempt at one task, with all that a new supervisor needs to continue it."""

    id: str
    run: str
    task: str
    attempt: int
    """The attempt's number, from 1."""
    provider: str
    model: str | None
    effort: str | None
    started: float
    account: str | None = None
    """The account's name. None for the provider's default home."""
    model_source: str = "default"
    """What chose the model: race, flag, task, account, provider, run or default."""
    earlier: str | None = None
    """The id of the dispatch whose work this one starts from."""
    lineup: tuple[str, ...] = ()
    """Set if the dispatch stands for a race. It then has no turns, and stays at its first step."""
    entered_as: str | None = None
    """The item of a lineup that chose the provider and the model, if one did."""

    step: Step = Step.PREPARE
    slot: str | None = None
    """The slot that the dispatch last used. Only the pool knows whether it still holds the slot."""
    tip: str | None = None
    """The target's tip when the slot was prepared."""
    base: str | None = None
    """The commit that the work starts from: `tip`, plus the work of held tasks that it needs."""
    snapshot: str | None = None
    """The latest commit of the worker's files."""
    branch: str | None = None
    """The branch that keeps the work if it does not land."""
    branch_at: str | None = None
    """Where agentkit last saw `branch`. If it is elsewhere now, the user has added commits."""
    branch_to: str | None = None
    """The commit that agentkit last began to move `branch` to. A crash may leave it there."""
    conflicts: tuple[str, ...] = ()
    """The paths that got conflict markers when the earlier work was put into the slot."""
    given: str | None = None
    """The tree that a read-only worker was given, and must leave unchanged."""

    turn: int = 0
    """The number of the latest turn. 0 before the first."""
    session: str | None = None
    """The provider's id for the conversation, with which a later turn resumes it."""
    taken_over_at: int | None = None
    """The number of the turn that `attach` has moved into a window."""
    idle_since: float | None = None
    """When the worker last wrote output. A session that is idle for long is compacted."""
    says: str | None = None
    """The next prompt for a worker that already has its brief. Kept until a turn with it ends."""
    history: tuple[str, ...] = ()
    """The prompts of later turns, to repeat to a worker that cannot resume its session."""
    repairs: int = 0
    """How many times in a row the worker has been asked to fix its answer."""
    interruptions: int = 0
    """How many turns were cut short without agentkit having stopped them."""
    limited_since: float | None = None
    """When a limit or an outage last made the account cool down. None after a turn that ended."""
    was_rebased: bool = False
    """Whether the work has moved to a newer tip since then, which the worker must be told."""
    carried_tree: str | None = None
    """The earlier attempt's work on this base, if it has conflicts, as the worker was given it."""
    lone_outages: int = 0
    """How many turns in a row met a server error while the account served other tasks."""
    staged: str | None = None
    """In direct mode, a digest of the user's index before the turn."""
    tampered: tuple[str, ...] = ()
    """Codes for what the worker changed outside its task, such as `outside-write`."""
    sandbox: SandboxUse | None = None
    """The weakest sandbox that a turn or a check has had."""
    denied_under: SandboxSettings | None = None
    """The settings under which the sandbox failed the finished work, if it did."""
    denied_text_hash: str | None = None
    """The hash of the task's text at that time."""
    hook_skipped: bool = False
    """Whether the provider failed to run agentkit's hook during a turn."""
    told: tuple[int, ...] = ()
    """The numbers of the messages that the worker has read, since it ended a turn after them."""
    own_commits: tuple[str, ...] = ()
    """The commits that the worker made itself."""
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0
    """How long its finished turns took."""
    session_tokens: int = 0
    """The part of `tokens` that the current session has used."""
    session_cost: float | None = None
    """The part of `cost` that the current session has used."""
    measured: bool = False
    """Whether the provider reported all of `tokens`, so that none are estimated."""

    summary: str | None = None
    """The summary from the worker's report."""
    unchanged: bool = False
    """Whether the worker reported that nothing needed changing."""
    expect_fail: bool = False
    """Whether the worker reported that its tests fail until a later task implements the code."""
    subject: str | None = None
    """The commit subject that the worker's report proposes."""
    given_tests: tuple[str, ...] = ()
    """The held tests in `base`, as one line of the brief for each task that wrote some."""
    handed_to: tuple[str, ...] = ()
    """The keys of the held tasks that received this dispatch's edits to their tests."""
    red: Failure | None = None
    """Why the dispatch's tests cannot land yet. Set while they await their implementation."""
    before_last_turn: HeldTests | None = None
    """The fields to restore if the extra turn does not make the tests pass."""
    verdict: Verdict | None = None
    """In a reviewer's dispatch, the verdict that it gave."""
    winner: str | None = None
    """In the dispatch of a race's judge, the letter of the change that it chose."""
    opinion: ReviewResult | None = None
    """A reviewer's verdict on this dispatch's work."""
    old_judge: OldJudgeFailure | None = None
    reported_markers: tuple[str, ...] = ()
    """The digests of the lines marked `allow-secret` that the task was held for."""
    approved_markers: tuple[str, ...] = ()
    """Those of `reported_markers` that the user has approved by naming the task in `land`."""
    users_markers: tuple[str, ...] = ()
    """The digests of the lines marked `allow-secret` that the user committed on `branch`."""
    checks: tuple[CheckResult, ...] = ()
    """The results of the latest round of checks."""
    failed_check: CheckFailure | None = None
    """The check that failed last. None once all checks have passed."""
    flaky: tuple[str, ...] = ()
    """The checks that have both passed and failed with this work, masked."""
    blame: Literal["task", "tip"] | None = None
    """Whose fault it is that a check or `setup` failed the task for good, once that is known."""
    blamed_text_hash: str | None = None
    """The hash of the task's text when the tip was blamed."""
    resting: RestingState | None = None
    """The state to leave the task in. Set until the ledger has that state, in case of a crash."""
    move: TargetMove | None = None
    commit: str | None = None
    """The commit that the work landed as."""
    stale: bool = False
    """Whether a later dispatch superseded this one. Its work is kept, and never lands."""
    failure: Failure | None = None
    ended: float | None = None

    @property
    def current_old_judge(self) -> OldJudgeFailure | None:
        """The old judge's failure, unless the work has changed since."""
        known = self.old_judge
        return known if known and known.snapshot == self.snapshot else None


class Cooldown(Record, frozen=True, kw_only=True):
    """An account's rate limit or outage, which all runs respect."""

    seen: float = 0
    """When a worker last met it."""
    until: float = 0
    """When the account may be used again."""
    strikes: int = 0
    """How many times in a row a worker met it. Each one doubles the back-off."""
    outage: str | None = None
    """For an outage, the provider's error, masked. None for a rate limit."""


class Event(Record, frozen=True, kw_only=True):
    """Something that happened in a run. Commands such as `wait` follow a run by its events."""

    time: float
    run: str
    type: str
    """One of run, task, owner, order, turn, check, message, verdict and warning."""
    seq: int = 0
    """The event's sequence number, which increases across all runs."""
    task: str | None = None
    dispatch: str | None = None
    state: str | None = None
    reason: str | None = None
    """In a `task` event, the code for why the task is in its state."""
    message: str | None = None
    slot: str | None = None
