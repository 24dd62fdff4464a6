"""What the trackers' records share: a status word, and text in several fields."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from agentkit.core.plan.task import CANCELLED, Task
from agentkit.plans.citations import paths_in
from agentkit.plans.trackers import members
from agentkit.plans.trackers.json_text import Record

Warn = Callable[[Task, str], None]

_DONE = frozenset({"done", "completed", "complete", "closed", "finished", "resolved"})
_SET_ASIDE = frozenset({"deferred", "cancelled", "canceled", "skipped", "pinned"})
_OPEN = frozenset(
    {"", "pending", "open", "todo", "new", "ready", "notstarted", "planning", "planned"}
    | {"inprogress", "active", "started", "review", "inreview"}
)


def is_done(record: Record) -> bool:
    return _status(record) in _DONE or members.has_done_flag(record)


def drafted(record: Record, name: str, line: int | None, parts: Sequence[tuple[str, str]]) -> Task:
    """A task with the record's status, and its title followed by these (key, label) parts."""
    title = record.name("title") or record.name("name")
    paragraphs = [title] if title else []
    for key, label in parts:
        if (text := record.text(key)) and text != title:
            paragraphs.append(f"{label}:\n{text}" if label else text)
    text = "\n\n".join(paragraphs)
    done = is_done(record)
    aside = None if done or _status(record) in _OPEN else _status(record)
    return Task(
        id=name,
        text=text,
        line=line,
        done=done,
        optional=bool(aside),
        aside=CANCELLED if aside == "canceled" else aside,
        mentions=paths_in(text),
    )


def warn_of_oddities(record: Record, task: Task, warn: Warn) -> None:
    """`blocked` is a person's word that something outside the plan is in the way.

    It and any word of a team's own keep a task from running unasked, which should not surprise.
    """
    if task.done:
        return
    if not task.text:
        warn(task, f"task {task.id} has no text")
    if _status(record) not in _OPEN | _SET_ASIDE:
        status = record.name(members.status_key(record))
        warn(task, f"{task.id} has the status {status}, so it runs only when named")


def slug_of(path: str, usual_stem: str, usual_slug: str) -> str:
    stem = PurePosixPath(path).stem.lower()
    return usual_slug if stem == usual_stem else re.sub(r"\W+", "-", stem).strip("-") or usual_slug


def _status(record: Record) -> str:
    status = record.text(members.status_key(record))
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", status).casefold())
