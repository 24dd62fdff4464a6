"""One slot: a reusable worktree and its record.

The record is a separate file, so that it survives even the loss of the ledger.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.ignored import DeclaredFiles
from agentkit.core.paths import PathSet
from agentkit.core.settings import WorktreeSettings
from agentkit.core.units import listed
from agentkit.files import write_atomically
from agentkit.git import trees
from agentkit.git.command import GitError
from agentkit.git.repository import Repository
from agentkit.git.slots import capture, side_work
from agentkit.git.slots.capture import Capture
from agentkit.git.slots.worktree import Worktree
from agentkit.hosts import variables
from agentkit.hosts.shell import CommandResult, Shell
from agentkit.hosts.slots import copies, setup_reuse, supplies, unreadable
from agentkit.hosts.slots.kept_folders import KeptFolders
from agentkit.ledger.records import KEPT_REFS, SALVAGED_REFS, SNAPSHOT_REFS

_SETUP_VARIABLES = {"HUSKY": "0"}
"""Husky's generated hooks would count as litter, and `setup` would then run for every task."""


class SlotRecord(Struct, frozen=True, kw_only=True):
    path: str
    holder: str | None = None
    """The id of the dispatch that holds the slot."""
    base: str | None = None
    """The commit that it was last reset to; None while a reset is under way."""
    saved: str | None = None
    """The tree of the slot's files when they were last known to be safe to delete."""
    released: float = 0
    setup: str | None = None
    """The fingerprint of the last `setup` whose results are still here."""
    setup_commit: str | None = None
    """The commit that `setup` filled the kept folders for. None if it has not touched them."""
    copied: tuple[str, ...] = ()
    stamps: dict[str, copies.Stamp] = {}
    """The state of the copies before any worker ran."""
    kept: tuple[str, ...] = ()
    """The value of `keep` at the last reset. It may have been detected instead of configured."""
    litter: dict[str, int] = {}
    """Untracked files that `setup` left outside `keep`, with change times. Snapshots omit them."""
    declared: DeclaredFiles | None = None
    """The files of the task whose work is here. None if the slot holds no task's work."""


def read_record(file: Path) -> SlotRecord | None:
    """Return the record in `file`, or None if the file is missing or damaged."""
    try:
        return msgspec.convert(json.loads(file.read_bytes()), SlotRecord)
    except (FileNotFoundError, PermissionError, ValueError, msgspec.ValidationError):
        return None


