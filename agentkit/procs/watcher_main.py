"""The watcher: it runs one command, logs its output, cleans up after it, and records its exit.

One runs for every turn and check, so this module imports as little as possible.
"""

import os
import time

from agentkit.procs import kernel, landlock, mounts
from agentkit.procs.records import (
    COMMAND,
    DISK_FULL,
    EXIT,
    LOG,
    MARKER,
    KernelRules,
    RecordFile,
    WatchSpec,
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


def watch(spec: WatchSpec) -> None:
    """Run the command to its end, write the exit record, and exit this process."""
    os.setsid()
    os.chdir(spec.folder)
    for descriptor in spec.descriptors:
        os.set_inheritable(descriptor, False)

    exit_record = RecordFile(EXIT)
    watcher = Watcher(spec)
    began = time.monotonic()
    try:
        error = watcher.launch()
        release_starter(b"session %d\n" % os.getsid(0))  # shows that the watcher is detached
        cause = "spawn-failed" if error else watcher.wait_for_exit(began + spec.timeout)
        # Test this now: the disk may have room again when a supervisor reads the record.
        if cause == "exited" and watcher.code and _is_disk_full(spec.cwd):
            error = DISK_FULL
    finally:
        watcher.stop_all_processes()
    watcher.finish_log()

    code = watcher.code
    if cause == "spawn-failed":
        code = _NOT_STARTED
    elif code is None:
        code = -signal.SIGKILL
    exit_record.publish(code, cause, error, time.monotonic() - began)
    for descriptor in spec.descriptors:  # the lifeline is last, so all else is free by then
        os.close(descriptor)
    os._exit(0)


class Watcher:
    def __init__(self, spec: WatchSpec) -> None:
        self.code: int | None = None
        self._spec = spec
        self._pid = 0
        self._has_children = False
        self._stop_requested = False
        self._adopts_orphans = kernel.adopt_orphans()
        self._signals = _signal_pipe()
        self._streams = Streams(SegmentWriter(".", LOG))
        out, self._stdout = os.pipe()
        err, self._stderr = os.pipe()
        self._pipes = {out: self._streams.out, err: self._streams.err}

    def launch(self) -> str:
        """Start the command. Return an error message, which is empty on success."""
        error_reader, error_writer = os.pipe()
        try:
            self._pid = os.fork()
        except OSError as error:
            return _describe_error(error)
        if self._pid == 0:
            try:
                _exec_command(self._spec, self._stdout, self._stderr)
            except (OSError, ValueError) as error:
                os.write(error_writer, _describe_error(error).encode(errors="replace"))
            finally:
                os._exit(_NOT_STARTED)
        self._has_children = True
        for descriptor in (error_writer, self._stdout, self._stderr):
            os.close(descriptor)
        with open(error_reader, "rb") as file:
            return file.read().decode()

    def wait_for_exit(self, deadline: float) -> str:
        """Log output until the command exits, times out or is to be stopped. Return the cause."""
        while self.code is None:
            if self._stop_requested:
                return "stopped"
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return "timeout"
            self._handle_events(remaining)
        return "exited"

    def stop_all_processes(self) -> None:
        """Stop the command and all that it started: by asking, and later with SIGKILL."""
        self._reap()
        terminated: set[int] = set()
        deadline = time.monotonic() + _GRACE_SECONDS
        survivors = self._survivors()
        while survivors and time.monotonic() < deadline:
            # A child that a process starts in order to clean up is spared until it is orphaned.
            parents = {process.pid for process in survivors} if terminated else set()
            for process in survivors:
                if process.pid not in terminated and process.parent not in parents:
                    terminated.add(process.pid)
                    is_command = process.pid == self._pid
                    request = self._spec.stop_signal if is_command else signal.SIGTERM
                    kernel.send(process.pid, process.started, request)
                    kernel.send(process.pid, process.started, signal.SIGCONT)
            self._wait_before_rescan()
            survivors = self._survivors()

        deadline = time.monotonic() + _KILL_SECONDS
        while (survivors or self._has_children) and time.monotonic() < deadline:
            for process in survivors:
                kernel.send(process.pid, process.started, signal.SIGKILL)
            self._wait_before_rescan()
            survivors = self._survivors()

    def finish_log(self) -> None:
        """Log what is left in the pipes, without waiting: another process may hold them open."""
        for pipe in list(self._pipes):
            for _ in range(_CHUNKS_IN_A_PIPE):
                if pipe in self._pipes and readable([pipe], 0):
                    self._copy(pipe)
        self._streams.close()

    def _survivors(self) -> list[kernel.ProcessInfo]:
        """Return the living processes that the command started, including the command itself."""
        if not self._pid or (self._adopts_orphans and not self._has_children):
            return []
        table = kernel.process_table()
        strays = [] if self._adopts_orphans else [each for each in table if self._is_stray(each)]
        return strays + kernel.descendants({os.getpid(), *(each.pid for each in strays)}, table)

    def _is_stray(self, process: kernel.ProcessInfo) -> bool:
        """Whether a process came from the command, on a system where orphans cannot be adopted."""
        folder = os.fsdecode(self._spec.folder)
        return process.group == self._pid or kernel.has_variable(process.pid, MARKER, folder)

    def _wait_before_rescan(self) -> None:
        """Log output until the last child ends, or it is time to look for survivors again."""
        deadline = time.monotonic() + _RESCAN_SECONDS
        had_children = self._has_children
        while self._has_children == had_children:
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return
            self._handle_events(remaining)

    def _handle_events(self, timeout: float) -> None:
        """Wait for output, a signal or a request to stop, and handle whatever has arrived."""
        for ready in readable([*self._pipes, self._signals, self._spec.stop_bell], timeout):
            if ready in self._pipes:
                self._copy(ready)
                continue
            signals = set(os.read(ready, _CHUNK_BYTES))
            if ready == self._spec.stop_bell or signals & {signal.SIGTERM, signal.SIGINT}:
                self._stop_requested = True
            self._reap()

    def _copy(self, pipe: int) -> None:
        if data := os.read(pipe, _CHUNK_BYTES):
            self._pipes[pipe](data)
            _try_write(self._spec.output_bell, b"\0")
        else:
            del self._pipes[pipe]

    def _reap(self) -> None:
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return
                if pid == self._pid and self.code is None:
                    self.code = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            self._has_children = False


def _is_disk_full(folder: bytes) -> bool:
    """A copy of `files.is_disk_full`, whose module takes too long to import here."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < 1 << 20


def _signal_pipe() -> int:
    """Return a pipe that receives each signal's number as a byte."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return reader


def _exec_command(spec: WatchSpec, stdout: int, stderr: int) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    # The child writes its own record, so that no command ever runs without one.
    own = kernel.process_info(os.getpid())
    RecordFile(COMMAND).publish(os.getpid(), own.started if own else "", folder_identity("."))
    for target, source in enumerate((os.open(spec.stdin, os.O_RDONLY), stdout, stderr)):
        os.dup2(source, target)
    if spec.rules is not None:
        _confine(spec.rules)
    os.chdir(spec.cwd)  # after the mounts, or relative paths would pass beneath them
    try:
        os.execvpe(spec.argv[0], spec.argv, spec.env)
    except OSError as error:
        error.filename = spec.argv[0]  # rather than the last place on PATH that was tried
        raise


def _confine(rules: KernelRules) -> None:
    try:
        if rules["read_only"] or rules["covered"]:
            mounts.apply(rules["writable"], rules["read_only"], rules["covered"])
        landlock.restrict(rules["writable"], rules["hidden"])
    except OSError as error:
        raise OSError(error.errno, error.strerror, "the sandbox") from error


def release_starter(message: bytes) -> None:
    """Send the starter a last message, and replace its pipes with /dev/null."""
    _try_write(1, message)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)


def _try_write(pipe: int, data: bytes) -> None:
    """Write to a pipe whose reader may be dead or not listening."""
    try:
        os.write(pipe, data)
    except (BlockingIOError, BrokenPipeError):
        return


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return str(error)
