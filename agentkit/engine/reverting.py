"""Undoing a landed task in a new commit. It needs only git, so it works in a fresh clone."""

from msgspec import Struct

from agentkit import plans
from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.graph import Graph
from agentkit.core.subtasks import runnable
from agentkit.core.task import Task
from agentkit.core.units import listed
from agentkit.engine import planning
from agentkit.engine.callers import refuse_worker
from agentkit.engine.landed import landed_tasks
from agentkit.engine.lookup import find_task
from agentkit.engine.project import Project
from agentkit.engine.ticking import Tick
from agentkit.envelopes import formatter_settings
from agentkit.envelopes.read import LandedTask
from agentkit.git import branch_view, diffs, history, trees
from agentkit.git.repository import Repository
from agentkit.git.target import InTheWay, Raced, Target
from agentkit.ledger import transitions


class Reverted(Struct, frozen=True):
    task: str
    reverted: str
    commit: str
    target: str
    dependents: list[str]
    """Landed tasks that were built on this one."""


def revert(project: Project, name: str) -> Reverted:
    """Remove a task's change and envelopes, and reopen it. Like `git revert`, it runs no check."""
    refuse_worker(project, "revert a task")
    repo = project.repo
    target = Target(repo, _branch(project, name))
    trees.require_identity(repo)
    try:
        with target.lock():
            return _revert(project, target, name)
    except InTheWay as obstacle:
        raise AgentkitError(obstacle.reason, obstacle.message, "then try again") from None
    except Raced:
        raise AgentkitError("lost-race", f"{target.branch} moved just now", "try again") from None


def _revert(project: Project, target: Target, name: str) -> Reverted:
    repo, tip = project.repo, target.tip()
    everything = landed_tasks(repo, tip)
    landed, undone = _landing(repo, tip, everything, name, target.branch)
    entry = project.ledger.current(target.branch, landed.plan or "", landed.key)
    tag = project.ledger.run(entry.run).request.tag if entry else None
    task, dependents = _in_plan(repo, landed, tip, tag)
    tick = Tick(repo, landed.plan, task, tag, done=False)
    checkout = target.checkout()
    in_place = tick.is_in_place(checkout)
    tree = _without(repo, undone, tip, landed)
    if not in_place and (files := tick.for_commit(tree)):
        tree = trees.edited(repo, tree, files)
    message = f'Revert "{undone.subject}"\n\nThis reverts commit {undone.id}.\n'
    settings = branch_view.commit_settings(repo, target.branch)
    commit = trees.users_commit(repo, tree, tip, message, settings)
    if in_place and checkout:
        tick.in_place(checkout)  # first: should the move not follow, its envelope keeps it done
    try:
        target.move(tip, commit, checkout)
    except (InTheWay, Raced):
        if in_place and checkout:
            tick._replace(done=True).in_place(checkout)
        raise
    if entry and entry.state.succeeded:
        transitions.revert(project.ledger, entry, "reverted", f"it was reverted in {commit[:12]}")
    return Reverted(landed.task, undone.id, commit, target.branch, dependents)


def _branch(project: Project, name: str) -> str:
    """The branch that the task landed on, where the ledger knows; or else the current one."""
    current = project.repo.branch()
    try:
        run, entry, _ = find_task(project, name)
    except UsageError:
        if current is None:
            raise
        return current
    has_it = (
        current and entry.commit and project.repo.contains(f"refs/heads/{current}", entry.commit)
    )
    return current if current and (has_it or not project.repo.tip(run.target)) else run.target


def _landing(
    repo: Repository, tip: str, everything: list[LandedTask], name: str, branch: str
) -> tuple[LandedTask, history.Commit]:
    slug, _, task_id = name.casefold().rpartition(":")
    named = [
        found
        for found in everything
        if found.task.casefold() == task_id
        or (name[:2] == "d-" and found.dispatch.startswith(name))
    ]
    if slug:
        named = [f for f in named if f.plan and _slug(repo, f.plan).casefold() == slug]
    if len({(found.plan, found.key) for found in named}) > 1:
        choices = listed([f"{found.dispatch} ({found.plan})" for found in named])
        raise UsageError("ambiguous-id", f"{name} could be {choices}", "name the dispatch")
    paths = {f"{layout.ENVELOPES}/{found.dispatch}.result.json": found for found in named}
    commit = history.commit_adding(repo, tip, *paths) if paths else None
    if commit is None:
        near = did_you_mean(name, [found.task for found in everything])
        hint = near or "`agentkit discard` drops work that has not landed"
        raise AgentkitError("not-landed", f"{name} has not landed on {branch}", hint)
    changes = diffs.changes(repo, commit.parents[0], commit.id) if commit.parents else ()
    results = [change.path for change in changes if change.path.endswith(".result.json")]
    results = [path for path in results if path.startswith(layout.ENVELOPES)]
    if len(results) != 1:
        raise AgentkitError(
            "squashed",
            f"{name} shares the commit {commit.id[:12]} with other work",
            "undo its change by hand, remove its envelopes and untick it",
        )
    return paths[results[0]], commit


def _slug(repo: Repository, plan: str) -> str:
    return plans.read_plan(repo.checkout, plan).slug if (repo.checkout / plan).exists() else ""


def _in_plan(
    repo: Repository, landed: LandedTask, tip: str, tag: str | None
) -> tuple[Task, list[str]]:
    """The task as the plan has it, and those of its dependents that are done."""
    if not landed.plan or not (repo.checkout / landed.plan).exists():
        return Task(id=landed.task, text=""), []
    plan = planning.plan_at(repo, landed.plan, tip, tag)
    done = {task.key for task in plan.tasks if task.done}
    leaves = runnable(plan, None, again=True, parallel=False).tasks
    task = next(
        (task for task in plan.tasks if task.key == landed.key), Task(id=landed.task, text="")
    )
    leaf = next((leaf for leaf in leaves if leaf.key == landed.key), None)
    below = set(Graph(leaves).dependents(leaf.id)) if leaf else set()
    return task, [leaf.id for leaf in leaves if leaf.id in below and leaf.key in done]


def _without(repo: Repository, undone: history.Commit, tip: str, landed: LandedTask) -> str:
    """The tip's tree less the commit's change. Ticks on neighbouring lines would conflict."""
    before = f"{undone.parents[0]}^{{tree}}"
    if landed.plan and not (repo.checkout / landed.plan).is_dir():
        plan = trees.entries(repo, undone.id, landed.plan).get(landed.plan)
        before = trees.edited(repo, trees.tree_of(repo, undone.parents[0]), {landed.plan: plan})
    # Later envelopes still need the formatters' settings that came with this commit.
    before = trees.restored(repo, before, list(formatter_settings.BY_PATH), source=undone.id)
    inverse = trees.private_commit(repo, before, undone.id, "agentkit: the inverse")
    merge = trees.replay(repo, undone.id, inverse, tip)
    if merge.conflicts:
        raise AgentkitError(
            "conflict",
            f"later commits changed the same lines in {listed(merge.conflicts)}",
            f"revert the later tasks first, or resolve it by hand: git revert {undone.id[:12]}",
        )
    return merge.tree
