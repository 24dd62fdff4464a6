"""Turn a calling agent's assignment into a run request for one worker, whose work does not land.

A Trellis task only lends its text and documents to a new task outside the plan. So a review never
supersedes the work that it reviews, and a task with children still goes to one worker.

Landing the work does not mark the Trellis task as done. Two identical assignments are separate
tasks, even at the same time, so that a caller can compare several patches.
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
from agentkit.plans.readers.trellis_active import active_task
from agentkit.providers import default_provider, provider_named
from agentkit.providers.base import Launch
from agentkit.providers.environment import scrub_environment

Purpose = Literal["implement", "check", "custom"]

_TRELLIS_TASKS = ".trellis/tasks"
_REVIEWER = "reviewer"


class Assignment(Struct, frozen=True, kw_only=True):
    """A piece of work that another agent asks for, as with the MCP tool `dispatch`."""

    purpose: Purpose = "implement"
    task_dir: str | None = None
    """A Trellis task's folder. By default, the folder of Trellis's active task."""
    context_id: str | None = None
    """The Trellis session whose active task is meant."""
    instructions: str | None = None
    scope: str | None = None
    base: str | None = None
    """The revision that a review compares the checkout with."""


class Assigned(NamedTuple):
    """The run request that `assign` built, and warnings about it."""

    request: RunRequest
    warnings: tuple[str, ...]


class _BriefPart(NamedTuple):
    """Context files and instructions for the brief, and warnings about them."""

    context: tuple[str, ...] = ()
    text: str = ""
    warnings: tuple[str, ...] = ()


def assign(project: Project, assignment: Assignment, terms: RunRequest) -> Assigned:
    """Build a run request for an assignment. `terms` sets the provider, gates and other options."""
    default_mode = Mode.REVIEW if assignment.purpose == "check" else Mode.WORKTREE
    mode = terms.mode or default_mode
    task = _trellis_task(project, assignment)
    parts = []
    if task:
        parts.append(_trellis_documents(project.repo, task))
    if mode is Mode.REVIEW:
        parts.append(_review_range(project.repo, assignment.base))
    parts.append(_BriefPart(context=terms.context))
    if mode is Mode.WORKTREE:
        parts.append(_BriefPart(text=missing_data.INSTRUCTION))
    request = replace(
        terms,
        prompt=_prompt(assignment, task),
        mode=mode,
        land=mode is Mode.DIRECT,  # direct edits cannot be held, and never land anyway
        apart=True,
        attempts=1,
        context=tuple(path for part in parts for path in part.context),
        instructions="\n\n".join(part.text for part in parts if part.text) or None,
    )
    warnings = tuple(warning for part in parts for warning in part.warnings)
    request = for_purpose(project, assignment.purpose, request)
    refusal = _why_tools_are_unsupported(project, request)
    if refusal:
        return Assigned(replace(request, tools=()), (*warnings, f"`tools` is ignored: {refusal}"))
    return Assigned(request, warnings)


def for_purpose(project: Project, purpose: Purpose, request: RunRequest) -> RunRequest:
    """Fill in a request's provider and model from the settings for this purpose, if unset."""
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
    model = request.model or None
    if model is None and purpose == "check" and _REVIEWER in models:
        model = _REVIEWER
    return replace(request, provider=provider, model=model)


def task_folder(project: Project, assignment: Assignment) -> str | None:
    """Return the folder of the assignment's Trellis task, from the checkout's root, or None."""
    try:
        if assignment.purpose != "custom" and assignment.task_dir is not None:
            return _named_folder(project, assignment.task_dir)
        task = _trellis_task(project, assignment)
    except UsageError:  # the task has been archived since
        return None
    return f"{_TRELLIS_TASKS}/{task.namespace}" if task else None


def _why_tools_are_unsupported(project: Project, request: RunRequest) -> str | None:
    """Return why the provider cannot take the request's list of tools, or None if it can.

    Prompts written for executor-adapter give one list to every executor, so this is no error.
    """
    if not (request.tools and request.provider):
        return None
    try:
        provider_named(request.provider, project.settings).argv(Launch(tools=request.tools))
    except UsageError as error:
        if error.code != "unsupported-tools":
            raise
        return error.message
    return None


