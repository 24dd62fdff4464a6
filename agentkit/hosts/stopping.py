"""A signal that tells another thread to stop, wherever that thread is waiting."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

_LOCK_PAUSE = 0.02
_CLOCK_CHECK_SECONDS = 2.0


class Stopped(Exception):
    """The user stopped this work."""


class Superseded(Exception):
    """The current step has become pointless, but the task continues."""


class StopSignal:
    """Set by one thread, and checked by the thread that does the work."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._is_superseded = False
        self._wake: Callable[[], None] | None = None

    def set(self) -> None:
        """Stop the work for good."""
        self._event.set()
        self._wake_up()

    def supersede(self) -> None:
        """Stop the current step only. `check` raises `Superseded` until `renew` is called."""
        if not self._is_superseded:
            self._is_superseded = True
            self._wake_up()

    def renew(self) -> None:
        """Undo `supersede`."""
        self._is_superseded = False

    def is_set(self) -> bool:
        return self._event.is_set()

    def check(self) -> None:
        """Raise `Stopped` or `Superseded` if the work should not continue."""
        if self._event.is_set():
            raise Stopped
        if self._is_superseded:
            raise Superseded

    def sleep(self, seconds: float) -> None:
        """Sleep until the time is up or the signal is set, and then `check`."""
        self._event.wait(seconds)
        self.check()

    def sleep_until(self, moment: float) -> None:
        """Like `sleep`, until a time of day. Time in which the machine slept counts too."""
        while time.time() < moment:
            self.sleep(min(moment - time.time(), _CLOCK_CHECK_SECONDS))

    def acquire(self, lock: Callable[[], AbstractContextManager[None]]) -> ExitStack:
        """Take a lock, trying again while it raises `BlockingIOError`.

        It polls because a thread that is blocked on the lock could not be stopped.
        """
        held = ExitStack()
        while True:
            with suppress(BlockingIOError):
                held.enter_context(lock())
                return held
            self.sleep(_LOCK_PAUSE)

    @contextmanager
    def on_stop(self, wake: Callable[[], None]) -> Iterator[None]:
        """Call `wake` on a stop during this block, or at once if a stop came before it."""
        self._wake = wake
        try:
            if self._event.is_set() or self._is_superseded:
                wake()
            yield
        finally:
            self._wake = None

    def _wake_up(self) -> None:
        wake = self._wake  # read once, since the other thread may clear it
        if wake:
            wake()
