"""A git process that serves many requests, because starting git costs more than most requests."""

import atexit
import os
import select
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from agentkit.git.command import TIME_LIMIT, Git, GitError, Reply, failure, timed_out

_READ_SIZE = 1 << 16
_LIFETIME = 3.0
"""Seconds until a process is stopped. Git caches packs and settings, so it must not live long."""
_EXIT_TIMEOUT = 1.0
"""Seconds that agentkit's exit waits for another thread's request. Git then exits by itself."""


class Session:
    """The pipes to one running git. A failure raises the same errors as a single command does."""

    def __init__(self, git: Git, args: tuple[str, ...], pass_fds: tuple[int, ...]) -> None:
        self._command = args[0]
        self._process = git.with_env(GIT_FLUSH="1").start(args, subprocess.PIPE, pass_fds)
        assert self._process.stdin
        assert self._process.stdout
        assert self._process.stderr
        self._in, self._out = self._process.stdin.fileno(), self._process.stdout.fileno()
        self._err = self._process.stderr.fileno()
        self._poll = select.poll()
        self._poll.register(self._out, select.POLLIN)
        self._poll.register(self._err, select.POLLIN)
        self._output = bytearray()
        self._errors = b""

    def send(self, request: bytes) -> None:
        self._errors = b""
        with suppress(BrokenPipeError):  # the next read raises with git's own message
            while request:
                request = request[os.write(self._in, request) :]

    def read_line(self) -> bytes:
        """Return the next line of output, without its newline."""
        while (end := self._output.find(b"\n")) < 0:
            self._receive()
        return self.read(end + 1)[:-1]

    def read(self, size: int) -> bytes:
        """Return exactly `size` bytes of output."""
        while len(self._output) < size:
            self._receive()
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        """Close the pipes, which makes git exit, and wait for it."""
        with self._process:
            pass

    def terminate(self) -> None:
        """Send git SIGTERM. Closing the pipes is not enough while a fork holds them open too."""
        self._process.terminate()

    def _receive(self) -> None:
        """Wait until git writes something, and buffer it."""
        ready = dict(self._poll.poll(TIME_LIMIT * 1000))
        if not ready:
            self._process.terminate_group()
            raise timed_out(self._command)
        if self._err in ready:
            errors = os.read(self._err, _READ_SIZE)
            if errors:
                self._errors += errors
                return
        output = os.read(self._out, _READ_SIZE)
        if not output:
            raise self._exit_error()
        self._output += output

    def _exit_error(self) -> GitError:
        error = (self._errors + self._process.communicate()[1]).decode(errors="replace")
        return failure(self._command, Reply(self._process.returncode, b"", error.strip()))


class Batch:
    """A long-running git command that is started on demand and shared between threads.

    Git is stopped after a few seconds, or as soon as nothing refers to the batch.
    """

    def __init__(self, git: Git, *args: str, pass_fds: tuple[int, ...] = ()) -> None:
        self._start = partial(Session, git, args, pass_fds)
        self._lock = threading.RLock()
        self._session: Session | None = None
        self._reference = weakref.ref(self)

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self.stop(timeout=0)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Yield the running git for the exclusive use of this thread, starting it if necessary."""
        with self._lock:
            if self._session and self._session.has_exited():
                self._close(self._session)
            session = self._session or self._open()
            try:
                yield session
            except BaseException:
                self._close(session)  # or the rest of this reply would be read as the next
                raise

    def stop(self, timeout: float = -1) -> None:
        """Stop git after the current request. Give up if that takes more than `timeout` seconds."""
        if not self._lock.acquire(timeout=timeout):
            return
        try:
            if self._session:
                self._session.terminate()
                self._close(self._session)
        finally:
            self._lock.release()

    def _open(self) -> Session:
        session = self._session = self._start()
        expiry = _running[self._reference] = threading.Timer(_LIFETIME, _stop, [self._reference])
        expiry.daemon = True
        expiry.start()
        return session

    def _close(self, session: Session) -> None:
        if self._session is session:
            self._session = None
            _running.pop(self._reference).cancel()
            session.close()


_running: dict[weakref.ref[Batch], threading.Timer] = {}
"""Each batch that has a process, with the timer that will stop it."""


def _stop(reference: weakref.ref[Batch], timeout: float = -1) -> None:
    batch = reference()
    if batch:
        batch.stop(timeout)


@atexit.register
def _rest_all() -> None:
    """Stop every batch, so that no git outlives the program that started it."""
    for reference in list(_running):
        _stop(reference, _EXIT_TIMEOUT)
