"""The environment variables that tell a command where it runs."""

import os
from pathlib import Path

from agentkit.core import layout
from agentkit.files import write_atomically

_BARRIER = b"gitdir: this slot has lost its .git file\n"


def for_place(name: str, path: Path, port: int) -> dict[str, str]:
    """Return the variables for a worker, check, hook or `setup` in a slot or the checkout."""
    return {
        "AGENTKIT_SLOT": name,
        "AGENTKIT_PORT": str(port),
        "AGENTKIT_HANDOFF": str(path / layout.HANDOFF),
        "AGENTKIT_REPORT": str(path / layout.REPORT),
        "PWD": str(path),
        # Without its .git file, a slot would resolve to the user's checkout.
        "GIT_CEILING_DIRECTORIES": str(path.parent),
    }


def stop_git_above(slot: Path) -> None:
    """Keep git from searching above a slot whose parent has a colon in its path.

    Git splits GIT_CEILING_DIRECTORIES at each colon, and has no way to escape one. A .git file that
    leads nowhere stops the search instead.
    """
    barrier = slot.parent / ".git"
    if os.pathsep in str(slot.parent) and not os.path.lexists(barrier):
        write_atomically(barrier, _BARRIER)
