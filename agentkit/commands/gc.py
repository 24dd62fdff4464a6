"""`gc`: delete what agentkit created and no longer needs. Work that has not landed is kept."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from agentkit.commands.gc_orphans import Orphan, orphaned_watches, running_watches
from agentkit.commands.gc_sizes import children, stats_below, total_size
from agentkit.core.errors import AgentkitError
from agentkit.core.kinds import Mode
from agentkit.core.states import GIVEN_UP, TaskState
from agentkit.engine.dispatch import ignored_work, snapshots
from agentkit.engine.dispatch.records import Records
from agentkit.engine.project import run_control
from agentkit.engine.project.orphaned_slots import reclaim_slots
from agentkit.engine.project.project import Project
from agentkit.engine.run import user_work_backup
from agentkit.engine.run.context import RunContext
from agentkit.files import remove_tree
from agentkit.git.command import GitError
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.shell import wait_for
from agentkit.hosts.slots import outside_pool
from agentkit.hosts.slots.outside_pool import OutsidePool
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import BEFORE_REFS, SNAPSHOT_REFS, Dispatch, Entry, Step

_WEEK = 7 * 86400.0
_TEMPORARY_FOLDER_LIFETIME = 3600.0

Kind = Literal["logs", "slot", "temporary"]


class Removal(Struct, frozen=True):
    kind: Kind
    path: str
    bytes: int


class Swept(Struct, frozen=True):
    """What `gc` deleted, or would delete if `dry_run` is set."""

    dry_run: bool
    bytes_freed: int
    removed: list[Removal]
    saved: list[str]
    """Messages about work that was found only in a worktree, and where it is now."""
    stopped: list[Orphan]
    """The workers and checks that were still running without a run, and were stopped."""


def gc(project: Project, older_than: float = _WEEK, *, dry_run: bool = False) -> Swept:
    """Stop orphaned workers, and delete old logs, idle worktrees and temporary folders.

    Work that a crashed run left in a worktree is saved first.
    """
    swept, _ = project.retry_if_ledger_lost(lambda: _Collector(project, older_than, dry_run).run())
    return swept


class _Collector:
    """One pass of `gc`. Whatever has changed since `_cutoff` is kept."""

    def __init__(self, project: Project, older_than: float, dry_run: bool) -> None:
        self._project = project
        self._ledger = project.ledger
        self._dry_run = dry_run
        self._cutoff = time.time() - older_than
        self._removed: list[Removal] = []
        self._messages: list[str] = []
        self._stopped: list[Orphan] = []
        self._pool = Pool(project.repo, project.settings.worktree, self._messages.append)
        self._live_runs = {
            run.id for run in self._ledger.runs() if run_control.is_live(project, run)
        }

    def run(self) -> Swept:
        if self._project.repo.state.is_dir():
            self._clean_repository()
        for pool in outside_pool.abandoned(self._project.repo):
            self._clean_abandoned_pool(pool)
        freed = sum(removal.bytes for removal in self._removed)
        messages = list(dict.fromkeys(self._messages))
        return Swept(self._dry_run, freed, self._removed, messages, self._stopped)

    def _clean_repository(self) -> None:
        for folder in children(self._project.repo.state / "dispatches"):
            if running_watches(self._project, folder.name):
                self._stop_orphan(folder.name)
        if not self._dry_run:
            self._messages += reclaim_slots(self._project, self._pool)
            for slot in self._pool.slots():
                self._save_interrupted(slot)
            self._delete_unneeded_refs()
            ignored_work.drop_recovered(self._project.repo)
            user_work_backup.delete_old_backups(self._project, self._cutoff, self._messages.append)
        self._remove_idle_slots()
        if not self._dry_run:
            self._pool.tidy()
        self._remove_logs()
        self._remove_temporary_folders()

    def _clean_abandoned_pool(self, pool: OutsidePool) -> None:
        """Delete the untouched idle slots of a pool whose repository is gone.

        Other slots are kept, since their files cannot be saved without the repository.
        """
        with pool.lock():
            if not pool.is_abandoned():  # its repository has just turned up in a new place
                return
            for slot in children(pool.root):
                mark = pool.idle_mark(slot.name)
                idle_since = mark.stat().st_mtime if mark.exists() else 0
                if any(stat.st_mtime > idle_since for stat in stats_below(slot)):
                    self._messages.append(
                        f"kept {slot}: it may contain unsaved work, and its repository was not "
                        "found; if you moved the repository, run `agentkit gc` there; "
                        "otherwise delete the folder yourself"
                    )
                elif idle_since <= self._cutoff:
                    self._remove_if_old("slot", slot, self._cutoff)
            if not self._dry_run and not children(pool.root):
                remove_tree(pool.folder)

    def _stop_orphan(self, dispatch_id: str) -> None:
        """Stop a dispatch's processes if no run follows them. Its files are saved first."""
        # In a transaction, so that no `resume` adopts the processes meanwhile.
        with self._ledger.transaction():
            slots = {slot.record.holder: slot for slot in self._pool.slots()}
            watches = orphaned_watches(self._project, dispatch_id, slots)
            pids = sorted({process.pid for watch in watches for process in watch.processes()})
            if not pids:
                return
            dispatch = self._ledger.dispatch_if_known(dispatch_id)
            self._stopped.append(Orphan(dispatch_id, dispatch.task if dispatch else None, pids))
            if self._dry_run:
                return
            if dispatch_id in slots:
                with suppress(GitError, OSError):  # files come and go; they are saved again later
                    self._save_interrupted(slots[dispatch_id])
            for watch in watches:
                watch.stop()
                wait_for(watch)

    def _save_interrupted(self, slot: Slot) -> None:
        """Snapshot a turn that a dead run left in a slot.

        The dispatch keeps the slot, so that `resume` finds everything as it was.
        """
        project, ledger = self._project, self._ledger
        if not slot.record.holder or not slot.exists():
            return
        with ledger.transaction():  # so that nothing wakes the run meanwhile
            dispatch = ledger.dispatch_if_known(slot.record.holder)
            if dispatch is None or dispatch.step is not Step.WORK:
                return
            run = ledger.run(dispatch.run)
            if run_control.is_live(project, run):
                return
            entry = ledger.entry_of(dispatch)
            records = Records(RunContext(project, run, lambda: None), entry, dispatch)
            snapshots.take_snapshot(records, slot)
        if records.dispatch.snapshot != dispatch.snapshot:
            self._messages.append(
                f"saved the work of {entry.task.id} on {SNAPSHOT_REFS}{dispatch.id}"
            )

    def _delete_unneeded_refs(self) -> None:
        """Delete the refs of landed or delivered work.

        A crash or a git lock can leave those behind.
        """
        repo, ledger = self._project.repo, self._ledger
        present = repo.refs(f"{SNAPSHOT_REFS}d-*")
        landed = ledger.entries_in_state(TaskState.LANDED) if present else ()
        for entry in landed:
            if any(SNAPSHOT_REFS + name in present for name in entry.dispatches):
                snapshots.delete_refs(repo, map(ledger.dispatch, entry.dispatches))
        for ref in (*present, *repo.refs(BEFORE_REFS)):
            dispatch = ledger.dispatch_if_known(ref.rpartition("/")[2])
            if dispatch is None:
                continue
            is_old = (dispatch.ended or time.time()) < self._cutoff
            if is_old and self._is_work_delivered(dispatch):
                snapshots.delete_refs(repo, [dispatch])
                repo.delete_refs([BEFORE_REFS + dispatch.id])

    def _is_work_delivered(self, dispatch: Dispatch) -> bool:
        """Whether the work is in the user's checkout, or was for another task that has closed."""
        ledger, entry = self._ledger, self._ledger.entry_of(dispatch)
        if entry.entrant:
            raced = ledger.entry(entry.run, entry.entrant.task)
            later = ledger.current_of(raced) if raced.moved_to else None
            return _is_closed(later or raced)
        if entry.origin:
            return _is_closed(ledger.entry_of(ledger.dispatch(entry.origin.dispatch)))
        return ledger.run(entry.run).mode is Mode.DIRECT

    def _remove_idle_slots(self) -> None:
        for seen in self._pool.slots():
            with self._pool.lock():
                slot = next((s for s in self._pool.slots() if s.name == seen.name), None)
                if slot is None or slot.record.holder:
                    continue
                if slot.record.released > self._cutoff and not self._pool.is_misplaced(slot):
                    continue
                size = total_size(slot.path)
                if not self._dry_run:
                    try:
                        self._pool.remove(slot)
                    except AgentkitError as error:
                        self._messages.append(f"kept worktree {slot.name}: {error.message}")
                        continue
                self._removed.append(Removal("slot", str(slot.path), size))

    def _remove_logs(self) -> None:
        project, ledger = self._project, self._ledger
        ends = (TaskState.LANDED, TaskState.DONE, TaskState.CANCELLED)
        closed = [e for state in ends for e in ledger.entries_in_state(state) if _is_closed(e)]
        finished = {name for entry in closed for name in (*entry.dispatches, *entry.nested)}
        for entrant in ledger.entrants(name for entry in closed for name in entry.entrants):
            assert entrant.entrant is not None
            finished.update(entrant.dispatches, [entrant.entrant.race])
        in_slots = {slot.record.holder for slot in self._pool.slots()}
        known = {dispatch.id: dispatch for dispatch in ledger.dispatches()}
        for folder in children(project.repo.state / "dispatches"):
            dispatch = known.get(folder.name)
            if folder.name in in_slots or (dispatch and not self._is_idle(dispatch)):
                continue
            if not self._dry_run:
                temp_folder.remove(folder)
            if dispatch is None or folder.name in finished:
                parts = [folder]
            else:  # work that may still land needs its handoff
                parts = [part for part in children(folder) if part.name != "envelopes"]
            for part in parts:
                self._remove_if_old("logs", part, self._cutoff)
        for entry in closed:
            readers = [entry, *ledger.entrants(entry.entrants)] if entry.state.succeeded else []
            for inbox in filter(Path.exists, map(project.inbox_folder, readers)):
                self._remove_if_old("logs", inbox, self._cutoff)
        for folder in children(project.repo.state / "runs"):
            with ledger.transaction():
                if not run_control.lifeline(project, folder.name).alive():
                    self._remove_if_old("logs", folder, self._cutoff)

    def _is_idle(self, dispatch: Dispatch) -> bool:
        """Whether no process can be using the dispatch's folder."""
        if dispatch.step is Step.ENDED:
            return True
        if dispatch.lineup:  # the entrants of an open race need its frozen repository
            return False
        return dispatch.step is not Step.WORK and dispatch.run not in self._live_runs

    def _remove_temporary_folders(self) -> None:
        cutoff = time.time()
        if self._live_runs:  # a recent folder may still be in use
            cutoff -= _TEMPORARY_FOLDER_LIFETIME
        for folder in children(self._project.repo.state / "tmp"):
            self._remove_if_old("temporary", folder, cutoff)

    def _remove_if_old(self, kind: Kind, path: Path, cutoff: float) -> None:
        stats = list(stats_below(path))
        if stats and max(stat.st_mtime for stat in stats) <= cutoff:
            self._removed.append(Removal(kind, str(path), sum(stat.st_size for stat in stats)))
            if not self._dry_run:
                remove_tree(path)


def _is_closed(entry: Entry) -> bool:
    """Whether the task has succeeded, or the user has given its work up."""
    return entry.state.succeeded or entry.reason in GIVEN_UP
