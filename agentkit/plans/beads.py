"""Beads' `issues.jsonl`. It is an export that the tool overwrites, so it is never written."""

from msgspec.structs import replace

from agentkit.core.plan.task import Plan, Task
from agentkit.plans import conflicts
from agentkit.plans.source import Source
from agentkit.plans.trackers import members, tracker
from agentkit.plans.trackers.json_text import Record, records_by_line
from agentkit.plans.trackers.relations import related

_PARTS = (
    ("description", ""),
    ("design", "Design"),
    ("acceptance_criteria", "Acceptance criteria"),
    ("notes", "Notes"),
)
_BLOCKING = ("", "blocks", "blocked-by", "conditional-blocks", "waits-for")
_NOT_WORK = ("message", "gate", "agent", "role", "rig", "event", "molecule", "merge-request")
"""Kinds of issue that Beads keeps for its own coordination."""


def parse(path: str, data: bytes, tag: str | None) -> Plan:
    source = Source(path, data)
    conflicts.refuse_markers(source)
    records = records_by_line(source)
    issues = [(line, record) for line, record in records if _is_issue(source, line, record)]
    source.check_count(len(issues))
    is_beads = any(record.spelling("id") or "_type" in record for _, record in records)
    if source.text.strip() and not is_beads:
        hint = "a plan in JSON Lines is a Beads export, with one whole issue on each line"
        raise source.error("unknown-plan-format", None, "not a plan in any known format", hint)
    if not issues:
        source.warn(None, "no issues")

    def warn(task: Task, message: str) -> None:
        source.warn(task.line, message)

    tasks: dict[Task, Task] = {}
    by_line: dict[int | None, Record] = dict(issues)
    for line, record in issues:
        task = _task(source, line, record)
        first = tasks.setdefault(replace(task, line=None), task)
        if first is task:
            tracker.warn_of_oddities(record, task, warn)
        else:  # as a union merge leaves it
            warn(task, f"{task.id} repeats line {first.line}, and is read once")
    family = related(source, list(tasks.values()), warn)
    return Plan(
        path=path,
        slug=tracker.slug_of(path, "issues", "beads"),
        format="beads",
        tasks=tuple(_by_kind(task, by_line[task.line], warn) for task in family),
        warnings=source.warnings(),
        close_command="bd close",
    )


def _by_kind(task: Task, record: Record, warn: tracker.Warn) -> Task:
    """An epic is only the sum of its children; any other issue may ask for work of its own."""
    if task.done:
        return task
    is_epic = record.name("issue_type").lower() == "epic"
    if is_epic and not (task.group or task.optional):
        return replace(task, optional=True, aside="an epic with no children")
    if not is_epic and task.group and not task.optional and task.text != task.title:
        warn(
            task,
            f"{task.id} has children, so it counts as done when they are; "
            "give any work of its own a child issue",
        )
    return task


def _is_issue(source: Source, line: int, record: Record) -> bool:
    if record.name("_type") not in ("", "issue") or record.name("status").lower() == "tombstone":
        return False
    if not record.name("id"):
        source.warn(line, "this issue has no id, and is ignored")
        return False
    return True


def _task(source: Source, line: int, record: Record) -> Task:
    members.require_clear(source, line, record)
    task = tracker.drafted(record, record.name("id"), line, _PARTS)
    keys = members.dependency_keys(record)
    parents = record.names("parent")
    blockers = [name for key in keys for name in record.names(key)]
    for link in (link for key in keys for link in record.entries(key)):
        if not isinstance(link, Record):
            continue
        other = link.name("depends_on_id") or link.name("id")
        kind = (link.name("type") or link.name("dependency_type")).lower().replace("_", "-")
        if not other:
            source.warn(line, f"a dependency of {task.id} names no issue, and is ignored")
        elif other.casefold() == task.id.casefold() and link.name("issue_id") not in ("", other):
            continue  # another issue's link to this one
        elif kind == "parent-child":
            parents.append(other)
        elif kind in _BLOCKING:
            blockers.append(other)
    if len(set(parents)) > 1 and not task.done:
        source.warn(line, f"{task.id} has several parents, and is read as part of {parents[0]}")
    not_work = record.name("issue_type") in _NOT_WORK or record.get("is_template") is True
    aside = task.aside or ("a record of Beads' own" if not_work and not task.done else None)
    return replace(
        task,
        parent=parents[0] if parents else None,
        depends_on=tuple(blockers),
        own_order=True,
        optional=bool(aside),
        aside=aside,
    )
