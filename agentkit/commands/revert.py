"""`revert`: undo a landed task in a new commit. It needs only git, so it works in a fresh clone."""

from contextlib import suppress

from msgspec import Struct

from agentkit import plans
from agentkit.commands import revert_checks
from agentkit.commands.revert_lookup import LandedCommit, landings_named
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import listed
from agentkit.engine.plan import committed_plan, plan_moves, plan_source, plan_state
from agentkit.engine.plan.ticks import Tick
from agentkit.engine.project.lookup import find_task
from agentkit.engine.project.project import Project
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.envelopes import formatter_settings
from agentkit.git import path_history, trees
from agentkit.git.checkout.target import CheckoutBlocked, Target, TargetMoved
from agentkit.git.hooks import branch_view
from agentkit.git.repository import Repository
from agentkit.ledger import transitions

_MAX_TRIES = 3


class Reverted(Struct, frozen=True):
    """What `revert` did. `reverted` is the commit that was undone, and `commit` the new one."""

    task: str
    reverted: str
    commit: str
    target: str
    dependents: list[str]
    """Landed tasks that were built on this one."""
    done: bool = False
    """Whether the task is still done: it has landed more than once, or its plan still says so."""
    remaining: tuple[str, ...] = ()
    """The dispatches of the task's other landings, which stay."""
    checks: tuple[str, ...] = ()
    """The checks that passed on the new commit's tree."""


def revert(
    project: Project, name: str, *, check: bool = True, branch: str | None = None
) -> Reverted:
    """Undo a landed task in a new commit, which also removes its envelopes.

    The task is open again, unless it has landed more than once.
    With `check`, nothing is committed unless the checkout's checks pass on the result.
    `branch` gets the commit. The default is the current one if it has the task, or else its target.
    """
    refuse_worker(project, "revert a task")
    repo = project.repo
    target = Target(repo, branch or _target_branch(project, name))
    name = _name_known_to_git(project, name)
    trees.require_identity(repo)
    for _ in range(_MAX_TRIES):
        try:
            with target.lock():
                return _revert(project, target, name, check)
        except CheckoutBlocked as obstacle:
            raise AgentkitError(obstacle.reason, obstacle.message, "then try again") from None
        except TargetMoved:
            continue
    raise AgentkitError(
        "lost-race", f"{target.branch} moved {_MAX_TRIES} times during the revert", "try again"
    )


def _revert(project: Project, target: Target, name: str, check: bool) -> Reverted:
    repo, tip = project.repo, target.tip()
    landing, *others = landings_named(project, name, target.branch, tip)
    _require_unambiguous(target, name, landing)
    result, undone = landing.result, landing.commit
    path = _path_to_untick(target, landing)
    plan = _read_plan(target, path, tip, landing.tag)
    task = _task_in(plan, result.key) or Task(id=result.task, text="")
    dependents = _landed_dependents(plan, result.key) if plan else []

    untick = Tick(repo, None if others else path, task, landing.tag, done=False)
    in_place = untick.is_in_place(target.checkout())
    tree = _tree_without(repo, landing, tip, untick._replace(plan=path))
    if not in_place:
        tree = untick.in_tree(tree)
    checks: tuple[str, ...] = ()
    if check:
        candidate = trees.private_commit(repo, tree, tip, f"Without {result.task} (being checked)")
        checks = revert_checks.check(project, result.task, candidate)
    message = f'Revert "{undone.subject}"\n\nThis reverts commit {undone.id}.\n'
    settings = branch_view.commit_settings(repo, target.branch)
    commit = trees.users_commit(repo, tree, tip, message, settings)
    _move_target(target, tip, commit, untick, in_place)

    reverted = Reverted(
        task=result.task,
        reverted=undone.id,
        commit=commit,
        target=target.branch,
        dependents=dependents,
        done=bool(others) or _is_done_in_plan(target, path, commit, landing),
        remaining=tuple(other.result.dispatch for other in others),
        checks=checks,
    )
    _record_in_ledger(project, landing, reverted)
    return reverted


def _move_target(target: Target, tip: str, commit: str, untick: Tick, in_place: bool) -> None:
    """Move the target to `commit`. With `in_place`, also untick the plan in the checkout."""
    checkout = target.checkout()
    if target.tip() != tip or untick.is_in_place(checkout) != in_place:
        raise TargetMoved  # the user has committed, or begun to edit the plan, during the checks
    if in_place and checkout:
        untick.in_place(checkout)  # safe to do first: the envelope still marks it done
    try:
        target.move(tip, commit, checkout, untick.plan)
    except (CheckoutBlocked, TargetMoved):
        if in_place and checkout:
            untick._replace(done=True).in_place(checkout)
        raise


def _record_in_ledger(project: Project, landing: LandedCommit, reverted: Reverted) -> None:
    """Mark the task's current entry as reverted. Entries of earlier runs learn it from git."""
    ledger, result = project.ledger, landing.result
    message = f"the task was reverted in {reverted.commit[:12]}"
    if reverted.done:
        message = f"one of its commits was reverted in {reverted.commit[:12]}, but it is still done"
    for scope in {result.plan or "", landing.plan or ""}:
        with ledger.transaction():
            entry = ledger.current(reverted.target, scope, result.key)
            is_affected = entry and (entry.dispatch == result.dispatch or not reverted.done)
            if entry and is_affected and entry.state.succeeded:
                transitions.revert(ledger, entry, "reverted", message, is_still_done=reverted.done)


