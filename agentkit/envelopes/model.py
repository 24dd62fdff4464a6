"""The types of the two envelopes, in DoFlow's formats. Every key is written, even if null.

The exceptions are `testsChanged`, `ciChanged` and `race`, which only some tasks have.
Fields such as `outcome` are plain strings, because DoFlow's values vary between its versions.
The class docstrings are published as the descriptions in docs/schemas/.
"""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from agentkit.core.plan.task import Task
from agentkit.core.sandbox.use import SandboxUse

Kind = Literal["handoff", "result"]
_OPTIONAL_KEYS = ("agentkit", "unchanged", "sandbox", "testsChanged", "ciChanged", "race")
"""DoFlow's own envelopes lack `agentkit`, and those of older versions lack the others."""


class Part(Struct, frozen=True, kw_only=True, rename="camel"):
    """The base class of every object in an envelope. Its JSON keys are in camelCase."""


class Digests(Part, frozen=True):
    """SHA-256 digests of a change. `tree` covers paths, modes and blobs; `lines` covers text."""

    tree: str
    lines: str


class PastFailure(Part, frozen=True):
    """Why an earlier attempt failed."""

    attempt: int
    kind: str = field(name="class")
    message: str


class Review(Part, frozen=True, kw_only=True):
    """The reviewer's second opinion. Its earlier objections are listed in `failures`."""

    provider: str
    model: str | None = None
    verdict: str
    summary: str = ""


class EditedPath(Part, frozen=True):
    """A test, fixture, runner setting or script. `change` is added, changed or removed."""

    path: str
    change: str


class ChangedTests(Part, frozen=True, kw_only=True):
    """Test edits that the checks need to pass. `total` counts them; `edits` may be cut short.

    `check` is the id in `evidence` of the check that fails without them. `acceptedBy` is plan,
    reviewer or user, and `review` is the reviewer's approval.
    """

    edits: tuple[EditedPath, ...]
    total: int
    check: str | None = None
    accepted_by: str | None = None
    review: Review | None = None


class ChangedWorkflows(Part, frozen=True, kw_only=True):
    """The CI workflows that the task changed. `total` counts them; `paths` may be cut short."""

    paths: tuple[str, ...]
    total: int


class RaceEntrant(Part, frozen=True, kw_only=True):
    """One entrant. `outcome` is won, passed, held, failed, blocked, asked or unfinished."""

    number: int
    provider: str
    model: str | None = None
    outcome: str
    failure_class: str | None = None


class Race(Part, frozen=True, kw_only=True):
    """The race that the work won. `chosenBy` is checks, judge, tests, size or user."""

    entrants: tuple[RaceEntrant, ...]
    winner: int
    chosen_by: str
    reason: str


class Extension(Part, frozen=True, kw_only=True):
    """The keys that agentkit adds to DoFlow's format: at most 4 KB, with the last five failures."""

    version: int = 1
    plan: str | None = None
    task_key: str = ""
    task_hash: str | None = None
    provider: str | None = None
    model: str | None = None
    landed_on: str | None = None
    failures: tuple[PastFailure, ...] = ()
    messages: int = 0
    review: Review | None = None
    digests: Digests | None = None
    unchanged: bool = False
    """In a result: the worker reported that nothing needed changing."""
    sandbox: SandboxUse | None = None
    """In a result: the weakest sandbox that the attempt's turns and checks had."""
    tests_changed: ChangedTests | UnsetType = UNSET
    """In a result: the task changed what the tests expect."""
    ci_changed: ChangedWorkflows | UnsetType = UNSET
    """In a result: the task changed CI workflows."""
    race: Race | UnsetType = UNSET
    """In a result: the work won a race."""


class Overflow(Part, frozen=True):
    """A list that was cut after its first `kept` items. The file at `pointer` has the rest."""

    list: str
    pointer: str
    total: int
    kept: int


class HandoffTask(Part, frozen=True, kw_only=True):
    id: str
    phase: str | None = None
    owner: str | None = None
    text: str = ""
    files: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()


