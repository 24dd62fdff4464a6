"""Trellis: a folder for each task. Trellis finishes tasks itself, so agentkit never ticks them."""

import posixpath
import re
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import conflicts
from agentkit.plans.plan_files import PlanFiles
from agentkit.plans.slugs import slugify
from agentkit.plans.source import Source
from agentkit.plans.trackers import convert, members
from agentkit.plans.trackers.json_object import JsonObject
from agentkit.plans.trackers.json_text import JsonSource, objects_by_line
from agentkit.plans.trackers.relations import link_tasks

_TASK_FILE = "task.json"
_DOCUMENTS = ("prd.md", "design.md", "implement.md", "info.md")
_MANIFESTS = ("implement.jsonl", "check.jsonl")
"""Files in which each line names a further document for the task."""
_TEXT_PARTS = (("description", ""), ("steps", "Steps"), ("notes", "Notes"))
_INSTALLER_TASK = re.compile(r"00-(?:bootstrap-guidelines|join-)")
_DATE_PREFIX = re.compile(r"^\d\d-\d\d-")


class _TaskFolder(NamedTuple):
    path: PurePosixPath
    json: JsonObject
    """The content of its `task.json`."""

    def child_names(self) -> list[str]:
        return [PurePosixPath(name).name for name in self.json.strings("children")]

    def parent_name(self) -> str:
        return PurePosixPath(self.json.one_line("parent")).name


def read(files: PlanFiles, path: str) -> Plan:
    """Read all tasks in the folder `path` or, if it is a task's, that task and its descendants."""
    folder = PurePosixPath(path)
    if _TASK_FILE in files.names(path):
        reader = _Reader(files, path, folder.parent)
        tasks, slug = reader.one_task(folder.name), slugify(folder.name)
    else:
        reader = _Reader(files, path, folder)
        tasks, slug = reader.all_tasks(), "trellis"
    return Plan(
        path=path,
        slug=slug,
        format="trellis",
        tasks=link_tasks(reader.source, tasks, reader.warn_about),
        warnings=tuple(reader.warnings),
    )


def _raise_if_fatal(error: UsageError) -> None:
    """Raise for a conflict or an unclear status, which stop the whole plan in every format."""
    if error.code in (conflicts.ERROR_CODE, members.ERROR_CODE):
        raise error


