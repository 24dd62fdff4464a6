"""Back up the user's uncommitted files and refs before workers start, and warn of any loss.

Each backup that is still being watched has a record in the state folder. If a supervisor is killed,
its records remain, and the next supervisor in that checkout, or `gc`, compares them with the
checkout.

A loss is reported whoever caused it, so a file that the user deletes during a run is reported too.
Nested repositories and the files of the user's other worktrees are not backed up.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.kinds import Mode
from agentkit.core.units import format_size, listed
from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project
from agentkit.engine.run import lost_work
from agentkit.files import locked, private_folder, write_atomically
from agentkit.git.checkout import backup
from agentkit.git.checkout.backup import Backup
from agentkit.git.checkout.uncommitted import LARGEST_FILE
from agentkit.ledger.records import Run

Warn = Callable[[str], None]


class _WatchedBackup(Struct, frozen=True):
    """The stored record of a backup that is still to be compared with the checkout."""

    run: str
    checkout: str
    plan: str | None
    tag: str | None
    backup: Backup
    """The backup, without what has already been reported as lost."""
    last_loss: float = 0
    """When a loss was last noticed, or 0."""


class UserWorkBackup:
    """Keeps one supervisor's backup of the user's uncommitted files, branches and tags."""

    def __init__(self, project: Project, run: Run, clean: Callable[[str], str]) -> None:
        self._project = project
        self._run = run
        self._clean = clean
        self._is_saved = False
        self._saving = threading.Lock()

    def start(self) -> None:
        """Make a backup before anything runs. If that fails, `before_turn` tries again."""
        with suppress(AgentkitError, OSError):
            self._save()

    def before_turn(self, *, again: bool) -> None:
        """Make sure that there is a backup. With `again`, make a new one in any case."""
        try:
            with self._saving:
                if again or not self._is_saved:
                    self._save()
        except (AgentkitError, OSError) as error:
            self._warn(f"your uncommitted files and refs could not be backed up: {error}")

    def last_loss(self, work: str | None) -> float:
        """Warn of any new loss, and return the time at which the latest was noticed, or 0.

        `work` is the snapshot of the worker whose turn has ended.
        """
        with self._warning_on_failure(), _lock(self._project):
            checked = [
                _report_losses(self._project, watch, self._warn, work)
                for watch in self._own_watches()
            ]
            return max((watch.last_loss for watch in checked), default=0)
        return 0

    def finish(self) -> None:
        """Warn of any loss, and stop watching."""
        self._is_saved = False
        with self._warning_on_failure(), _lock(self._project):
            for watch in self._own_watches():
                _stop_watching(self._project, _report_losses(self._project, watch, self._warn))

    def _save(self) -> None:
        """Make a backup. It replaces this run's earlier one, and those of killed supervisors."""
        project, run = self._project, self._run
        with _lock(project):
            # A direct task edits the user's files by design, and keeps its own copy of them.
            saved = backup.create(project.repo, with_files=run.mode is not Mode.DIRECT)
            checkout = project.repo.to_stored_path(project.repo.checkout)
            watch = _WatchedBackup(run.id, checkout, run.plan, run.request.tag, saved)
            _write(project, watch)
            self._is_saved = True
            self._take_over_earlier(watch)
        if saved.skipped:
            self._warn(
                f"not backed up: {listed(saved.skipped, lost_work.MAX_NAMES_LISTED)} "
                f"(uncommitted files over {format_size(LARGEST_FILE)}, "
                "or that git cannot store safely)"
            )

    def _take_over_earlier(self, watch: _WatchedBackup) -> None:
        """Compare and close this run's earlier backups, and those of killed supervisors."""
        project = self._project
        with self._warning_on_failure():
            for old in list(_read_all(project)):
                may_replace = old.run == watch.run or _is_abandoned(project, old)
                if not may_replace or old.backup.name == watch.backup.name:
                    continue
                checked = _report_losses(project, old, partial(self._warn, also=old.run))
                if checked.last_loss > watch.last_loss:
                    watch = replace(watch, last_loss=checked.last_loss)
                    _write(project, watch)
                _stop_watching(project, checked)

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        """Turn an error into a warning. The record stays, so the comparison is repeated later."""
        try:
            yield
        except (AgentkitError, OSError) as error:
            self._warn(f"your files and refs could not be compared with their backup: {error}")

    def _own_watches(self) -> list[_WatchedBackup]:
        return [watch for watch in _read_all(self._project) if watch.run == self._run.id]

    def _warn(self, message: str, also: str | None = None) -> None:
        """Add a warning to this run, and to the run `also` if that one is still in the ledger."""
        ledger = self._project.ledger
        ledger.warn(self._run.id, self._clean(message))
        if also and ledger.runs(also):
            ledger.warn(also, self._clean(message))


def delete_old_backups(project: Project, before: float, warn: Warn) -> None:
    """Delete the backups from before a time, unless they are watched or show a new loss."""
    with _lock(project):
        kept = []
        for watch in _read_all(project):
            if _is_abandoned(project, watch):
                checked = _report_losses(project, watch, warn)
                _stop_watching(project, checked)
                if checked.last_loss:
                    kept.append(watch.backup.name)
            elif project.repo.from_stored_path(watch.checkout).is_dir():
                kept.append(watch.backup.name)
            else:
                _record_file(project, watch).unlink()
        backup.remove_older(project.repo, before, kept)


def _report_losses(
    project: Project, watch: _WatchedBackup, warn: Warn, work: str | None = None
) -> _WatchedBackup:
    """Warn of what has been lost since a backup, and return the backup's updated record."""
    found = lost_work.find(project.repo, watch.backup, watch.plan, watch.tag, work)
    if not found.paths and not found.refs:
        return watch
    for message in lost_work.explain(project.repo, watch.backup, found):
        warn(message)
    watch = replace(
        watch, backup=lost_work.without_losses(watch.backup, found), last_loss=time.time()
    )
    _write(project, watch)
    return watch


def _stop_watching(project: Project, watch: _WatchedBackup) -> None:
    """Delete a backup's record. Delete the backup too if it has no files and nothing was lost."""
    _record_file(project, watch).unlink()
    if not (watch.last_loss or watch.backup.files or watch.backup.staged):
        project.repo.delete_refs([watch.backup.ref("files")])


def _is_abandoned(project: Project, watch: _WatchedBackup) -> bool:
    """Whether a backup belongs to this checkout, and its supervisor is gone."""
    is_here = project.repo.from_stored_path(watch.checkout) == project.repo.checkout
    return is_here and not run_control.lifeline(project, watch.run).alive()


def _lock(project: Project) -> AbstractContextManager[None]:
    return locked(project.repo.state / "locks" / "backups")


def _record_file(project: Project, watch: _WatchedBackup) -> Path:
    return project.repo.state / "backups" / f"{watch.backup.name}.json"


# These use the standard library's `json`, because msgspec rejects the lone surrogates in a file
# name that is not UTF-8.


def _write(project: Project, watch: _WatchedBackup) -> None:
    file = _record_file(project, watch)
    private_folder(file.parent)
    write_atomically(file, json.dumps(msgspec.to_builtins(watch)).encode())


def _read_all(project: Project) -> Iterator[_WatchedBackup]:
    for file in sorted((project.repo.state / "backups").glob("*.json")):
        try:
            yield msgspec.convert(json.loads(file.read_bytes()), _WatchedBackup)
        except ValueError:  # truncated by a power failure; `gc` deletes the backup once it is old
            file.unlink()
