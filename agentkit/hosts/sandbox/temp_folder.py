"""The private temporary folder of a dispatch's commands.

It is outside the repository, since tests expect to find no repository above it. A link in the
dispatch's folder names it, so that any process can find and delete it.
"""

import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agentkit.files import private_folder, remove_tree

_PREFIX = "ak-"
_LONGEST_PARENT = 40
"""Programs put sockets in the folder, and a socket's path is limited to about 100 bytes."""


def ensure(dispatch_folder: Path, env: Mapping[str, str]) -> Path:
    """Return the dispatch's temporary folder, and create it if there is none."""
    found = _find(dispatch_folder)
    if found:
        return found
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_parent(env))).resolve()
    link = _link(private_folder(dispatch_folder))
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    return folder


def remove(dispatch_folder: Path) -> None:
    """Delete the dispatch's temporary folder. What cannot be deleted is left to the system."""
    folder = _find(dispatch_folder)
    with suppress(OSError):
        if folder:
            remove_tree(folder)
        _link(dispatch_folder).unlink(missing_ok=True)


def _link(dispatch_folder: Path) -> Path:
    """The name has the inode, so that a copy of the repository does not find the original's."""
    return dispatch_folder / f"tmp-{dispatch_folder.stat().st_ino}"


def _find(dispatch_folder: Path) -> Path | None:
    try:
        folder = _link(dispatch_folder).readlink()
        status = folder.lstat()
    except OSError:
        return None
    # After a restart has emptied /tmp, another user could create the same name.
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return folder if is_ours and folder.name.startswith(_PREFIX) else None


def _parent(env: Mapping[str, str]) -> str:
    """Return the user's TMPDIR if it is usable and short enough, and otherwise /tmp."""
    chosen = env.get("TMPDIR", "")
    if not os.path.isabs(chosen) or not os.access(chosen, os.W_OK):
        return "/tmp"
    if len(os.path.realpath(chosen)) > _LONGEST_PARENT and os.access("/tmp", os.W_OK):
        return "/tmp"
    return chosen
