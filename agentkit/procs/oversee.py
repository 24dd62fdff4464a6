"""The watcher's work: run one command, keep its output, end all it started, say how it ended.

One runs for every turn and check, so it imports next to nothing.
"""

import os
import time

from agentkit.procs import kernel
from agentkit.procs.records import (
    COMMAND,
    DISK_FULL,
    EXIT,
    LOG,
    MARKER,
    Record,
    Spec,
    folder_identity,
)
from agentkit.procs.segments import SegmentWriter
from agentkit.procs.streams import Streams
from agentkit.procs.waiting import readable

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same calls, without the import of enum

_GRACE_SECONDS = 3.0
_KILL_SECONDS = 10.0
_RESCAN_SECONDS = 0.05
_CHUNK_BYTES = 1 << 16
_CHUNKS_IN_A_PIPE = 16
_NOT_STARTED = 127


def watch(spec: Spec) -> None:
    os.setsid()
    os.chdir(spec.folder)
    for descriptor in spec.descriptors:
        os.set_inheritable(descriptor, False)

    record = Record(EXIT)
    watcher = Watcher(spec)
    began = time.monotonic()
    try:
        error = watcher.launch()
        leave_starter(b"session %d\n" % os.getsid(0))  # the proof of being detached
        cause = "spawn-failed" if error else watcher.follow(began + spec.timeout)
        # Noted now: there may be room again by the time that a supervisor reads the record.
        note = DISK_FULL if cause == "exited" and watcher.code and _is_full(spec.cwd) else ""
    finally:
        watcher.end_everything()
    watcher.finish_log()
    code = -signal.SIGKILL if watcher.code is None else watcher.code
    record.publish(_NOT_STARTED if error else code, cause, error or note, time.monotonic() - began)
    for descriptor in spec.descriptors:  # the lifeline last, so that all else is free by then
        os.close(descriptor)
    os._exit(0)


class Watcher:
    def __init__(self, spec: Spec) -> None:
        self.code: int | None = None
        self._spec = spec
        self._pid = 0
        self._has_children = False
        self._stop_asked = False
        self._adopts = kernel.adopt_orphans()
        self._signals = _signal_pipe()
        self._streams = Streams(SegmentWriter(".", LOG))
        out, self._stdout = os.pipe()
        err, self._stderr = os.pipe()
        self._pipes = {out: self._streams.out, err: self._streams.err}

    def launch(self) -> str:
        """Start the command. Returns what went wrong, if anything did."""
        complaints, complain = os.pipe()
        try:
            self._pid = os.fork()
        except OSError as error:
            return _explain(error)
        if self._pid == 0:
            try:
                _become_command(self._spec, self._stdout, self._stderr)
            except (OSError, ValueError) as error:
                os.write(complain, _explain(error).encode(errors="replace"))
            finally:
                os._exit(_NOT_STARTED)
        self._has_children = True
        for descriptor in (complain, self._stdout, self._stderr):
            os.close(descriptor)
        with open(complaints, "rb") as file:
            return file.read().decode()

    def follow(self, deadline: float) -> str:
        while self.code is None:
            if self._stop_asked:
                return "stopped"
            if (left := deadline - time.monotonic()) <= 0:
                return "timeout"
            self._attend(left)
        return "exited"

    def end_everything(self) -> None:
        self._reap()
        asked: set[int] = set()
        deadline = time.monotonic() + _GRACE_SECONDS
        while (survivors := self._survivors()) and time.monotonic() < deadline:
            # What a process starts in order to tidy up is left alone until it is orphaned.
            parents = {process.pid for process in survivors} if asked else set()
            for process in survivors:
                if process.pid not in asked and process.parent not in parents:
                    asked.add(process.pid)
                    kernel.send(process.pid, process.started, signal.SIGTERM)
                    kernel.send(process.pid, process.started, signal.SIGCONT)
            self._linger()

        deadline = time.monotonic() + _KILL_SECONDS
        while (survivors or self._has_children) and time.monotonic() < deadline:
            for process in survivors:
                kernel.send(process.pid, process.started, signal.SIGKILL)
            self._linger()
            survivors = self._survivors()

    def finish_log(self) -> None:
        """Take what the pipes hold, without waiting for an end that a stranger may hold off."""
        for pipe in list(self._pipes):
            for _ in range(_CHUNKS_IN_A_PIPE):
                if pipe in self._pipes and readable([pipe], 0):
                    self._copy(pipe)
        self._streams.close()

    def _survivors(self) -> list[kernel.Entry]:
        if not self._pid or (self._adopts and not self._has_children):
            return []
        table = kernel.entries()
        strays = [] if self._adopts else [each for each in table if self._is_stray(each)]
        return strays + kernel.descendants({os.getpid(), *(each.pid for each in strays)}, table)

    def _is_stray(self, process: kernel.Entry) -> bool:
        folder = os.fsdecode(self._spec.folder)
        return process.group == self._pid or kernel.has_variable(process.pid, MARKER, folder)

    def _linger(self) -> None:
        """Keep copying until the last child ends, or it is time to look for survivors again."""
        deadline = time.monotonic() + _RESCAN_SECONDS
        had_children = self._has_children
        while self._has_children == had_children and (left := deadline - time.monotonic()) > 0:
            self._attend(left)

    def _attend(self, timeout: float) -> None:
        for ready in readable([*self._pipes, self._signals, self._spec.stop_bell], timeout):
            if ready in self._pipes:
                self._copy(ready)
                continue
            news = set(os.read(ready, _CHUNK_BYTES))
            if ready == self._spec.stop_bell or news & {signal.SIGTERM, signal.SIGINT}:
                self._stop_asked = True
            self._reap()

    def _copy(self, pipe: int) -> None:
        if data := os.read(pipe, _CHUNK_BYTES):
            self._pipes[pipe](data)
            _tell(self._spec.output_bell, b"\0")
        else:
            del self._pipes[pipe]

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._pid and self.code is None:
                    self.code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            self._has_children = False


def _is_full(folder: bytes) -> bool:
    """As `files.is_disk_full`, whose module takes too long to import here."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < 1 << 20


def _signal_pipe() -> int:
    """A pipe on which signals arrive as their numbers."""
    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return arrivals


def _become_command(spec: Spec, stdout: int, stderr: int) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    # Recorded by the command itself, so that none ever runs without a record.
    own = kernel.entry(os.getpid())
    Record(COMMAND).publish(os.getpid(), own.started if own else "", folder_identity("."))
    for target, source in enumerate((os.open(spec.stdin, os.O_RDONLY), stdout, stderr)):
        os.dup2(source, target)
    os.chdir(spec.cwd)
    try:
        os.execvpe(spec.argv[0], spec.argv, spec.env)
    except OSError as error:
        error.filename = spec.argv[0]  # rather than the last place on PATH that was tried
        raise


def leave_starter(last_words: bytes) -> None:
    """Let go of the starter's pipes."""
    _tell(1, last_words)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)


def _tell(pipe: int, data: bytes) -> bool:
    """Write to someone who may be dead or not listening."""
    try:
        return os.write(pipe, data) > 0
    except (BlockingIOError, BrokenPipeError):
        return False


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return str(error)
