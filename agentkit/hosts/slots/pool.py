"""The pool of a repository's slots, shared by all of its runs."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.settings import WorktreeSettings
from agentkit.files import locked, private_folder
from agentkit.git.repository import Repository
from agentkit.git.slots import slot_damage
from agentkit.hosts.slots import outside_pool
from agentkit.hosts.slots.slot import Slot, SlotRecord, read_record

_JUST_RELEASED_SECONDS = 1.0
"""A slot that has been idle for longer is searched for a person's edits before it is reused."""


class Pool:
    """Claims and releases slots. `on_salvage` gets a warning when stray files are saved."""

    def __init__(
        self,
        repo: Repository,
        settings: WorktreeSettings,
        on_salvage: Callable[[str], None] | None = None,
    ) -> None:
        self.repo = repo
        self.settings = settings
        self._inside = Path(os.path.realpath(repo.home / layout.WORKTREES))
        self._outside = outside_pool.find(repo)
        self._records = repo.state / "slots"
        self._on_salvage = on_salvage
        self._released: dict[str, float] = {}
        self.slowest_reset = 0.0
        """The most seconds that a reset of a slot and its `setup` have taken in this process."""

    @property
    def root(self) -> Path:
        """The folder for new slots. A claim may move it out of the checkout, for good."""
        if self.settings.root is not None:
            return self._configured_root
        return self._outside.root if self._outside else self._inside

    @property
    def roots(self) -> tuple[Path, ...]:
        """Every folder that may hold slots of this repository."""
        outside = [self._outside.root] if self._outside else []
        return tuple(dict.fromkeys((self.root, self._inside, *outside)))

    @cached_property
    def _configured_root(self) -> Path:
        # Other repositories may share this folder, so each gets a subfolder.
        repo, setting = self.repo, os.path.expanduser(self.settings.root or "")
        own = f"{repo.home.name}-{hashlib.sha256(bytes(repo.common)).hexdigest()[:8]}"
        return Path(os.path.realpath(repo.home / setting)) / own

    def exclude_from_git(self) -> None:
        """Keep the slots, and the folder for a worker's report, out of `git status`."""
        folders = [layout.WORKTREES, layout.OUT]
        if self.root.is_relative_to(self.repo.home):
            folders.append(str(self.root.relative_to(self.repo.home)))
        self.repo.exclude(dict.fromkeys(f"/{folder}/" for folder in folders))

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.repo.state / "locks" / "pool")

    def slots(self) -> list[Slot]:
        """Return the slots that provably belong to this repository.

        A record alone is no proof, because a copy of the repository has the records too.
        """
        roots = self.roots
        return [
            slot
            for slot in self._all_slots()
            if slot.path.parent in roots or slot.worktree.git_dir() or self._is_left_behind(slot)
        ]

    def _is_left_behind(self, slot: Slot) -> bool:
        return slot_damage.left_behind(self.repo, slot.name) == slot.path

    def path_of(self, name: str) -> Path:
        """Return a slot's path from its record, since the root may have changed."""
        return self._slot(name).path

    def held_by(self, holder: str) -> Slot | None:
        return next((slot for slot in self.slots() if slot.record.holder == holder), None)

    def claim(self, holder: str, prefer: str | None = None) -> Slot:
        """Reserve a slot for `holder`, and return it. A newly reserved slot is safe to reset.

        The choice is the slot that `holder` already has, else `prefer`, else the one that was
        released last, else a new one.
        """
        with self.lock():
            private_folder(self._records)
            self._choose_root()
            slots = self.slots()
            for slot in slots:
                if slot.record.holder == holder:
                    return slot
            self._remove_misplaced(slots)
            idle = [s for s in slots if s.record.holder is None and s.path.parent == self.root]
            if idle:
                slot = max(idle, key=lambda s: (s.name == prefer, s.record.released))
            else:
                slot = self._slot(self._unused_name())
            # If this process dies here, the slot is still idle, so it is searched again.
            if not self._just_released(slot):
                self.salvage(slot)
            self._mark_idle(slot, False)
            slot.update(holder=holder)
            return slot

    def release(self, slot: Slot) -> None:
        """Return a slot to the pool. The caller has put its work on a ref."""
        slot.close()  # a file that changes after the idle mark counts as a person's edit
        self._mark_idle(slot, True)  # once it is released, another task may claim it
        slot.mark_idle()
        self._released[slot.name] = slot.record.released

    def remove(self, slot: Slot) -> None:
        """Save any stray files of an idle slot, and delete it. The caller holds the lock."""
        self.salvage(slot)
        slot.remove()
        self._mark_idle(slot, False)

    def is_misplaced(self, slot: Slot) -> bool:
        """Whether a slot is inside the checkout, although new ones go to the state folder."""
        if self.settings.root is not None or slot.path.parent != self._inside:
            return False
        return self._outside is not None or outside_pool.will_be_created(self.repo)

    def tidy(self) -> None:
        """Remove idle slots that are misplaced, or whose folder outside has been deleted."""
        if self.settings.root is not None or not self._records.is_dir():
            return
        with self.lock(), suppress(AgentkitError, OSError):  # no reason to fail a run
            self._choose_root()
            self._remove_misplaced(self.slots())
            if self._outside is None:
                return
            for slot in self._all_slots():
                was_outside = os.path.isabs(slot.record.path)
                if was_outside and slot.record.holder is None and not os.path.lexists(slot.path):
                    self.remove(slot)

    def salvage(self, slot: Slot) -> None:
        """Put a slot's stray files on a ref, and report that."""
        ref = slot.salvage()
        if ref and self._on_salvage:
            self._on_salvage(
                f"worktree {slot.name} had files that belong to no known task; "
                f"they are saved on {ref}"
            )

    def _choose_root(self) -> None:
        """Move the root out of the checkout if this is a Node project.

        This runs at each claim, because a task may have created package.json since the last one.
        """
        if self.settings.root is not None:
            return
        self._outside = outside_pool.take(self.repo)
        if self._outside is None and outside_pool.is_wanted(self.repo):
            # A session belongs to its folder, and a dispatch knows its slot by number alone.
            highest = max(map(int, self._names()), default=0)
            self._outside = outside_pool.create(self.repo, first_number=highest + 1)

    def _remove_misplaced(self, slots: list[Slot]) -> None:
        if self._outside is None:
            return
        for slot in slots:
            if slot.record.holder is None and self.is_misplaced(slot):
                with suppress(AgentkitError, OSError):  # it stays, and `gc` says why
                    self.remove(slot)
                    self._inside.rmdir()

    def _mark_idle(self, slot: Slot, is_idle: bool) -> None:
        if self._outside is None or slot.path.parent != self._outside.root:
            return
        mark = self._outside.idle_mark(slot.name)
        if is_idle:
            with suppress(OSError):  # without the mark, the slot is only kept for longer
                mark.touch()
        else:
            mark.unlink(missing_ok=True)

    def _names(self) -> set[str]:
        """Return the name of every slot that has a record or a folder."""
        names = {file.stem for file in self._records.glob("*.json")}
        names |= {
            folder.name for folder in self.root.glob("*") if not self._is_foreign(folder.name)
        }
        return set(filter(str.isdecimal, names))

    def _all_slots(self) -> list[Slot]:
        return [self._slot(name) for name in sorted(self._names(), key=int)]

    def _just_released(self, slot: Slot) -> bool:
        """Whether this process released the slot too recently for anyone to have edited it."""
        released = slot.record.released
        ours = self._released.get(slot.name) == released
        return ours and time.time() - released < _JUST_RELEASED_SECONDS

    def _is_foreign(self, name: str) -> bool:
        """Whether a folder in the root has no record, and is someone else's worktree."""
        is_unknown = not (self._records / f"{name}.json").exists()
        return is_unknown and self._slot(name).worktree.is_foreign()

    def _unused_name(self) -> str:
        first = self._outside.first_number() if self._outside else 1
        names = (name for name in map(str, count(first)) if not self._is_foreign(name))
        return next(name for name in names if not (self._records / f"{name}.json").exists())

    def _slot(self, name: str) -> Slot:
        """Load a slot. One without a readable record gets a new record."""
        file = self._records / f"{name}.json"
        record = read_record(file)
        if record is None:
            record = SlotRecord(path=self._stored_path(name))
        elif not self.repo.from_stored_path(record.path).exists():
            # Under [worktree] root, a slot stays in its place when the repository is moved.
            path = slot_damage.left_behind(self.repo, name) or record.path
            record = replace(record, path=str(path))
        return Slot(self.repo, self.settings, file, record, self._on_salvage)

    def _stored_path(self, name: str) -> str:
        path = self.root / name
        if self._outside is not None and self.root == self._outside.root:
            return str(path)  # the state folder does not move with the repository
        return self.repo.to_stored_path(path)
