"""Moving the target branch, and the user's checkout of it, without harm to their files."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.core.changes import Change
from agentkit.core.errors import AgentkitError
from agentkit.files import is_disk_full, locked, write_atomically
from agentkit.git import conversions, diffs
from agentkit.git.checkout import index_lock, obstacles, put_back
from agentkit.git.checkout.obstacles import InTheWay
from agentkit.git.command import Git, GitError, Reply, disk_full, failure
from agentkit.git.links import SLOT_MARK, git_dir_of
from agentkit.git.repository import Repository

__all__ = ["InTheWay", "Raced", "Target", "undo_unfinished_moves"]

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "sequencer": "cherry-pick",
}
_AWAY_FROM_BRANCH = {
    "rebase-merge/head-name": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
_FAST_FORWARD = (
    "--ff-only",
    "--no-overwrite-ignore",  # or an ignored .env is replaced in silence
    "--no-autostash",  # or merge.autoStash leaves conflict markers in the user's edits
    "--no-squash",
    "--no-verify-signatures",
    "--no-stat",
    "--no-quiet",
)
_LOCK_WAITS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
_HALF_UPDATED = "a landing was cut short, and the checkout cannot be put back yet"


class Raced(Exception):
    """The branch is no longer where it was."""


class _Move(NamedTuple):
    """A move of the branch. It is on disk for as long as the checkout may be half updated."""

    parent: str
    commit: str
    checkout: str | None
    """As `Repository.stored` gives it."""
    before: put_back.Stamps
    plan: str | None = None

    def write(self, file: Path) -> None:
        details = json.dumps([self.checkout, self.before, self.plan])
        write_atomically(file, f"{self.parent} {self.commit} {details}".encode())

    @classmethod
    def read(cls, file: Path) -> "_Move":
        """What a damaged file lacks is left empty."""
        parent, _, rest = file.read_text(errors="replace").partition(" ")
        commit, _, details = rest.partition(" ")
        try:
            return cls(parent, commit, *json.loads(details))
        except ValueError:
            return cls(parent, commit, None, {})


class Target(NamedTuple):
    repo: Repository
    branch: str

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @contextmanager
    def lock(self, *, wait: bool = True) -> Iterator[None]:
        """The lock that every run and every revert holds while it moves this branch.

        Whoever takes it first undoes the move that an earlier holder left half-done.
        """
        with locked(self._intent.with_suffix(""), wait=wait):
            self.undo_unfinished_move()
            yield

    @property
    def _intent(self) -> Path:
        """The file of a `_Move`. It is written and removed under `Repository.steady`."""
        name = hashlib.sha256(os.fsencode(self.branch)).hexdigest()[:16]
        return self.repo.state / "locks" / f"target-{name}.move"

    def tip(self) -> str:
        if tip := self.repo.tip(self.branch):
            return tip
        raise InTheWay("target-missing", f"the branch {self.branch} is gone; create it again")

    def checkout(self) -> Path | None:
        """The worktree of the user's that has this branch checked out."""
        home = self.repo.home
        if self._is_head_of(home) and not self.repo.is_set("core.bare"):
            return home
        with locked(self.repo.state / "locks" / "worktrees"):
            listing = ("worktree", "list", "--porcelain", "-z")
            reply = self.repo.git(*listing, ok=None)
            fields = (self.repo.git(*listing) if reply.code else reply).fields
        path = home
        for number, field in enumerate(fields):
            if field.startswith("worktree ") and number:
                path = Path(field.removeprefix("worktree "))
            elif field == f"branch {self.ref}" and not (git_dir_of(path) / SLOT_MARK).exists():
                return path
        return None

    def _is_head_of(self, checkout: Path) -> bool:
        """False proves nothing: HEAD is not a plain file in every repository."""
        with suppress(OSError):
            return (git_dir_of(checkout) / "HEAD").read_bytes() == os.fsencode(f"ref: {self.ref}\n")
        return False

    def move(
        self, parent: str, commit: str, checkout: Path | None, plan: str | None = None
    ) -> None:
        """Go from `parent` to its child `commit`, or raise `Raced` or `InTheWay`.

        `plan` is the plan's path, if the commit ticks or unticks it.
        """
        self._refuse_if_away()
        for pause in _LOCK_WAITS:
            if checkout:
                reply = self._forward(checkout, parent, commit, plan)
            else:
                reply = self._swap(parent, commit)
            if not reply.code or self._has(commit):
                return
            if self.tip() != parent:
                raise Raced
            obstacle = obstacles.refusal(reply) or obstacles.denial(reply)
            if obstacle:
                raise obstacle
            error, lock = failure("merge", reply), obstacles.taken_lock(reply)
            if lock is None or error.code != "git-failed":
                raise error
            time.sleep(pause)  # an editor's `git status` holds the index for a moment
        raise lock or error

    def undo_unfinished_move(self) -> None:
        """Put the checkout back, if a move was killed or could not be undone at the time."""
        if self._intent.exists():
            with self.repo.steady():
                if self._intent.exists():
                    self._undo(_Move.read(self._intent))

    def _undo(self, move: _Move) -> None:
        """If this fails, the move stays on disk for the next try."""
        with suppress(OSError):
            lock = self.repo.common / f"{self.ref}.lock"
            if move.commit and lock.read_text().strip() == move.commit:
                lock.unlink()
        checkout = self.repo.restored(move.checkout) if move.checkout else self.checkout()
        if checkout and checkout.is_dir() and self._exists(move.commit):
            git = self.repo.git.with_cwd(checkout)
            _await_index(checkout)
            if not self._has(move.commit):
                put_back.put_back(self.repo, git, move.parent, move.commit, move.before, move.plan)
            put_back.catch_up_index(self.repo, git, move.parent)
        self._intent.unlink()

    def _exists(self, commit: str) -> bool:
        name = f"{commit}^{{commit}}"
        return not self.repo.git("rev-parse", "-q", "--verify", name, ok=(0, 1)).code

    def _refuse_if_away(self) -> None:
        """During a rebase or a bisection HEAD is detached, yet the branch is in use."""
        for git_dir in (self.repo.common, *(self.repo.common / "worktrees").glob("*")):
            for name, what in _AWAY_FROM_BRANCH.items():
                with suppress(OSError):
                    owner = (git_dir / name).read_text(errors="replace").strip()
                    if owner in (self.ref, self.branch) and not (git_dir / SLOT_MARK).exists():
                        raise self._busy(what)

    def _busy(self, what: str) -> InTheWay:
        return InTheWay("checkout-busy", f"a {what} of {self.branch} is under way; finish it")

    def _swap(self, parent: str, commit: str) -> Reply:
        swap = ("update-ref", "-m", "agentkit", self.ref, commit, parent)
        with self.repo.steady():
            _Move(parent, commit, None, {}).write(self._intent)
            reply = self.repo.git(*swap, ok=None)
            self._intent.unlink()
        if not reply.code and (checkout := self.checkout()):
            # The user switched to the branch just now, perhaps while it was still at `parent`.
            self.repo.git.with_cwd(checkout)("read-tree", "-mu", parent, commit, ok=None)
        return reply

    def _forward(self, checkout: Path, parent: str, commit: str, plan: str | None) -> Reply:
        if not checkout.is_dir():
            raise InTheWay("checkout-busy", f"{self.branch} is checked out in missing {checkout}")
        for name, what in _UNDER_WAY.items():
            if (git_dir_of(checkout) / name).exists():
                raise self._busy(what)
        git = self.repo.git.with_cwd(checkout).with_env(GIT_REFLOG_ACTION="agentkit")
        git = git.configured("submodule.recurse=false", "merge.verbosity=2")
        incoming = diffs.changes(self.repo, parent, commit, renames=False)
        obstacles.require_writable_folders(checkout, incoming)
        _refuse_if_deleted(git, incoming)
        head = (self.repo.tip(self.branch), self.ref) if self._is_head_of(checkout) else _head(git)
        if head != (parent, self.ref):
            raise Raced
        before = put_back.stamps_of(checkout, incoming)
        move = _Move(parent, commit, self.repo.stored(checkout), before, plan)
        reply = self._merge(git, move)
        if reply.code and "local changes" in reply.error:
            untouched = conversions.falsely_modified(git, (change.path for change in incoming))
            if untouched:
                reply = self._merge(git, move, sorted(untouched))
        if reply.code:
            if _head(git) != (parent, self.ref) and not self._has(commit):
                raise Raced
            return reply
        moved_from = re.search(r"Updating (\w+)\.\.", reply.text)
        if moved_from and parent.startswith(moved_from[1]) and self._has(commit):
            return reply
        if moved_from and _head(git)[0] == commit:
            # The user switched or reset between the check and the merge: put their HEAD back.
            git("read-tree", "-mu", commit, moved_from[1])
            git("update-ref", "-m", "agentkit: undone", "HEAD", moved_from[1], commit)
        raise Raced

    def _merge(self, git: Git, move: _Move, untouched: Sequence[str] = ()) -> Reply:
        """Fast-forward the checkout. If that fails part-way, put its files back.

        `untouched` are files that git wrongly takes for modified. It refuses to overwrite those,
        but does replace a missing file, so they are removed first.
        """
        with self.repo.steady():
            move.write(self._intent)
            for path in untouched:
                (git.cwd / path).unlink(missing_ok=True)
            try:
                reply = index_lock.run_locked(git, "merge", *_FAST_FORWARD, move.commit)
                if reply.code < 0:
                    raise failure("merge", reply)
            except GitError:
                self._try_to_undo(move)
                raise
            if not reply.code or (obstacles.never_began(reply, git.cwd) and not untouched):
                self._intent.unlink()
                return reply
            # Git does not say why a write failed, and undoing it frees the space again.
            if is_disk_full(git.cwd):
                self._try_to_undo(move)
                raise disk_full("merge")
            self._undo(move)
            return reply

    def _try_to_undo(self, move: _Move) -> None:
        """For a caller that has an error to raise, which a second one must not hide."""
        with suppress(AgentkitError, InTheWay, OSError):
            self._undo(move)

    def _has(self, commit: str) -> bool:
        return self.repo.contains(self.ref, commit)


