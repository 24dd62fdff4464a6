"""Where a run's plan is now. The user may rename it, or switch branches, at any time."""

import os
import re
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.paths import PathSet
from agentkit.engine.plan import plan_moves
from agentkit.git.history import DISPATCH_TRAILER
from agentkit.git.links import git_dir_of
from agentkit.git.repository import Repository
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Run

_DISPATCH = re.compile(rf"^{DISPATCH_TRAILER}: (\S+)$".encode(), re.MULTILINE)
_MOMENT = 0.02
_LONGEST_SWITCH = 5.0
_HEAD = re.compile(rb"ref: refs/heads/([^.\n].*)\n")
"""With reftable, the file always names the branch `.invalid`."""


class OnBranch(NamedTuple):
    """The plan on one branch."""

    tip: str
    path: str
    last_edit: str
    """Changes whenever the branch moves for any reason but a landing."""


class PlanLocation:
    """Starts no git process while the plan stays where it is and only landings are committed."""

    def __init__(self, repo: Repository, ledger: Ledger, run: Run) -> None:
        self._repo = repo
        self._ledger = ledger
        self._run = run
        self._lock = threading.RLock()
        self._branches: dict[str | None, OnBranch] = {}
        self._found: str | None = None
        self._searched: object = None
        self.paths = frozenset([run.plan] if run.plan else [])
        """Every path that the plan has been seen at."""
        self.bookkeeping = PathSet(layout.bookkeeping(run.plan))

    @property
    def start(self) -> str:
        """The checkout's commit when the run began."""
        return self._run.checkout_base or self._run.base

    def is_on_its_branch(self) -> bool:
        """Whether the checkout is on the branch that the run was started from."""
        with suppress(OSError):
            head = _HEAD.fullmatch((git_dir_of(self._repo.checkout) / "HEAD").read_bytes())
            if head:
                return os.fsdecode(head[1]) == self._run.branch
        return self._repo.branch() == self._run.branch

    def stays_on_its_branch(self, plan: str) -> bool:
        """As `is_on_its_branch`, once a `git switch` that may have just written the plan is over.

        Git writes the files, then releases the index, and only then moves HEAD.
        """
        checkout = self._repo.checkout
        with suppress(OSError):
            written = (checkout / plan).stat().st_mtime
            index_lock = git_dir_of(checkout) / "index.lock"
            is_fresh = 0 <= time.time() - written < _MOMENT
            while 0 <= time.time() - written < _LONGEST_SWITCH and index_lock.exists():
                is_fresh = True
                time.sleep(_MOMENT)  # git is no child of ours, so there is nothing to wait on
            if is_fresh:
                time.sleep(_MOMENT)
        return self.is_on_its_branch()

    def on_branch(self) -> OnBranch:
        """On the branch that the run was started from."""
        return self._follow(self._run.branch, self.start)

    def on_target(self) -> OnBranch:
        return self._follow(self._run.target, self._run.base)

    def committed(self) -> str | None:
        """The path on the target, which is what an envelope names. None for a run with no plan."""
        return self.on_target().path if self._run.plan else None

    def to_tick(self) -> str | None:
        """The path of the file that gets the tick of a task which lands now."""
        is_in_checkout = self._run.target == self._run.branch and self.is_on_its_branch()
        return self.in_checkout() if is_in_checkout else self.committed()

    def in_checkout(self) -> str | None:
        """The path in the user's checkout. Do not call this within `Repository.steady`."""
        if self._run.plan is None:
            return None
        with self._lock:
            path = self.on_branch().path
            if self._is_present(path):
                self._found = self._searched = None
                return path
            if self._found is None or not self._is_present(self._found):
                self._search(path)
            return self._found or path

    def _search(self, path: str) -> None:
        repo = self._repo
        with repo.steady():  # a landing removes the file for a moment
            if self._is_present(path) or not self.is_on_its_branch():
                return
        index = git_dir_of(repo.checkout) / "index"
        staged_at = index.stat().st_mtime_ns if index.exists() else None
        state = (path, self.on_branch().last_edit, staged_at)
        if self._found is None and state == self._searched:
            return
        self._searched = state
        known = [entry.task for entry in self._ledger.entries(self._run.id)]
        tag = self._run.request.tag
        self._found = plan_moves.uncommitted_destination(repo, path, self.start, tag, known)
        if self._found:
            self._note(self._found)

    def _is_present(self, path: str) -> bool:
        return os.path.lexists(self._repo.checkout / path)

    def _follow(self, branch: str | None, start: str) -> OnBranch:
        repo, run, tag = self._repo, self._run, self._run.request.tag
        assert run.plan is not None
        with self._lock:
            seen = self._branches.get(branch) or OnBranch(start, self._first_path(start), start)
            tip = (repo.tip(branch) if branch else None) or seen.tip
            if self._has_only_landings(seen.tip, tip):
                seen = seen._replace(tip=tip)
            else:
                path = plan_moves.later_path(repo, self._first_path(start), start, tip, tag)
                seen = OnBranch(tip, path, tip)
            self._branches[branch] = seen
            self._note(seen.path)
            return seen

    def _first_path(self, start: str) -> str:
        """With `--onto`, the target may have had the plan under another name from the start."""
        run = self._run
        assert run.plan is not None
        if start == self.start or not all(map(self._repo.objects.resolve, (start, self.start))):
            return run.plan
        return plan_moves.path_in(self._repo, start, run.plan, self.start, run.request.tag)

    def _has_only_landings(self, old: str, new: str) -> bool:
        """Whether this ledger's landings are all that lies between two commits."""
        while new != old:
            trailer = _DISPATCH.search(self._repo.objects.read(new))
            dispatch = trailer and self._ledger.dispatch_if_known(
                trailer[1].decode(errors="replace")
            )
            if not dispatch or not dispatch.move or dispatch.move.commit != new:
                return False
            new = dispatch.move.parent
        return True

    def _note(self, path: str) -> None:
        if path not in self.paths:
            self.paths |= {path}
            self.bookkeeping = PathSet((layout.ENVELOPES, *self.paths))
