"""Tell a busy supervisor from a stuck one, by a file that it touches every few seconds."""

import os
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
    """Record one heartbeat. The file is overwritten in place, which also works on a full disk."""
    with open(os.open(run_folder / "heartbeat", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(f"{_clock_offset():<20.3f}")


def health(run_folder: Path, is_alive: bool) -> Health:
    """Return the supervisor's health.

    It is stuck if it is alive but has no recent heartbeat, as when a signal has stopped it or
    memory has run out.
    """
    if not is_alive:
        return "dead"
    try:
        age = _age(run_folder / "heartbeat")
    except FileNotFoundError:
        return "stuck"
    return "stuck" if age > _STUCK_AFTER_SECONDS else "busy"


def _age(heartbeat: Path) -> float:
    """Return the seconds since the last beat, not counting a sleep or a change of the clock."""
    age = time.time() - heartbeat.stat().st_mtime
    with suppress(ValueError):  # the first beat is still being written
        age -= _clock_offset() - float(heartbeat.read_bytes())
    return age


def _clock_offset() -> float:
    """Return a number that changes only when the machine sleeps or its clock is set."""
    return time.time() - time.monotonic()