def _require_unambiguous(target: Target, name: str, landing: LandedCommit) -> None:
    """Refuse an id that the checkout's plan has given to another task."""
    repo, result = target.repo, landing.result
    if name.casefold() != result.task.casefold() or landing.plan is None:
        return
    try:
        tasks = plans.read_plan(repo.checkout, landing.plan, tag=landing.tag).tasks
    except UsageError:
        return
    for task in (task for task in tasks if task.id.casefold() == name.casefold()):
        is_from_other_branch = repo.branch() != target.branch and task.text_hash != result.text_hash
        if task.key != result.key or is_from_other_branch:
            raise UsageError(
                "ambiguous-id",
                f"{name} in {landing.plan} is not the {name} that landed on {target.branch}",
                f'to undo "{landing.commit.subject}": agentkit revert {result.dispatch}',
            )


def _name_known_to_git(project: Project, name: str) -> str:
    """Turn `RUN:TASK` into the dispatch that landed, or else the task's id: git knows no runs."""
    run, _, task_id = name.rpartition(":")
    if not (run and project.ledger.run_if_known(run.lower())):
        return name
    entry = find_task(project, name).entry
    if entry.dispatch and entry.commit:
        return entry.dispatch
    return task_id


def _target_branch(project: Project, name: str) -> str:
    """Return the branch that the task landed on if the ledger knows it, or else the current one."""
    current = project.repo.branch()
    try:
        run, entry, _ = find_task(project, name)
    except UsageError:
        if current is None:
            raise
        return current
    if current is None:
        return run.target
    has_commit = entry.commit and project.repo.contains(f"refs/heads/{current}", entry.commit)
    if has_commit or not project.repo.tip(run.target):
        return current
    return run.target


def _is_checked_out_here(target: Target) -> bool:
    return target.checkout() == target.repo.checkout


def _path_to_untick(target: Target, landing: LandedCommit) -> str | None:
    """Return the plan's path, even if the user has moved the plan and not committed the move."""
    repo, path = target.repo, landing.plan
    if path is None or (repo.checkout / path).exists() or not _is_checked_out_here(target):
        return path
    if plan_source.is_in_tracker(repo, path):
        return path
    return plan_moves.uncommitted_destination(repo, path, "HEAD", landing.tag) or path


def _read_plan(target: Target, path: str | None, tip: str, tag: str | None) -> Plan | None:
    """Read the plan from the target's tip.

    The checkout's file is read instead if the target is checked out here, or has no plan.
    """
    repo = target.repo
    if path is None:
        return None
    plan = None
    if plan_source.is_in_tracker(repo, path):
        with suppress(AgentkitError):  # a revert needs only git
            plan = plan_source.read(repo, path, tag)
    elif not _is_checked_out_here(target):
        plan = committed_plan.read(repo, tip, path, tag)
    if plan is None and (repo.checkout / path).exists():
        plan = plans.read_plan(repo.checkout, path, tag=tag)
    if plan is None:
        return None
    return plan_state.with_done_marked(repo, plan, tip, tip, tag)


def _is_done_in_plan(target: Target, path: str | None, tip: str, landing: LandedCommit) -> bool:
    """Whether the plan still has the task done: a tracker closed it, or it has no box to untick."""
    try:
        task = _task_in(_read_plan(target, path, tip, landing.tag), landing.result.key)
    except UsageError:  # the user is editing the plan
        return False
    return task is not None and task.done


def _task_in(plan: Plan | None, key: str) -> Task | None:
    if plan is None:
        return None
    return next((task for task in plan.tasks if task.key == key), None)


def _landed_dependents(plan: Plan, key: str) -> list[str]:
    done = {task.key for task in plan.tasks if task.done}
    leaves = select_runnable(plan, None, again=True, parallel=False).tasks
    leaf = next((leaf for leaf in leaves if leaf.key == key), None)
    if leaf is None:
        return []
    dependents = set(Graph(leaves).dependents(leaf.id))
    return [leaf.id for leaf in leaves if leaf.id in dependents and leaf.key in done]


def _tree_without(repo: Repository, landing: LandedCommit, tip: str, untick: Tick) -> str:
    """Return the tip's tree without the landing's change.

    The plan is left as it is, because ticks on neighbouring lines would conflict.
    """
    undone = landing.commit
    paths = {path for path in (landing.result.plan, landing.plan) if path}
    files = [path for path in paths if not path_history.is_folder(repo, undone.id, path)]
    files += untick.edits_in(undone.id) if untick.task.source else ()
    before = trees.tree_of(repo, undone.parents[0])
    if files:
        before = trees.with_files_from(repo, before, files, source=undone.id)
    # Later envelopes still need the formatters' settings that came with this commit.
    before = trees.with_files_from(repo, before, list(formatter_settings.BY_PATH), source=undone.id)
    inverse = trees.private_commit(repo, before, undone.id, "agentkit: the inverse")
    merge = trees.replay(repo, undone.id, inverse, tip)
    if merge.conflicts:
        raise AgentkitError(
            "conflict",
            f"cannot revert: later commits changed the same lines in {listed(merge.conflicts)}",
            f"revert the later tasks first, or revert by hand: git revert {undone.id[:12]}",
        )
    return merge.tree
