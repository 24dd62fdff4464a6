"""Beads' export, with an issue on each line. agentkit never writes to it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from agentkit.core.plan.task import Plan, Task
from agentkit.plans import conflicts
from agentkit.plans.slugs import tracker_slug
from agentkit.plans.source import Source
from agentkit.plans.trackers import convert, members
from agentkit.plans.trackers.json_object import JsonObject
from agentkit.plans.trackers.json_text import objects_by_line
from agentkit.plans.trackers.relations import link_tasks

_TEXT_PARTS = (
    ("description", ""),
    ("design", "Design"),
    ("acceptance_criteria", "Acceptance criteria"),
    ("notes", "Notes"),
)
_BLOCKING_LINKS = ("", "blocks", "blocked-by", "conditional-blocks", "waits-for")
_NON_BLOCKING_LINKS = (
    *("related", "relates-to", "discovered-from", "replies-to", "duplicates", "supersedes"),
    *("authored-by", "assigned-to", "approved-by", "attests", "tracks", "until", "caused-by"),
    *("validates", "delegated-from"),
)
"""The other types of link that Beads defines. Like its custom types, they set no order."""
_INTERNAL_TYPES = ("message", "gate", "agent", "role", "rig", "event", "molecule", "merge-request")
"""Types of issue that Beads keeps for its own coordination. They are not work."""
_NOT_WORK = {
    "epic": "an epic with no children",
    "milestone": "a milestone",
    "decision": "a decision",
}
"""The types of issue that only gather others or record something, each with its `Task.aside`."""


def parse(path: str, data: bytes, tag: str | None) -> Plan:
    source = Source(path, data)
    conflicts.refuse_markers(source)
    issues = _read_issues(source)

    first_copies: dict[Task, Task] = {}
    for line, issue in issues.items():
        task = _build_task(source, line, issue)
        first = first_copies.setdefault(replace(task, line=None), task)
        if first is task:
            convert.warn_if_unusual(issue, task, source.warn_about)
        else:  # a union merge leaves such copies
            source.warn(line, f"{task.id} is a duplicate of line {first.line} and is ignored")
    tasks = link_tasks(source, list(first_copies.values()), source.warn_about)
    types = {line: issue.one_line("issue_type").lower() for line, issue in issues.items()}
    return Plan(
        path=path,
        slug=tracker_slug(path, "issues", "beads"),
        format="beads",
        tasks=tuple(_apply_type(source, task, types[task.line or 0]) for task in tasks),
        warnings=source.warnings(),
        close_command="bd close",
    )


def _read_issues(source: Source) -> dict[int, JsonObject]:
    """Return the issues by their line. Raise if the file is not a Beads export."""
    objects = objects_by_line(source)
    issues = {line: item for line, item in objects.items() if _is_issue(source, line, item)}
    source.check_task_count(len(issues))
    is_beads = any(item.spelling("id") or "_type" in item for item in objects.values())
    if source.text.strip() and not is_beads:
        raise source.unknown_format_error(
            "a JSON Lines plan must be a Beads export, with one issue on each line"
        )
    if not issues:
        source.warn(None, "the file has no issues")
    return issues


def _is_issue(source: Source, line: int, item: JsonObject) -> bool:
    """Whether a line's object is an issue that is not deleted. Warns if such an issue has no id."""
    is_deleted = item.one_line("status").lower() == "tombstone"
    if is_deleted or item.one_line("_type") not in ("", "issue"):
        return False
    if not item.one_line("id"):
        source.warn(line, "this issue has no id, and is ignored")
        return False
    return True


def _apply_type(source: Source, task: Task, issue_type: str) -> Task:
    """Set aside an issue that is not work, unless it has children, which may be.

    Warn of any other issue that has children. It may describe work of its own, which would never
    be dispatched.
    """
    if task.done or task.optional:
        return task
    if issue_type in _NOT_WORK:
        return task if task.group else replace(task, optional=True, aside=_NOT_WORK[issue_type])
    if task.group and task.text != task.title:
        source.warn(
            task.line,
            f"{task.id} has children, so only its children run; "
            f"if {task.id} describes other work, move that work to a child issue",
        )
    return task


def _build_task(source: Source, line: int, issue: JsonObject) -> Task:
    members.validate(source, line, issue)
    task = convert.to_task(issue, issue.one_line("id"), line, _TEXT_PARTS)
    parents, blockers = _parents_and_blockers(source, task, issue)
    if len(set(parents)) > 1 and not task.done:
        source.warn(line, f"{task.id} has several parents; only {parents[0]} is used")
    aside = None if task.done else _why_not_ready(source, task, issue)
    return replace(
        task,
        parent=parents[0] if parents else None,
        depends_on=tuple(blockers),
        own_order=True,
        optional=bool(aside),
        aside=aside,
    )


def _why_not_ready(source: Source, task: Task, issue: JsonObject) -> str | None:
    """Return why an open issue is set aside. A deferral that has a date ends on that date."""
    issue_type, until = issue.one_line("issue_type").lower(), issue.one_line("defer_until")
    if issue_type in _INTERNAL_TYPES or issue.get("is_template") is True:
        return "an internal Beads record"
    if not until or task.aside not in (None, "deferred"):
        return task.aside
    try:
        has_passed = datetime.fromisoformat(until).astimezone(UTC) <= datetime.now(UTC)
    except (ValueError, OverflowError):
        source.warn(task.line, f"{task.id} counts as deferred, because {until!r} is not a date")
        return "deferred"
    return None if has_passed else "deferred"


def _parents_and_blockers(
    source: Source, task: Task, issue: JsonObject
) -> tuple[list[str], list[str]]:
    """Return the ids that an issue links to. A link is a bare id, or an object with a type."""
    parents = issue.strings("parent")
    blockers: list[str] = []
    links: list[JsonObject] = []
    for key in members.dependency_keys(issue):
        blockers += issue.strings(key)
        links += issue.objects(key)
    for link in links:
        other = link.one_line("depends_on_id") or link.one_line("id")
        written_type = link.one_line("type") or link.one_line("dependency_type")
        link_type = written_type.lower().replace("_", "-")
        is_from_another_issue = link.one_line("issue_id") not in ("", other)
        if not other:
            source.warn(task.line, f"a dependency of {task.id} names no issue, and is ignored")
        elif is_from_another_issue and other.casefold() == task.id.casefold():
            continue
        elif link_type == "parent-child":
            parents.append(other)
        elif link_type in _BLOCKING_LINKS:
            blockers.append(other)
        elif link_type not in _NON_BLOCKING_LINKS and not task.done:
            source.warn(
                task.line,
                f"{task.id}'s dependency on {other} has the unknown type {written_type!r} and is "
                f"ignored; to make {task.id} wait for {other}, use the type 'blocks'",
            )
    return parents, blockers