def _trellis_documents(repo: Repository, task: Task) -> _BriefPart:
    """Collect the documents that a Trellis task names.

    An ignored file cannot be context, but some repositories ignore all of `.trellis/`. So ignored
    Markdown files in there are quoted in the instructions instead.
    """
    root = repo.checkout
    found = read_context(root, context_paths(root, None, "trellis", task), repo.ignored)
    refused_markdown = [path for path in found.refused if _is_trellis_markdown(root, path)]
    documents = read_context(root, refused_markdown, lambda _: set()).documents
    quoted = {document.path: document.text for document in documents if document.text}
    left_out = [path for path in found.refused if path not in quoted]
    why = "it is ignored by git, or outside the checkout"
    return _BriefPart(
        tuple(str(root / document.path) for document in found.documents),
        "\n\n".join(f"`{path}`:\n\n{fenced(text.rstrip())}" for path, text in quoted.items()),
        (
            *(f"the task lists {path}, which is missing" for path in found.missing),
            *(f"{path} is left out of the brief: {why}" for path in left_out),
        ),
    )


def _is_trellis_markdown(root: Path, path: str) -> bool:
    """Whether the path is a Markdown file in `.trellis/`, and leads through no symlink."""
    has_trellis_name = path.startswith(".trellis/") and path.endswith(".md") and path.isprintable()
    return has_trellis_name and os.path.realpath(root / path) == str(root / path)


def _review_range(repo: Repository, base: str | None) -> _BriefPart:
    """Tell a reviewer which changes to review: those since HEAD forked from `base`."""
    if base is None:
        return _BriefPart()
    commit = repo.commit(base)
    fork = commit and repo.merge_base(commit, "HEAD")
    if fork:
        return _BriefPart(text=f"The changes to review are those that `git diff {fork}` shows.")
    warning = f"base {base} is ignored: it is not a commit that shares history with this branch"
    return _BriefPart(warnings=(warning,))


def _prompt(assignment: Assignment, task: Task | None) -> str:
    instructions = (assignment.instructions or "").strip()
    is_check = assignment.purpose == "check"
    if not (task or instructions or is_check):
        raise _nothing_to_do(assignment)
    paragraphs = []
    if is_check and task:
        paragraphs.append(f"Check the work on this task: {task.text}")
    elif is_check:
        paragraphs.append("Check the changes.")
    elif task:
        paragraphs.append(task.text)
    paragraphs.append(instructions)
    if assignment.scope:
        paragraphs.append(f"Scope: {assignment.scope}")
    return "\n\n".join(filter(None, paragraphs))


def _nothing_to_do(assignment: Assignment) -> UsageError:
    if assignment.purpose == "custom":
        hint = "describe the task in extra_instructions"
        return UsageError("empty-prompt", "mode custom needs extra_instructions", hint)
    hint = "give a task's folder as task_dir, or describe the task in extra_instructions"
    return UsageError("no-active-task", "no Trellis task is active here", hint)


def _trellis_task(project: Project, assignment: Assignment) -> Task | None:
    if assignment.purpose == "custom":
        return None
    root = project.repo.checkout
    if assignment.task_dir is not None:
        return plans.read_plan(root, _named_folder(project, assignment.task_dir)).tasks[0]
    if not (root / _TRELLIS_TASKS).is_dir():
        return None
    env = scrub_environment(project.env, None, ())
    if assignment.context_id:
        env["TRELLIS_CONTEXT_ID"] = assignment.context_id
    return active_task(root, plans.read_plan(root, _TRELLIS_TASKS), env)


def _named_folder(project: Project, named: str) -> str:
    root = project.repo.checkout
    for start in (project.cwd, root, root / _TRELLIS_TASKS):
        folder = Path(os.path.realpath(start / named))
        if folder.is_relative_to(root) and os.path.lexists(folder / "task.json"):
            return folder.relative_to(root).as_posix()
    raise UsageError(
        "unknown-task-dir",
        f"{named} is not a Trellis task folder in this repository: no task.json was found",
        f"give a folder under {_TRELLIS_TASKS}/, or use mode custom with extra_instructions",
    )