class Slot:
    def __init__(
        self,
        repo: Repository,
        settings: WorktreeSettings,
        file: Path,
        record: SlotRecord,
        warn: Callable[[str], None] | None = None,
    ):
        self.repo = repo
        self.settings = settings
        self.name = file.stem
        self.record = record
        self.path = repo.from_stored_path(record.path)
        self.worktree = Worktree(repo, self.path, file.with_suffix(".index"))
        self._file = file
        self._inventory = file.with_suffix(".kept")
        self._warn = warn
        self._kept = PathSet((*settings.keep, *record.kept, layout.OUT))
        self._has_worker = False

    def update(self, **changes: Any) -> None:
        """Change fields of the record, and write it to its file."""
        self.record = replace(self.record, **changes)
        write_atomically(self._file, json.dumps(msgspec.to_builtins(self.record)).encode())

    def damage(self) -> str | None:
        """Describe what is wrong with the slot's record or git files. None during a reset."""
        if read_record(self._file) is None:
            return f"{self._file} is damaged or missing"
        if self.record.base is None or not self.exists():
            return None
        return self.worktree.damage()

    def exists(self) -> bool:
        return self.path.is_dir() and not self.path.is_symlink()

    @property
    def kept_folders(self) -> KeptFolders:
        return KeptFolders(self.worktree, self.settings, self._inventory)

    def reset(self, commit: str, *, with_envelopes: bool = True) -> list[str]:
        """Reset the slot to a commit, and copy the user's ignored files into it.

        Returns the installed paths under `keep` whose changes were undone. The caller has already
        put anything of value on a ref.
        """
        if self.record.declared is not None:
            self._rescue_side_work()
        setup, has_litter = self.record.setup, bool(self.record.litter)
        if setup and not self._is_setup_current():
            setup = None
        self.update(base=None, saved=None, setup=None, litter={}, declared=None)
        has_kept = self.worktree.reset(commit, self.settings.keep, with_envelopes=with_envelopes)
        variables.stop_git_above(self.path)
        self._kept = PathSet((*self.settings.keep, layout.OUT))
        if self.settings.keep:
            undone, copied, has_kept = self._supply_with_kept(commit, setup, has_kept=has_kept)
        else:
            undone, copied = [], self._copy_in()
        self.update(
            base=commit,
            copied=copied,
            stamps=copies.stamps(self.path, copied),
            kept=self.settings.keep,
            setup=setup if has_kept and not has_litter else None,
        )
        return undone

    def _supply_with_kept(
        self, commit: str, setup: str | None, *, has_kept: bool
    ) -> tuple[list[str], tuple[str, ...], bool]:
        """Restore or clear the kept folders, and copy the user's files in.

        Returns the paths whose changes were undone, the copies, and whether the folders are reused.
        """
        folders = self.kept_folders
        undone, is_intact = folders.restore()
        copied: tuple[str, ...] = ()
        if has_kept and is_intact:
            copied = self._copy_in()  # a copy may be one of `setup_inputs`
            if self._can_reuse_kept(commit, setup):
                if any(name in self._kept for name in copied):
                    folders.record()
                return undone, copied, True
        folders.clear()
        self.update(setup_commit=None)
        copied = tuple(dict.fromkeys((*copied, *self._copy_in())))
        if not self.settings.setup:
            folders.record()
        return undone, copied, False

    def _copy_in(self) -> tuple[str, ...]:
        return supplies.copy_in(self.repo, self.path, self.settings.copy)

    def _can_reuse_kept(self, commit: str, setup: str | None) -> bool:
        """Whether the kept folders serve `commit`. `setup` is the fingerprint of their `setup`."""
        built_for = self.record.setup_commit
        if not self.settings.setup:
            return built_for is None
        if not built_for or setup != supplies.setup_fingerprint(self.path, self.settings):
            return False
        stands_for = setup_reuse.carry_over(self.repo, self.settings, built_for, commit)
        if stands_for not in (None, built_for):
            self.update(setup_commit=stands_for)
        return stands_for is not None

    def set_up(self, shell: Shell) -> CommandResult | None:
        """Run `setup`. Return None if there is none, or if its last results are still valid."""
        if not self.settings.setup or self._is_setup_current():
            return None
        self.update(setup=None, setup_commit=self.record.base)
        ran = shell._replace(env={**shell.env, **_SETUP_VARIABLES}).script(
            "setup", self.settings.setup
        )
        if ran.code == 0 and self.record.base:
            self.worktree.apply_files(self.record.base)  # undo its edits, such as to a lock file
            self.kept_folders.record()
            self.update(
                setup=supplies.setup_fingerprint(self.path, self.settings),
                stamps=copies.stamps(self.path, self.record.copied),
                litter=self._find_litter(),
            )
        return ran

    def _find_litter(self) -> dict[str, int]:
        """Return the change time of each untracked path that is neither a copy nor kept."""
        expected = {*self.record.copied, *self.settings.keep}
        their_folders = {str(parent) for path in expected for parent in Path(path).parents}
        untracked = {path.rstrip("/") for path in self.worktree.untracked()}
        strays = untracked - expected - their_folders
        return {path: self._changed_at(path) for path in strays if path not in self._kept}

    def declare(self, declared: DeclaredFiles | None) -> None:
        """Record the task's files, so that captures include the ignored ones among them."""
        if declared != self.record.declared:
            self.update(declared=declared)

    def capture(self, *, without: PathSet | None = None) -> Capture:
        """Return the slot's files as a tree, except agentkit's own and the paths in `without`.

        Whatever keeps git from reading them is repaired first: a damaged index or git dir, or a
        mode such as 000. While a worker runs, its files are left as they are.
        """
        self.worktree.repair_index(self.record.base)
        if self._has_worker:
            return self._capture(without)
        try:
            captured = self._capture(without)
            if not captured.unreadable and not captured.refused:
                return captured
        except PermissionError:
            pass
        except GitError as error:
            if error.code != "git-failed" or not self.drop_damaged_git_dir(ask_git=True):
                raise
        unreadable.make_readable(self.path)
        return self._capture(without)

    @contextmanager
    def with_worker(self) -> Iterator[None]:
        """Mark the time in which a worker runs here."""
        self._has_worker = True
        try:
            yield
        finally:
            self._has_worker = False

    def _capture(self, without: PathSet | None) -> Capture:
        record = self.record
        names = {*record.copied, *self.settings.copy}
        moved = set()
        copied = copies.Copies(self.repo.checkout, self.path, record.stamps)

        def omit(path: str, tracked: bool) -> bool:
            if without is not None and path in without:
                return True
            if tracked:
                return False
            if path in names or path in self._kept or self._is_litter(path):
                return True
            if copied.is_moved(path):
                moved.add(path)
            return path in moved

        base, supplied = record.base or "HEAD", self.settings.copy
        captured = capture.capture(
            self.worktree, base, omit, record.declared, record.saved, supplied
        )
        return captured._replace(changed_copies=(*copied.edited(), *sorted(moved)))

    def save_private_files(self, captured: Capture, folder: Path) -> str | None:
        """Copy to `folder` the changed files that may hold secrets, and so are on no ref.

        Returns a warning for the user, or None if there are no such files.
        """
        paths = sorted({*captured.changed_copies, *captured.ignored.private})
        if not paths:
            return None
        copies.save(self.path, paths, folder)
        return (
            f"changes to {listed(paths, 20)} do not land, since copied files and credentials are "
            f"never committed; the worker's version is in {folder}"
        )

    def mark_saved(self, tree: str) -> None:
        """Record that `tree` is on a ref, so a slot with just these files is safe to reset."""
        self.update(saved=tree)

    def close(self) -> None:
        """Record the files as they are, and delete the private git dir. Safe to repeat."""
        if self.record.saved is None and self.record.base and self.exists():
            self.mark_saved(self.capture().tree)
        if self.record.declared is not None:
            self._rescue_side_work()
        self.worktree.delete_private()

    def release(self) -> None:
        """Close the slot and mark it as idle. The caller has put its work on a ref."""
        self.close()
        self.mark_idle()

    def mark_idle(self) -> None:
        self.update(holder=None, released=time.time())

    def drop_damaged_git_dir(self, *, ask_git: bool = False) -> bool:
        """Like `Worktree.drop_damaged_git_dir`, but save the work in its private git dir first."""
        return self.worktree.drop_damaged_git_dir(self._rescue_side_work, ask_git=ask_git)

    def import_commit(self, commit: str) -> str:
        """Copy a worker's commit into the repository, and return the copy's id."""
        private = self.worktree.private()
        if private is None:
            return commit
        return side_work.import_commit(self.repo, private, self.record.base or "HEAD", commit)

    def save_side_work(self, tree: str | None, unfinished: Sequence[str] = ()) -> list[str]:
        """Put on refs the work that is in the private git dir, but not in the snapshot `tree`.

        Returns a warning for each new ref. The commits of an unfinished rebase count only if they
        are in `unfinished`.
        """
        private = self.worktree.private()
        if private is None:
            return []
        # If the slot has lost its `.git` file, it may have lost the files of HEAD's commits too.
        head = self.worktree.head()
        works = [work for work in side_work.candidates(private) if work.id != head]
        if works:
            rebased = self.worktree.awaiting_rebase()
            works = [work for work in works if work.id not in rebased]
        works += [side_work.SideWork(commit, "in an unfinished rebase") for commit in unfinished]
        base = self.record.base or "HEAD"
        warnings = []
        for work in works:
            ref = KEPT_REFS + work.id[:12]
            if self.repo.objects.resolve(ref):
                continue
            try:
                commit = side_work.unsaved_commit(private, work, base, head, tree or base)
                if commit:
                    self.repo.set_ref(ref, self.import_commit(commit))
                    warnings.append(f"work that the worker left {work.place} is saved on {ref}")
            except GitError as error:
                if error.code != "git-failed":
                    raise
                warnings.append(f"work that the worker left {work.place} is damaged: {error}")
        return warnings

    def _rescue_side_work(self, tree: str | None = None, unfinished: Sequence[str] = ()) -> None:
        """Save the side work of a turn that never ended, before the private git dir is deleted."""
        for warning in self.save_side_work(tree or self.record.saved, unfinished):
            if self._warn:
                self._warn(f"worktree {self.name}: {warning}")

    def salvage(self) -> str | None:
        """Put files that are not saved anywhere on refs. Return the refs' names, if any."""
        if not self.exists() or self._is_empty():
            self._rescue_side_work()
            return None
        base = self.record.base and self.repo.commit(self.record.base)
        if self.record.base and not base:  # git has lost it, and perhaps what the index names
            self.worktree.index.unlink(missing_ok=True)
            self.update(base=None)
        captured = self.capture()
        refs = []
        for path in captured.submodules:
            submodule = capture.capture_folder(self.worktree, path)
            if not self._is_on_a_ref(submodule):
                refs.append(self._put_on_ref(submodule, None))
        tree = captured.tree
        if tree != self.record.saved and not self._is_tree_of(base, tree):
            refs.append(self._put_on_ref(tree, base))
            self.mark_saved(tree)
        self._rescue_side_work(tree, self.worktree.awaiting_rebase())
        return ", ".join(refs) or None

    def _is_empty(self) -> bool:
        return os.access(self.path, os.R_OK) and not any(self.path.iterdir())

    def _is_tree_of(self, commit: str | None, tree: str) -> bool:
        if not commit:
            return False
        return tree == trees.tree_of(self.repo, commit)

    def _is_on_a_ref(self, tree: str) -> bool:
        return tree in trees.trees_of_refs(self.repo, SNAPSHOT_REFS)

    def _put_on_ref(self, tree: str, parent: str | None) -> str:
        ref = f"{SALVAGED_REFS}{self.name}-{tree[:12]}"
        message = f"agentkit: files found in worktree {self.name}"
        self.repo.set_ref(ref, trees.private_commit(self.repo, tree, parent, message))
        return ref

    def remove(self) -> None:
        self.worktree.remove()
        self._inventory.unlink(missing_ok=True)
        self._file.unlink(missing_ok=True)

    def _is_setup_current(self) -> bool:
        """Whether the last `setup` ran with the present command and inputs."""
        return (
            self.worktree.git_dir() is not None
            and self.record.setup == supplies.setup_fingerprint(self.path, self.settings)
        )

    def _is_litter(self, path: str) -> bool:
        """Whether `setup` left this file, or its folder, and the file has not changed since."""
        litter = self.record.litter
        if not litter:
            return False
        names = (path, *map(str, Path(path).parents))
        return any(self._changed_at(path) <= litter[name] for name in names if name in litter)

    def _changed_at(self, path: str) -> int:
        """Return when this file, or the latest file in this folder, last changed."""
        top = self.path / path
        below = top.rglob("*") if top.is_dir() and not top.is_symlink() else ()
        return max((f.lstat().st_ctime_ns for f in (top, *below) if os.path.lexists(f)), default=0)
