"""From what a calling agent wants done to the request for one worker, whose work does not land.

A Trellis task gives its text and documents to a task outside the plan. So a review never
supersedes the work that it looks at, and a task with children is still one worker's.
"""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.core.plan.task import Task
from agentkit.core.report import missing_data
from agentkit.core.request import RunRequest
from agentkit.core.settings import ProviderSettings
from agentkit.engine.project.project import Project
from agentkit.engine.run.brief import fenced
from agentkit.git.repository import Repository
from agentkit.plans.context import context_paths, read_context
from agentkit.plans.trellis_active import active_task
from agentkit.providers import default_provider, provider_named
from agentkit.providers.base import Launch
from agentkit.providers.environment import scrubbed

Purpose = Literal["implement", "check", "custom"]

_TASKS = ".trellis/tasks"
_REVIEWER = "reviewer"


class Assignment(Struct, frozen=True, kw_only=True):
    purpose: Purpose = "implement"
    task_dir: str | None = None
    """A Trellis task's folder. By default, that of the task which Trellis calls active."""
    context_id: str | None = None
    """The Trellis session whose active task is meant."""
    instructions: str | None = None
    scope: str | None = None
    base: str | None = None
    """What a review compares the checkout with."""


class Assigned(NamedTuple):
    request: RunRequest
    warnings: tuple[str, ...]


class _Part(NamedTuple):
    """A share of the brief."""

    context: tuple[str, ...] = ()
    text: str = ""
    warnings: tuple[str, ...] = ()


def assign(project: Project, assignment: Assignment, terms: RunRequest) -> Assigned:
    """`terms` has the provider, the gates and the like. Writes nothing."""
    mode = terms.mode or (Mode.REVIEW if assignment.purpose == "check" else Mode.WORKTREE)
    task = None if assignment.purpose == "custom" else _trellis_task(project, assignment)
    parts = (
        _documents(project.repo, task) if task else _Part(),
        _comparison(project.repo, assignment.base) if mode is Mode.REVIEW else _Part(),
        _Part(terms.context, missing_data.INSTRUCTION if mode is Mode.WORKTREE else ""),
    )
    request = replace(
        terms,
        prompt=_prompt(assignment, task),
        mode=mode,
        land=mode is Mode.DIRECT,  # there, nothing lands and nothing can be held
        apart=True,
        attempts=1,
        context=tuple(path for part in parts for path in part.context),
        instructions="\n\n".join(part.text for part in parts if part.text) or None,
    )
    warnings = tuple(warning for part in parts for warning in part.warnings)
    request = for_purpose(project, assignment.purpose, request)
    if request.tools and (refusal := _refusal_of_tools(project, request)):
        return Assigned(replace(request, tools=()), (*warnings, f"tools is ignored: {refusal}"))
    return Assigned(request, warnings)


def for_purpose(project: Project, purpose: Purpose, request: RunRequest) -> RunRequest:
    """With the provider and the model that the settings have for such work, if it names none."""
    settings, review = project.settings, project.settings.review
    if purpose == "check" and review.provider and request.provider in (None, review.provider):
        request = replace(
            request,
            provider=review.provider,
            account=review.account,
            model=request.model or review.model,
            effort=request.effort or review.effort,
        )
    provider = request.provider or settings.run.provider
    provider = provider or default_provider(settings, project.env.get("PATH", ""))
    models = settings.providers.get(provider or "", ProviderSettings()).models
    role = _REVIEWER if purpose == "check" and _REVIEWER in models else None
    return replace(request, provider=provider, model=request.model or role)


def _refusal_of_tools(project: Project, request: RunRequest) -> str | None:
    """Prompts for executor-adapter give one list to every executor, and only some take it."""
    try:
        if request.provider:
            provider_named(request.provider, project.settings).argv(Launch(tools=request.tools))
    except UsageError as error:
        if error.code != "unsupported-tools":
            raise
        return error.message
    return None


def _documents(repo: Repository, task: Task) -> _Part:
    """No ignored file may be context, but some ignore all of Trellis. Its Markdown is quoted."""
    root = repo.checkout
    found = read_context(root, context_paths(root, None, "trellis", task), repo.ignored)
    own = [path for path in found.refused if _is_trellis_prose(root, path)]
    quoted = {d.path: d.text for d in read_context(root, own, lambda _: set()).documents if d.text}
    left_out = [path for path in found.refused if path not in quoted]
    return _Part(
        tuple(str(root / document.path) for document in found.documents),
        "\n\n".join(f"`{path}`:\n\n{fenced(text.rstrip())}" for path, text in quoted.items()),
        (
            *(f"the task names {path}, which is missing" for path in found.missing),
            *(f"{path} is left out: it is ignored, or outside the checkout" for path in left_out),
        ),
    )


def _is_trellis_prose(root: Path, path: str) -> bool:
    is_named_so = path.startswith(".trellis/") and path.endswith(".md") and path.isprintable()
    return is_named_so and os.path.realpath(root / path) == str(root / path)


def _comparison(repo: Repository, base: str | None) -> _Part:
    if base is None:
        return _Part()
    commit = repo.commit(base)
    if fork := commit and repo.merge_base(commit, "HEAD"):
        return _Part(text=f"The changes to review are those that `git diff {fork}` shows.")
    return _Part(warnings=(f"base {base} is no commit that shares history with this branch",))


def _prompt(assignment: Assignment, task: Task | None) -> str:
    instructions = (assignment.instructions or "").strip()
    is_check = assignment.purpose == "check"
    if not (task or instructions or is_check):
        raise _nothing_to_do(assignment)
    about = task.text if task else ""
    if is_check:
        about = f"Check the work on this task: {about}" if task else "Check the changes."
    scope = f"Scope: {assignment.scope}" if assignment.scope else ""
    return "\n\n".join(filter(None, (about, instructions, scope)))


def _nothing_to_do(assignment: Assignment) -> UsageError:
    if assignment.purpose == "custom":
        return UsageError("empty-prompt", "mode custom has no task", "give extra_instructions")
    hint = "name its folder in task_dir, or say what to do in extra_instructions"
    return UsageError("no-active-task", "no Trellis task is active here", hint)


def _trellis_task(project: Project, assignment: Assignment) -> Task | None:
    root = project.repo.checkout
    if assignment.task_dir is not None:
        return plans.read_plan(root, _task_folder(project, assignment.task_dir)).tasks[0]
    if not (root / _TASKS).is_dir():
        return None
    env = scrubbed(project.env, None, ())
    if assignment.context_id:
        env["TRELLIS_CONTEXT_ID"] = assignment.context_id
    return active_task(root, plans.read_plan(root, _TASKS), env)


def _task_folder(project: Project, named: str) -> str:
    root = project.repo.checkout
    for start in (project.cwd, root, root / _TASKS):
        folder = Path(os.path.realpath(start / named))
        if folder.is_relative_to(root) and os.path.lexists(folder / "task.json"):
            return folder.relative_to(root).as_posix()
    raise UsageError(
        "unknown-task-dir",
        f"{named} is not a folder of this repository with a task.json",
        f"name one under {_TASKS}/, or use mode custom with extra_instructions",
    )
