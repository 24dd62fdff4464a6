"""`spawn`: a worker asks for a child task. It only reads the ledger, so it works in a sandbox."""

import os
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.report.findings import Finding
from agentkit.core.spawn_requests import Refusal, Refused, SpawnRequest
from agentkit.core.states import FailureClass
from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project
from agentkit.engine.run import spawn_grants
from agentkit.hosts.slots.mailbox import Mailbox
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger.records import Dispatch, Entry

_POLL_SECONDS = 0.05
_SLOW_POLL_SECONDS = 0.25
_APPLY_COMMAND = (
    "(cd ./$(git rev-parse --show-cdup) && git diff-tree -p --binary --no-commit-id {} | git apply)"
)
"""It changes to the top folder first: in a subfolder, git applies only the part below that."""


class Spawned(Struct, frozen=True, kw_only=True, rename="camel"):
    """The reply to a request that was granted."""

    disposition: Literal["spawn-requested"] = "spawn-requested"
    request_id: str
    state: Literal["requested"] = "requested"


class ChildReport(Struct, frozen=True):
    summary: str
    findings: tuple[Finding, ...]


class Child(Struct, frozen=True, kw_only=True, rename="camel"):
    """A child task's status."""

    disposition: Literal["spawn-status"] = "spawn-status"
    request_id: str
    state: str
    """`requested` until the child's worker has started, and then the task's state."""
    report: ChildReport | None
    failure: FailureClass | None
    message: str | None
    branch: str | None
    take_in: str | None
    """The command that applies the child's changes to the parent's worktree, and not to `.git`."""
    tokens: int


def spawn(prompt: str, reserve_tokens: int, env: Mapping[str, str] | None = None) -> Spawned:
    """Start a child task from inside a worker, and return once it is recorded. Raises `Refused`."""
    if not prompt.strip():
        raise UsageError("empty-prompt", "the prompt is empty", "describe the child task")
    if reserve_tokens < 1:
        raise UsageError("usage", "--reserve-tokens must be more than 0")
    project, dispatch = _caller(env)
    spawn_grants.require_allowed(project, dispatch.id, reserve_tokens)
    pool = Pool(project.repo, project.ledger.run(dispatch.run).settings.worktree)
    mailbox, nonce = Mailbox(pool.path_of(str(dispatch.slot))), os.urandom(8).hex()
    mailbox.post(nonce, SpawnRequest(prompt, reserve_tokens))
    try:
        while mailbox.is_pending(nonce) and _wait_while_supervised(
            project, dispatch, _POLL_SECONDS
        ):
            continue
    finally:
        mailbox.remove(nonce)
    if child := spawn_grants.child_for(project.ledger, dispatch, nonce):
        return Spawned(request_id=child.task.id)
    spawn_grants.require_allowed(
        project, dispatch.id, reserve_tokens
    )  # raises the reason, if it lost a race
    raise AgentkitError("spawn-failed", "the run did not start the child task", "try again")


def spawned(request_id: str, *, wait: bool = False, env: Mapping[str, str] | None = None) -> Child:
    """Return the status of a child task that the calling worker started. Raises `Refused`."""
    project, dispatch = _caller(env)
    while True:
        children = spawn_grants.children_of(project.ledger, dispatch)
        child = next((child for child in children if child.task.id == request_id), None)
        if child is None:
            raise Refused(Refusal.UNKNOWN_REQUEST, f"{dispatch.id} made no request {request_id}")
        if not (wait and child.state.pending):
            return _child_status(project, child)
        if not _wait_while_supervised(project, dispatch, _SLOW_POLL_SECONDS):
            raise Refused(
                Refusal.GRANTER_NOT_RUNNING, "the run's process is not running; try again later"
            )


def _caller(env: Mapping[str, str] | None) -> tuple[Project, Dispatch]:
    env = os.environ if env is None else env
    spawn_grants.require_identity(env.get("AGENTKIT_TASK", ""), env.get("AGENTKIT_DISPATCH", ""))
    try:
        project = Project(".", env)
    except UsageError as error:
        raise Refused(Refusal.NO_DISPATCH_RUN, error.message) from None
    return project, spawn_grants.calling_dispatch(project)


def _wait_while_supervised(project: Project, dispatch: Dispatch, seconds: float) -> bool:
    """Wait up to `seconds`. Return whether the dispatch is in the same turn, with a supervisor."""
    now = project.ledger.dispatch(dispatch.id)
    is_same_turn = (now.step, now.turn) == (dispatch.step, dispatch.turn)
    return is_same_turn and not run_control.lifeline(project, now.run).wait(seconds)


def _child_status(project: Project, child: Entry) -> Child:
    commit = child.branch and project.repo.commit(child.branch)  # an id outlasts a slot's reset
    is_requested = child.state.pending and not child.started
    return Child(
        request_id=child.task.id,
        state="requested" if is_requested else child.state,
        report=ChildReport(child.summary, child.findings) if child.summary else None,
        failure=child.failure.kind if child.failure else None,
        message=child.message,
        branch=child.branch,
        take_in=commit and _APPLY_COMMAND.format(commit),
        tokens=child.tokens + child.live_tokens,
    )
