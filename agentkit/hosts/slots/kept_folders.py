"""What a slot has under `keep`, and undoing changes to it.

Caches and build folders stay as they are. Any other kept path counts as installed if there is a
`setup`, or if it holds packages. After a reset, it has only what `copy` and `setup` put there.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from agentkit.core import ignored, kept
from agentkit.core.paths import PathSet
from agentkit.core.settings import WorktreeSettings
from agentkit.files import remove_tree, write_atomically
from agentkit.git.slots.worktree import Worktree
from agentkit.hosts.slots import inventory
from agentkit.hosts.slots.inventory import Inventory


class _Recorded(Struct, frozen=True):
    installed: Inventory
    build_folders: list[bytes]


class _Roots(NamedTuple):
    """The outermost kept paths that git does not track."""

    installed: list[str]
    build_folders: list[str]


class Restored(NamedTuple):
    undone: list[str]
    """The paths that had been added, changed or removed."""
    is_intact: bool
    """Whether all is now as it was recorded. If not, it must be cleared and built again."""


class KeptFolders:
    """Compares a slot's kept paths with an inventory in `file`, which no worker can write."""

    def __init__(self, worktree: Worktree, settings: WorktreeSettings, file: Path) -> None:
        self._worktree = worktree
        self._slot = worktree.path
        self._settings = settings
        self._keep = PathSet(settings.keep)
        self._file = file

    def record(self) -> None:
        """Take the kept paths as they are now to be right."""
        if self._keep:
            recorded = self._read()
            earlier = recorded.installed if recorded else {}
            roots = self._roots()
            installed = inventory.take(self._slot, roots.installed, earlier)
            self._write(_Recorded(installed, list(map(os.fsencode, roots.build_folders))))

    def changes(self) -> list[str]:
        """Return the installed paths that were added, changed or removed since `record`."""
        recorded = self._read() if self._keep else None
        if recorded is None:
            return []
        roots = self._roots()
        difference = inventory.compare(self._slot, roots.installed, recorded.installed)
        return [*difference.added, *difference.changed]

    def restore(self) -> Restored:
        """Undo the changes since `record`, if deleting a few new paths is enough for that."""
        recorded = self._read()
        if recorded is None:
            return Restored([], is_intact=False)
        roots = self._roots()
        added, changed, touched = inventory.compare(self._slot, roots.installed, recorded.installed)
        changed += sorted({*map(os.fsdecode, recorded.build_folders)} - {*roots.build_folders})
        if changed or any(self._may_be_dependency(path, recorded.installed) for path in added):
            return Restored([*added, *changed], is_intact=False)
        try:
            self._delete(added)
        except PermissionError:  # `setup` made the folder read-only
            return Restored(added, is_intact=False)
        if touched:
            installed = inventory.take(self._slot, roots.installed, recorded.installed)
            self._write(_Recorded(installed, recorded.build_folders))
        return Restored(added, is_intact=True)

    def clear(self) -> None:
        """Delete all that is installed. An installer would leave extra and edited files there."""
        self._file.unlink(missing_ok=True)
        self._delete(self._roots().installed)

    def _may_be_dependency(self, added: str, installed: Inventory) -> bool:
        """Whether `setup` must run again, since the task may have declared this new path too."""
        folder, name = posixpath.split(added)
        if os.fsencode(folder) in installed:
            return not name.startswith(".")
        has_unknown_inputs = bool(self._settings.setup) and not self._settings.setup_inputs
        if not has_unknown_inputs or not kept.is_package_folder(name):
            return False
        return not all(map(kept.is_written_by_tools, self._names_in(added)))

    def _roots(self) -> _Roots:
        roots = _Roots([], [])
        for path in self._untracked_kept_paths():
            top = next(name for name in (*ignored.folders_of(path), path) if name in self._keep)
            names = self._names_in(top)
            is_build_folder = bool(names) and kept.is_build_folder(top, names)
            is_warm = is_build_folder or kept.is_cache(top)
            if is_warm and not kept.holds_python_packages(names):
                roots.installed.extend(self._environments_in(path))
                if is_build_folder and top not in roots.build_folders:
                    roots.build_folders.append(top)
            elif kept.is_written_by_tools(posixpath.basename(path)):
                continue
            elif self._settings.setup or self._holds_packages(top):
                roots.installed.append(path)
        return roots

    def _holds_packages(self, folder: str) -> bool:
        is_named_so = any(map(kept.is_package_folder, folder.split("/")))
        return is_named_so or kept.holds_python_packages(self._names_in(folder))

    def _untracked_kept_paths(self) -> Iterator[str]:
        pending = [path.rstrip("/") for path in self._worktree.untracked()]
        while pending:
            path = pending.pop()
            if path in self._keep:
                yield path
            else:
                pending += (f"{path}/{name}" for name in self._names_in(path))

    def _environments_in(self, folder: str) -> list[str]:
        """Return the virtual environments at the top of a build folder, such as `build/venv`."""
        paths = (folder, *(f"{folder}/{name}" for name in self._names_in(folder)))
        return [path for path in paths if os.path.lexists(f"{self._slot}/{path}/pyvenv.cfg")]

    def _names_in(self, folder: str) -> list[str]:
        """Return a folder's entries. A file, a link and an unreadable folder have none."""
        location = f"{self._slot}/{folder}"
        try:
            return [] if os.path.islink(location) else os.listdir(location)
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            return []

    def _delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            remove_tree(self._slot / path)

    def _read(self) -> _Recorded | None:
        try:
            return msgspec.msgpack.decode(self._file.read_bytes(), type=_Recorded)
        except (FileNotFoundError, PermissionError, msgspec.DecodeError):
            return None

    def _write(self, recorded: _Recorded) -> None:
        write_atomically(self._file, msgspec.msgpack.encode(recorded))
