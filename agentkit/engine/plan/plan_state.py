"""The plan as it stands: the user's file, with what git and DoFlow show to be done."""

from pathlib import Path

from msgspec.structs import replace

from agentkit import plans
from agentkit.core.plan.subtasks import BUSY_IN_DOFLOW, settled
from agentkit.core.plan.task import Plan
from agentkit.engine.plan.done_elsewhere import done_since_fork
from agentkit.engine.plan.plan_envelopes import landed_open_tasks
from agentkit.engine.project.project import Project
from agentkit.envelopes.read import LandedTask
from agentkit.git.checkout.target import undo_unfinished_moves
from agentkit.git.repository import Repository
from agentkit.plans.doflow_state import DoFlowDispatch, doflow_envelopes, doflow_state
from agentkit.providers.environment import scrubbed


def current_plan(project: Project, named: str | None = None, tag: str | None = None) -> Plan:
    """Find and read the plan. Tasks that have landed on HEAD are done."""
    repo = project.repo
    return plan_at(repo, find(project, named), repo.commit("HEAD"), tag, remember=True)


def find(project: Project, named: str | None) -> str:
    undo_unfinished_moves(project.repo)
    return plans.find_plan(
        project.repo.checkout,
        named=None if named is None else project.cwd / Path(named),
        configured=project.settings.plan.path,
        branch=project.repo.branch(),
        env=scrubbed(project.env, None, ()),
    )


def plan_at(
    repo: Repository, path: str, tip: str | None, tag: str | None, *, remember: bool = False
) -> Plan:
    """The checkout's plan, with what is done in `tip`, the commit that tasks would land on."""
    undo_unfinished_moves(repo)
    plan = plans.read_plan(repo.checkout, path, tag=tag)
    return with_record(repo, plan, tip, repo.objects.resolve("HEAD"), tag, remember=remember)


def with_record(
    repo: Repository,
    plan: Plan,
    tip: str | None,
    head: str | None,
    tag: str | None,
    *,
    remember: bool = False,
) -> Plan:
    """Mark the tasks that `tip` or DoFlow show to be done. `head` is where the plan comes from."""
    ours: list[LandedTask] = []
    keys: set[str] = set()
    if tip:
        ours = landed_open_tasks(repo, plan, tip, head or tip, tag, remember=remember)
        keys = {found.key for found in ours}
        unlanded = [task for task in plan.tasks if task.key not in keys]
        keys |= done_since_fork(repo, unlanded, plan.path, head or tip, tip, tag)
    plan = replace(plan, warnings=plan.warnings + _reused_ids(plan, ours))
    doflow = doflow_state(_doflow_root(repo), plan)
    if doflow.running or doflow.warnings:
        tasks = (
            replace(t, ambiguity=BUSY_IN_DOFLOW) if t.id in doflow.running else t
            for t in plan.tasks
        )
        plan = replace(plan, tasks=tuple(tasks), warnings=plan.warnings + doflow.warnings)
    return settled(plan, lambda task: task.key in keys or task.id in doflow.completed)


def _reused_ids(plan: Plan, results: list[LandedTask]) -> tuple[str, ...]:
    """An id that has landed stays done. That must not hide a new task which has taken the id."""
    keys = {found.key for found in results if found.text_hash}
    texts = {(found.key, found.text_hash) for found in results}
    return tuple(
        f"{plan.path}:{task.line or 1}: {task.id} counts as done, since it has landed, but its "
        f"text was another then; `agentkit run {task.id} --again` runs it"
        for task in plan.tasks
        if not task.done and task.key in keys and (task.key, task.text_hash) not in texts
    )


def doflow_dispatches(project: Project, name: str) -> list[DoFlowDispatch]:
    """What DoFlow's own envelopes say of a task or a dispatch."""
    return doflow_envelopes(_doflow_root(project.repo), name)


def _doflow_root(repo: Repository) -> Path:
    """Its state is not committed, so a linked worktree may have none of its own."""
    return repo.checkout if (repo.checkout / ".doflow").is_dir() else repo.home
