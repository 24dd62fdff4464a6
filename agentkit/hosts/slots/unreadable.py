"""Fixing files and folders in a slot that their owner may not read, such as those at mode 000."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def make_readable(top: Path) -> None:
    """Let the owner read everything below a folder. Links are not followed."""
    _grant(top)
    for parent, folders, files in os.walk(top):
        for name in (*folders, *files):
            _grant(Path(parent, name))


def _grant(path: Path) -> None:
    with suppress(OSError):  # another user owns it, so the caller will report it as unreadable
        mode = path.lstat().st_mode
        needed = stat.S_IRUSR | stat.S_IXUSR if stat.S_ISDIR(mode) else stat.S_IRUSR
        if mode & needed != needed and not stat.S_ISLNK(mode):
            path.chmod(mode | needed)
