"""`run --each`: turn one prompt into a task for each matching file."""

import posixpath

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.paths import PathSet
from agentkit.core.plan.task import Task
from agentkit.engine.project.landed_tasks import landed_tasks
from agentkit.engine.project.project import Project, new_id
from agentkit.git import trees

_MAX_TASKS = 50_000


def task_per_file(
    project: Project, prompt: str, globs: tuple[str, ...], tip: str
) -> tuple[Task, ...]:
    """Return a task for each matching file in the commit `tip`, which is what workers get."""
    checkout = project.repo.checkout
    folder = ""  # globs are relative to the current folder
    if project.cwd.is_relative_to(checkout):
        folder = project.cwd.relative_to(checkout).as_posix()
    files = [path for path in trees.entries(project.repo, tip) if not layout.is_agentkit_path(path)]
    chosen: dict[str, None] = {}
    for glob in globs:
        wanted = PathSet([posixpath.normpath(posixpath.join(folder, glob))])
        found = [path for path in files if path in wanted]
        if not found:
            hint = "quote the glob; use `**/` to match in subfolders; only committed files match"
            raise UsageError("no-match", f"--each: no file matches {glob!r}", hint)
        chosen |= dict.fromkeys(found)
    if len(chosen) > _MAX_TASKS:
        raise UsageError("too-many-tasks", f"--each matches over {_MAX_TASKS:,} files")
    ids: set[str] = set()
    while len(ids) < len(chosen):
        ids.add(new_id("p", 6))
    tasks = (
        Task(
            id=name, text=_prompt_for(prompt, path), numbered=True, parallel=True, mentions=(path,)
        )
        for name, path in zip(sorted(ids), chosen, strict=True)
    )
    landed = {task.key for task in landed_tasks(project.repo, tip) if task.plan is None}
    return tuple(replace(task, done=task.key in landed) for task in tasks)


def _prompt_for(prompt: str, path: str) -> str:
    if "{file}" in prompt:
        return prompt.replace("{file}", path)
    return f"{path}: {prompt}"
