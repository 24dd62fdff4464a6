"""Track where a run's plan is, while the user renames it or switches branches."""

import os
import re
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.paths import PathSet
from agentkit.engine.plan import plan_moves, plan_source
from agentkit.git.history import DISPATCH_TRAILER
from agentkit.git.links import git_dir_of
from agentkit.git.repository import Repository
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Run

_TRAILER = re.compile(rf"^{DISPATCH_TRAILER}: (\S+)$".encode(), re.MULTILINE)
_SETTLE_SECONDS = 0.02
_MAX_SWITCH_SECONDS = 5.0
_HEAD = re.compile(rb"ref: refs/heads/([^.\n].*)\n")
"""Matches HEAD's file. It does not match `.invalid`, the name that reftable always puts there."""


class OnBranch(NamedTuple):
    """Where the plan is on one branch."""

    tip: str
    path: str
    last_edit: str
    """A commit id that changes whenever the branch moves for any reason except a landing."""


class PlanLocation:
    """The path of a run's plan in the checkout, on the run's branch and on the target.

    It starts no git process while the plan stays where it is and only landings are committed.
    """

    def __init__(self, repo: Repository, ledger: Ledger, run: Run) -> None:
        self._repo = repo
        self._ledger = ledger
        self._run = run
        self._lock = threading.RLock()
        self._branches: dict[str | None, OnBranch] = {}
        self._moved_to: str | None = None
        """The plan's path in the checkout after a move that is not committed."""
        self._last_search: object = None
        """The state of the checkout at the last search, so that a failed one is not repeated."""
        self.is_in_tracker = run.plan is not None and plan_source.is_in_tracker(repo, run.plan)
        self.paths = frozenset([run.plan] if run.plan else [])
        """Every path that the plan has been seen at."""
        self.bookkeeping = PathSet(layout.bookkeeping_paths(run.plan))
        """The paths that only agentkit changes in a task's commit: the plan and the envelopes."""

    @property
    def start(self) -> str:
        """The checkout's commit when the run began."""
        return self._run.checkout_base or self._run.base

    def is_on_run_branch(self) -> bool:
        """Whether the checkout is on the branch that the run was started from."""
        with suppress(OSError):
            head = _HEAD.fullmatch((git_dir_of(self._repo.checkout) / "HEAD").read_bytes())
            if head:
                return os.fsdecode(head[1]) == self._run.branch
        return self._repo.branch() == self._run.branch

    def is_on_run_branch_after_switch(self, plan: str) -> bool:
        """Like `is_on_run_branch`, but first wait for a `git switch` that may be in progress.

        Git writes the files, then releases the index, and only then moves HEAD. So a plan that was
        just written may already belong to another branch.
        """
        checkout = self._repo.checkout
        with suppress(OSError):
            written = (checkout / plan).stat().st_mtime
            index_lock = git_dir_of(checkout) / "index.lock"
            was_just_written = 0 <= time.time() - written < _SETTLE_SECONDS
            while 0 <= time.time() - written < _MAX_SWITCH_SECONDS and index_lock.exists():
                was_just_written = True
                time.sleep(_SETTLE_SECONDS)  # poll, because git is not a child of this process
            if was_just_written:
                time.sleep(_SETTLE_SECONDS)
        return self.is_on_run_branch()

    def on_branch(self) -> OnBranch:
        """Return where the plan is on the branch that the run was started from."""
        return self._locate_on(self._run.branch, self.start)

    def on_target(self) -> OnBranch:
        """Return where the plan is on the target branch."""
        return self._locate_on(self._run.target, self._run.base)

    def path_on_target(self) -> str | None:
        """Return the plan's path on the target, which envelopes name. None if there is no plan."""
        return self.on_target().path if self._run.plan else None

    def path_to_tick(self) -> str | None:
        """Return the path of the file to tick for a task that lands now."""
        if self._run.target == self._run.branch and self.is_on_run_branch():
            return self.path_in_checkout()
        return self.path_on_target()

    def path_in_checkout(self) -> str | None:
        """Return the plan's path in the checkout. Do not call this inside `lock_checkout`."""
        if self._run.plan is None:
            return None
        with self._lock:
            path = self.on_branch().path
            if self._is_present(path):
                self._moved_to = self._last_search = None
                return path
            if self._moved_to is None or not self._is_present(self._moved_to):
                self._search_checkout(path)
            return self._moved_to or path

    def _search_checkout(self, path: str) -> None:
        """Search for a plan that is missing from `path`, and set `_moved_to` if it is found."""
        repo = self._repo
        with repo.lock_checkout():  # a landing removes the file for a moment
            if self._is_present(path) or not self.is_on_run_branch():
                return
        index = git_dir_of(repo.checkout) / "index"
        staged_at = index.stat().st_mtime_ns if index.exists() else None
        state = (path, self.on_branch().last_edit, staged_at)
        if self._moved_to is None and state == self._last_search:
            return
        self._last_search = state
        known = [entry.task for entry in self._ledger.entries(self._run.id)]
        tag = self._run.request.tag
        self._moved_to = plan_moves.uncommitted_destination(repo, path, self.start, tag, known)
        if self._moved_to:
            self._remember_path(self._moved_to)

    def _is_present(self, path: str) -> bool:
        return self.is_in_tracker or os.path.lexists(self._repo.checkout / path)

    def _locate_on(self, branch: str | None, start: str) -> OnBranch:
        repo, run, tag = self._repo, self._run, self._run.request.tag
        assert run.plan is not None
        with self._lock:
            seen = self._branches.get(branch) or OnBranch(start, self._first_path(start), start)
            tip = seen.tip
            if branch:
                tip = repo.tip(branch) or seen.tip
            if self._has_only_landings(seen.tip, tip):
                seen = seen._replace(tip=tip)
            else:
                path = plan_moves.later_path(repo, self._first_path(start), start, tip, tag)
                seen = OnBranch(tip, path, tip)
            self._branches[branch] = seen
            self._remember_path(seen.path)
            return seen

    def _first_path(self, start: str) -> str:
        """Return the plan's path in the commit `start`. With `--onto`, the target's may differ."""
        run = self._run
        assert run.plan is not None
        if start == self.start or not all(map(self._repo.objects.resolve, (start, self.start))):
            return run.plan
        return plan_moves.path_in(self._repo, start, run.plan, self.start, run.request.tag)

    def _has_only_landings(self, old: str, new: str) -> bool:
        """Whether every commit after `old`, up to `new`, is a landing that this ledger recorded."""
        while new != old:
            trailer = _TRAILER.search(self._repo.objects.read(new))
            if not trailer:
                return False
            dispatch = self._ledger.dispatch_if_known(trailer[1].decode(errors="replace"))
            if not dispatch or not dispatch.move or dispatch.move.commit != new:
                return False
            new = dispatch.move.parent
        return True

    def _remember_path(self, path: str) -> None:
        if path not in self.paths:
            self.paths |= {path}
            self.bookkeeping = PathSet((layout.ENVELOPES, *self.paths))
