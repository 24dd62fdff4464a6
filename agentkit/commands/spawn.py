"""A worker's side of spawning. It only reads the ledger, so it works inside a sandbox."""

import os
import shlex
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.report.findings import Finding
from agentkit.core.spawn_requests import Refusal, Refused, SpawnRequest
from agentkit.core.states import FailureClass
from agentkit.engine.project import steering
from agentkit.engine.project.project import Project
from agentkit.engine.run import grants
from agentkit.hosts.slots.mailbox import Mailbox
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger.records import Dispatch, Entry

_REFRESH = 0.05
_SLOW_REFRESH = 0.25
_TAKE_IN = (
    "(cd ./$(git rev-parse --show-cdup) && git diff-tree -p --binary --no-commit-id {} | git apply)"
)
"""From the top: in a subfolder, git would apply only the part that is below it."""


class Spawned(Struct, frozen=True, kw_only=True, rename="camel"):
    disposition: Literal["spawn-requested"] = "spawn-requested"
    request_id: str
    state: Literal["requested"] = "requested"


class ChildReport(Struct, frozen=True):
    summary: str
    findings: tuple[Finding, ...]


class Child(Struct, frozen=True, kw_only=True, rename="camel"):
    disposition: Literal["spawn-status"] = "spawn-status"
    request_id: str
    state: str
    """`requested` until its worker has started, and then a task's."""
    report: ChildReport | None
    failure: FailureClass | None
    message: str | None
    branch: str | None
    take_in: str | None
    """The command that brings its changes into the parent's worktree. It writes no git file."""
    tokens: int


def spawn(prompt: str, reserve_tokens: int, env: Mapping[str, str] | None = None) -> Spawned:
    """Ask for a child, and return once it is recorded. Raises `Refused`."""
    if not prompt.strip():
        raise UsageError("empty-prompt", "the prompt is empty", "say what the child is to do")
    if reserve_tokens < 1:
        raise UsageError("usage", "--reserve-tokens must be more than 0")
    project, dispatch = _caller(env)
    grants.require_allowed(project, dispatch.id, reserve_tokens)
    pool = Pool(project.repo, project.ledger.run(dispatch.run).settings.worktree)
    mailbox, nonce = Mailbox(pool.path_of(str(dispatch.slot))), os.urandom(8).hex()
    mailbox.post(nonce, SpawnRequest(prompt, reserve_tokens))
    try:
        while mailbox.holds(nonce) and _is_served(project, dispatch, _REFRESH):
            continue
    finally:
        mailbox.remove(nonce)
    if child := grants.child_for(project.ledger, dispatch, nonce):
        return Spawned(request_id=child.task.id)
    grants.require_allowed(project, dispatch.id, reserve_tokens)  # it lost a race: say which
    raise AgentkitError("spawn-failed", "the supervisor did not start the child", "ask again")


def spawned(request_id: str, *, wait: bool = False, env: Mapping[str, str] | None = None) -> Child:
    """How one of the caller's own children stands. Raises `Refused`."""
    project, dispatch = _caller(env)
    while True:
        children = grants.children_of(project.ledger, dispatch)
        child = next((child for child in children if child.task.id == request_id), None)
        if child is None:
            raise Refused(Refusal.UNKNOWN_REQUEST, f"{dispatch.id} made no request {request_id}")
        if not (wait and child.state.pending):
            return _standing(child)
        if not _is_served(project, dispatch, _SLOW_REFRESH):
            raise Refused(Refusal.GRANTER_NOT_RUNNING, "the run has no supervisor; ask again later")


def _caller(env: Mapping[str, str] | None) -> tuple[Project, Dispatch]:
    own = os.environ if env is None else env
    grants.require_identity(own.get("AGENTKIT_TASK", ""), own.get("AGENTKIT_DISPATCH", ""))
    try:
        project = Project(".", own)
    except UsageError as error:
        raise Refused(Refusal.NO_DISPATCH_RUN, error.message) from None
    return project, grants.caller(project)


def _is_served(project: Project, dispatch: Dispatch, patience: float) -> bool:
    """Waits a moment, and then says whether the dispatch is still in its turn."""
    now = project.ledger.dispatch(dispatch.id)
    is_same_turn = (now.step, now.turn) == (dispatch.step, dispatch.turn)
    return is_same_turn and not steering.lifeline(project, now.run).wait(patience)


def _standing(child: Entry) -> Child:
    ref = child.branch and shlex.quote(child.branch)
    return Child(
        request_id=child.task.id,
        state="requested" if child.state.pending and not child.started else child.state,
        report=ChildReport(child.summary, child.findings) if child.summary else None,
        failure=child.failure.kind if child.failure else None,
        message=child.message,
        branch=child.branch,
        take_in=ref and _TAKE_IN.format(ref),
        tokens=child.tokens + child.live_tokens,
    )
