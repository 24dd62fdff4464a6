"""Read a plan and tick its tasks, through the module of the plan's format.

The readers are imported on first use. Most commands read no plan, and no run needs every reader.
"""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import cast

from agentkit.core.errors import UsageError
from agentkit.core.paused_gc import gc_paused
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import formats
from agentkit.plans.formats import DataReader, Format
from agentkit.plans.source import MAX_BYTES, Source


def read_plan(root: Path, path: str, *, tag: str | None = None) -> Plan:
    """Read the plan at `path`, which is relative to `root`, from the working tree."""
    try:
        if os.path.isdir(root / path):
            from agentkit.plans import trellis  # on first use

            _refuse_tag(path, tag)
            return trellis.read(root, path)
        with (root / path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(
            "unreadable-plan", f"{path}: {error.strerror}", "name a readable file with --plan"
        ) from error
    return parse_plan(path, data, tag)


@gc_paused()
def parse_plan(path: str, data: bytes, tag: str | None = None) -> Plan:
    """Return the plan that `data` holds. `path` helps to choose the format, and is not opened."""
    data_format = _data_format(path, data)
    if data_format is None or not data_format.tagged:
        _refuse_tag(path, tag)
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


def default_tasks(root: Path, plan: Plan, env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the ids to run if the user names none. Only Trellis has one: its active task."""
    if plan.format != "trellis":
        return ()
    from agentkit.plans.trellis_active import active_task  # on first use

    task = active_task(root, plan, env)
    return (task.id,) if task else ()


def _data_format(path: str, data: bytes) -> Format | None:
    """Return the data format of a file, or None if the file is to be read as Markdown."""
    suffix = PurePosixPath(path).suffix.lower()
    candidates = formats.with_suffix(suffix)
    if suffix == formats.MARKDOWN or not candidates:
        return None
    for candidate in candidates:
        if candidate.is_usual_place(path):
            return candidate
    default, *others = candidates
    for candidate in others:
        if _reader(candidate).resembles(path, data):
            return candidate
    return default


def _reader(data_format: Format) -> DataReader:
    return cast(DataReader, data_format.module())


def _refuse_tag(path: str, tag: str | None) -> None:
    if tag is not None:
        message = f"{path} has no tags; --tag works only with a Task Master plan"
        raise UsageError("unknown-tag", message, "remove --tag, or choose another plan with --plan")
