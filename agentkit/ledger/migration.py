"""Bring a ledger of version 1 up to date.

Version 1 has an entry for each task in each run, and the user's orders as loose flags. Every entry
is kept. Of those for one task, one becomes the current record, and the others become history.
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
    seq: int
    run: str
    id: str
    scope: str
    key: str
    data: bytes
    entry: _Json | None
    """None where the record is damaged. It is then carried over as it is."""


def from_version_1(db: sqlite3.Connection) -> None:
    """The caller has begun a transaction."""
    runs = {name: _parsed(data) for name, data in db.execute("SELECT id, record FROM runs")}
    old = db.execute("SELECT seq, run, id, plan, key, record FROM entries ORDER BY seq")
    tasks: defaultdict[tuple[str, str, str], list[_Row]] = defaultdict(list)
    for seq, run, task_id, scope, key, data in old.fetchall():
        target = str((runs.get(run) or {}).get("target", ""))
        tasks[target, scope, key].append(_Row(seq, run, task_id, scope, key, data, _parsed(data)))
    for statement in schema.TASKS:
        db.execute(statement)
    for (target, _, _), rows in tasks.items():
        _move_task(db, target, rows, runs)
    db.execute("DROP TABLE entries")
    db.execute("ALTER TABLE runs ADD COLUMN woken REAL")
    # A process of the old version that is still running must fail to find these records. If it
    # found one that it cannot decode, it would take the file for corrupt and set it aside.
    db.execute("ALTER TABLE runs RENAME TO run_records")
    for name, run in runs.items():
        if run is not None:
            record = json.dumps(_new_run(run)).encode()
            db.execute("UPDATE run_records SET record = ? WHERE id = ?", (record, name))


def _parsed(data: bytes) -> _Json | None:
    try:
        record = json.loads(data)
    except (ValueError, TypeError):
        return None
    return record if isinstance(record, dict) else None


def _move_task(
    db: sqlite3.Connection, target: str, rows: list[_Row], runs: dict[str, _Json | None]
) -> None:
    owners = [row for row in rows if row.entry and _may_be_current(row.entry)]
    current = max(owners, key=lambda row: _claim(row, owners), default=None)
    for row in rows:
        data, state = row.data, "failed"
        if row.entry is not None:
            entry = _new_entry(row.entry, runs.get(row.run) or {}, is_current=row is current)
            if row is current:
                entry["orders"] = _with_orders_of_later(entry["orders"], row, owners, runs)
            data = json.dumps(entry | {"target": target, "scope": row.scope}).encode()
            state = entry.get("state", "waiting")
        place = (os.fsencode(target), os.fsencode(row.scope), row.key)
        values = (row.seq, row.run, row.id, *place, row is current, state, data)
        db.execute("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)


def _may_be_current(entry: _Json) -> bool:
    was_done = entry.get("state") == "done" and not (entry.get("dispatches") or entry.get("reason"))
    return not entry.get("moved_to") and not was_done


def _claim(row: _Row, rivals: list[_Row]) -> tuple[bool, bool, int]:
    """Rank the entries of one task: none before its last landing, then work, then the newest."""
    landings = [other.seq for other in rivals if (other.entry or {}).get("state") == "landed"]
    entry = row.entry or {}
    has_work = bool(entry.get("dispatches")) and entry.get("reason") not in _GIVEN_UP
    is_open = entry.get("state") not in ("landed", "done")
    return row.seq >= max(landings, default=0), has_work and is_open, row.seq


def _with_orders_of_later(
    orders: _Json, current: _Row, rivals: list[_Row], runs: dict[str, _Json | None]
) -> _Json:
    """A later entry with no work may still carry the user's latest word on the task."""
    for row in rivals:
        if row.seq > current.seq and row.entry:
            later = _orders(row.entry, runs.get(row.run) or {})
            orders |= {name: True for name in ("cancelled", "paused", "no_land") if later.get(name)}
    return orders


def _new_entry(entry: _Json, run: _Json, *, is_current: bool) -> _Json:
    flags = ("land", "paused", "stop", "subject")
    new = {name: value for name, value in entry.items() if name not in flags}
    new |= {"orders": _orders(entry, run), "is_history": not is_current}
    if not is_current and new.get("state") in ("running", "checking"):
        new["state"] = "interrupted"
    return new


def _orders(entry: _Json, run: _Json) -> _Json:
    state, stop = entry.get("state"), entry.get("stop")
    run_lands = all((run.get(part) or {}).get("land", True) for part in ("request", "kind"))
    if state in ("landed", "done") and not entry.get("reason"):
        return {"no_land": not run_lands}
    if entry.get("reason") in _GIVEN_UP:
        return {"no_land": not run_lands, "paused": entry.get("paused", False)}
    # Version 1 does not say who was cancelled by name. In a run that was not cancelled, it was.
    is_cancelled = "cancelled" in (state, stop) and run.get("stop") != "cancelled"
    was_asked_to_land = entry.get("approved") or (state == "held" and entry.get("land", True))
    return {
        "cancelled": is_cancelled and not entry.get("origin"),
        "paused": entry.get("paused", False),
        "no_land": not (entry.get("land", True) and run_lands),
        "released": bool(was_asked_to_land) and not run_lands,
        "stop": stop if state in ("running", "checking") else None,
    }


def _new_run(run: _Json) -> _Json:
    orders = {name: run[name] for name in ("paused", "stop", "only") if name in run}
    rest = {name: value for name, value in run.items() if name not in orders}
    return rest | {"orders": orders | {"closed": run.get("state") in ("finished", "cancelled")}}
