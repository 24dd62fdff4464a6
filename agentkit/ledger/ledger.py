"""Reading and changing the records. A change of state is also an event."""

import json
import time
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from agentkit.core.states import TaskState
from agentkit.ledger.records import Cooldown, Dispatch, Entry, Event, Record, Run, Step
from agentkit.ledger.store import Store

NESTED = "/nested"
"""The scope of children and reviewers."""

_MAY_AWAIT = (TaskState.HELD, TaskState.WAITING, TaskState.CHECKING, TaskState.INTERRUPTED)

R = TypeVar("R", bound=Record)


class _Revision(Record, frozen=True):
    """A run, without the cost of reading the rest of it."""

    revision: int = 0


class Ledger:
    def __init__(self, path: Path | None) -> None:
        self.store = Store(path)
        self.transaction = self.store.transaction

    def put_run(self, run: Run) -> None:
        self.store.rows("REPLACE INTO runs (id, record) VALUES (?, ?)", run.id, _encode(run))

    def run(self, run_id: str) -> Run:
        return self._read(Run, "runs WHERE id = ?", run_id)[0]

    def runs(self, prefix: str = "", most: int = -1) -> list[Run]:
        """Newest first."""
        where = "id >= ? AND id < ? ORDER BY seq DESC LIMIT ?"
        return self._read(Run, f"runs WHERE {where}", prefix, prefix + "~", most)

    def revision(self, run_id: str) -> int:
        return self._read(_Revision, "runs WHERE id = ?", run_id)[0].revision

    def update_run(self, run_id: str, **changes: Any) -> Run:
        with self.transaction():
            before = self.run(run_id)
            run = replace(before, **changes)
            self.store.rows("UPDATE runs SET record = ? WHERE id = ?", _encode(run), run_id)
            if run.state != before.state:
                self.note(run_id, "run", state=run.state, message=run.message)
            return run

    def warn(self, run_id: str, message: str) -> None:
        with self.transaction():
            warnings = self.run(run_id).warnings
            if message not in warnings:
                self.update_run(run_id, warnings=(*warnings, message))
                self.note(run_id, "warning", message=message)

    def put_entry(self, entry: Entry, scope: str) -> None:
        self.store.rows(
            "REPLACE INTO entries (run, id, plan, key, record) VALUES (?, ?, ?, ?, ?)",
            *(entry.run, entry.task.id, scope, entry.task.key, _encode(entry)),
        )

    def entry(self, run_id: str, task_id: str) -> Entry:
        return self._read(Entry, "entries WHERE run = ? AND id = ?", run_id, task_id)[0]

    def entries(self, run_id: str) -> list[Entry]:
        """Its own tasks, without the nested ones."""
        where = "run = ? AND plan != ? ORDER BY seq"
        entries = self._read(Entry, f"entries WHERE {where}", run_id, NESTED)
        return sorted(entries, key=lambda entry: entry.position)

    def entry_of(self, dispatch: Dispatch) -> Entry:
        if dispatch.task == dispatch.id:
            return self.entry(dispatch.run, dispatch.id)
        return next(e for e in self.entries(dispatch.run) if dispatch.id in e.dispatches)

    def nested(self, entry: Entry) -> list[Entry]:
        return [self.entry_of(self.dispatch(name)) for name in entry.nested]

    def red_tests(self, entry: Entry) -> Dispatch | None:
        """The task's dispatch, if its tests await their implementation."""
        if entry.state not in _MAY_AWAIT or entry.dispatch is None or entry.moved_to:
            return None
        dispatch = self.dispatch(entry.dispatch)
        return dispatch if dispatch.red and dispatch.step is Step.LAND else None

    def entries_named(self, task_id: str) -> list[Entry]:
        """A task id's entries in all runs and plans, newest first."""
        return self._read(Entry, "entries WHERE id = ? COLLATE NOCASE ORDER BY seq DESC", task_id)

    def entries_in(self, state: TaskState) -> list[Entry]:
        """Of all runs, oldest first, but for those that a later run took over."""
        where = "json_extract(CAST(record AS TEXT), '$.state') = ? ORDER BY seq"
        entries = self._read(Entry, f"entries WHERE {where}", state)
        return [entry for entry in entries if not entry.moved_to and not entry.origin]

    def latest_entry(self, scope: str, key: str) -> Entry | None:
        where = "plan = ? AND key = ? ORDER BY seq DESC LIMIT 1"
        return next(iter(self._read(Entry, f"entries WHERE {where}", scope, key)), None)

    def entry_with_summary(self, plan: str | None, task_id: str) -> Entry | None:
        where = "id = ? COLLATE NOCASE AND plan = ? ORDER BY seq DESC"
        entries = self._read(Entry, f"entries WHERE {where}", task_id, plan or "")
        return next((entry for entry in entries if entry.summary), None)

    def update_entry(self, run_id: str, task_id: str, **changes: Any) -> Entry:
        with self.transaction():
            before = self.entry(run_id, task_id)
            entry = replace(before, **changes)
            where = "run = ? AND id = ?"
            self.store.rows(
                f"UPDATE entries SET record = ? WHERE {where}", _encode(entry), run_id, task_id
            )
            if (entry.state, entry.reason) != (before.state, before.reason):
                about = {"task": task_id, "dispatch": entry.dispatch, "message": entry.message}
                self.note(run_id, "task", state=entry.state, **about)
            return entry

    def put_dispatch(self, dispatch: Dispatch) -> None:
        self.store.rows("REPLACE INTO dispatches VALUES (?, ?)", dispatch.id, _encode(dispatch))

    def dispatch(self, dispatch_id: str) -> Dispatch:
        return self._read(Dispatch, "dispatches WHERE id = ?", dispatch_id)[0]

    def dispatch_if_known(self, dispatch_id: str) -> Dispatch | None:
        return next(iter(self._read(Dispatch, "dispatches WHERE id = ?", dispatch_id)), None)

    def dispatches(self, prefix: str = "") -> list[Dispatch]:
        return self._read(Dispatch, "dispatches WHERE id >= ? AND id < ?", prefix, prefix + "~")

    def update_dispatch(self, dispatch_id: str, **changes: Any) -> Dispatch:
        with self.transaction():
            dispatch = replace(self.dispatch(dispatch_id), **changes)
            self.put_dispatch(dispatch)
            return dispatch

    def run_with_key(self, key: str) -> Run | None:
        where = "id = (SELECT run FROM keys WHERE key = ?)"
        return next(iter(self._read(Run, f"runs WHERE {where}", _storable(key))), None)

    def reserve_key(self, key: str, run_id: str) -> None:
        self.store.rows("REPLACE INTO keys VALUES (?, ?)", _storable(key), run_id)

    def free_key(self, key: str) -> None:
        self.store.rows("DELETE FROM keys WHERE key = ?", _storable(key))

    def cooldown(self, account: str) -> Cooldown:
        return next(iter(self._read(Cooldown, "cooldowns WHERE account = ?", account)), Cooldown())

    def put_cooldown(self, account: str, cooldown: Cooldown) -> None:
        self.store.rows("REPLACE INTO cooldowns VALUES (?, ?)", account, _encode(cooldown))

    def note(self, run_id: str, kind: str, **about: Any) -> None:
        event = Event(time=round(time.time(), 3), run=run_id, type=kind, **about)
        self.store.rows("INSERT INTO events (run, record) VALUES (?, ?)", run_id, _encode(event))

    def events(self, run_id: str, after: int = 0) -> list[Event]:
        query = "SELECT seq, record FROM events WHERE run = ? AND seq > ? ORDER BY seq"
        rows = self.store.rows(query, run_id, after)
        return [replace(_decode(record, Event), seq=seq) for seq, record in rows]

    def last_event(self) -> int:
        return int(self.store.rows("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    def version(self) -> int:
        """Changes whenever another connection has written anything."""
        return int(self.store.rows("PRAGMA data_version")[0][0])

    def _read(self, kind: type[R], source: str, *values: object) -> list[R]:
        rows = self.store.rows(f"SELECT record FROM {source}", *values)
        try:
            return [_decode(record, kind) for (record,) in rows]
        except (ValueError, TypeError, msgspec.MsgspecError) as error:
            raise self.store.set_aside(error) from error


def _storable(key: str) -> str:
    return key.encode(errors="backslashreplace").decode()


# A file name that is not UTF-8 holds lone surrogates, which only the standard library will take.


def _encode(record: Record) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(record)).encode()


def _decode(data: bytes, kind: type[R]) -> R:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), kind)
