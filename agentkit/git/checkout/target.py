"""Move the target branch, whether or not the user has it checked out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import AgentkitError
from agentkit.files import locked
from agentkit.git.checkout import branch_use, journal, obstacles
from agentkit.git.checkout.fast_forward import fast_forward
from agentkit.git.checkout.journal import LOCK_WAITS, Journal, Move
from agentkit.git.checkout.obstacles import CheckoutBlocked, TargetMoved
from agentkit.git.command import GitError, Reply, failure
from agentkit.git.repository import Repository

__all__ = ["CheckoutBlocked", "Target", "TargetMoved", "undo_unfinished_moves"]

_HALF_UPDATED = "a landing was interrupted, and the checkout cannot be restored yet"


class Target(NamedTuple):
    """The branch that tasks land on."""

    repo: Repository
    branch: str

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def _journal(self) -> Journal:
        return Journal(self.repo, self.branch)

    @contextmanager
    def lock(self, *, wait: bool = True) -> Iterator[None]:
        """Hold the lock that every run and every revert takes to move this branch.

        Taking it also undoes any move that an earlier holder left unfinished.
        """
        with locked(self._journal.file.with_suffix(""), wait=wait):
            self.undo_unfinished_move()
            yield

    def tip(self) -> str:
        """Return the branch's commit. Raise `CheckoutBlocked` if the branch has been deleted."""
        if tip := self.repo.tip(self.branch):
            return tip
        raise CheckoutBlocked(
            "target-missing", f"the branch {self.branch} no longer exists; create it again"
        )

    def checkout(self) -> Path | None:
        """Return the user's worktree that has this branch checked out, if there is one."""
        return branch_use.find_checkout(self.repo, self.branch)

    def move(
        self, parent: str, commit: str, checkout: Path | None, plan: str | None = None
    ) -> None:
        """Move the branch from `parent` to its child `commit`.

        Raises `TargetMoved` or `CheckoutBlocked` if it cannot.

        `plan` is the plan's path, if the commit ticks or unticks a task.
        """
        branch_use.require_no_rebase_or_bisect(self.repo, self.branch)
        for pause in LOCK_WAITS:
            if checkout:
                reply = fast_forward(self._journal, checkout, parent, commit, plan)
            else:
                reply = self._update_ref(parent, commit)
            if not reply.code or self.repo.contains(self.ref, commit):
                return
            if self.tip() != parent:
                raise TargetMoved
            obstacle = obstacles.local_changes(reply) or obstacles.permission_denied(reply)
            if obstacle:
                raise obstacle
            error = failure("merge", reply)
            lock = obstacles.taken_lock(reply)
            if lock is None or error.code != "git-failed":
                raise error
            time.sleep(pause)  # an editor's `git status` holds the index for a moment
        raise lock or error

    def undo_unfinished_move(self) -> None:
        """Restore the checkout, if a move was killed or could not be undone at the time."""
        self._journal.undo_unfinished()

    def _update_ref(self, parent: str, commit: str) -> Reply:
        """Move a branch that is not checked out, if it is still at `parent`."""
        with self.repo.lock_checkout():
            self._journal.begin(Move(parent, commit, None, {}))
            reply = self.repo.git("update-ref", "-m", "agentkit", self.ref, commit, parent, ok=None)
            self._journal.finish()
        if reply.code:
            return reply
        if checkout := self.checkout():
            # The user switched to the branch just now, perhaps while it was still at `parent`.
            self.repo.git.with_cwd(checkout)("read-tree", "-mu", parent, commit, ok=None)
        return reply


def undo_unfinished_moves(repo: Repository) -> None:
    """Undo the unfinished moves of all branches.

    Call this before reading the plan, which may have the tick of a task that did not land.
    """
    if not journal.files(repo):
        return
    try:
        for ref in repo.refs("refs/heads"):
            Target(repo, ref.removeprefix("refs/heads/")).undo_unfinished_move()
    except CheckoutBlocked as obstacle:
        raise AgentkitError(obstacle.reason, f"{_HALF_UPDATED}: {obstacle.message}") from None
    except GitError as error:
        raise GitError(error.code, f"{_HALF_UPDATED}: {error.message}", error.hint) from None
