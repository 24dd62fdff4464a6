"""Switching the drain hook on for one turn. `hooks/drain` and `hookrun` read what this writes."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import agentkit
from agentkit.core import layout
from agentkit.core.guard.rules import forbidding
from agentkit.files import private_folder, shipped, write_atomically
from agentkit.ledger.inbox import Inbox


def arm(
    folder: Path,
    *,
    provider: str,
    inbox: Path,
    worktree: Path,
    protected: Sequence[str],
    forbidden: Sequence[str],
    only: Sequence[str] | None,
    needs_report: bool,
    is_checkout: bool = False,
    checkouts: Sequence[Path] = (),
) -> dict[str, str]:
    """Write one turn's state under `folder`, and give the variables for the worker."""
    own = private_folder(_own(folder.absolute()))
    for mark in ("ran", "session", "blocks"):
        (own / mark).unlink(missing_ok=True)
    rules = {
        "worktree": os.path.realpath(worktree),
        "protected": list(protected),
        "forbidden": forbidding(forbidden),
        "only": list(only or ()),
        "is_checkout": is_checkout,
        "checkouts": [str(checkout) for checkout in checkouts],
    }
    write_atomically(own / "rules.json", json.dumps(rules).encode())
    return {
        "AGENTKIT_DRAIN": str(shipped("hooks") / "drain"),
        "AGENTKIT_DRAIN_STATE": str(own),
        "AGENTKIT_DRAIN_PROVIDER": provider,
        "AGENTKIT_DRAIN_PENDING": str(Inbox(inbox.absolute()).flag),
        "AGENTKIT_DRAIN_REPORT": str(worktree.absolute() / layout.REPORT) if needs_report else "",
        "AGENTKIT_DRAIN_PYTHON": sys.executable,
        "AGENTKIT_DRAIN_LIBRARY": str(Path(agentkit.__file__).parents[1]),
    }


def hook_ran(folder: Path) -> bool:
    """Whether the provider has run the hook since `arm`. Some skip one without a word."""
    return (_own(folder) / "ran").exists()


def session(folder: Path) -> str | None:
    """The worker's, as the hook first heard of it."""
    try:
        heard = json.loads((_own(folder) / "session").read_bytes())
        return str(heard.get("session_id") or heard.get("sessionId") or "") or None
    except (OSError, ValueError, AttributeError):
        return None


def mark_ran(folder: Path) -> None:
    """For a turn whose hook ran on another host."""
    (private_folder(_own(folder)) / "ran").touch()


def _own(folder: Path) -> Path:
    return folder / "hook"
