"""Keep the whole of each result that was too large for a reply, in a file."""

import hashlib
import json
from pathlib import Path
from typing import Any

from agentkit import api
from agentkit.files import private_folder, write_atomically

_MOST_KEPT = 32


def save(project: api.Project, masked: dict[str, Any]) -> str | None:
    """Write a result, and remove the oldest ones. Return the path, or None if nothing is writable.

    A full disk or a worker's sandbox must not keep the short result from the caller.
    """
    data = json.dumps(masked, indent=1, ensure_ascii=False).encode()
    path = _path(project, f"c-{hashlib.sha256(data).hexdigest()[:12]}")
    try:
        private_folder(path.parent)
        write_atomically(path, data)
    except OSError:
        return None
    for old in sorted(path.parent.glob("c-*"), key=_modified)[:-_MOST_KEPT]:
        old.unlink(missing_ok=True)
    return str(path)


def load(project: api.Project, name: str) -> tuple[dict[str, Any], str] | None:
    """Return the result whose file has this stem, and its path. None if it has been removed."""
    path = _path(project, name)
    try:
        return json.loads(path.read_bytes()), str(path)
    except FileNotFoundError:
        return None


def _path(project: api.Project, name: str) -> Path:
    return project.repo.state / "replies" / f"{name}.json"


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:  # another call has removed it
        return 0