def undo_unfinished_moves(repo: Repository) -> None:
    """Call this before reading the plan, which may have the tick of a task that did not land."""
    if not any((repo.state / "locks").glob("*.move")):
        return
    try:
        for ref in repo.refs("refs/heads"):
            Target(repo, ref.removeprefix("refs/heads/")).undo_unfinished_move()
    except InTheWay as obstacle:
        raise AgentkitError(obstacle.reason, f"{_HALF_UPDATED}: {obstacle.message}") from None
    except GitError as error:
        raise GitError(error.code, f"{_HALF_UPDATED}: {error.message}", error.hint) from None


def _refuse_if_deleted(git: Git, incoming: Sequence[Change]) -> None:
    """A fast-forward would bring back, in silence, a file that the user has deleted."""
    gone = {
        change.path
        for change in incoming
        if change.status in "MT" and not os.path.lexists(git.cwd / change.path)
    }
    if gone:
        gone &= set(git("ls-files", "-z", "--deleted").fields)
    if gone:
        raise obstacles.own_files(sorted(gone))


def _await_index(checkout: Path) -> None:
    lock = index_lock.lock_file(checkout)
    for pause in _LOCK_WAITS:
        index_lock.remove_if_abandoned(checkout)
        if not lock.exists():
            return
        time.sleep(pause)
    raise obstacles.locked_by(str(lock))


def _head(git: Git) -> tuple[str, ...]:
    return tuple(git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", ok=None).text.split("\n"))
