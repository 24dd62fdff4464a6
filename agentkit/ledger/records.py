"""The ledger's records. Each is stored as JSON, so a new field needs only a default."""

from enum import StrEnum

from msgspec import Struct

from agentkit.core.kinds import Kind, Mode
from agentkit.core.lifecycle import Orders, RunOrders
from agentkit.core.plan.task import Task
from agentkit.core.report.findings import Finding, Verdict
from agentkit.core.report.report import Question
from agentkit.core.request import RunRequest
from agentkit.core.settings import Settings
from agentkit.core.states import Failure, RunState, TaskState

SNAPSHOTS = "refs/agentkit/"
"""With a dispatch's id, the ref that has its latest snapshot."""
SALVAGED = f"{SNAPSHOTS}salvaged/"
"""Where files go that were found in a slot, and that no snapshot has."""
BEFORE = f"{SNAPSHOTS}before/"
"""With a dispatch's id, the ref that has the user's files as they were before it edited them."""
_REVIEWS = "/reviews/"
"""No plan's path starts so."""


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class Run(Record, frozen=True, kw_only=True):
    id: str
    started: float
    request: RunRequest
    settings: Settings
    brief: str
    """The brief's template. It and the settings are read again when the user continues the run."""
    checkout: str
    plan: str | None
    slug: str
    target: str
    base: str
    """The target's tip when the run began."""
    provider: str | None
    """For tasks that name none."""
    branch: str | None = None
    """The checkout's at the start. On another, the plan's file is another plan."""
    checkout_base: str | None = None
    """The checkout's commit at the start. It differs from `base` only with `--onto`."""
    plan_format: str = ""
    plan_digest: str | None = None
    named: tuple[str, ...] = ()
    """The ids of the tasks that were asked for by name."""
    named_keys: frozenset[str] = frozenset()
    """The keys of those tasks, and of all their subtasks."""
    close_command: str | None = None
    kind: Kind = Kind()
    """With the mode that was asked for."""
    context: tuple[str, ...] = ()
    """The request's, from the checkout's root."""
    children: tuple[str, ...] = ()
    """The runs that name this one as their parent."""
    may_detect_checks: bool = False
    """No settings file sets checks, and none was detected at the start."""
    has_detected_setup: bool = False
    """`worktree.setup` comes from detection, not from a settings file."""

    state: RunState = RunState.RUNNING
    supervisor: int | None = None
    epoch: int = 0
    """Counts supervisors. One that starts late, and finds a later epoch, leaves."""
    revision: int = 0
    """Counts changes made from outside, so that a supervisor never exits with one unseen."""
    orders: RunOrders = RunOrders()
    message: str | None = None
    warnings: tuple[str, ...] = ()
    ended: float | None = None

    @property
    def mode(self) -> Mode:
        return self.kind.mode

    @property
    def jobs(self) -> int:
        return self.request.jobs or self.settings.run.jobs

    @property
    def check_jobs(self) -> int:
        return self.settings.run.check_jobs or self.jobs

    @property
    def checks(self) -> tuple[str, ...]:
        """Those for every task. A task may add its own."""
        return self.request.checks or self.settings.run.checks

    @property
    def lands(self) -> bool:
        """False where work that has passed is to be held."""
        return self.request.land and self.kind.land

    @property
    def redoes(self) -> bool:
        """Whether tasks that are done are dispatched too."""
        return self.request.again or self.mode is Mode.REVIEW

    @property
    def scope(self) -> str:
        """Runs of one scope continue each other's tasks. A review is no attempt at its task."""
        return self.scope_at(self.plan)

    def scope_at(self, plan: str | None) -> str:
        """The scope that this run would have with its plan at another path."""
        return f"{_REVIEWS if self.mode is Mode.REVIEW else ''}{plan or ''}"


class Attempt(Record, frozen=True, kw_only=True):
    """A dispatch that failed."""

    dispatch: str
    number: int
    failure: Failure


class Answer(Record, frozen=True, kw_only=True):
    question: Question
    text: str


