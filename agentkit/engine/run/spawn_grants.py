"""Decide whether a worker may spawn a child. Nothing here writes.

`agentkit spawn` asks first, so that it can refuse at once. The supervisor asks again before it
records a child. It handles one request at a time, so concurrent requests cannot exceed the grant.
"""

from agentkit.core.kinds import Mode
from agentkit.core.spawn_requests import Refusal, Refused
from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, Step


def calling_dispatch(project: Project) -> Dispatch:
    """Return the dispatch that is calling. The environment and the working folder must agree."""
    task, name = project.env.get("AGENTKIT_TASK", ""), project.env.get("AGENTKIT_DISPATCH", "")
    require_identity(task, name)
    ledger = project.ledger
    if not ledger.runs(most=1):
        raise Refused(Refusal.NO_DISPATCH_RUN, "nothing has run in this repository")
    matches = [
        dispatch
        for dispatch in ledger.dispatches(name)
        if ledger.entry_of(dispatch).task.id == task and _works_in_cwd(project, dispatch)
    ]
    if not matches:
        raise Refused(
            Refusal.NO_MATCHING_DISPATCH, f"attempt {name} of {task} is not running in this folder"
        )
    if len(matches) > 1:
        raise Refused(Refusal.IDENTITY_AMBIGUOUS, f"{name} matches more than one attempt")
    return matches[0]


def require_identity(task: str, dispatch: str) -> None:
    """Raise `Refused` unless the caller has given both a task's id and a dispatch's id."""
    if not task and not dispatch:
        raise Refused(Refusal.NOT_WORKER_SESSION, "only a worker can spawn; use `agentkit run`")
    if not task or not dispatch:
        message = "AGENTKIT_TASK and AGENTKIT_DISPATCH must both be set"
        raise Refused(Refusal.IDENTITY_INCOMPLETE, message)


def require_allowed(project: Project, name: str, reserve: int) -> None:
    """Raise `Refused` unless the dispatch `name` may start a child with `reserve` tokens."""
    ledger = project.ledger
    dispatch = ledger.dispatch(name)
    run, entry = ledger.run(dispatch.run), ledger.entry_of(dispatch)
    if entry.origin:
        raise Refused(Refusal.DEPTH_EXCEEDED, "a spawned worker cannot spawn more workers")
    if dispatch.step is not Step.WORK or not run_control.is_live(project, run):
        raise Refused(Refusal.GRANTER_NOT_RUNNING, f"the worker of {name} is not running")
    if run.orders.paused:
        raise Refused(Refusal.RUN_PAUSED, f"{run.id} is paused")
    if run.orders.stop or entry.orders.stop_as:
        raise Refused(Refusal.RUN_CANCELLED, f"{name} is being stopped")
    grant = run.request.grant
    if grant is None or not grant.allows_children:
        raise Refused(
            Refusal.SPAWNING_DENIED,
            "this run does not allow spawning workers; do the work yourself",
        )
    children = children_of(ledger, dispatch)
    unfinished = [child for child in children if child.state.pending]
    if len(unfinished) >= grant.children:
        message = f"the spawn grant allows {grant.children} at a time; wait for a worker to finish"
        raise Refused(Refusal.CONCURRENCY_EXCEEDED, message)
    left = grant.tokens - sum(child.origin.reserve or 0 for child in children if child.origin)
    if reserve > left:
        raise Refused(Refusal.BUDGET_EXCEEDED, f"the spawn grant has {left:,} tokens left")


def children_of(ledger: Ledger, dispatch: Dispatch) -> list[Entry]:
    """Return the entries of the children that a dispatch has spawned."""
    return [ledger.entry_of(child) for child in ledger.dispatches(f"{dispatch.id}.c")]


def child_for(ledger: Ledger, dispatch: Dispatch, nonce: str) -> Entry | None:
    """Return the child that the request with this nonce has started, if any."""
    for child in children_of(ledger, dispatch):
        if child.origin and child.origin.nonce == nonce:
            return child
    return None


def _works_in_cwd(project: Project, dispatch: Dispatch) -> bool:
    if dispatch.slot is None:
        return False
    run = project.ledger.run(dispatch.run)
    if run.mode is Mode.DIRECT:
        return project.repo.from_stored_path(run.checkout) == project.repo.checkout
    pool = Pool(project.repo, run.settings.worktree)
    return project.cwd.is_relative_to(pool.path_of(dispatch.slot))
