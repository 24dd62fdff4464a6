"""Record a move of a branch before making it, so that an interrupted move can be undone."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.files import write_atomically
from agentkit.git.checkout import branch_use, index_lock, obstacles, rollback
from agentkit.git.repository import Repository

LOCK_WAITS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
"""Seconds to sleep between attempts while another git holds a lock file."""


class Move(NamedTuple):
    """A move of a branch from `parent` to `commit`."""

    parent: str
    commit: str
    checkout: str | None
    """The worktree that is being updated, as `Repository.to_stored_path` gives it."""
    before: rollback.Stamps
    """The state of the affected files before the move."""
    plan: str | None = None
    """The plan's path, if the commit ticks or unticks a task."""

    def write(self, file: Path) -> None:
        details = json.dumps([self.checkout, self.before, self.plan])
        write_atomically(file, f"{self.parent} {self.commit} {details}".encode())

    @classmethod
    def read(cls, file: Path) -> "Move":
        """Read a move. Whatever a damaged file lacks is left empty."""
        parent, _, rest = file.read_text(errors="replace").partition(" ")
        commit, _, details = rest.partition(" ")
        try:
            return cls(parent, commit, *json.loads(details))
        except ValueError:
            return cls(parent, commit, None, {})


class Journal:
    """The file that holds a branch's `Move` for as long as the checkout may be half updated.

    Hold `Repository.lock_checkout` to call `begin`, `finish` or `undo`.
    """

    def __init__(self, repo: Repository, branch: str) -> None:
        self.repo = repo
        self.branch = branch
        self.ref = f"refs/heads/{branch}"
        name = hashlib.sha256(os.fsencode(branch)).hexdigest()[:16]
        self.file = repo.state / "locks" / f"target-{name}.move"

    def begin(self, move: Move) -> None:
        move.write(self.file)

    def finish(self) -> None:
        self.file.unlink()

    def undo_unfinished(self) -> None:
        """Undo the recorded move, if one was killed or could not be undone at the time."""
        if self.file.exists():
            with self.repo.lock_checkout():
                if self.file.exists():
                    self.undo(Move.read(self.file))

    def undo(self, move: Move) -> None:
        """Make the checkout match the branch again. If that fails, the move stays recorded."""
        repo = self.repo
        with suppress(OSError):
            ref_lock = repo.common / f"{self.ref}.lock"
            if move.commit and ref_lock.read_text().strip() == move.commit:
                ref_lock.unlink()
        if move.checkout:
            checkout: Path | None = repo.from_stored_path(move.checkout)
        else:
            checkout = branch_use.find_checkout(repo, self.branch)
        if checkout and checkout.is_dir() and _commit_exists(repo, move.commit):
            git = repo.git.with_cwd(checkout)
            _wait_for_index(checkout)
            if not repo.contains(self.ref, move.commit):
                rollback.restore_files(repo, git, move.parent, move.commit, move.before, move.plan)
            rollback.catch_up_index(repo, git, move.parent)
        self.finish()


def files(repo: Repository) -> list[Path]:
    """Return the journal file of each branch that has an unfinished move."""
    return list((repo.state / "locks").glob("*.move"))


def _commit_exists(repo: Repository, commit: str) -> bool:
    """Unlike `Repository.commit`, raise if git fails, so that the move is not forgotten."""
    return not repo.git("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", ok=(0, 1)).code


def _wait_for_index(checkout: Path) -> None:
    """Wait briefly for the checkout's index to be unlocked, or raise `CheckoutBlocked`."""
    lock = index_lock.lock_file(checkout)
    for pause in LOCK_WAITS:
        index_lock.remove_if_abandoned(checkout)
        if not lock.exists():
            return
        time.sleep(pause)
    raise obstacles.locked_by(str(lock))
