"""Small files that travel beside a bundle: the handoff, the report, copies of ignored files."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from agentkit.files import remove_tree, write_atomically
from agentkit.hosts.cluster.messages import File
from agentkit.hosts.slots import supplies


def pack(root: Path, names: Iterable[str], most: int | None = None) -> tuple[File, ...]:
    """Regular files alone, each cut after `most` bytes: a link could lead to someone's secrets."""
    files = []
    for name in names:
        try:
            descriptor = os.open(root / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            continue
        try:
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISREG(mode):
                with open(descriptor, "rb", closefd=False) as file:
                    files.append(File(os.fsencode(name), file.read(most), bool(mode & 0o100)))
        finally:
            os.close(descriptor)
    return tuple(files)


def unpack(root: Path, files: Iterable[File]) -> None:
    """Whatever their paths say, and whatever is in the way, nothing is written outside `root`."""
    for file in files:
        *folders, name = parts = os.fsdecode(file.path).split("/")
        if any(part in ("", ".", "..") or "\0" in part for part in parts):
            continue
        folder = supplies.own_folder(root, "/".join(folders)) if folders else root
        remove_tree(folder / name)
        write_atomically(folder / name, file.content, 0o700 if file.executable else 0o600)
