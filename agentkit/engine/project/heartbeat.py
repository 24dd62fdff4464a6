"""A supervisor's sign of life. It has a thread of its own, so no slow step can delay it."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

_EVERY = 2.0
_STUCK_AFTER = 10.0

Health = Literal["busy", "stuck", "dead"]


def start(run_folder: Path) -> None:
    def beat() -> None:
        while True:
            time.sleep(_EVERY)
            with suppress(OSError):  # a missed beat is the report
                mark(run_folder)

    mark(run_folder)
    threading.Thread(target=beat, name="heartbeat", daemon=True).start()


def mark(run_folder: Path) -> None:
    (run_folder / "heartbeat").touch(0o600)


def health(run_folder: Path, is_alive: bool) -> Health:
    """Stuck is alive, yet silent: stopped by a signal, say, or starved of memory."""
    if not is_alive:
        return "dead"
    try:
        age = time.time() - (run_folder / "heartbeat").stat().st_mtime
    except FileNotFoundError:
        return "stuck"
    return "stuck" if age > _STUCK_AFTER else "busy"
