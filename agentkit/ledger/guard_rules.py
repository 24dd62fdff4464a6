"""The guard, given a turn's stored rules and the real file system.

The drain hook imports this before every edit and command, so it imports nothing slow.
"""

import json
import os

from agentkit.core.guard.command import UNKNOWN
from agentkit.core.guard.rules import Guard, Surroundings


def guard_from(file: str | None) -> Guard:
    """Without a file, the rules only keep a worker in the current folder."""
    if file is None:
        return Guard(_around(os.getcwd()), os.getcwd(), protected=(), forbidden=(), only=())
    with open(file, "rb") as stored:
        rules = json.load(stored)
    checkouts = rules.pop("checkouts", ())
    return Guard(_around(rules["worktree"], file, *checkouts), **rules)


def _around(*valued: str) -> Surroundings:
    return Surroundings(
        resolve=os.path.realpath,
        exists=_exists,
        variables=os.environ,
        temporary=_real("/tmp", "/var/tmp", os.environ.get("TMPDIR")),
        valued=_real(*valued, os.environ.get("HOME")),
    )


def _real(*paths: str | None) -> list[str]:
    return [os.path.realpath(path) for path in paths if path]


def _exists(path: str) -> bool:
    """A name that only the shell could work out may well be a file's."""
    return UNKNOWN in os.path.basename(path) or os.path.lexists(path)