class Origin(Record, frozen=True, kw_only=True):
    """Why a nested task exists: a worker spawned it, or it is a second opinion."""

    dispatch: str
    """The one that it works for."""
    reviews: str | None = None
    """The snapshot that it gives an opinion of."""
    reserve: int | None = None
    nonce: str | None = None
    """Names the request, so that one seen twice starts one child."""


class Entry(Record, frozen=True, kw_only=True):
    """A task's record. The target, the scope and the task's key have one current record."""

    run: str
    """The run that owns the task, or did."""
    task: Task
    target: str
    scope: str
    """Its plan, as `Run.scope` has it."""
    inbox: str
    """The folder of its messages, which a run that takes the task over inherits."""
    position: int = 0
    """In the plan, where a task that was added later may come before others."""
    state: TaskState = TaskState.WAITING
    dispatches: tuple[str, ...] = ()
    """Oldest first, those of the runs that this one continues included."""
    attempts: int = 0
    spent: int = 0
    """Failures in this run that count against its attempts."""
    conflicts: int = 0
    failures: tuple[Attempt, ...] = ()
    failure: Failure | None = None
    reason: str | None = None
    message: str | None = None
    commit: str | None = None
    branch: str | None = None
    before: str | None = None
    """In direct mode, the commit with the user's files as they were."""
    summary: str | None = None
    findings: tuple[Finding, ...] = ()
    paths: tuple[str, ...] = ()
    undeclared: tuple[str, ...] = ()
    missed_files: bool = False
    """The task names its files, and its worker changed only other ones."""
    unchanged: bool = False
    """Its worker reported that nothing needed changing, and the gates found no change."""
    questions: tuple[Question, ...] = ()
    notified: bool = False
    """Whether --notify has been told of these questions."""
    answers: tuple[Answer, ...] = ()
    tokens: int = 0
    estimated: bool = False
    """Some of the tokens were not reported by the provider."""
    live_tokens: int = 0
    """Those of the turn under way, which `tokens` does not have yet."""
    cost: float | None = None
    action: str | None = None
    started: float | None = None
    ended: float | None = None

    orders: Orders = Orders()
    retry: bool = True
    approved: bool = False
    """The user has asked to land this very work, changes to git hooks and all."""
    fresh: bool = False
    """The next dispatch starts without the earlier ones' work."""
    is_history: bool = False
    """Its run only found the task done, or no longer owns it."""
    moved_to: str | None = None
    """The later run that took the task over, with its work."""
    nested: tuple[str, ...] = ()
    """The children and reviewers of its dispatches. Each has one id, as a task and a dispatch."""
    origin: Origin | None = None
    has_late_checks: bool = False
    """Checks were detected for it after the run had started with none."""
    had_last_turn: bool = False
    """It has had this run's one further turn for tests that still fail."""
    carried: bool = False
    """The run was not asked for it, and took it over because its tests await an implementation."""

    @property
    def dispatch(self) -> str | None:
        return self.dispatches[-1] if self.dispatches else None

    @property
    def has_own_work(self) -> bool:
        """Whether it has unlanded work that no later run has taken over."""
        return bool(self.dispatches) and not self.moved_to and self.state is not TaskState.LANDED


class Step(StrEnum):
    """What a dispatch does next. It is recorded before it is done, and can be done twice."""

    PREPARE = "prepare"
    WORK = "work"
    LAND = "land"
    ENDED = "ended"


class CheckResult(Record, frozen=True, kw_only=True):
    command: str
    exit_code: int
    seconds: float


class Move(Record, frozen=True, kw_only=True):
    """The intent to move the target."""

    parent: str
    commit: str
    tick_in_place: bool


class Rest(Record, frozen=True, kw_only=True):
    """The intent to leave a task in some state."""

    state: TaskState
    reason: str | None
    message: str | None


class Opinion(Record, frozen=True, kw_only=True):
    """What a second agent made of a snapshot."""

    snapshot: str
    dispatch: str
    provider: str
    model: str | None
    verdict: Verdict
    summary: str


