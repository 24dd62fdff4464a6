"""`plan`: have an agent write a plan, revise one, or split one of its tasks."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands.run.start import start
from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.plan.graph import tasks_named
from agentkit.core.plan.planning import Planning
from agentkit.core.plan.task import Plan, Task
from agentkit.core.request import RunRequest
from agentkit.core.units import listed
from agentkit.engine.plan import plan_state
from agentkit.engine.plan.plan_followers import refuse_if_followed
from agentkit.engine.plan.used_ids import used_ids
from agentkit.engine.project.detected_settings import settings_for_commit
from agentkit.engine.project.project import Project
from agentkit.engine.run.brief import built_in_text, fenced
from agentkit.engine.run.status import RunStatus
from agentkit.files import nearest_existing
from agentkit.plans import formats
from agentkit.plans.plan_files import CheckoutFiles

_DEFAULT_PATH = "PLAN.md"
_LONGEST_QUOTED_PLAN = 60_000
_USED_IDS_SHOWN = 200


class PlanRequest(Struct, frozen=True, kw_only=True):
    """What to plan. Give one of `goal`, `revise` and `split`."""

    goal: str | None = None
    out: str | None = None
    """Where to write the plan for a goal. The default is the setting `plan.path`, or PLAN.md."""
    revise: str | None = None
    """How to change the open tasks of a plan."""
    split: str | None = None
    """The id of the task to replace with smaller ones."""
    plan: str | None = None
    """The plan to revise or split. The default is the one that agentkit finds."""
    context: tuple[str, ...] = ()
    provider: str | None = None
    account: str | None = None
    model: str | None = None
    effort: str | None = None
    timeout: float | None = None


def plan(project: Project, request: PlanRequest) -> RunStatus:
    """Start a run whose one worker writes the plan. When it has ended, its status has `planned`."""
    _validate(request)
    if project.repo.branch() is None:
        raise UsageError("detached-head", "HEAD is detached", "switch to a branch")
    asked = _new_plan(project, request) if request.goal else _change_of_plan(project, request)
    assert asked.planning is not None
    refuse_if_followed(project, asked.planning.path)
    facts = [*_facts(project, asked.planning.path), asked.instructions]
    run_request = replace(
        asked,
        instructions="\n\n".join(filter(None, facts)),
        context=request.context,
        provider=request.provider,
        account=request.account,
        model=request.model,
        effort=request.effort,
        timeout=request.timeout,
        onto=_branch_with_landed_work(project),
        again=True,
        attempts=1,
        cluster="none",
    )
    return start(project, run_request)


def _branch_with_landed_work(project: Project) -> str | None:
    """Return the branch of `run.onto`, if the tasks will build on work that only it has."""
    repo, tip = project.repo, plan_state.landing_tip(project)
    return project.settings.run.onto if tip and not repo.contains("HEAD", tip) else None


def _validate(request: PlanRequest) -> None:
    given = [text for text in (request.goal, request.revise, request.split) if text is not None]
    if len(given) != 1:
        hint = 'for example: agentkit plan "Add CSV export to the reports"'
        raise UsageError("usage", "give one of a goal, --prompt-file, --revise and --split", hint)
    if not given[0].strip():
        raise UsageError("empty-prompt", "the planner's instruction is empty", "say what to plan")
    if request.goal is None and request.out is not None:
        raise UsageError("usage", "--out is for a new plan", "name the plan to change with --plan")
    if request.goal is not None and request.plan is not None:
        raise UsageError(
            "usage", "--plan is for --revise and --split", "name the new one with --out"
        )


def _new_plan(project: Project, request: PlanRequest) -> RunRequest:
    checkout = project.repo.checkout
    configured = project.settings.plan.path or ""
    default = configured if configured.lower().endswith(formats.MARKDOWN) else _DEFAULT_PATH
    wanted = checkout / default if request.out is None else project.cwd / request.out
    file = Path(os.path.realpath(wanted.parent), wanted.name)
    if not file.is_relative_to(checkout):
        hint = "agentkit runs only a plan that is in the repository"
        raise UsageError("plan-outside-repository", f"{wanted} is outside the repository", hint)
    path = file.relative_to(checkout).as_posix()
    if os.path.lexists(file):
        hint = 'change it with `agentkit plan --revise "…"`, or write another file with --out'
        raise UsageError("plan-exists", f"{path} already exists", hint)
    is_reserved = layout.is_agentkit_path(path) or ".git" in path.lower().split("/")
    if is_reserved or file.suffix.lower() != formats.MARKDOWN:
        hint = "give a Markdown file of the project, such as docs/export-plan.md"
        raise UsageError("usage", f"a plan cannot be written to {path}", hint)
    folder = nearest_existing(file)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError("usage", f"{path} cannot be created", "choose another path with --out")
    planning = Planning(action="write", path=path)
    return RunRequest(prompt=request.goal, title=f"Write {path}", planning=planning)


def _change_of_plan(project: Project, request: PlanRequest) -> RunRequest:
    current = plan_state.current_plan(project, request.plan)
    path = current.path
    if not formats.is_markdown(current.format):
        hint = "change the plan with its own tool"
        raise UsageError("usage", f"agentkit can change only a Markdown plan, and not {path}", hint)
    if request.split is None:
        planning = Planning(action="revise", path=path)
        prompt, title = request.revise, f"Revise {path}"
    else:
        task = _task_to_split(current, request.split)
        planning = Planning(action="split", path=path, task_key=task.key)
        prompt = built_in_text("plan-split").format(
            id=task.id, line=task.line, text=fenced(task.text)
        )
        title = f"Split {task.id} in {path}"
    done = [task.id for task in current.tasks if task.done]
    parts = [built_in_text("plan-change").format(path=path, done=listed(done, len(done)) or "none")]
    text = "\n".join(CheckoutFiles(project.repo.checkout).source(path).lines)
    if len(text) <= _LONGEST_QUOTED_PLAN:
        parts.append(fenced(text.rstrip()))
    return RunRequest(
        prompt=prompt, title=title, planning=planning, instructions="\n\n".join(parts)
    )


def _task_to_split(current: Plan, name: str) -> Task:
    (task,) = tasks_named(current, [name])
    if task.done:
        raise UsageError("usage", f"{task.id} is already done", "only an open task can be split")
    if task.group:
        raise UsageError("usage", f"{task.id} already has subtasks", "split one of those instead")
    return task


def _facts(project: Project, path: str) -> list[str]:
    """Return what the planner cannot find out by reading the repository."""
    checks = settings_for_commit(project, project.repo.commit("HEAD")).settings.run.checks
    facts = ["The project has no checks of its own, so only a task's `check:` tests its work."]
    if checks:
        commands = fenced("\n".join(checks))
        facts = [
            f"These checks run for every task, so no `check:` needs to repeat them:\n\n{commands}"
        ]
    if used := list(used_ids(project, path).values()):
        names = listed(used, _USED_IDS_SHOWN)
        facts.append(f"Earlier tasks had these ids, so no new task may have one: {names}.")
    return facts
