"""Read and write the ledger's records. To change a state or an order, use `transitions`."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import IllegalMove
from agentkit.core.plan.task import Task
from agentkit.core.states import TaskState
from agentkit.ledger.codec import DECODE_ERRORS, R, decode, encode
from agentkit.ledger.records import Cooldown, Dispatch, Entry, Event, Record, Run, Step
from agentkit.ledger.schema import UNACCEPTED, UNFINISHED
from agentkit.ledger.store import Store

NESTED_SCOPE = "/nested"
"""The `scope` of the entries of children, reviewers and entrants."""

_STATES_WITH_RED_TESTS = (
    TaskState.HELD,
    TaskState.WAITING,
    TaskState.CHECKING,
    TaskState.INTERRUPTED,
)
_SET_BY_TRANSITIONS = {"state", "orders", "target", "is_history", "moved_to"}
_UNFINISHED = f"scope != ? AND {UNFINISHED}"
_UNACCEPTED = f"scope != ? AND {UNACCEPTED}"


class DamagedRecord(AgentkitError):
    """One record cannot be decoded. The rest of the ledger is still usable."""

    def __init__(self, name: str) -> None:
        hint = (
            "use `agentkit run` to continue the unfinished tasks; "
            "their work is saved on agentkit/* branches"
        )
        super().__init__(
            "damaged-record", f"the record of {name} in agentkit's database is damaged", hint
        )


class _Revision(Record, frozen=True):
    """A run's `revision` alone, which is much cheaper to decode than the whole `Run`."""

    revision: int = 0


