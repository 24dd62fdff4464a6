"""Backlog.md: a file for each task in `backlog/tasks/`, with its state in the front matter."""

import posixpath
import re
import time
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.task import CANCELLED, Plan, Task
from agentkit.plans import conflicts
from agentkit.plans.citations import paths_in
from agentkit.plans.plan_files import Edits, PlanFiles
from agentkit.plans.source import Source
from agentkit.plans.trackers import convert
from agentkit.plans.trackers.convert import fold_status, is_dropped, priority_rank
from agentkit.plans.trackers.folder_plan import FolderPlan
from agentkit.plans.trackers.yaml_fields import YamlFields, front_matter, whole_file

_TASK_FILE = re.compile(r"[^\W\d]+-\d[\d.]*(?: - .*)?\.md")
_DEFAULT_STATUSES = ["To Do", "In Progress", "Done"]
_OPEN = ("", "todo", "inprogress", "doing", "open", "ready")
_SECTION_MARK = re.compile(r"^<!-- [\w:]+:(?:BEGIN|END) -->\n?", re.M)


class _Statuses(NamedTuple):
    """The columns of the project's board."""

    new: str
    done: str
    open: tuple[str, ...]
    """Folded, like the result of `fold_status`."""

    def means_done(self, status: str) -> bool:
        return fold_status(status) in (fold_status(self.done), *convert.DONE)


class _TaskFile(NamedTuple):
    task: Task
    fields: YamlFields

    @property
    def rank(self) -> tuple[float, float, tuple[int, ...]]:
        """Backlog.md's own order: the place on the board, then the priority, then the id."""
        ordinal, priority = (self.fields.prose(key) for key in ("ordinal", "priority"))
        return priority_rank(ordinal), priority_rank(priority), _number(self.task.id)


def holds(files: PlanFiles, path: str) -> bool:
    folder = _tasks_folder(files, path)
    if posixpath.basename(folder) != "tasks":
        return False
    paths = files.files_in(folder) if path == folder else [path]
    task_files = (file for file in paths if _TASK_FILE.fullmatch(posixpath.basename(file)))
    if any("status" in front_matter(files.source(file))[0] for file in task_files):
        return True
    return path == folder and "statuses" in _config(files, folder)


def read(files: PlanFiles, path: str) -> Plan:
    folder, plan = _tasks_folder(files, path), FolderPlan(path, "backlog")
    statuses = _statuses(files, folder)

    def read_folder(name: str) -> list[_TaskFile]:
        paths = files.files_in(posixpath.join(posixpath.dirname(folder), name))
        found = (_read_task(files, file, statuses, plan) for file in paths if file.endswith(".md"))
        return sorted(filter(None, found), key=lambda task_file: task_file.rank)

    current = [task_file.task for task_file in read_folder("tasks")]
    taken = {task.id.casefold() for task in current}
    completed = [
        replace(task, done=True, optional=False, aside=None, depends_on=(), parent=None)
        for task, _ in read_folder("completed")
        if task.id.casefold() not in taken
    ]
    tasks = completed + current
    numbers = {_number(task.id) for task in tasks}
    needed = {_number(name) for task in current if not task.done for name in task.depends_on}
    archived = read_folder("archive/tasks") if needed - numbers else []
    finished = {_number(task.id) for task, _ in archived if task.done} - numbers
    tasks = _with_links_resolved(tasks, finished)
    return plan.build(tasks if path == folder else plan.named_part(tasks))


def tick(files: PlanFiles, task: Task, done: bool, summary: str) -> Edits:
    """Set the status and the date, as `backlog task edit --status` does."""
    assert task.source is not None
    source = files.source(task.source)
    statuses = _statuses(files, posixpath.dirname(task.source))
    fields, _ = front_matter(source)
    if "status" not in fields or statuses.means_done(fields.get("status").text()) == done:
        return {}
    changes = [(fields.get("status"), statuses.done if done else statuses.new)]
    if "updated_date" in fields:
        changes.append((fields.get("updated_date"), time.strftime("%Y-%m-%d %H:%M", time.gmtime())))
    text = source.text
    for value, new in sorted(changes, key=lambda change: -change[0].start):
        text = value.replaced_in(text, new)
    return {task.source: source.encode(text)}


