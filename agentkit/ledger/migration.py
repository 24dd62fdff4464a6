"""Upgrade a ledger from version 1.

Version 1 has an entry for each task in each run, and stores the user's orders as separate flags.
The upgrade keeps every entry. For each task, one entry becomes the current record, and the others
become history.

History entries keep their branches. `diff` and `discard` take them as `RUN:TASK`, and `land` makes
one current unless the task has landed.
"""

import json
import os
import sqlite3
from collections import defaultdict
from typing import Any, NamedTuple

from agentkit.ledger import schema

_Json = dict[str, Any]
_GIVEN_UP = ("discarded", "reverted")


class _Row(NamedTuple):
    """A row of version 1's `entries` table."""

    seq: int
    run: str
    id: str
    scope: str
    key: str
    data: bytes
    entry: _Json | None
    """`data`, parsed. None if the record is damaged, in which case `data` is copied unchanged."""


def from_version_1(db: sqlite3.Connection) -> None:
    """Rewrite the tables and their records. The caller must have begun a transaction."""
    runs = {name: _parse(data) for name, data in db.execute("SELECT id, record FROM runs")}
    old = db.execute("SELECT seq, run, id, plan, key, record FROM entries ORDER BY seq")
    tasks: defaultdict[tuple[str, str, str], list[_Row]] = defaultdict(list)
    for seq, run, task_id, scope, key, data in old.fetchall():
        target = str((runs.get(run) or {}).get("target", ""))
        tasks[target, scope, key].append(_Row(seq, run, task_id, scope, key, data, _parse(data)))
    for statement in schema.TASKS:
        db.execute(statement)
    accepted = _accepted_tasks(db)
    for (target, _, _), rows in tasks.items():
        for row in rows:
            if row.entry and (row.run, row.id) in accepted:
                row.entry["accepted"] = True
        _insert_task(db, target, rows, runs)
    db.execute("DROP TABLE entries")
    db.execute("ALTER TABLE runs ADD COLUMN woken REAL")
    # A process of the old version that is still running must fail to find these records. If it
    # found one that it cannot decode, it would take the file for corrupt and set it aside.
    db.execute("ALTER TABLE runs RENAME TO run_records")
    for name, run in runs.items():
        if run is not None:
            record = json.dumps(_upgrade_run(run)).encode()
            db.execute("UPDATE run_records SET record = ? WHERE id = ?", (record, name))


def _parse(data: bytes) -> _Json | None:
    try:
        record = json.loads(data)
    except (ValueError, TypeError):
        return None
    return record if isinstance(record, dict) else None


def _accepted_tasks(db: sqlite3.Connection) -> set[tuple[str, str]]:
    """Return the run and id of each accepted task. Version 1 has that only in its events."""
    accepted = set()
    for run, data in db.execute("SELECT run, record FROM events ORDER BY seq"):
        event = _parse(data) or {}
        kind, task = (event.get("type"), event.get("state")), (run, str(event.get("task")))
        if kind == ("verdict", "accept"):
            accepted.add(task)
        elif kind in (("turn", "started"), ("task", "failed")):
            accepted.discard(task)
    return accepted


def _insert_task(
    db: sqlite3.Connection, target: str, rows: list[_Row], runs: dict[str, _Json | None]
) -> None:
    """Insert all entries of one task into the new table, and make one of them current."""
    owners = [row for row in rows if row.entry and _may_be_current(row.entry)]
    current = max(owners, key=lambda row: _rank(row, owners), default=None)
    for row in rows:
        data, state = row.data, "failed"
        if row.entry is not None:
            entry = _upgrade_entry(row.entry, runs.get(row.run) or {}, is_current=row is current)
            if row is current:
                entry["orders"] = _with_orders_of_later(entry["orders"], row, owners, runs)
            data = json.dumps(entry | {"target": target, "scope": row.scope}).encode()
            state = entry.get("state", "waiting")
        place = (os.fsencode(target), os.fsencode(row.scope), row.key)
        values = (row.seq, row.run, row.id, *place, row is current, state, data)
        db.execute("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)


def _may_be_current(entry: _Json) -> bool:
    """Whether an entry's run owned the task: it was not taken over, nor done from the start."""
    was_done = entry.get("state") == "done" and not (entry.get("dispatches") or entry.get("reason"))
    return not entry.get("moved_to") and not was_done


def _rank(row: _Row, rivals: list[_Row]) -> tuple[bool, bool, int]:
    """Return the sort key by which a task's current entry is chosen. The highest wins.

    Entries from before the task's last landing rank lowest. Among the others, one with unfinished
    work is preferred, and then the newest.
    """
    landings = [other.seq for other in rivals if (other.entry or {}).get("state") == "landed"]
    entry = row.entry or {}
    has_work = bool(entry.get("dispatches")) and entry.get("reason") not in _GIVEN_UP
    is_open = entry.get("state") not in ("landed", "done")
    return row.seq >= max(landings, default=0), has_work and is_open, row.seq


def _with_orders_of_later(
    orders: _Json, current: _Row, rivals: list[_Row], runs: dict[str, _Json | None]
) -> _Json:
    """Add the orders of later entries, which have no work but may have the user's latest order."""
    for row in rivals:
        if row.seq > current.seq and row.entry:
            later = _orders_from_flags(row.entry, runs.get(row.run) or {})
            orders |= {name: True for name in ("cancelled", "paused", "no_land") if later.get(name)}
    return orders


def _upgrade_entry(entry: _Json, run: _Json, *, is_current: bool) -> _Json:
    flags = ("land", "paused", "stop", "subject")
    new = {name: value for name, value in entry.items() if name not in flags}
    new |= {"orders": _orders_from_flags(entry, run), "is_history": not is_current}
    if not is_current and new.get("state") in ("running", "checking"):
        new["state"] = "interrupted"
    return new


def _orders_from_flags(entry: _Json, run: _Json) -> _Json:
    """Return the `Orders` that an entry's flags stand for, as JSON."""
    state, stop = entry.get("state"), entry.get("stop")
    run_lands = all((run.get(part) or {}).get("land", True) for part in ("request", "kind"))
    if state in ("landed", "done") and not entry.get("reason"):
        return {"no_land": not run_lands}
    if entry.get("reason") in _GIVEN_UP:
        return {"no_land": not run_lands, "paused": entry.get("paused", False)}
    # Version 1 does not record whether a task was cancelled by name. Assume that it was, unless its
    # whole run was cancelled.
    is_cancelled = "cancelled" in (state, stop) and run.get("stop") != "cancelled"
    was_asked_to_land = entry.get("approved") or (state == "held" and entry.get("land", True))
    return {
        "cancelled": is_cancelled and not entry.get("origin"),
        "paused": entry.get("paused", False),
        "no_land": not (entry.get("land", True) and run_lands),
        "released": bool(was_asked_to_land) and not run_lands,
        "stop": stop if state in ("running", "checking") else None,
    }


def _upgrade_run(run: _Json) -> _Json:
    orders = {name: run[name] for name in ("paused", "stop", "only") if name in run}
    rest = {name: value for name, value in run.items() if name not in orders}
    return rest | {"orders": orders | {"closed": run.get("state") in ("finished", "cancelled")}}
