"""Read the user's plan, and mark the tasks that git or DoFlow shows to be done."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.layout import GITHUB_PLAN
from agentkit.core.plan.subtasks import BUSY_IN_DOFLOW, mark_done
from agentkit.core.plan.task import Plan
from agentkit.engine.plan import plan_source
from agentkit.engine.plan.done_elsewhere import done_since_fork
from agentkit.engine.plan.plan_envelopes import landed_open_tasks
from agentkit.engine.plan.unmerged_work import unmerged_work_warnings
from agentkit.engine.project.project import Project
from agentkit.engine.project.unmerged_branches import unmerged_branches
from agentkit.envelopes.read import LandedTask
from agentkit.git.checkout.target import undo_unfinished_moves
from agentkit.git.repository import Repository
from agentkit.plans import formats
from agentkit.plans.readers.doflow_state import (
    DoFlowDispatch,
    read_doflow_dispatches,
    read_doflow_state,
)


def current_plan(project: Project, named: str | None = None, tag: str | None = None) -> Plan:
    """Find and read the plan. Tasks that have landed on HEAD, or on `run.onto`, are marked done.

    A warning names the open tasks that have landed on another branch.
    """
    repo = project.repo
    head = repo.objects.resolve("HEAD")
    tip = landing_tip(project)
    path, tag = locate(project, named, tag)
    plan = plan_at(repo, path, tip, tag, remember=tip == head)
    require_tasks(project, plan, named)
    if tip is None:
        return plan
    unmerged = unmerged_work_warnings(project, plan.path, plan.tasks, tip, tag)
    if tip != head:
        onto = project.settings.run.onto
        unmerged += tuple(
            other.advice for other in unmerged_branches(project) if other.branch == onto
        )
    return replace(plan, warnings=plan.warnings + unmerged)


def landing_tip(project: Project) -> str | None:
    """Return the commit that tasks land on by default: the tip of `run.onto`, or else HEAD."""
    repo, branch = project.repo, project.settings.run.onto
    tip = repo.tip(branch) if branch and repo.is_branch_name(branch) else None
    return tip or repo.objects.resolve("HEAD")


def planned_ids(project: Project) -> list[str]:
    """Return the ids of the plan's tasks. This is quick: it does not ask git or a tracker."""
    path, tag = locate(project)
    if plan_source.is_in_tracker(project.repo, path):
        return []
    return [task.id for task in plan_source.read(project.repo, path, tag).tasks]


def locate(
    project: Project, named: str | None = None, tag: str | None = None
) -> tuple[str, str | None]:
    """Return the plan's path from the checkout's root, and the tag to read.

    The plan is the one named, configured or detected. The tag is the one named, or the current one.
    """
    root, configured = project.repo.checkout, project.settings.plan.path
    chosen = configured if named is None else named
    if chosen and chosen.startswith(GITHUB_PLAN):
        return chosen, tag
    undo_unfinished_moves(project.repo)
    path = plans.find_plan(
        root,
        named=None if named is None else Path(named),
        configured=configured,
        branch=project.repo.branch(),
        env=project.env,
        cwd=project.cwd,
    )
    return path, plans.default_tag(root, path, project.env) if tag is None else tag


def require_tasks(project: Project, plan: Plan, named: str | None) -> None:
    """Refuse a plan with no tasks, unless it is an empty tracker that nobody asked for."""
    is_document = plan.path.lower().endswith(".md")
    if plan.tasks or not (is_document or named or project.settings.plan.path):
        return
    causes = [warning for warning in plan.warnings if "no tasks:" not in warning]
    message = "; ".join([f"{plan.path} has no tasks", *causes[:3]])
    hint = "add tasks with the tool that keeps this plan, or choose another plan with --plan"
    if plan.path.startswith(GITHUB_PLAN):
        message = f"no open issue has the label {plan.path.removeprefix(GITHUB_PLAN)}"
        hint = "`gh label list` shows the labels"
    elif is_document:
        hint = (
            "a task is a line such as `- [ ] T1 Add the parser`; to have an agent write a plan "
            f"from this file, run `agentkit plan --prompt-file {shlex.quote(plan.path)}`"
        )
    raise UsageError("no-tasks", message, hint)


def plan_at(
    repo: Repository, path: str, tip: str | None, tag: str | None, *, remember: bool = False
) -> Plan:
    """Read the checkout's plan, and mark what is done in `tip`, the commit that tasks land on."""
    undo_unfinished_moves(repo)
    plan = plan_source.read(repo, path, tag)
    return with_done_marked(repo, plan, tip, repo.objects.resolve("HEAD"), tag, remember=remember)


def with_done_marked(
    repo: Repository,
    plan: Plan,
    tip: str | None,
    head: str | None,
    tag: str | None,
    *,
    remember: bool = False,
) -> Plan:
    """Mark the tasks that `tip` or DoFlow shows to be done. The plan comes from commit `head`."""
    results: list[LandedTask] = []
    done_keys: set[str] = set()
    if tip:
        head = head or tip
        results = landed_open_tasks(repo, plan, tip, head, tag, remember=remember)
        row = formats.row_of(plan.format, plan.path)
        if row and row.reopens:
            texts = {task.key: task.text_hash for task in plan.tasks}
            results = [found for found in results if found.text_hash in (None, texts[found.key])]
        done_keys = {found.key for found in results}
        unlanded = [task for task in plan.tasks if task.key not in done_keys]
        done_keys |= done_since_fork(repo, unlanded, plan.path, head, tip, tag)
    plan = replace(plan, warnings=plan.warnings + _reused_id_warnings(plan, results))
    doflow = read_doflow_state(_doflow_root(repo), plan)
    if doflow.running or doflow.warnings:
        tasks = (
            replace(task, ambiguity=BUSY_IN_DOFLOW) if task.id in doflow.running else task
            for task in plan.tasks
        )
        plan = replace(plan, tasks=tuple(tasks), warnings=plan.warnings + doflow.warnings)
    return mark_done(plan, lambda task: task.key in done_keys or task.id in doflow.completed)


def _reused_id_warnings(plan: Plan, results: list[LandedTask]) -> tuple[str, ...]:
    """Warn of each unticked task that has landed with a different text.

    An id that has landed stays done, which would otherwise hide a new task that reuses the id.
    """
    landed_keys = {found.key for found in results if found.text_hash}
    texts = {(found.key, found.text_hash) for found in results}
    return tuple(
        f"{task.source or plan.path}:{task.line or 1}: {task.id} counts as done because it has "
        "landed, but its text has changed since; to run the new text, use "
        f"`agentkit run {task.id} --again`"
        for task in plan.tasks
        if not task.done and task.key in landed_keys and (task.key, task.text_hash) not in texts
    )


def doflow_dispatches(project: Project, name: str) -> list[DoFlowDispatch]:
    """Return what DoFlow's own envelopes record about the named task or dispatch."""
    return read_doflow_dispatches(_doflow_root(project.repo), name)


def _doflow_root(repo: Repository) -> Path:
    """Return the checkout with DoFlow's state. It is not committed, so a worktree may lack it."""
    return repo.checkout if (repo.checkout / ".doflow").is_dir() else repo.home
