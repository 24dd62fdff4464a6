"""A worktree of the pool. Its record is a file of its own, so it outlives even the ledger."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.ignored import Declared
from agentkit.core.paths import PathSet
from agentkit.core.settings import WorktreeSettings
from agentkit.core.units import listed
from agentkit.files import write_atomically
from agentkit.git import sealing, trees
from agentkit.git.command import GitError
from agentkit.git.repository import Repository
from agentkit.git.slots import capture
from agentkit.git.slots.capture import Capture
from agentkit.git.slots.worktree import Worktree
from agentkit.hosts import variables
from agentkit.hosts.shell import Ran, Shell
from agentkit.hosts.slots import copies, supplies, unreadable
from agentkit.ledger.records import SALVAGED, SNAPSHOTS


class SlotRecord(Struct, frozen=True, kw_only=True):
    version: int = 1
    path: str
    holder: str | None = None
    """The dispatch that has the slot."""
    base: str | None = None
    """The commit that it was last reset to; None while a reset is under way."""
    saved: str | None = None
    """The tree of its files when they were last known to be safe to wipe."""
    released: float = 0
    setup: str | None = None
    """The fingerprint of the last `setup` whose results are still here."""
    copied: tuple[str, ...] = ()
    stamps: dict[str, copies.Stamp] = {}
    """The copies as they were before any worker ran."""
    kept: tuple[str, ...] = ()
    """`keep` at the last reset. A run may have detected it, so the settings need not have it."""
    litter: dict[str, int] = {}
    """Untracked files that `setup` left outside `keep`, with change times. No one's work."""
    declared: Declared | None = None
    """The files of the task whose work is here. None if the slot holds no task's work."""


def read_record(file: Path) -> SlotRecord | None:
    """None if the file is missing or damaged."""
    try:
        return msgspec.convert(json.loads(file.read_bytes()), SlotRecord)
    except (FileNotFoundError, PermissionError, ValueError, msgspec.ValidationError):
        return None


