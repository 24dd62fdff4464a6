"""Build the guard from a turn's stored rules and the real file system.

The drain hook imports this module before every edit and command, so it must import nothing slow.
"""

import json
import os

from agentkit.core.guard.command import UNKNOWN
from agentkit.core.guard.rules import Guard, Machine


def load_guard(file: str | None) -> Guard:
    """Return the guard for a rules file. With no file, it keeps a worker in the current folder."""
    if file is None:
        return Guard(_surroundings(os.getcwd()), os.getcwd(), protected=(), forbidden=(), only=())
    with open(file, "rb") as stored:
        rules = json.load(stored)
    checkouts = rules.pop("checkouts", ())
    return Guard(_surroundings(rules["worktree"], file, *checkouts), **rules)


def _surroundings(*precious: str) -> Machine:
    """Describe this machine to the guard. It protects `precious` and the home folder."""
    return Machine(
        resolve=os.path.realpath,
        exists=_exists,
        variables=os.environ,
        temporary=_real_paths("/tmp", "/var/tmp", os.environ.get("TMPDIR")),
        precious=_real_paths(*precious, os.environ.get("HOME")),
    )


def _real_paths(*paths: str | None) -> list[str]:
    return [os.path.realpath(path) for path in paths if path]


def _exists(path: str) -> bool:
    """Whether a path exists. A name that only the shell can expand is assumed to exist."""
    return UNKNOWN in os.path.basename(path) or os.path.lexists(path)
