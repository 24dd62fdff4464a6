"""Start a daemon before its arguments are known, so that it loads while its starter does.

`python -m agentkit.procs.standby MODULE` imports the module, calls its `warm_up()`, waits for the
arguments on stdin, and then calls its `main(*arguments)`.
"""

import atexit
import gc
import marshal
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module

from agentkit.core.paused_gc import gc_paused

PIPE_VARIABLE = "AGENTKIT_STARTER_PIPE"


def pipe_variable(reply_writer: int) -> dict[str, str]:
    """Return the environment variable that tells a daemon which pipe to reply on."""
    return {PIPE_VARIABLE: f"{reply_writer}:{os.fstat(reply_writer).st_ino}"}


class Standby:
    """A process that has been started for a module, and waits for its arguments."""

    def __init__(self, module: str) -> None:
        self.reply_reader, reply_writer = os.pipe()
        try:
            self._variables = pipe_variable(reply_writer)
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, module],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[reply_writer],
                start_new_session=True,
            )
        except OSError:
            os.close(self.reply_reader)
            raise
        finally:
            os.close(reply_writer)

    def start(self, arguments: Sequence[str], cwd: str, env: Mapping[str, str], log: str) -> None:
        """Make the process run the module's `main`."""
        assert self.process.stdin
        # If the process has died, the caller sees the end of `reply_reader`.
        with suppress(BrokenPipeError), self.process.stdin as pipe:
            pipe.write(marshal.dumps((list(arguments), cwd, {**env, **self._variables}, log)))

    def dismiss(self) -> None:
        with self.process:
            self.process.kill()
        os.close(self.reply_reader)


_waiting: dict[str, Standby] = {}


def prepare(module: str) -> None:
    """Start a standby process for the module, unless there is one."""
    if module not in _waiting:
        with suppress(OSError):  # the ordinary start will report the problem
            _waiting[module] = Standby(module)


@atexit.register
def dismiss_all() -> None:
    """Kill the standby processes that were not used. They have changed nothing yet."""
    while _waiting:
        _waiting.popitem()[1].dismiss()


def take(module: str) -> Standby | None:
    """Hand over the module's standby process, if it has one that is still alive."""
    if module in _waiting and _waiting[module].process.poll() is None:
        return _waiting.pop(module)
    return None


def _await_arguments() -> list[str]:
    """Wait for `Standby.start`. Apply its log, folder and environment; return its arguments."""
    message = sys.stdin.buffer.read()
    if not message:
        sys.exit()
    arguments, cwd, env, log = marshal.loads(message)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    null = os.open(os.devnull, os.O_RDONLY)
    for target, source in enumerate((null, output, output)):
        os.dup2(source, target)
    os.close(null)
    os.close(output)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    return list(arguments)


def _main(name: str) -> None:
    try:
        with gc_paused():
            module = import_module(name)
            module.warm_up()
            gc.freeze()  # or the first collection would search every module
    finally:
        arguments = _await_arguments()  # first, so that a traceback reaches the log
    module.main(*arguments)


if __name__ == "__main__":
    _main(sys.argv[1])
