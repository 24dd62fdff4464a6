"""Finish a plan that has a file for each task."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import listed
from agentkit.plans.source import Source
from agentkit.plans.trackers.relations import link_tasks


class FolderPlan:
    """Collects a plan's warnings. `path` is its folder, or the one part that the user named."""

    def __init__(self, path: str, format_name: str) -> None:
        self._path = path
        self._format = format_name
        self._warnings: list[str] = []

    def warn(self, file: str, message: str) -> None:
        if PurePosixPath(file).is_relative_to(self._path):
            self._warnings.append(f"{file}: {message}")

    def warn_about(self, task: Task, message: str) -> None:
        self.warn(task.source or self._path, message)

    def build(self, tasks: Sequence[Task]) -> Plan:
        source = Source(self._path, b"")
        source.check_task_count(len(tasks))
        linked = link_tasks(source, tasks, self.warn_about)
        return Plan(
            path=self._path,
            slug=self._format,
            format=self._format,
            tasks=linked,
            warnings=tuple(self._warnings),
        )

    def named_part(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks at or below the path. One that needs another open task cannot run."""
        path = self._path
        inside = [task for task in tasks if PurePosixPath(task.source or "").is_relative_to(path)]
        outside = {task.id for task in tasks} - {task.id for task in inside}
        open_outside = {task.id for task in tasks if not task.done} & outside
        part = []
        for task in inside:
            unmet = [name for name in task.depends_on if name in open_outside]
            if unmet and not task.done:
                cause = f"{task.id} needs {listed(unmet)} first; name the whole plan with --plan"
                task = replace(task, ambiguity=cause)
            depends_on = tuple(name for name in task.depends_on if name not in outside)
            parent = None if task.parent in outside else task.parent
            part.append(replace(task, depends_on=depends_on, parent=parent))
        return part
