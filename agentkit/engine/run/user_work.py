"""Backing up the user's own work before workers start, and saying what has gone from it.

Each backup that is still being watched has a record in the state folder. A supervisor that is
killed leaves its records behind, and the next supervisor in that checkout, or `gc`, checks them.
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
from agentkit.core.units import listed, size
from agentkit.engine.project import steering
from agentkit.engine.project.project import Project
from agentkit.engine.run import losses
from agentkit.files import locked, private_folder, write_atomically
from agentkit.git.checkout import backup
from agentkit.git.checkout.backup import Backup
from agentkit.git.checkout.uncommitted import LARGEST_FILE
from agentkit.ledger.records import Run

Say = Callable[[str], None]


class _Watch(Struct, frozen=True):
    run: str
    checkout: str
    plan: str | None
    tag: str | None
    backup: Backup
    """Without what has already been reported as lost."""
    last_loss: float = 0


class UserWork:
    """One supervisor's watch over the user's uncommitted files, branches and tags."""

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
            checked = [_check(self._project, watch, self._warn, work) for watch in self._own()]
            return max((watch.last_loss for watch in checked), default=0)
        return 0

    def finish(self) -> None:
        """Warn of what has gone, and stop watching."""
        self._is_saved = False
        with self._warning_on_failure(), _lock(self._project):
            for watch in self._own():
                _close(self._project, _check(self._project, watch, self._warn))

    def _save(self) -> None:
        """Make a backup. It replaces this run's earlier one, and those of killed supervisors."""
        project, run = self._project, self._run
        with _lock(project):
            # A direct task edits the user's files by design, and keeps its own copy of them.
            saved = backup.create(project.repo, with_files=run.mode is not Mode.DIRECT)
            checkout = project.repo.stored(project.repo.checkout)
            watch = _Watch(run.id, checkout, run.plan, run.request.tag, saved)
            _write(project, watch)
            self._is_saved = True
            self._take_over_earlier(watch)
        if saved.skipped:
            self._warn(
                f"not backed up: {listed(saved.skipped, losses.MOST_NAMES)} (uncommitted files "
                f"over {size(LARGEST_FILE)}, or that git cannot store safely)"
            )

    def _take_over_earlier(self, watch: _Watch) -> None:
        project = self._project
        with self._warning_on_failure():
            for old in list(_read_all(project)):
                is_ours = old.run == watch.run or _is_abandoned(project, old)
                if not is_ours or old.backup.name == watch.backup.name:
                    continue
                checked = _check(project, old, partial(self._warn, also=old.run))
                if checked.last_loss > watch.last_loss:
                    watch = replace(watch, last_loss=checked.last_loss)
                    _write(project, watch)
                _close(project, checked)

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        """A check that fails leaves its record, so that a later one is made."""
        try:
            yield
        except (AgentkitError, OSError) as error:
            self._warn(f"your files and refs could not be compared with their backup: {error}")

    def _own(self) -> list[_Watch]:
        return [watch for watch in _read_all(self._project) if watch.run == self._run.id]

    def _warn(self, message: str, also: str | None = None) -> None:
        """`also` is another run to tell."""
        ledger = self._project.ledger
        ledger.warn(self._run.id, self._clean(message))
        if also and ledger.runs(also):
            ledger.warn(also, self._clean(message))


def sweep(project: Project, before: float, say: Say) -> None:
    """Delete the backups made before a time. One whose loss is only now reported stays."""
    with _lock(project):
        spared = []
        for watch in _read_all(project):
            if _is_abandoned(project, watch):
                checked = _check(project, watch, say)
                _close(project, checked)
                if checked.last_loss:
                    spared.append(watch.backup.name)
            elif project.repo.restored(watch.checkout).is_dir():
                spared.append(watch.backup.name)
            else:
                _file(project, watch).unlink()
        backup.remove_older(project.repo, before, spared)


def _check(project: Project, watch: _Watch, say: Say, work: str | None = None) -> _Watch:
    found = losses.find(project.repo, watch.backup, watch.plan, watch.tag, work)
    if not found.paths and not found.refs:
        return watch
    for message in losses.explain(project.repo, watch.backup, found):
        say(message)
    watch = replace(watch, backup=losses.without(watch.backup, found), last_loss=time.time())
    _write(project, watch)
    return watch


def _close(project: Project, watch: _Watch) -> None:
    """A backup that has only ref tips, none of which was lost, is of no further use."""
    _file(project, watch).unlink()
    if not (watch.last_loss or watch.backup.files or watch.backup.staged):
        project.repo.delete_refs([watch.backup.ref("files")])


def _is_abandoned(project: Project, watch: _Watch) -> bool:
    """Whether it is of this checkout, and its supervisor is gone."""
    is_here = project.repo.restored(watch.checkout) == project.repo.checkout
    return is_here and not steering.lifeline(project, watch.run).alive()


def _lock(project: Project) -> AbstractContextManager[None]:
    return locked(project.repo.state / "locks" / "backups")


def _file(project: Project, watch: _Watch) -> Path:
    return project.repo.state / "backups" / f"{watch.backup.name}.json"


# A file name that is not UTF-8 holds lone surrogates, which only the standard library will take.


def _write(project: Project, watch: _Watch) -> None:
    file = _file(project, watch)
    private_folder(file.parent)
    write_atomically(file, json.dumps(msgspec.to_builtins(watch)).encode())


def _read_all(project: Project) -> Iterator[_Watch]:
    for file in sorted((project.repo.state / "backups").glob("*.json")):
        try:
            yield msgspec.convert(json.loads(file.read_bytes()), _Watch)
        except ValueError:  # cut short by a power cut; its ref stays until it is old
            file.unlink()
