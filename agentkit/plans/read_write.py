"""Read a plan and tick its tasks, through the module of the plan's format.

The readers are imported on first use. Most commands read no plan, and no run needs every reader.
"""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import cast

from agentkit.core.errors import UsageError
from agentkit.core.paused_gc import gc_paused
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import formats
from agentkit.plans.formats import DataReader, FolderReader, Format
from agentkit.plans.plan_files import CheckoutFiles, Edits, PlanFiles
from agentkit.plans.source import Source

USUAL_NAMES = ("plan.md", "todo.md", "tasks.md")


def read_plan(
    root: Path, path: str, *, tag: str | None = None, env: Mapping[str, str] | None = None
) -> Plan:
    """Read the plan at `path`, which is relative to `root`, from the working tree.

    With `env`, a tracker's own program is asked for what its files may lack.
    """
    if env is not None and is_beads_project(path):
        from agentkit.plans.readers import beads_database  # on first use

        refuse_tag(path, tag)
        return beads_database.read(root, path, env)
    return read_from(CheckoutFiles(root), path, tag)


def is_beads_project(path: str) -> bool:
    """Whether `path` stands for a project's Beads database, and not for a copy of an export."""
    return formats.BY_NAME["beads"].is_usual_place(path)


def read_from(files: PlanFiles, path: str, tag: str | None) -> Plan:
    """Read the plan at `path`, which is a file or a folder."""
    if folder_format := folder_format_of(files, path):
        refuse_tag(path, tag)
        return _folder_reader(folder_format).read(files, path)
    return parse_plan(path, files.require(path), tag)


@gc_paused()
def parse_plan(path: str, data: bytes, tag: str | None = None) -> Plan:
    """Return the plan that `data` holds. `path` helps to choose the format, and is not opened."""
    data_format = _data_format(path, data)
    if data_format is None or not data_format.tagged:
        refuse_tag(path, tag)
    if data_format:
        return _reader(data_format).parse(path, data, tag)
    from agentkit.plans import dialects  # on first use

    return dialects.parse(Source(path, data))


def tick(
    path: str, data: bytes, task: Task, done: bool = True, *, tag: str | None = None
) -> bytes | None:
    """Return `data` with the task's box or status changed, or None if it has none to change.

    The plan may have been edited since the task was read from it, and may now be invalid.
    """
    try:
        data_format = _data_format(path, data)
        if data_format is None:
            from agentkit.plans import dialects  # on first use

            return dialects.tick(Source(path, data), task, done)
        if data_format.writable:
            return _reader(data_format).tick(path, data, task, done, tag)
    except UsageError:
        return None
    return None


def tick_folder(files: PlanFiles, path: str, task: Task, done: bool, summary: str) -> Edits:
    """Like `tick`, for a task that has a `source`. Some formats record the worker's `summary`."""
    try:
        folder_format = folder_format_of(files, path)
        if not (folder_format and folder_format.writable and files.has(task.source or "")):
            return {}
        edits = _folder_reader(folder_format).tick(files, task, done, summary)
        return {name: content for name, content in edits.items() if content != files.read(name)}
    except UsageError:
        return {}


def default_tasks(root: Path, plan: Plan, env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the ids to run if the user names none. Only Trellis has one: its active task."""
    if plan.format != "trellis":
        return ()
    from agentkit.plans.readers.trellis_active import active_task  # on first use

    task = active_task(root, plan, env)
    return (task.id,) if task else ()


def default_tag(root: Path, path: str, env: Mapping[str, str]) -> str | None:
    """Return the tag to read if the user names none. Only Task Master has a current one."""
    if not f"/{path}".endswith("/.taskmaster/tasks/tasks.json"):
        return None
    from agentkit.plans.readers.taskmaster import current_tag  # on first use

    return current_tag(CheckoutFiles(root), path, env)


def folder_format_of(files: PlanFiles, path: str) -> Format | None:
    """Return the format of a plan that has many files, or None if `path` is a plan on its own."""
    is_folder = files.is_folder(path)
    if not is_folder and (path.lower() in USUAL_NAMES or path.endswith((".json", ".jsonl"))):
        return None
    default, *others = formats.with_suffix(formats.FOLDER)
    for candidate in others:
        if _folder_reader(candidate).holds(files, path):
            return candidate
    return default if is_folder else None


def format_name(files: PlanFiles, path: str) -> str:
    """Return the format that `path` would be read in, whether or not the plan is valid."""
    if folder_format := folder_format_of(files, path):
        return folder_format.name
    data = files.require(path)
    if data_format := _data_format(path, data):
        return data_format.name
    from agentkit.plans import dialects  # on first use

    return dialects.choose_dialect(Source(path, data)).format.name


def refuse_tag(path: str, tag: str | None) -> None:
    if tag is not None:
        message = f"{path} has no tags; --tag works only with a Task Master plan"
        raise UsageError("unknown-tag", message, "remove --tag, or choose another plan with --plan")


def _data_format(path: str, data: bytes) -> Format | None:
    """Return the data format of a file, or None if the file is to be read as Markdown."""
    suffix = PurePosixPath(path).suffix.lower()
    candidates = formats.with_suffix(suffix)
    if suffix == formats.MARKDOWN or not candidates:
        return None
    for candidate in candidates:
        if candidate.owns_place(path):
            return candidate
    default, *others = candidates
    for candidate in others:
        if _reader(candidate).resembles(path, data):
            return candidate
    return default


def _reader(data_format: Format) -> DataReader:
    return cast(DataReader, data_format.module())


def _folder_reader(folder_format: Format) -> FolderReader:
    return cast(FolderReader, folder_format.module())
