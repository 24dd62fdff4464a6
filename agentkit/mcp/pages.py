"""Split a result with many tasks into pages that each fit in a reply."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from agentkit import api
from agentkit.core.errors import UsageError
from agentkit.core.states import TaskState
from agentkit.mcp import full_results
from agentkit.mcp.call import Call
from agentkit.mcp.shorten import REPLY_SIZE, cut_lengths, first_items, shorten, size_of

Page = TypeVar("Page", bound=Struct)

_PAGE_SIZE = REPLY_SIZE - 1500
"""Leaves room for the cursor, the file's path and `truncated`."""
_FEWEST_TASKS = 5
"""Long texts are cut so that a page has room for about this many tasks."""
_CURSOR = re.compile(r"(c-[0-9a-f]{12})/([0-9]{1,9})")
_BY_URGENCY = (
    TaskState.ASKING,
    TaskState.BLOCKED,
    TaskState.FAILED,
    TaskState.HELD,
    TaskState.INTERRUPTED,
    TaskState.CANCELLED,
    TaskState.RUNNING,
    TaskState.CHECKING,
    TaskState.SKIPPED,
    TaskState.WAITING,
    TaskState.LANDED,
    TaskState.DONE,
)


class RunPage(api.RunStatus, frozen=True, kw_only=True):
    total: int
    counts: dict[str, int]
    next_cursor: str | None = None
    truncated: dict[str, int] = field(default_factory=dict)
    full_result_file: str | None = None


class StatusPage(RunPage, frozen=True, kw_only=True):
    """A page that also says what needs the user in all runs. Only the first page has that."""

    attention: list[api.AttentionItem] = field(default_factory=list)
    rest: api.Rest | None = None
    unmerged: list[api.UnmergedBranch] = field(default_factory=list)


def first_page(
    call: Call, project: api.Project, status: api.RunStatus, named: str | None = None
) -> RunPage:
    """Return a run's status with all of its tasks in plan order, if that fits.

    Otherwise the `named` task comes first, and then those that need attention.
    """
    call.remember(project, status.run, *(task.dispatch for task in status.tasks))
    counts = Counter(task.state.value for task in status.tasks)
    kind = StatusPage if isinstance(status, api.Status) else RunPage
    whole = kind(**asdict(status), total=len(status.tasks), counts=dict(counts))
    if size_of(msgspec.to_builtins(whole)) > _PAGE_SIZE:
        whole = replace(whole, tasks=sorted(whole.tasks, key=lambda task: _urgency(task, named)))
    return _with_cursor(call, project, cut_to_page(call, project, whole), 0)


def next_page(call: Call, project: api.Project, cursor: str) -> RunPage:
    """Return a later page. It shows the moment of the first, so no task is missed or repeated."""
    match = _CURSOR.fullmatch(cursor)
    saved = full_results.load(project, match[1]) if match else None
    if not (match and saved and "counts" in saved[0]):
        hint = "call `status` without a cursor, and use its next_cursor"
        raise UsageError("unknown-cursor", f"the cursor {cursor} is not valid, or too old", hint)
    whole, path = saved
    whole.pop("attention", None)
    start = int(match[2])
    page = msgspec.convert(_page(whole, start, path), RunPage)
    return _with_cursor(call, project, page, start)


def cut_to_page(call: Call, project: api.Project, result: Page) -> Page:
    """Return a result with only those of its `tasks` that fit. All of it is saved in a file."""
    whole = call.printable(result)
    if size_of(whole) <= _PAGE_SIZE:
        return result
    return msgspec.convert(_page(whole, 0, full_results.save(project, whole)), type(result))


def _page(whole: dict[str, Any], start: int, path: str | None) -> dict[str, Any]:
    rest = whole["tasks"][start:]
    thirds = 2 if whole.get("attention") else 1
    page: dict[str, Any] = shorten(whole | {"tasks": []}, _PAGE_SIZE * thirds // 3)
    room = _PAGE_SIZE - size_of(page)
    if rest:
        page["tasks"] = first_items(rest, room, room // min(len(rest), _FEWEST_TASKS) - 50)
    return page | {"truncated": cut_lengths(whole, page), "full_result_file": path}


def _with_cursor(call: Call, project: api.Project, page: RunPage, start: int) -> RunPage:
    end = start + len(page.tasks)
    if end >= page.total or page.full_result_file is None:
        return page
    name = Path(page.full_result_file).stem
    call.remember(project, name)
    return replace(page, next_cursor=f"{name}/{end}")


def _urgency(task: api.TaskStatus, named: str | None) -> tuple[bool, bool, int]:
    names = (task.id.casefold(), task.dispatch)
    is_named = named is not None and named.rpartition(":")[2].casefold() in names
    return not is_named, task.ok, _BY_URGENCY.index(task.state)
