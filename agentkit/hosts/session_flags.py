"""Flags that tell the drain hook which of the user's agent sessions may have news of a run.

    ~/.local/state/agentkit/sessions/
        PROVIDER/SESSION/RUN    a flag, which holds the path of the run's checkout
        drain                   a link to `hooks/drain-session`, which the installed hook sources
        python                  the path of the interpreter that the script starts

The folder does not follow XDG_STATE_HOME, because a session's shell, its MCP servers and its hooks
do not all get that variable. No sandboxed worker can write there.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agentkit.files import locked, private_folder, shipped_folder, write_atomically
from agentkit.providers.calling_session import Session
from agentkit.providers.hooks.entries import SESSION_SCRIPT

_LIFETIME_SECONDS = 7 * 86400
"""How long a flag waits for its session, which may have been closed for good."""


class SessionFlags:
    """The flags of one session."""

    def __init__(self, session: Session, env: Mapping[str, str]) -> None:
        home = env.get("HOME", "")
        if not os.path.isabs(home):
            raise OSError("HOME is not set")
        self._script = Path(home, SESSION_SCRIPT)
        self._root = self._script.parent
        self._folder = self._root / session.provider / session.id

    def set(self, run_id: str, checkout: Path) -> None:
        with self.lock():
            write_atomically(self._root / "python", os.fsencode(sys.executable) + b"\n")
            shipped = shipped_folder("hooks") / "drain-session"
            if self._script.resolve() != shipped.resolve():
                self._script.unlink(missing_ok=True)
                self._script.symlink_to(shipped)
            write_atomically(private_folder(self._folder) / run_id, bytes(checkout))

    def checkouts(self) -> dict[str, Path]:
        """Return the checkout of each flagged run, by the run's id. The caller holds the lock."""
        flags = sorted(self._folder.glob("r-*"), key=os.path.getmtime)
        return {flag.name: Path(os.fsdecode(flag.read_bytes())) for flag in flags}

    def clear(self, run_id: str) -> None:
        """Delete a run's flag. The caller holds the lock."""
        (self._folder / run_id).unlink()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Lock the flags of all sessions. Afterwards, delete old flags and empty folders."""
        with locked(self._root / "lock"):
            yield
            for flag in list(self._root.glob("*/*/*")):
                if flag.stat().st_mtime < time.time() - _LIFETIME_SECONDS:
                    flag.unlink()
            for folder in [*self._root.glob("*/*"), *self._root.glob("*")]:
                if folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()
