"""Trellis: a folder for each task. Finishing one is Trellis's own step, so none is written."""

import os
import re
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import conflicts
from agentkit.plans.source import MAX_BYTES, Source
from agentkit.plans.trackers import members, tracker
from agentkit.plans.trackers.json_text import JsonSource, Record, records_by_line
from agentkit.plans.trackers.relations import related

_TASK = "task.json"
_DOCUMENTS = ("prd.md", "design.md", "implement.md", "info.md")
_MANIFESTS = ("implement.jsonl", "check.jsonl")
_PARTS = (("description", ""), ("steps", "Steps"), ("notes", "Notes"))
_INSTALLER_TASK = re.compile(r"00-(?:bootstrap-guidelines|join-)")


class _Folder(NamedTuple):
    path: Path
    record: Record

    def children(self) -> list[str]:
        return [PurePosixPath(name).name for name in self.record.names("children")]

    def parent(self) -> str:
        return PurePosixPath(self.record.name("parent")).name


def read(root: Path, path: str) -> Plan:
    """The tasks in a folder or, given one task's folder, that task and its descendants."""
    root = root.resolve()
    folder = root / path
    single = os.path.lexists(folder / _TASK)
    tree = _Tree(root, path, folder.parent if single else folder)
    tasks = tree.family(folder) if single else tree.everything()
    return Plan(
        path=path,
        slug=re.sub(r"\W+", "-", folder.name.lower()).strip("-") if single else "trellis",
        format="trellis",
        tasks=related(tree.whole, tasks, tree.warn),
        warnings=tuple(tree.warnings),
    )


def _raise_unless_skippable(error: UsageError) -> None:
    """A conflict or an unclear status stops the whole plan, as it does in other formats."""
    if error.code in (conflicts.CODE, members.CODE):
        raise error


class _Tree:
    """Parents and children are sibling folders, which name one another."""

    def __init__(self, root: Path, path: str, home: Path) -> None:
        self.root = root
        self.home = home
        self.whole = Source(path, b"")
        self.warnings: list[str] = []
        self.folders: dict[str, _Folder] = {}
        self.unreadable: dict[str, UsageError] = {}
        self.taken: set[str] = set()
        self.size = 0
        paths = sorted(entry for entry in home.iterdir() if entry.is_dir())
        self.whole.check_count(len(paths))
        for folder in paths:
            if any(os.path.lexists(folder / name) for name in (_TASK, "prd.md")):
                self._load(folder)
        self.claims: dict[str, list[str]] = {}
        for name, known in self.folders.items():
            self.claims.setdefault(known.parent(), []).append(name)

    def family(self, folder: Path) -> list[Task]:
        if folder.name in self.unreadable:
            raise self.unreadable[folder.name]
        return self._descend(folder.name)

    def everything(self) -> list[Task]:
        for error in self.unreadable.values():
            _raise_unless_skippable(error)
        self.warnings += [f"{error}; that task is left out" for error in self.unreadable.values()]
        names = list(self.folders)
        below = {child for name in names for child in self._children(name)}
        tasks = []
        for name in sorted(names, key=below.__contains__):  # only a ring of parents has no top
            tasks += self._descend(name)
        if not tasks:
            self.warnings.append(f"{self.whole.path}: no tasks: no folder here has a {_TASK}")
        return tasks

    def warn(self, task: Task, message: str) -> None:
        folder = self.folders[task.namespace or ""].path
        self.warnings.append(f"{self._shown(folder / _TASK)}: {message}")

    def _descend(self, top: str) -> list[Task]:
        tasks = []
        unread: list[tuple[str, Task | None]] = [(top, None)]
        while unread:
            name, parent = unread.pop()
            if name in self.taken:
                continue
            self.taken.add(name)
            tasks.append(task := self._task(self.folders[name], parent))
            children = []
            for child in self._children(name):
                if child not in self.folders and child in self._archived:
                    self._load(self._archived[child])
                if child in self.unreadable:
                    _raise_unless_skippable(self.unreadable[child])
                if child in self.folders:
                    children.append(child)
                else:
                    self.warn(task, f"{task.id}'s child {child} is not in the plan")
            unread += [(child, task) for child in reversed(children)]
        return tasks

    def _children(self, name: str) -> list[str]:
        return [*self.folders[name].children(), *self.claims.get(name, [])]

    @cached_property
    def _archived(self) -> dict[str, Path]:
        return {file.parent.name: file.parent for file in self.home.glob(f"archive/*/*/{_TASK}")}

    def _task(self, folder: _Folder, parent: Task | None) -> Task:
        name = folder.path.name
        record = Record(folder.record, steps=folder.record.entries("subtasks"))
        task_id = record.name("id") or record.name("name") or re.sub(r"^\d\d-\d\d-", "", name)
        task = tracker.drafted(record, task_id or name, None, _PARTS)
        done = task.done or folder.path.parent != self.home
        aside = task.aside or ("the installer's task" if _INSTALLER_TASK.match(name) else None)
        task = replace(
            task,
            done=done,
            optional=bool(aside) and not done,
            aside=None if done else aside,
            parent=parent.id if parent else None,
            mentions=tuple(dict.fromkeys([*record.names("relatedFiles"), *task.mentions])),
            context=self._context(folder.path, parent),
            namespace=name,  # a later task may reuse the id, under another date
        )
        tracker.warn_of_oddities(record, task, self.warn)
        return task

    def _context(self, folder: Path, parent: Task | None) -> tuple[str, ...]:
        documents = [folder / name for name in _DOCUMENTS]
        if parent:
            documents.append(self.folders[parent.namespace or ""].path / "prd.md")
        paths = [self._shown(file) for file in documents if os.path.lexists(file)]
        for file in (folder / name for name in _MANIFESTS):
            if not os.path.lexists(file):
                continue
            try:
                source = Source(self._shown(file), self._bytes(file))
            except UsageError as error:
                self.warnings.append(f"{error}; the files that it names are left out")
                continue
            for line, record in records_by_line(source):
                if named := record.text("file") or record.text("path"):
                    paths.append(named)
                elif not all(key.startswith("_") for key in record):
                    source.warn(line, "this line names no file, and is ignored")
            self.warnings += source.warnings()
        return tuple(dict.fromkeys(paths))

    def _load(self, folder: Path) -> None:
        try:
            source = JsonSource(self._shown(folder / _TASK), self._bytes(folder / _TASK))
            record = source.value()
            if not isinstance(record, Record):
                raise source.error("invalid-json", 1, "not a JSON object", "write it as {...}")
            members.require_clear(source, None, record)
            self.folders[folder.name] = _Folder(folder, record)
        except UsageError as error:
            if error.code == "plan-too-large":
                raise
            self.unreadable[folder.name] = error

    def _bytes(self, file: Path) -> bytes:
        shown = self._shown(file)
        if not Path(os.path.realpath(file)).is_relative_to(self.root):
            raise UsageError("plan-outside-repository", f"{shown} leads outside the repository")
        if not os.path.isfile(file):
            raise UsageError("unreadable-plan", f"there is no file {shown}")
        try:
            self.size += file.stat().st_size
            if self.size > MAX_BYTES:
                raise self.whole.past_limit(None, "is larger than the limit of 20 MB")
            return file.read_bytes()
        except OSError as error:
            raise UsageError("unreadable-plan", f"{shown}: {error.strerror}") from error

    def _shown(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
