"""Small files that are sent outside git: the handoff, the report, copies of ignored files."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from agentkit.files import remove_tree, write_atomically
from agentkit.hosts.cluster.messages import File
from agentkit.hosts.slots import supplies


def pack(root: Path, names: Iterable[str], max_bytes: int | None = None) -> tuple[File, ...]:
    """Read the named files for a message, up to `max_bytes` of each.

    Only regular files are read, because a link could lead to someone's secrets.
    """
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
                    files.append(File(os.fsencode(name), file.read(max_bytes), bool(mode & 0o100)))
        finally:
            os.close(descriptor)
    return tuple(files)


def unpack(root: Path, files: Iterable[File]) -> None:
    """Write files from a message under `root`. No path or link can lead outside that folder."""
    for file in files:
        parts = os.fsdecode(file.path).split("/")
        if any(part in ("", ".", "..") or "\0" in part for part in parts):
            continue
        *folders, name = parts
        folder = supplies.ensure_real_folder(root, "/".join(folders)) if folders else root
        remove_tree(folder / name)
        write_atomically(folder / name, file.content, 0o700 if file.executable else 0o600)
