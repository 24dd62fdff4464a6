"""`Project` opens a repository with its settings and its ledger. Every command starts with one."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from agentkit import settings
from agentkit.core.errors import AgentkitError
from agentkit.core.secrets.known import secret_values_in_env
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import Settings
from agentkit.files import private_folder
from agentkit.git.checkout.env_files import ignored_env_files
from agentkit.git.repository import Repository
from agentkit.hosts.slots.supplies import repository_secrets, secrets_in
from agentkit.ledger.inbox import Inbox
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry
from agentkit.ledger.store import LedgerLost
from agentkit.procs.lifeline import Bell, Lifeline

T = TypeVar("T")
_SUPERVISOR_EXIT_SECONDS = 30.0


class Project:
    """The repository that contains `path`. Workers inherit `env`, without its secrets."""

    def __init__(
        self, path: str | os.PathLike[str] = ".", env: Mapping[str, str] | None = None
    ) -> None:
        self.cwd = Path(os.path.realpath(path))
        self.env = dict(os.environ if env is None else env)
        self.repo = Repository.find(self.cwd, self.env)
        self._ledger: Ledger | None = None
        self._identity = _identity_of(self.repo.common)

    def close(self) -> None:
        """Close the ledger and stop the git processes now. Both open again at their next use.

        A project that nothing refers to does this by itself, but a traceback may refer to one.
        """
        if self._ledger:
            self._ledger.store.close()
            self._ledger = None
        self.repo.objects.close()

    def require_in_place(self) -> None:
        """Raise if the repository has been moved, renamed or deleted since it was opened."""
        if not (self.repo.common / "HEAD").exists():
            raise AgentkitError(
                "repository-moved",
                f"{self.repo.home} was moved or deleted",
                "run `agentkit resume` in the repository's new location",
            )

    def checkout_after_move(self) -> Path | None:
        """Return the checkout's new path if the repository has been moved, and None otherwise.

        A move is detected only if this process's working folder has moved along with the
        repository.
        """
        if _identity_of(self.repo.common) == self._identity:
            return None
        try:
            here = Path.cwd()
        except FileNotFoundError:
            return None
        for folder in (here, *here.parents):
            if _identity_of(folder / self.repo.common.name) == self._identity:
                stored = self.repo.to_stored_path(self.repo.checkout)
                return Path(os.path.normpath(folder / self.repo.common.name / stored))
        return None

    def follow_move(self) -> bool:
        """If the repository has been moved, open it in its new place and return True."""
        checkout = self.checkout_after_move()
        if checkout is None:
            self.require_in_place()
            return False
        self.cwd, self.repo, self._ledger = checkout, Repository.find(checkout, self.env), None
        return True

    @cached_property
    def loaded(self) -> settings.Loaded:
        """The settings, with the source of each value and any warnings."""
        return settings.load(self.repo.checkout, self.env)

    @property
    def settings(self) -> Settings:
        """The settings from the files alone, without the checks and setup that a run detects."""
        return self.loaded.settings

    @cached_property
    def env_files(self) -> tuple[str, ...]:
        """The checkout's ignored `.env` files."""
        return ignored_env_files(self.repo.git)

    @property
    def ledger(self) -> Ledger:
        """The ledger. If nothing has run here yet, an empty one that is not on disk."""
        if self._ledger is None and not (self.repo.state / "ledger.db").exists():
            return Ledger(None)
        return self.open_ledger()

    def open_ledger(self) -> Ledger:
        """Return the ledger, and create its file if there is none."""
        if self._ledger is None:
            self._ledger = Ledger(private_folder(self.repo.state) / "ledger.db")
            if self._ledger.store.was_migrated:
                self._await_old_supervisors()
        return self._ledger

    def _await_old_supervisors(self) -> None:
        """Wait for the supervisors of an older agentkit to exit. Their workers keep running.

        They cannot read the migrated ledger, so they exit as soon as they are woken.
        """
        for folder in (self.repo.state / "runs").glob("r-*"):
            Bell(folder / "bell").ring()
            Lifeline(folder / "lifeline").wait(_SUPERVISOR_EXIT_SECONDS)

    def retry_if_ledger_lost(self, action: Callable[[], T]) -> tuple[T, tuple[str, ...]]:
        """Call `action`, and call it again with a new ledger if the old one turns out to be lost.

        Return its result and any warning about the loss.
        """
        try:
            return action(), ()
        except LedgerLost as lost:
            self._ledger = None
            return action(), (lost.message,)

    def masker(self, chosen: Settings | None = None, more: Iterable[str] = ()) -> Masker:
        """Return a masker for the secrets in the environment, `.env` files and `copy` files.

        `chosen` replaces the project's settings, and `more` adds further secrets.
        """
        chosen = chosen or self.settings
        files = (*chosen.worktree.copy, *self.env_files)
        known = secret_values_in_env(self.env) | secrets_in(self.repo.checkout, files)
        known |= repository_secrets(self.repo)
        return Masker(known.union(more), chosen.secrets.allow)

    def run_folder(self, run_id: str) -> Path:
        return self.repo.state / "runs" / run_id

    def inbox_folder(self, entry: Entry) -> Path:
        return self.repo.state / "inboxes" / entry.inbox

    def inbox(self, entry: Entry) -> Inbox:
        return Inbox(self.inbox_folder(entry))

    def dispatch_folder(self, dispatch_id: str) -> Path:
        return self.repo.state / "dispatches" / dispatch_id


def _identity_of(folder: Path) -> tuple[int, int] | None:
    """Return a folder's device and inode, which a rename does not change."""
    try:
        stat = folder.stat()
    except OSError:
        return None
    return stat.st_dev, stat.st_ino


def new_id(prefix: str, digits: int = 12) -> str:
    """Return a random id such as `r-3fa85f64b2c1`."""
    return f"{prefix}-{os.urandom(digits // 2).hex()}"