class HeldTests(Record, frozen=True, kw_only=True):
    """Fields of a dispatch as they were while its tests were held."""

    tip: str | None
    base: str
    snapshot: str
    summary: str | None
    opinion: Opinion | None
    red: Failure


class Dispatch(Record, frozen=True, kw_only=True):
    id: str
    run: str
    task: str
    attempt: int
    provider: str
    model: str | None
    effort: str | None
    started: float
    account: str | None = None
    model_source: str = "default"
    earlier: str | None = None
    """The dispatch whose work this one starts from."""

    step: Step = Step.PREPARE
    slot: str | None = None
    """The slot that it last had. Whether it still does is the pool's to say."""
    tip: str | None = None
    base: str | None = None
    """`tip`, with the work of any held tasks that this one waits for."""
    snapshot: str | None = None
    branch: str | None = None
    branch_at: str | None = None
    """Where agentkit last saw `branch`. If it is elsewhere now, the user has added to it."""
    branch_to: str | None = None
    """Where agentkit last set out to move `branch`. After a crash, it may be there too."""
    conflicts: tuple[str, ...] = ()
    """Where the earlier work was laid out with markers."""
    given: str | None = None
    """The tree that a read-only worker was given, and must leave as it is."""

    turn: int = 0
    session: str | None = None
    taken_over_at: int | None = None
    """The turn that `attach` has put in a window."""
    idle_since: float | None = None
    says: str | None = None
    """What a worker that has its brief is told next, until it has ended a turn after that."""
    history: tuple[str, ...] = ()
    """What later turns were told, for a worker that cannot resume its session."""
    repaired: bool = False
    interruptions: int = 0
    limited_since: float | None = None
    """When the present spell of rate limits began."""
    stash: tuple[str, ...] = ()
    config: str | None = None
    """A digest of git's settings before the turn."""
    staged: str | None = None
    """In direct mode, a digest of the user's index before the turn."""
    tampered: tuple[str, ...] = ()
    hook_skipped: bool = False
    told: tuple[int, ...] = ()
    """The messages that the worker is known to have read: it ended a turn after them."""
    own_commits: tuple[str, ...] = ()
    tokens: int = 0
    cost: float | None = None
    session_tokens: int = 0
    session_cost: float | None = None
    measured: bool = False

    summary: str | None = None
    unchanged: bool = False
    expect_fail: bool = False
    subject: str | None = None
    """These three are as the worker's report has them."""
    given_tests: tuple[str, ...] = ()
    """The held tests in its base, as a line of the brief for each task that wrote some."""
    handed_to: tuple[str, ...] = ()
    """The keys of the held tasks that were given its edits to their tests."""
    red: Failure | None = None
    """Why its tests cannot land yet. Set for as long as they await their implementation."""
    before_last_turn: HeldTests | None = None
    """What to go back to if the last turn does not make its tests pass."""
    verdict: Verdict | None = None
    """A reviewer's own."""
    opinion: Opinion | None = None
    reported_markers: tuple[str, ...] = ()
    """The digests of the lines with `allow-secret` that it was held for."""
    approved_markers: tuple[str, ...] = ()
    """Those of them that the user has approved, by naming the task in `land`."""
    users_markers: tuple[str, ...] = ()
    """The digests of such lines that the user committed on its branch."""
    checks: tuple[CheckResult, ...] = ()
    resting: Rest | None = None
    move: Move | None = None
    commit: str | None = None
    stale: bool = False
    """It was superseded. Its work is kept, and never lands."""
    failure: Failure | None = None
    ended: float | None = None


class Cooldown(Record, frozen=True, kw_only=True):
    """An account's rate limit, which all runs respect."""

    seen: float = 0
    until: float = 0
    strikes: int = 0


class Event(Record, frozen=True, kw_only=True):
    time: float
    run: str
    type: str
    """run, task, owner, order, turn, check, message, verdict or warning."""
    seq: int = 0
    task: str | None = None
    dispatch: str | None = None
    state: str | None = None
    message: str | None = None
    slot: str | None = None
