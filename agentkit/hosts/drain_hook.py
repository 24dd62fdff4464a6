"""Enabling the drain hook for one turn. `hooks/drain` and `hookrun` read the files written here."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import agentkit
from agentkit.core import layout
from agentkit.core.guard.rules import translate_patterns
from agentkit.files import private_folder, shipped_folder, write_atomically
from agentkit.ledger.inbox import Inbox


class GuardRules(NamedTuple):
    """What the drain hook requires of a worker during one turn."""

    protected: Sequence[str]
    """agentkit's own files, which the worker may not edit."""
    forbidden: Sequence[str]
    """The patterns of `[gates] forbidden`."""
    only: Sequence[str] | None
    """The only paths that the worker may edit. None allows all others."""
    needs_report: bool
    """Whether the worker must write its report before it stops."""
    is_checkout: bool = False
    """Whether the worker runs in the user's checkout instead of a slot."""
    checkouts: Sequence[Path] = ()
    """The user's own checkouts, which a worker in a slot must leave alone."""


def enable(
    folder: Path, *, provider: str, inbox: Path, worktree: Path, guard: GuardRules
) -> dict[str, str]:
    """Write one turn's hook state under `folder`, and return the variables for the worker."""
    state = private_folder(state_folder(folder))
    for mark in ("ran", "session", "blocks", "compacted"):
        (state / mark).unlink(missing_ok=True)
    rules = {
        "worktree": os.path.realpath(worktree),
        "protected": list(guard.protected),
        "forbidden": translate_patterns(guard.forbidden),
        "only": list(guard.only or ()),
        "is_checkout": guard.is_checkout,
        "checkouts": [str(checkout) for checkout in guard.checkouts],
    }
    write_atomically(rules_file(folder), json.dumps(rules).encode())
    report = worktree.absolute() / layout.REPORT
    return {
        "AGENTKIT_DRAIN": str(shipped_folder("hooks") / "drain"),
        "AGENTKIT_DRAIN_STATE": str(state),
        "AGENTKIT_DRAIN_PROVIDER": provider,
        "AGENTKIT_DRAIN_PENDING": str(Inbox(inbox.absolute()).flag),
        "AGENTKIT_DRAIN_REPORT": str(report) if guard.needs_report else "",
        "AGENTKIT_DRAIN_PYTHON": sys.executable,
        "AGENTKIT_DRAIN_LIBRARY": str(Path(agentkit.__file__).parents[1]),
    }


def rules_file(folder: Path) -> Path:
    """Return the file in which `enable` stores the guard's rules."""
    return state_folder(folder) / "rules.json"


def hook_ran(folder: Path) -> bool:
    """Whether the provider has run the hook since `enable`. Some providers skip hooks silently."""
    return (state_folder(folder) / "ran").exists()


def session(folder: Path) -> str | None:
    """Return the worker's session id, from the first payload that the hook received."""
    try:
        payload = json.loads((state_folder(folder) / "session").read_bytes())
        session_id = payload.get("session_id") or payload.get("sessionId")
    except (OSError, ValueError, AttributeError):
        return None
    return str(session_id) if session_id else None


def mark_ran(folder: Path) -> None:
    """Record that the hook ran, for a turn that ran on another host."""
    (private_folder(state_folder(folder)) / "ran").touch()


def state_folder(folder: Path) -> Path:
    return folder.absolute() / "hook"
