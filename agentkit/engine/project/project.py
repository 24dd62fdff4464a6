"""A repository as agentkit sees it: where every entry point starts."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from agentkit import settings
from agentkit.core.errors import AgentkitError
from agentkit.core.secrets.known import secret_values
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import Settings
from agentkit.files import private_folder
from agentkit.git.checkout.env_files import ignored_env_files
from agentkit.git.repository import Repository
from agentkit.hosts.slots.supplies import secrets_in, secrets_of
from agentkit.ledger.inbox import Inbox
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry
from agentkit.ledger.store import LedgerLost
from agentkit.procs.lifeline import Bell, Lifeline

T = TypeVar("T")
_PATIENCE = 30.0


class Project:
    """The repository around `path`. Workers inherit `env`, less its secrets."""

    def __init__(
        self, path: str | os.PathLike[str] = ".", env: Mapping[str, str] | None = None
    ) -> None:
        self.cwd = Path(os.path.realpath(path))
        self.env = dict(os.environ if env is None else env)
        self.repo = Repository.find(self.cwd, self.env)
        self._ledger: Ledger | None = None
        self._identity = _identity_of(self.repo.common)

    def require_in_place(self) -> None:
        """Raise if the repository has been moved, renamed or deleted since it was opened."""
        if not (self.repo.common / "HEAD").exists():
            raise AgentkitError(
                "repository-moved",
                f"{self.repo.home} was moved or deleted",
                "run `agentkit resume` in its new place",
            )

    def checkout_after_move(self) -> Path | None:
        """Where the checkout is now, if this process's own folder has moved along with it."""
        if _identity_of(self.repo.common) == self._identity:
            return None
        try:
            here = Path.cwd()
        except FileNotFoundError:
            return None
        for folder in (here, *here.parents):
            if _identity_of(folder / self.repo.common.name) == self._identity:
                stored = self.repo.stored(self.repo.checkout)
                return Path(os.path.normpath(folder / self.repo.common.name / stored))
        return None

    def follow_move(self) -> bool:
        """Open the repository in its new place, and return True, if it has been moved."""
        checkout = self.checkout_after_move()
        if checkout is None:
            self.require_in_place()
            return False
        self.cwd, self.repo, self._ledger = checkout, Repository.find(checkout, self.env), None
        return True

    @cached_property
    def loaded(self) -> settings.Loaded:
        return settings.load(self.repo.checkout, self.env)

    @property
    def settings(self) -> Settings:
        """From the files alone. `defaults.with_detected` adds what a run would detect."""
        return self.loaded.settings

    @cached_property
    def env_files(self) -> tuple[str, ...]:
        """The checkout's ignored `.env` files."""
        return ignored_env_files(self.repo.git)

    @property
    def ledger(self) -> Ledger:
        """Where nothing has run yet, an empty one that is not on disk."""
        if self._ledger is None and not (self.repo.state / "ledger.db").exists():
            return Ledger(None)
        return self.open_ledger()

    def open_ledger(self) -> Ledger:
        if self._ledger is None:
            self._ledger = Ledger(private_folder(self.repo.state) / "ledger.db")
            if self._ledger.store.was_migrated:
                self._await_old_supervisors()
        return self._ledger

    def _await_old_supervisors(self) -> None:
        """They cannot read the migrated ledger and exit at their next look. Workers keep going."""
        for folder in (self.repo.state / "runs").glob("r-*"):
            Bell(folder / "bell").ring()
            Lifeline(folder / "lifeline").wait(_PATIENCE)

    def despite_lost_ledger(self, action: Callable[[], T]) -> tuple[T, tuple[str, ...]]:
        """Do something once more if the ledger turns out to be corrupt. Also gives a warning."""
        try:
            return action(), ()
        except LedgerLost as lost:
            self._ledger = None
            return action(), (lost.message,)

    def masker(self, chosen: Settings | None = None, more: Iterable[str] = ()) -> Masker:
        """A masker that knows the secrets in the environment, `.env` files and `copy` files."""
        chosen = chosen or self.settings
        files = (*chosen.worktree.copy, *self.env_files)
        known = secret_values(self.env) | secrets_in(self.repo.checkout, files)
        known |= secrets_of(self.repo)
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
    try:
        about = folder.stat()
    except OSError:
        return None
    return about.st_dev, about.st_ino


def new_id(prefix: str, digits: int = 12) -> str:
    return f"{prefix}-{os.urandom(digits // 2).hex()}"
