"""Convert a tracker's JSON object to a task: read its status, and join its text fields."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

from agentkit.core.plan.task import CANCELLED, Task
from agentkit.plans.citations import paths_in
from agentkit.plans.trackers import members
from agentkit.plans.trackers.json_object import JsonObject

Warn = Callable[[Task, str], None]
"""A function that records a warning about a task."""

DONE = frozenset({"done", "completed", "complete", "closed", "finished", "resolved"})
_SET_ASIDE = frozenset({"deferred", "cancelled", "canceled", "skipped", "pinned"})
_OPEN = frozenset(
    {"", "pending", "open", "todo", "new", "ready", "notstarted", "planning", "planned"}
    | {"inprogress", "active", "started", "review", "inreview"}
)
_DROPPED = re.compile(r"won\W?t|cancel|reject|abandon|obsolete|duplicate|archive|supersede|drop")
_PRIORITIES = {"critical": 0.0, "high": 1.0, "medium": 2.0, "low": 3.0}


def to_task(
    json: JsonObject, task_id: str, line: int | None, text_parts: Sequence[tuple[str, str]]
) -> Task:
    """Return a task with the object's status and text, but no parent or dependencies yet.

    The text is the title, followed by a paragraph for each (key, label) pair in `text_parts`.
    """
    text = _join_text(json, text_parts)
    status = _status(json)
    done = status in DONE or members.has_done_flag(json)
    aside = None
    if not done and status not in _OPEN:
        aside = CANCELLED if status == "canceled" else status
    return Task(
        id=task_id,
        text=text,
        line=line,
        done=done,
        optional=bool(aside),
        aside=aside,
        mentions=paths_in(text),
    )


def warn_if_unusual(json: JsonObject, task: Task, warn: Warn) -> None:
    """Warn if an unfinished task has no text, or a status that keeps it from running unnamed.

    Such a status is `blocked`, by which a person says that something outside the plan is in the
    way, or a word of the team's own. Skipping the task in silence would be a surprise.
    """
    if task.done:
        return
    if not task.text:
        warn(task, f"task {task.id} has no text")
    if _status(json) not in _OPEN | _SET_ASIDE:
        status = json.one_line(members.status_key(json))
        warn(
            task, f"{task.id} has the status {status}, so it is skipped unless you run it by its id"
        )


def is_dropped(status: str) -> bool:
    """Whether a status says that the work will not be done."""
    return bool(_DROPPED.match(status.lower()))


def priority_rank(priority: str) -> float:
    """Return a number that sorts the most urgent first, for `1`, `P0` or `high`."""
    if number := re.search(r"-?\d{1,9}(?:\.\d{1,9})?", priority):
        return float(number[0])
    return _PRIORITIES.get(priority.lower(), math.inf)


def _join_text(json: JsonObject, text_parts: Sequence[tuple[str, str]]) -> str:
    title = json.one_line("title") or json.one_line("name")
    paragraphs = []
    if title:
        paragraphs.append(title)
    for key, label in text_parts:
        text = json.text(key)
        if text and text != title:
            paragraphs.append(f"{label}:\n{text}" if label else text)
    return "\n\n".join(paragraphs)


def _status(json: JsonObject) -> str:
    return fold_status(json.text(members.status_key(json)))


def fold_status(status: str) -> str:
    """Return a status in lower case and without separators: `In-Progress` gives "inprogress"."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", status).casefold())