def _tasks_folder(files: PlanFiles, path: str) -> str:
    return path if files.is_folder(path) else posixpath.dirname(path)


def _config(files: PlanFiles, tasks_folder: str) -> YamlFields:
    folder = posixpath.dirname(tasks_folder)
    paths = [posixpath.join(folder, name) for name in ("config.yml", "config.yaml")]
    paths.append(posixpath.join(posixpath.dirname(folder), "backlog.config.yml"))
    path = next(filter(files.has, paths), None)
    return whole_file(files.source(path) if path else Source(folder, b""))


def _statuses(files: PlanFiles, tasks_folder: str) -> _Statuses:
    """Backlog.md takes the last status for done, but some boards end in `Done, Wontfix`."""
    config = _config(files, tasks_folder)
    names = config.get("statuses").texts() or _DEFAULT_STATUSES
    names = [name for name in names if not is_dropped(name)] or names
    done = next((name for name in names if fold_status(name) in convert.DONE), names[-1])
    new = config.prose("default_status") or names[0]
    return _Statuses(new, done, (fold_status(new), *_OPEN))


def _read_task(
    files: PlanFiles, path: str, statuses: _Statuses, plan: FolderPlan
) -> _TaskFile | None:
    source = files.source(path)
    fields, body = front_matter(source)
    task_id = fields.get("id").text()
    if not task_id:
        conflicts.refuse_markers(source)
        if _TASK_FILE.fullmatch(posixpath.basename(path)):
            plan.warn(path, "the front matter has no id, so this file is not read as a task")
        return None
    status = fields.get("status").text()
    done, aside = statuses.means_done(status), None
    if is_dropped(status):
        aside = CANCELLED
    elif not done and fold_status(status) not in statuses.open:
        aside = status.lower()
        plan.warn(path, f"{task_id} has the status {status}, so it runs only if you name it")
    parts = [" ".join(fields.prose("title").split()), _SECTION_MARK.sub("", body)]
    if references := fields.get("references").texts():
        parts.append("References: " + ", ".join(references))
    text = "\n\n".join(filter(None, parts))
    task = Task(
        id=task_id,
        text=text,
        done=done,
        source=path,
        parent=fields.get("parent_task_id").text() or None,
        depends_on=tuple(fields.get("dependencies").texts()),
        own_order=True,
        optional=bool(aside),
        aside=aside,
        mentions=() if done else paths_in(text),
        context=paths_in(" ".join(fields.get("documentation").texts())),
        # The id of an archived task is given to a later one.
        namespace=re.sub(r"\D", "", fields.prose("created_date"))[:8] or None,
    )
    return _TaskFile(task, fields)


def _number(task_id: str) -> tuple[int, ...]:
    """Return what `task-12.1`, `TASK-012.01` and, after a change of prefix, `BACK-12.1` share."""
    return tuple(int(digits) for digits in re.findall(r"\d{1,9}", task_id))


def _with_links_resolved(tasks: list[Task], finished: set[tuple[int, ...]]) -> list[Task]:
    """Spell each parent and dependency like its task's id. Drop those that no longer matter."""
    by_name = {task.id.casefold(): task.id for task in tasks}
    by_number = {_number(task.id): task.id for task in tasks}

    def resolve(name: str) -> str | None:
        return by_name.get(name.casefold()) or by_number.get(_number(name))

    resolved = []
    for task in tasks:
        depends_on = [
            resolve(name) or name
            for name in task.depends_on
            if resolve(name) or not (task.done or _number(name) in finished)
        ]
        parent = resolve(task.parent) if task.parent else None
        resolved.append(replace(task, depends_on=tuple(depends_on), parent=parent))
    return resolved