class Ledger:
    """All queries on the ledger. Methods that return lists skip damaged runs and dispatches."""

    def __init__(self, path: Path | None) -> None:
        self.store = Store(path)
        self.transaction = self.store.transaction
        self.damaged: dict[str, None] = {}
        """The ids of the damaged records that reads have found so far, as an ordered set."""

    # Runs

    def put_run(self, run: Run) -> None:
        query = "REPLACE INTO run_records (id, record, woken) VALUES (?, ?, ?)"
        self.store.rows(query, run.id, encode(run), time.time())

    def run(self, run_id: str) -> Run:
        return self._read_one(Run, "run_records", run_id)

    def run_if_known(self, run_id: str) -> Run | None:
        return next(iter(self._read(Run, "run_records WHERE id = ?", run_id)), None)

    def runs(self, prefix: str = "", most: int = -1) -> list[Run]:
        """Return the runs whose id starts with `prefix`, newest first, and at most `most`."""
        newest = "SELECT seq FROM run_records WHERE id >= ? AND id < ? ORDER BY seq DESC LIMIT ?"
        source = f"run_records WHERE seq IN ({newest}) ORDER BY seq DESC"
        if most <= 0:
            return self._read(Run, source, prefix, prefix + "~", -1)
        known_damaged = len(self.damaged)
        runs = self._read(Run, source, prefix, prefix + "~", most + known_damaged)
        if len(self.damaged) > known_damaged:  # damaged records have used up part of the limit
            return self.runs(prefix, most)
        return runs[:most]

    def newest_run(self) -> Run | None:
        """Return the newest run. Unlike `runs`, raise if its record is damaged."""
        rows = self.store.rows("SELECT id FROM run_records ORDER BY seq DESC LIMIT 1")
        return self.run(rows[0][0]) if rows else None

    def runs_last_woken(self, most: int) -> list[Run]:
        """Return the runs that commands have started or steered most recently, the latest first."""
        return self._read(Run, "run_records ORDER BY woken DESC, seq DESC LIMIT ?", most)

    def mark_woken(self, run_id: str) -> None:
        self.store.rows("UPDATE run_records SET woken = ? WHERE id = ?", time.time(), run_id)

    def has_changed_since(self, run: Run) -> bool:
        """Whether a command has changed the run since `run` was read. It decodes only one field."""
        return self._read_one(_Revision, "run_records", run.id).revision != run.revision

    def update_run(self, run_id: str, **changes: Any) -> Run:
        """Change fields of a run, except its orders. A change of state is recorded as an event."""
        if "orders" in changes:
            raise IllegalMove("a run's orders change only through a transition")
        with self.transaction():
            before = self.run(run_id)
            run = replace(before, **changes)
            self.write_run(run)
            if run.state != before.state:
                self.record_event(run_id, "run", state=run.state, message=run.message)
            return run

    def write_run(self, run: Run) -> None:
        """Overwrite a run's record. Only this class and `transitions` may call this."""
        self.store.rows("UPDATE run_records SET record = ? WHERE id = ?", encode(run), run.id)

    def warn(self, run_id: str, message: str) -> None:
        """Add a warning to a run, unless the run already has the same one."""
        with self.transaction():
            warnings = self.run(run_id).warnings
            if message not in warnings:
                self.update_run(run_id, warnings=(*warnings, message))
                self.record_event(run_id, "warning", message=message)

    # Tasks

    def entry(self, run_id: str, task_id: str) -> Entry:
        return self._read_entries("run = ? AND id = ?", run_id, task_id)[0]

    def entries(self, run_id: str) -> list[Entry]:
        """Return a run's tasks in plan order, including history but not nested entries."""
        entries = self._read_entries(
            "run = ? AND scope != ? ORDER BY seq", run_id, NESTED_SCOPE.encode()
        )
        return sorted(entries, key=lambda entry: entry.position)

    def current(self, target: str, scope: str, key: str) -> Entry | None:
        """Return a task's current record, if it has one."""
        where = "target = ? AND scope = ? AND key = ? AND is_current"
        found = self._read_entries(where, os.fsencode(target), os.fsencode(scope), key)
        return next((entry for entry in found if not entry.is_history), None)

    def current_of(self, entry: Entry) -> Entry | None:
        """Return the current record of an entry's task, even if its plan has moved since."""
        current = self.current(entry.target, entry.scope, entry.task.key)
        if current or not entry.moved_to:
            return current
        later = self._read_entries("run = ? AND key = ?", entry.moved_to, entry.task.key)
        return self.current_of(later[0]) if later else None

    def unfinished(self) -> list[Entry]:
        """Return the current records of all tasks that have not succeeded, oldest first."""
        where = f"{_UNFINISHED} ORDER BY seq"
        return [
            entry
            for entry in self._read_entries(where, NESTED_SCOPE.encode())
            if not entry.is_history
        ]

    def unaccepted(self, most: int | None = None) -> list[Entry]:
        """Return the latest entries whose finished work is not accepted, oldest first.

        History counts too: work that has landed stays on its branch when its task runs again.
        """
        where = f"{_UNACCEPTED} ORDER BY seq DESC LIMIT ?"
        entries = self._read_entries(where, NESTED_SCOPE.encode(), most or -1)
        return [entry for entry in reversed(entries) if entry.dispatches]

    def count_unaccepted(self) -> int:
        query = f"SELECT count(*) FROM tasks WHERE {_UNACCEPTED}"
        return int(self.store.rows(query, NESTED_SCOPE.encode())[0][0])

    def damaged_unfinished(self) -> list[tuple[str, str]]:
        """Return the run and id of each unfinished task whose current record cannot be read."""
        query = f"SELECT run, id, record FROM tasks WHERE {_UNFINISHED} ORDER BY seq"
        found = []
        for run_id, task_id, data in self.store.rows(query, NESTED_SCOPE.encode()):
            try:
                decode(data, Entry)
            except DECODE_ERRORS:
                found.append((run_id, task_id))
        return found

    def unfinished_targets(self) -> list[str]:
        """Return the target branches of the unfinished tasks."""
        query = f"SELECT DISTINCT target FROM tasks WHERE {_UNFINISHED}"
        return [os.fsdecode(target) for (target,) in self.store.rows(query, NESTED_SCOPE.encode())]

    def targets_with_landings(self, scope: str, most: int) -> list[str]:
        """Return the branches that a plan's tasks have landed on, the latest first."""
        query = (
            "SELECT target FROM tasks WHERE scope = ? AND state = 'landed' "
            "GROUP BY target ORDER BY MAX(seq) DESC LIMIT ?"
        )
        rows = self.store.rows(query, os.fsencode(scope), most)
        return [os.fsdecode(target) for (target,) in rows]

    def runs_with_landings(self, most: int) -> list[Run]:
        """Return the runs in which tasks have landed, the latest first."""
        landed = "SELECT 1 FROM tasks WHERE run = run_records.id AND state = ?"
        source = f"run_records WHERE EXISTS ({landed}) ORDER BY seq DESC LIMIT ?"
        return self._read(Run, source, TaskState.LANDED, most)

    def entry_of(self, dispatch: Dispatch) -> Entry:
        """Return the entry that a dispatch belongs to."""
        if dispatch.task == dispatch.id:  # a child or a reviewer
            return self.entry(dispatch.run, dispatch.id)
        for entry in self.entries(dispatch.run):
            if dispatch.id in entry.dispatches:
                return entry
        return self.entry(dispatch.run, dispatch.task)

    def nested(self, entry: Entry) -> list[Entry]:
        """Return the entries of a task's children and reviewers."""
        dispatches = filter(None, map(self.dispatch_if_known, entry.nested))
        return [self.entry_of(dispatch) for dispatch in dispatches]

    def entrants(self, ids: Iterable[str]) -> list[Entry]:
        """Return the entries of these entrants, in whichever run. Damaged ones are skipped."""
        where, scope = "id = ? COLLATE NOCASE AND scope = ?", NESTED_SCOPE.encode()
        return [e for name in ids for e in self._read_entries(where, name, scope) if e.entrant]

    def latest_entrants(self, entry: Entry) -> list[Entry]:
        """Return the entrants of the task's `race`, in order."""
        return self.entrants(entry.race.entrants) if entry.race else []

    def entrants_in_same_run(self, entry: Entry) -> list[Entry]:
        """Return the entrants of all the task's races, except those that an earlier run owns."""
        return [entrant for entrant in self.entrants(entry.entrants) if entrant.run == entry.run]

    def entrant_numbered(self, entry: Entry, number: int) -> Entry | None:
        """Return an entrant of the task's `race`, or None if its record is damaged."""
        assert entry.race is not None
        found = self.entrants([entry.race.entrants[number - 1]])
        return found[0] if found else None

    def all_entries(self) -> list[Entry]:
        """Return every entry of every run, oldest first, including history and nested entries."""
        return self._read_entries("true ORDER BY seq")

    def held_tests_dispatch(self, entry: Entry) -> Dispatch | None:
        """Return the task's dispatch if its tests are held until their implementation lands."""
        if entry.state not in _STATES_WITH_RED_TESTS or entry.dispatch is None or entry.is_history:
            return None
        dispatch = self.dispatch_if_known(entry.dispatch)
        if dispatch and dispatch.red and dispatch.step is Step.LAND:
            return dispatch
        return None

    def entries_named(self, task_id: str) -> list[Entry]:
        """Return the entries with this task id in all runs and plans, newest first."""
        return self._read_entries("id = ? COLLATE NOCASE ORDER BY seq DESC", task_id)

    def entries_in_state(self, state: TaskState) -> list[Entry]:
        """Return all runs' entries in a state, oldest first, except nested and taken-over ones."""
        entries = self._read_entries("state = ? ORDER BY seq", state)
        return [e for e in entries if e.state is state and not e.moved_to and not e.is_nested]

    def entry_with_summary(self, plan: str | None, task_id: str) -> Entry | None:
        """Return the newest entry of a plan's task that has a summary from its worker."""
        where = "id = ? COLLATE NOCASE AND scope = ? ORDER BY seq DESC"
        entries = self._read_entries(where, task_id, os.fsencode(plan or ""))
        return next((entry for entry in entries if entry.summary), None)

    def update_entry(self, run_id: str, task_id: str, **changes: Any) -> Entry:
        """Change fields of an entry. Its state, owner and orders change only in `transitions`."""
        refused = _SET_BY_TRANSITIONS.intersection(changes)
        if refused:
            raise IllegalMove(f"{', '.join(sorted(refused))} can change only through a transition")
        with self.transaction():
            before = self.entry(run_id, task_id)
            entry = replace(before, **changes)
            self.write_entry(entry)
            self.note_change(before, entry)
            return entry

    def insert_entry(self, entry: Entry) -> None:
        """Add an entry. Only `transitions` may call this."""
        place = (os.fsencode(entry.target), os.fsencode(entry.scope), entry.task.key)
        if not entry.is_history and self.current_of(entry) is None:
            # A damaged record may still be marked as current, which the unique index would refuse.
            where = "target = ? AND scope = ? AND key = ? AND is_current"
            self.store.rows(f"UPDATE tasks SET is_current = 0 WHERE {where}", *place)
        self.store.rows(
            "INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(entry.run, entry.task.id, *place, not entry.is_history, entry.state, encode(entry)),
        )

    def write_entry(self, entry: Entry) -> None:
        """Overwrite an entry. Only this class and `transitions` may call this."""
        columns = "target = ?, is_current = ?, state = ?, record = ?"
        self.store.rows(
            f"UPDATE tasks SET {columns} WHERE run = ? AND id = ?",
            *(os.fsencode(entry.target), not entry.is_history, entry.state, encode(entry)),
            *(entry.run, entry.task.id),
        )

    def move_entry(self, old_run: str, entry: Entry) -> None:
        """Overwrite an entry that `old_run` had. Only `transitions` may call this."""
        query = "UPDATE tasks SET run = ? WHERE run = ? AND id = ?"
        self.store.rows(query, entry.run, old_run, entry.task.id)
        self.write_entry(entry)

    # Dispatches

    def put_dispatch(self, dispatch: Dispatch) -> None:
        self.store.rows("REPLACE INTO dispatches VALUES (?, ?)", dispatch.id, encode(dispatch))

    def dispatch(self, dispatch_id: str) -> Dispatch:
        return self._read_one(Dispatch, "dispatches", dispatch_id)

    def dispatch_if_known(self, dispatch_id: str) -> Dispatch | None:
        return next(iter(self._read(Dispatch, "dispatches WHERE id = ?", dispatch_id)), None)

    def last_dispatch(self, entry: Entry) -> Dispatch | None:
        return self.dispatch_if_known(entry.dispatch) if entry.dispatch else None

    def dispatches(self, prefix: str = "") -> list[Dispatch]:
        """Return the dispatches whose id starts with `prefix`."""
        return self._read(Dispatch, "dispatches WHERE id >= ? AND id < ?", prefix, prefix + "~")

    def update_dispatch(self, dispatch_id: str, **changes: Any) -> Dispatch:
        with self.transaction():
            dispatch = replace(self.dispatch(dispatch_id), **changes)
            self.put_dispatch(dispatch)
            return dispatch

    # Idempotency keys, which let a repeated request find the run that it has already started

    def run_with_key(self, key: str) -> Run | None:
        rows = self.store.rows("SELECT run FROM keys WHERE key = ?", _escape_surrogates(key))
        return self.run(rows[0][0]) if rows else None

    def reserve_key(self, key: str, run_id: str) -> None:
        self.store.rows("REPLACE INTO keys VALUES (?, ?)", _escape_surrogates(key), run_id)

    def free_key(self, key: str) -> None:
        self.store.rows("DELETE FROM keys WHERE key = ?", _escape_surrogates(key))

    # Rate limits

    def cooldown(self, account: str) -> Cooldown:
        found = self._read(Cooldown, "cooldowns WHERE account = ?", account, name="account")
        return next(iter(found), Cooldown())

    def put_cooldown(self, account: str, cooldown: Cooldown) -> None:
        self.store.rows("REPLACE INTO cooldowns VALUES (?, ?)", account, encode(cooldown))

    # Events

    def record_event(self, run_id: str, kind: str, **about: Any) -> None:
        """Record an event of type `kind`. `about` sets its other fields."""
        event = Event(time=round(time.time(), 3), run=run_id, type=kind, **about)
        self.store.rows("INSERT INTO events (run, record) VALUES (?, ?)", run_id, encode(event))

    def note_change(self, before: Entry, entry: Entry) -> None:
        """Record a `task` event if the entry's state or reason has changed."""
        if (entry.state, entry.reason) != (before.state, before.reason):
            about = {"task": entry.task.id, "dispatch": entry.dispatch, "message": entry.message}
            self.record_event(entry.run, "task", state=entry.state, reason=entry.reason, **about)

    def events(self, run_id: str, after: int = 0) -> list[Event]:
        """Return a run's events whose sequence number is greater than `after`, in order."""
        query = "SELECT seq, record FROM events WHERE run = ? AND seq > ? ORDER BY seq"
        events = []
        for seq, data in self.store.rows(query, run_id, after):
            event = self._decode_or_note(data, Event, f"event {seq}")
            if event:
                events.append(replace(event, seq=seq))
        return events

    def last_event_seq(self) -> int:
        """Return the sequence number of the latest event of any run, or 0."""
        return int(self.store.rows("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    def data_version(self) -> int:
        """Return a number that changes whenever another connection writes to the ledger."""
        return int(self.store.rows("PRAGMA data_version")[0][0])

    # Decoding

    def _read_one(self, kind: type[R], table: str, name: str) -> R:
        found = self._read(kind, f"{table} WHERE id = ?", name)
        if not found:
            raise DamagedRecord(name)
        return found[0]

    def _read(self, kind: type[R], source: str, *values: object, name: str = "id") -> list[R]:
        """Return the records that `SELECT … FROM source` finds, skipping damaged ones.

        `name` is the column that identifies a damaged record in `damaged`.
        """
        rows = self.store.rows(f"SELECT {name}, record FROM {source}", *values)
        records = (self._decode_or_note(data, kind, row_name) for row_name, data in rows)
        return [record for record in records if record is not None]

    def _read_entries(self, where: str, *values: object) -> list[Entry]:
        """Return the matching entries.

        A damaged entry is returned as a failed task, so that its run cannot look successful.
        """
        rows = self.store.rows(f"SELECT run, id, record FROM tasks WHERE {where}", *values)
        return [
            self._decode_or_note(data, Entry, f"{run}:{task_id}") or _damaged_entry(run, task_id)
            for run, task_id, data in rows
        ]

    def _decode_or_note(self, data: bytes, kind: type[R], name: str) -> R | None:
        """Decode a record. If it is damaged, add `name` to `damaged` and return None."""
        try:
            return decode(data, kind)
        except DECODE_ERRORS:
            self.damaged[name] = None
            return None


def _damaged_entry(run_id: str, task_id: str) -> Entry:
    return Entry(
        run=run_id,
        task=Task(id=task_id, text=""),
        target="",
        scope="",
        inbox="",
        state=TaskState.FAILED,
        reason="damaged-record",
        message="the task's local record is damaged; use `agentkit run` to start it again",
        is_history=True,
    )


def _escape_surrogates(key: str) -> str:
    return key.encode(errors="backslashreplace").decode()
