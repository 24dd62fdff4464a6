"""Tell a busy supervisor from a stuck one, by a file that it touches every few seconds."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

_INTERVAL_SECONDS = 2.0
_STUCK_AFTER_SECONDS = 10.0

Health = Literal["busy", "stuck", "dead"]


def start(run_folder: Path) -> None:
    """Start the heartbeat. It has its own thread, so that no slow step can delay it."""

    def beat() -> None:
        while True:
            time.sleep(_INTERVAL_SECONDS)
            with suppress(OSError):  # `health` reports the missed beat
                touch(run_folder)

    touch(run_folder)
    threading.Thread(target=beat, name="heartbeat", daemon=True).start()


def touch(run_folder: Path) -> None:
    """Record one heartbeat."""
    (run_folder / "heartbeat").touch(0o600)


def health(run_folder: Path, is_alive: bool) -> Health:
    """Return the supervisor's health.

    It is stuck if it is alive but has no recent heartbeat, as when a signal has stopped it or
    memory has run out.
    """
    if not is_alive:
        return "dead"
    try:
        age = time.time() - (run_folder / "heartbeat").stat().st_mtime
    except FileNotFoundError:
        return "stuck"
    return "stuck" if age > _STUCK_AFTER_SECONDS else "busy"
