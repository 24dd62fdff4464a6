"""Refuse a git that is too old for agentkit."""

import re
from collections.abc import Mapping
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.git.command import Git

_OLDEST = (2, 39)


def require_supported_git(env: Mapping[str, str]) -> None:
    """Raise `UsageError` if the git on PATH is too old. A version that cannot be read passes."""
    reply = Git.at(Path("/"), env)("version", ok=None)
    found = re.search(r"git version ((\d+)\.(\d+)\S*)", reply.text)
    if found and (int(found[2]), int(found[3])) < _OLDEST:
        oldest = ".".join(map(str, _OLDEST))
        raise UsageError(
            "old-git",
            f"git {found[1]} is too old: agentkit needs git {oldest} or newer",
            "install a newer git, and put it first on PATH (on Ubuntu, use ppa:git-core/ppa)",
        )
