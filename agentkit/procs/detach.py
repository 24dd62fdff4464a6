"""Start a daemon, and learn through a pipe whether it started successfully."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.files import private_folder
from agentkit.procs import standby, tree
from agentkit.procs.identity import Process, identify
from agentkit.procs.waiting import readable


class _Confirmed(msgspec.Struct, tag=True):
    started: str


class _Refused(msgspec.Struct, tag=True):
    usage: bool
    code: str
    message: str
    hint: str | None


def start_detached(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path, timeout: float
) -> Process:
    """Start a daemon and wait until it calls `confirm`. If it calls `refuse`, raise that error."""
    reply_reader, reply_writer = os.pipe()
    with open(reply_reader, "rb", buffering=0):
        try:
            daemon = _spawn(
                argv, cwd, {**env, **standby.pipe_variable(reply_writer)}, log, reply_writer
            )
        finally:
            os.close(reply_writer)
        return _await_confirmation(daemon, reply_reader, log, timeout)


def start_module(
    module: str, *arguments: str, cwd: Path, env: Mapping[str, str], log: Path, timeout: float
) -> Process:
    """Run one of agentkit's modules like `start_detached`, in a standby process if there is one."""
    # A standby process has no way to report that it cannot write the log.
    waiting = standby.take(module) if _can_write(log) else None
    if waiting is None:
        # -P: a module in the user's repository must not stand in for one of agentkit's.
        argv = [sys.executable, "-P", "-m", module, *arguments]
        return start_detached(argv, cwd=cwd, env=env, log=log, timeout=timeout)
    with open(waiting.reply_reader, "rb", buffering=0):
        waiting.start(arguments, str(cwd), env, str(log))
        return _await_confirmation(waiting.process, waiting.reply_reader, log, timeout)


def _can_write(log: Path) -> bool:
    try:
        log.touch(0o600)
    except OSError:
        return False
    return True


def _await_confirmation(
    daemon: subprocess.Popen[bytes], reply_reader: int, log: Path, timeout: float
) -> Process:
    process = identify(daemon.pid)  # before it can be reaped, and its pid reused
    threading.Thread(target=daemon.wait, name="reaper", daemon=True).start()
    line = _read_line(reply_reader, timeout)
    if line:
        reply: _Confirmed | _Refused = msgspec.json.decode(line, type=_Confirmed | _Refused)
        if isinstance(reply, _Confirmed):
            return process or Process(daemon.pid, reply.started)
        error_class = UsageError if reply.usage else AgentkitError
        raise error_class(reply.code, reply.message, reply.hint)
    if process:
        tree.stop([process])
    if line is None:
        raise AgentkitError(
            "startup-timeout",
            f"the run's process did not start within {timeout:g}s and was stopped; "
            f"its log is {log}",
            "read the log, or allow more time with --startup-timeout",
        )
    raise AgentkitError(
        "supervisor-failed",
        f"the run's process exited during startup; its log is {log}",
        "read the end of the log for the cause",
    )


def confirm() -> None:
    """Tell the starter that the daemon is up. Does nothing after a reply, or without a starter."""
    this_process = identify(os.getpid())
    _send_reply(_Confirmed(this_process.started if this_process else ""))


def refuse(error: AgentkitError) -> None:
    """Make the starter raise this error. The daemon must then exit by itself."""
    hint = error.hint and _encodable(error.hint)
    _send_reply(
        _Refused(isinstance(error, UsageError), error.code, _encodable(error.message), hint)
    )


def _spawn(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path, reply_writer: int
) -> subprocess.Popen[bytes]:
    try:
        private_folder(log.parent)
        with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
            return subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[reply_writer],
                start_new_session=True,
            )
    except OSError as error:
        raise AgentkitError(
            "supervisor-failed",
            f"the run's process could not be started: {error}",
            f"check that {argv[0]} runs and that {log} can be written",
        ) from error


def _read_line(pipe: int, timeout: float) -> bytes | None:
    """Return one line. Return b"" if the pipe closes first, and None if the time runs out."""
    deadline = time.monotonic() + timeout
    line = b""
    while not line.endswith(b"\n"):
        if not readable([pipe], deadline - time.monotonic()):
            return None
        more = os.read(pipe, 1 << 16)
        if not more:
            return b""
        line += more
    return line


def _send_reply(reply: _Confirmed | _Refused) -> None:
    descriptor, _, inode = os.environ.pop(standby.PIPE_VARIABLE, "").partition(":")
    if not descriptor.isdecimal():
        return
    with suppress(OSError):  # the starter has died, and the daemon carries on without it
        # A child of the daemon inherits the variable but not the pipe.
        if str(os.fstat(int(descriptor)).st_ino) == inode:
            with open(int(descriptor), "wb") as pipe:
                pipe.write(msgspec.json.encode(reply) + b"\n")


def _encodable(text: str) -> str:
    """Escape the characters that JSON cannot carry, which come from file names not in UTF-8."""
    return text.encode(errors="backslashreplace").decode()
