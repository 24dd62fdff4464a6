"""The table of plan formats, and reading and ticking through it."""

import os
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol, cast

from agentkit.core.errors import UsageError
from agentkit.core.paused_gc import in_bulk
from agentkit.core.plan.task import Plan, Task
from agentkit.plans.dialects import MARKDOWN_FORMATS, MarkdownFormat, ticked
from agentkit.plans.source import MAX_BYTES, Source


class Reader(Protocol):
    """The module of a format that is kept as data. Only a writable one needs `tick`."""

    def parse(self, path: str, data: bytes, tag: str | None) -> Plan: ...

    def tick(
        self, path: str, data: bytes, task: Task, done: bool, tag: str | None
    ) -> bytes | None: ...


class DataFormat(NamedTuple):
    """A format that is not Markdown. Its module has its name, and is imported when needed."""

    name: str
    places: tuple[str, ...]
    """Globs for where such plans usually are. A `*` folder is a feature's."""
    suffix: str | None
    """None for a plan that is a folder."""
    writable: bool = False
    tagged: bool = False

    def reader(self) -> Reader:
        return cast(Reader, import_module(f"agentkit.plans.{self.name}"))


TRELLIS = DataFormat("trellis", (".trellis/tasks",), None)
DATA_FORMATS = (
    DataFormat(
        "taskmaster",
        (".taskmaster/tasks/tasks.json", "tasks/tasks.json"),
        ".json",
        writable=True,
        tagged=True,
    ),
    DataFormat("beads", (".beads/issues.jsonl", ".beads/beads.jsonl"), ".jsonl"),
    TRELLIS,
)
FORMATS: tuple[MarkdownFormat | DataFormat, ...] = (*MARKDOWN_FORMATS, *DATA_FORMATS)

_GENERIC_NAMES = ("plan", "tasks", "todo")


def read_plan(root: Path, path: str, *, tag: str | None = None) -> Plan:
    """Read the plan from the working tree."""
    try:
        if os.path.isdir(root / path):
            from agentkit.plans import trellis

            _refuse_tag(path, tag)
            return trellis.read(root, path)
        with (root / path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(
            "unreadable-plan", f"{path}: {error.strerror}", "name a readable file with --plan"
        ) from error
    return parse_plan(path, data, tag)


@in_bulk()
def parse_plan(path: str, data: bytes, tag: str | None = None) -> Plan:
    known = _data_format(path)
    if not (known and known.tagged):
        _refuse_tag(path, tag)
    if known:
        return known.reader().parse(path, data, tag)
    source = Source(path, data)
    dialect = _dialect(source)
    tasks = tuple(dialect.read(source))
    return Plan(
        path=path, slug=_slug(path), format=dialect.name, tasks=tasks, warnings=source.warnings()
    )


def tick(
    path: str, data: bytes, task: Task, done: bool = True, *, tag: str | None = None
) -> bytes | None:
    """The plan with this task's box or status changed, or None where there is none to change.

    The plan may have been edited since it was read, and need not be valid any more.
    """
    try:
        if known := _data_format(path):
            return known.reader().tick(path, data, task, done, tag) if known.writable else None
        return ticked(Source(path, data), task, done)
    except UsageError:
        return None


def is_writable(plan: Plan) -> bool:
    """Whether ticks go into the plan. If not, only a landed envelope marks a task done."""
    return all(known.writable for known in DATA_FORMATS if known.name == plan.format)


def default_tasks(root: Path, plan: Plan, env: Mapping[str, str]) -> tuple[str, ...]:
    """What to run when no task is named: the one that the plan's own tool calls active."""
    if plan.format != TRELLIS.name:
        return ()
    from agentkit.plans.trellis_active import active_task

    return (task.id,) if (task := active_task(root, plan, env)) else ()


def _data_format(path: str) -> DataFormat | None:
    suffix = PurePosixPath(path).suffix.lower()
    return next((known for known in DATA_FORMATS if known.suffix == suffix), None)


def _dialect(source: Source) -> MarkdownFormat:
    for dialect in MARKDOWN_FORMATS:
        if dialect.recognises(source):
            return dialect
    hint = "a plan is Markdown with lines such as `- [ ] T1 Add the parser`, or a tracker's JSON"
    raise source.error("unknown-plan-format", None, "not a plan in any known format", hint)


def _refuse_tag(path: str, tag: str | None) -> None:
    if tag is not None:
        message = f"{path} has no tags: only a Task Master plan does"
        raise UsageError("unknown-tag", message, "drop --tag, or choose another plan with --plan")


def _slug(path: str) -> str:
    file = PurePosixPath(path)
    name = file.parent.name if file.stem.lower() in _GENERIC_NAMES else file.stem
    return re.sub(r"\W+", "-", (name or file.stem).lower()).strip("-") or "plan"