class Slot:
    def __init__(
        self, repo: Repository, settings: WorktreeSettings, file: Path, record: SlotRecord
    ):
        self.repo = repo
        self.settings = settings
        self.name = file.stem
        self.record = record
        self.path = repo.restored(record.path)
        self.worktree = Worktree(repo, self.path, file.with_suffix(".index"))
        self._file = file
        self._kept = PathSet((*settings.keep, *record.kept, layout.OUT))
        self._has_worker = False

    def update(self, **changes: Any) -> None:
        self.record = replace(self.record, **changes)
        write_atomically(self._file, json.dumps(msgspec.to_builtins(self.record)).encode())

    def damage(self) -> str | None:
        """What is wrong with its record or its git files. None also while it is being reset."""
        if read_record(self._file) is None:
            return f"{self._file} is damaged or missing"
        if self.record.base is None or not self.exists():
            return None
        return self.worktree.damage()

    def exists(self) -> bool:
        return self.path.is_dir() and not self.path.is_symlink()

    def reset(self, commit: str) -> None:
        """Wipe the slot to a commit. Whatever was of value in it is on a ref by now."""
        setup = self.record.setup
        if setup and (self.record.litter or not self._setup_holds()):
            setup = None
        self.update(base=None, saved=None, setup=None, litter={}, declared=None)
        has_kept = self.worktree.reset(commit, self.settings.keep)
        variables.stop_git_above(self.path)
        self._kept = PathSet((*self.settings.keep, layout.OUT))
        copied = supplies.copy_in(self.repo, self.path, self.settings.copy)
        self.update(
            base=commit,
            copied=copied,
            stamps=copies.stamps(self.path, copied),
            kept=self.settings.keep,
            setup=setup if has_kept else None,
        )

    def set_up(self, shell: Shell) -> Ran | None:
        """Run `setup`, unless its results are still here and its inputs are the same."""
        if not self.settings.setup or self._setup_holds():
            return None
        self.update(setup=None)
        ran = shell.script("setup", self.settings.setup)
        if ran.code == 0 and self.record.base:
            self.worktree.lay(self.record.base)  # such as a lock file that it rewrote
            ours = {*self.record.copied, *self.settings.keep}
            folders = {str(parent) for path in ours for parent in Path(path).parents}
            strays = {path.rstrip("/") for path in self.worktree.untracked()} - ours - folders
            self.update(
                setup=supplies.setup_fingerprint(self.path, self.settings),
                stamps=copies.stamps(self.path, self.record.copied),
                litter={path: self._changed_at(path) for path in strays if path not in self._kept},
            )
        return ran

    def declare(self, declared: Declared | None) -> None:
        """Until the next reset, captures include the ignored files that the task asks for."""
        if declared != self.record.declared:
            self.update(declared=declared)

    def capture(self, *, without: PathSet | None = None) -> Capture:
        """The slot's files as a tree, except what agentkit put there and the paths in `without`.

        What keeps git from reading them is repaired first: a damaged index or git dir, or a mode
        such as 000. While a worker runs, its files are left as they are.
        """
        self.worktree.repair_index(self.record.base)
        if self._has_worker:
            return self._capture(without)
        try:
            taken = self._capture(without)
            if not taken.unreadable and not taken.refused:
                return taken
        except PermissionError:
            pass
        except GitError as error:
            if error.code != "git-failed" or not self.worktree.drop_damaged_git_dir(ask_git=True):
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
        names, moved = {*record.copied, *self.settings.copy}, set()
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
        taken = capture.capture(self.worktree, base, omit, record.declared, record.saved, supplied)
        return taken._replace(changed_copies=(*copied.edited(), *sorted(moved)))

    def save_private_files(self, taken: Capture, folder: Path) -> str | None:
        """Copy to `folder` what may hold secrets and so is on no ref. Returns a warning."""
        paths = sorted({*taken.changed_copies, *taken.ignored.private})
        if not paths:
            return None
        copies.save(self.path, paths, folder)
        return (
            f"changes to {listed(paths, 20)} do not land, since copied files and credentials are "
            f"never committed; the worker's version is in {folder}"
        )

    def mark_saved(self, tree: str) -> None:
        self.update(saved=tree)

    def release(self) -> None:
        """Give the slot back. The caller has put its work on a ref."""
        saved = self.record.saved
        if saved is None and self.record.base and self.exists():
            saved = self.capture().tree
        self._drop_plaintext_commits()
        self.update(holder=None, saved=saved, released=time.time())

    def _drop_plaintext_commits(self) -> None:
        """A worker can commit what git-crypt should encrypt. No idle slot's HEAD may hold that."""
        base, head = self.record.base, self.worktree.head()
        if not base or not head or head == base:
            return
        exist = self.repo.objects.resolve(base) and self.repo.objects.resolve(head)
        if exist and sealing.has_plaintext(self.repo, base, head):
            self.worktree.detach(base)
            self.worktree.forget_commits()

    def salvage(self) -> str | None:
        """Put files that nobody has accounted for on a ref, and name it."""
        if not self.exists() or (os.access(self.path, os.R_OK) and not any(self.path.iterdir())):
            return None
        base = self.record.base and self.repo.commit(self.record.base)
        if self.record.base and not base:  # git has lost it, and perhaps what the index names
            self.worktree.index.unlink(missing_ok=True)
            self.update(base=None)
        taken = self.capture()
        inner = (capture.capture_folder(self.worktree, path) for path in taken.submodules)
        refs = [self._keep(tree, None) for tree in inner if not self._is_on_a_ref(tree)]
        tree = taken.tree
        if tree != self.record.saved and not (base and tree == trees.tree_of(self.repo, base)):
            refs.append(self._keep(tree, base))
            self.mark_saved(tree)
        return ", ".join(refs) or None

    def _is_on_a_ref(self, tree: str) -> bool:
        return tree in trees.on_refs(self.repo, SNAPSHOTS)

    def _keep(self, tree: str, parent: str | None) -> str:
        ref = f"{SALVAGED}{self.name}-{tree[:12]}"
        message = f"agentkit: files found in slot {self.name}"
        self.repo.set_ref(ref, trees.private_commit(self.repo, tree, parent, message))
        return ref

    def remove(self) -> None:
        self.worktree.remove()
        self._file.unlink(missing_ok=True)

    def _setup_holds(self) -> bool:
        return (
            self.worktree.git_dir() is not None
            and self.record.setup == supplies.setup_fingerprint(self.path, self.settings)
        )

    def _is_litter(self, path: str) -> bool:
        litter = self.record.litter
        names = (path, *map(str, Path(path).parents)) if litter else ()
        return any(self._changed_at(path) <= litter[name] for name in names if name in litter)

    def _changed_at(self, path: str) -> int:
        """When this file, or the latest one in this folder, last changed."""
        top = self.path / path
        below = top.rglob("*") if top.is_dir() and not top.is_symlink() else ()
        return max((f.lstat().st_ctime_ns for f in (top, *below) if os.path.lexists(f)), default=0)