class Acceptance(Part, frozen=True):
    id: str
    source: str | None = None


class Source(Part, frozen=True):
    path: str
    sha256: str | None = None


class Delta(Part, frozen=True):
    path: str
    change: str
    dispatch_id: str | None = None


class Deltas(Part, frozen=True):
    """The changes since the run began that bear on the task, and the latest others."""

    run_base: str | None = None
    attempt_base: str | None = None
    changes: tuple[Delta, ...] = ()


class Attempts(Part, frozen=True):
    used: int = 1
    limit: int | None = None


class Budget(Part, frozen=True):
    reserve_tokens: int | None = None
    attempt_seconds: int | None = None
    attempts: Attempts = Attempts()


class Grant(Part, frozen=True):
    """The limits on the child tasks that the worker may start."""

    depth: int
    children: int
    tokens: int | None = None


class Worktree(Part, frozen=True):
    path: str | None = None
    branch: str | None = None
    base: str | None = None


class Reporting(Part, frozen=True):
    """How the worker's report is read, and where the worker requests child tasks."""

    parser: str | None = None
    spawn: str | None = None


class Handoff(Part, frozen=True, kw_only=True):
    """What a worker was asked to do."""

    schema: Literal["doflow-handoff-v1"] = "doflow-handoff-v1"
    dispatch_id: str
    dispatch_run_id: str | None = None
    slug: str | None = None
    mode: str = "subagent"
    task: HandoffTask
    constraints: tuple[str, ...] = ()
    acceptance: tuple[Acceptance, ...] = ()
    sources: tuple[Source, ...] = ()
    deltas: Deltas = Deltas()
    budget: Budget = Budget()
    grant: Grant | None = None
    worktree: Worktree = Worktree()
    report: Reporting = Reporting()
    overflow: tuple[Overflow, ...] = ()
    agentkit: Extension = Extension()


class ChangedPath(Part, frozen=True):
    """A changed path. `change` is git's status letter; `from` is the source of a rename or copy."""

    path: str
    change: str
    source: str | None = field(default=None, name="from")


class Evidence(Part, frozen=True, kw_only=True):
    id: str
    kind: str = "test-result"
    exit_code: int | None = 0


class Usage(Part, frozen=True):
    tokens: int | None = None
    basis: str | None = None
    source: str | None = None


class Isolation(Part, frozen=True):
    status: str = "clean"
    reasons: tuple[str, ...] = ()


class Result(Part, frozen=True, kw_only=True):
    """What a worker did. A landed result has the `outcome` offered and the `status` success."""

    schema: Literal["doflow-result-v1"] = "doflow-result-v1"
    dispatch_id: str
    task: str
    token: int | str | None = None
    epoch: int | None = 1
    mode: str = "subagent"
    outcome: str = "offered"
    stale_reason: str | None = None
    failure_class: str | None = None
    summary: str | None = None
    status: str = "success"
    base: str | None = None
    commit: str | None = None
    changes: tuple[ChangedPath, ...] = ()
    undeclared: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    blockers: tuple[str, ...] = ()
    usage: Usage = Usage()
    worker_run: str | None = None
    isolation: Isolation | None = None
    overflow: tuple[Overflow, ...] = ()
    agentkit: Extension = Extension()


def schemas() -> dict[Kind, dict[str, Any]]:
    """Return a JSON Schema for each envelope. All keys are required, except `_OPTIONAL_KEYS`."""
    return {"handoff": _schema(Handoff), "result": _schema(Result)}


def _schema(envelope: type[Part]) -> dict[str, Any]:
    schema = msgspec.json.schema(envelope)
    for part in schema["$defs"].values():
        part["required"] = [key for key in part["properties"] if key not in _OPTIONAL_KEYS]
        for key_schema in part["properties"].values():
            key_schema.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def handoff_task(task: Task) -> HandoffTask:
    return HandoffTask(
        id=task.id,
        phase=task.phase,
        owner=task.owner,
        text=task.text,
        files=task.files,
        depends_on=task.depends_on,
    )