class _Reader:
    """Reads the task folders in `tasks_folder`.

    A child's folder is beside its parent's, not inside it. Each names the other in `task.json`.
    The dictionaries here are keyed by folder name.
    """

    def __init__(self, files: PlanFiles, plan_path: str, tasks_folder: PurePosixPath) -> None:
        self.source = Source(plan_path, b"")
        """Stands for the whole plan in errors."""
        self.warnings: list[str] = []
        self._files = files
        self._tasks_folder = tasks_folder
        self._folders: dict[str, _TaskFolder] = {}
        self._errors: dict[str, UsageError] = {}
        self._visited: set[str] = set()

        paths = files.folders_in(str(tasks_folder))
        self.source.check_task_count(len(paths))
        for path in paths:
            if files.has(f"{path}/{_TASK_FILE}") or files.has(f"{path}/prd.md"):
                self._load(PurePosixPath(path))
        self._by_stated_parent: dict[str, list[str]] = {}
        for name, folder in self._folders.items():
            self._by_stated_parent.setdefault(folder.parent_name(), []).append(name)

    def one_task(self, name: str) -> list[Task]:
        """Return the task in the folder `name`, followed by its descendants."""
        if name in self._errors:
            raise self._errors[name]
        return self._with_descendants(name)

    def all_tasks(self) -> list[Task]:
        for error in self._errors.values():
            _raise_if_fatal(error)
            self.warnings.append(f"{error}; that task is skipped")
        children = {child for name in self._folders for child in self._children(name)}
        tasks = []
        # Top-level tasks come first. A child is then still unvisited only if parents form a cycle.
        for name in sorted(self._folders, key=lambda name: name in children):
            tasks += self._with_descendants(name)
        if not tasks:
            self.warnings.append(f"{self.source.path}: no tasks: no folder here has a {_TASK_FILE}")
        return tasks

    def warn_about(self, task: Task, message: str) -> None:
        self.warnings.append(f"{self._folder_of(task) / _TASK_FILE}: {message}")

    def _with_descendants(self, top: str) -> list[Task]:
        """Return the tasks from `top` down, depth first, except those that were already visited."""
        tasks = []
        stack: list[tuple[str, Task | None]] = [(top, None)]
        while stack:
            name, parent = stack.pop()
            if name in self._visited:
                continue
            self._visited.add(name)
            task = self._build_task(self._folders[name], parent)
            tasks.append(task)
            children = []
            for child in self._children(name):
                if child not in self._folders and child in self._archived:
                    self._load(self._archived[child])
                if child in self._errors:
                    _raise_if_fatal(self._errors[child])
                if child in self._folders:
                    children.append(child)
                else:
                    self.warn_about(task, f"{task.id}'s child {child} is not in the plan")
            stack += [(child, task) for child in reversed(children)]
        return tasks

    def _children(self, name: str) -> list[str]:
        """Return the folders that `name` lists as children, and those that name it as parent."""
        return [*self._folders[name].child_names(), *self._by_stated_parent.get(name, [])]

    @cached_property
    def _archived(self) -> dict[str, PurePosixPath]:
        months = self._files.folders_in(str(self._tasks_folder / "archive"))
        folders = [folder for month in months for folder in self._files.folders_in(month)]
        tasks = [folder for folder in folders if _TASK_FILE in self._files.names(folder)]
        return {posixpath.basename(folder): PurePosixPath(folder) for folder in tasks}

    def _build_task(self, folder: _TaskFolder, parent: Task | None) -> Task:
        name = folder.path.name
        json = JsonObject(folder.json, steps=folder.json.as_list("subtasks"))
        task_id = json.one_line("id") or json.one_line("name") or _DATE_PREFIX.sub("", name) or name
        task = convert.to_task(json, task_id, None, _TEXT_PARTS)
        is_archived = folder.path.parent != self._tasks_folder
        done = task.done or is_archived
        aside = task.aside
        if done:
            aside = None
        elif not aside and _INSTALLER_TASK.match(name):
            aside = "a task that the Trellis installer created"
        task = replace(
            task,
            done=done,
            optional=bool(aside),
            aside=aside,
            parent=parent.id if parent else None,
            mentions=tuple(dict.fromkeys([*json.strings("relatedFiles"), *task.mentions])),
            context=self._context(folder.path, parent),
            namespace=name,  # a later task may reuse the id, under another date
        )
        convert.warn_if_unusual(json, task, self.warn_about)
        return task

    def _context(self, folder: PurePosixPath, parent: Task | None) -> tuple[str, ...]:
        """Return the paths of a task's documents, its parent's PRD, and what its manifests name."""
        documents = [folder / name for name in _DOCUMENTS]
        if parent:
            documents.append(self._folder_of(parent) / "prd.md")
        paths = [str(file) for file in documents if self._files.has(str(file))]
        for name in _MANIFESTS:
            if name in self._files.names(str(folder)):
                paths += self._read_manifest(folder / name)
        return tuple(dict.fromkeys(paths))

    def _read_manifest(self, file: PurePosixPath) -> list[str]:
        try:
            source = self._files.source(str(file))
        except UsageError as error:
            self.warnings.append(f"{error}; the files that it lists are left out of the brief")
            return []
        paths = []
        for line, item in objects_by_line(source).items():
            path = item.text("file") or item.text("path")
            if path:
                paths.append(path)
            elif not all(key.startswith("_") for key in item):  # `_example` and the like
                source.warn(line, "this line names no file, and is ignored")
        self.warnings += source.warnings()
        return paths

    def _load(self, folder: PurePosixPath) -> None:
        """Read a folder's `task.json` into `_folders`, or keep its error in `_errors`."""
        file = str(folder / _TASK_FILE)
        try:
            source = JsonSource(file, self._files.require(file))
            json = source.parse()
            if not isinstance(json, JsonObject):
                raise source.error("invalid-json", 1, "not a JSON object", "write it as {...}")
            members.validate(source, None, json)
            self._folders[folder.name] = _TaskFolder(folder, json)
        except UsageError as error:
            if error.code == "plan-too-large":
                raise
            self._errors[folder.name] = error

    def _folder_of(self, task: Task) -> PurePosixPath:
        return self._folders[task.namespace or ""].path
