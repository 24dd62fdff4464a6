"""Moving the target branch, and the user's checkout of it, without harm to their files."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.core.units import listed
from agentkit.files import locked, write_atomically
from agentkit.git import conversions, diffs
from agentkit.git.command import Git, Reply, failure, terminated
from agentkit.git.links import git_dir_of
from agentkit.git.put_back import put_back
from agentkit.git.repository import SLOT_MARK, Repository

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
_GOT_HALFWAY = re.compile(r"update_ref failed for ref 'HEAD'|[Uu]nable to write|No space left")
"""A merge writes the files first, then the index, and the ref last."""


class Raced(Exception):
    """The branch is no longer where it was."""


class InTheWay(Exception):
    """Something of the user's has to be dealt with first."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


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
            self._undo_unfinished_move()
            yield

    @property
    def _intent(self) -> Path:
        """Names a move's two commits, for as long as the checkout may be between them."""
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

    def move(self, parent: str, commit: str, checkout: Path | None) -> None:
        """Go from `parent` to its child `commit`, or raise `Raced` or `InTheWay`."""
        self._refuse_if_away()
        for pause in _LOCK_WAITS:
            reply = (
                self._forward(checkout, parent, commit) if checkout else self._swap(parent, commit)
            )
            if not reply.code or self._has(commit):
                return
            if self.tip() != parent:
                raise Raced
            if not any(sign in reply.error for sign in (".lock", "cannot lock references")):
                raise _refusal(reply)
            time.sleep(pause)  # an editor's `git status` holds the index for a moment
        lock = re.search(r"'([^']+\.lock)'", reply.error)
        raise _locked_by(lock[1] if lock else "a lock file")

    def _attempt(
        self,
        git: Git,
        parent: str,
        commit: str,
        *args: str,
        checkout: Path | None = None,
        untouched: Sequence[str] = (),
    ) -> Reply:
        """Run the command that moves the branch.

        `untouched` are files that git wrongly takes for modified. It refuses to overwrite those,
        but does replace a missing file, so they are removed first, and put back if it fails.
        """
        write_atomically(self._intent, f"{parent} {commit}".encode())
        with self.repo.steady():
            for path in untouched:
                (git.cwd / path).unlink(missing_ok=True)
            reply = git(*args, ok=None)
            if reply.code and untouched:
                paths = terminated(list(untouched))
                git("checkout-index", "-q", "-z", "--stdin", stdin=paths, ok=None)
        if reply.code and _GOT_HALFWAY.search(reply.error):
            self._undo_unfinished_move(checkout)
        self._intent.unlink(missing_ok=True)
        return reply

    def _undo_unfinished_move(self, checkout: Path | None = None) -> None:
        """Give `checkout` where it is known: the user may have switched it to another branch."""
        if not self._intent.exists():
            return
        parent, _, commit = self._intent.read_text().partition(" ")
        with suppress(OSError):
            lock = self.repo.common / f"{self.ref}.lock"
            if commit and lock.read_text().strip() == commit:
                lock.unlink()
        checkout = checkout or self.checkout()
        if checkout and checkout.is_dir() and not self._has(commit) and self._exists(commit):
            _await_index(checkout)
            put_back(self.repo, self.repo.git._replace(cwd=checkout), parent, commit)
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
        reply = self._attempt(self.repo.git, parent, commit, *swap)
        if not reply.code and (checkout := self.checkout()):
            # The user switched to the branch just now, perhaps while it was still at `parent`.
            self.repo.git._replace(cwd=checkout)("read-tree", "-mu", parent, commit, ok=None)
        return reply

    def _forward(self, checkout: Path, parent: str, commit: str) -> Reply:
        if not checkout.is_dir():
            raise InTheWay("checkout-busy", f"{self.branch} is checked out in missing {checkout}")
        for name, what in _UNDER_WAY.items():
            if (git_dir_of(checkout) / name).exists():
                raise self._busy(what)
        git = self.repo.git._replace(cwd=checkout).with_env(GIT_REFLOG_ACTION="agentkit")
        git = git.configured("submodule.recurse=false", "merge.verbosity=2")
        self._refuse_if_deleted(git, checkout, parent, commit)
        head = (self.repo.tip(self.branch), self.ref) if self._is_head_of(checkout) else _head(git)
        if head != (parent, self.ref):
            raise Raced
        merge = ("merge", *_FAST_FORWARD, commit)
        reply = self._attempt(git, parent, commit, *merge, checkout=checkout)
        if reply.code and "local changes" in reply.error:
            incoming = diffs.changes(self.repo, parent, commit, renames=False)
            untouched = conversions.falsely_modified(git, (change.path for change in incoming))
            if untouched:
                reply = self._attempt(
                    git, parent, commit, *merge, checkout=checkout, untouched=sorted(untouched)
                )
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

    def _has(self, commit: str) -> bool:
        return self.repo.contains(self.ref, commit)

    def _refuse_if_deleted(self, git: Git, checkout: Path, parent: str, commit: str) -> None:
        """A fast-forward would bring back, in silence, a file that the user has deleted."""
        incoming = diffs.changes(self.repo, parent, commit, renames=False)
        gone = {
            change.path
            for change in incoming
            if change.status in "MT" and not os.path.lexists(checkout / change.path)
        }
        if gone := gone and gone & set(git("ls-files", "-z", "--deleted").fields):
            raise _files_in_the_way(sorted(gone))


def _await_index(checkout: Path) -> None:
    lock = git_dir_of(checkout) / "index.lock"
    for pause in _LOCK_WAITS:
        if not lock.exists():
            return
        time.sleep(pause)
    raise _locked_by(str(lock))


def _locked_by(lock: str) -> InTheWay:
    return InTheWay("checkout-locked", f"{lock} exists; if no git is running, remove it")


def _head(git: Git) -> tuple[str, ...]:
    return tuple(git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", ok=None).text.split("\n"))


def _refusal(reply: Reply) -> Exception:
    paths = [line.strip() for line in reply.error.splitlines() if line.startswith("\t")]
    if paths := paths or re.findall(r"(?:file|Entry|Updating) '(.+?)'", reply.error):
        return _files_in_the_way(paths)
    if "unmerged" in reply.error:
        return InTheWay("checkout-busy", "the checkout has unresolved conflicts; resolve them")
    return failure("merge", reply)


def _files_in_the_way(paths: list[str]) -> InTheWay:
    return InTheWay(
        "dirty-checkout", f"your own {listed(paths)} would be overwritten; commit or move it"
    )
