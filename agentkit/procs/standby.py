"""A daemon that is started before its orders are known, so that it loads while its starter does.

`python -m agentkit.procs.standby MODULE` then runs as `python -m MODULE` would have. The module
has a `main(*arguments)`, and a `warm_up()` for what else is worth doing beforehand.
"""

import atexit
import marshal
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module

from agentkit.core.paused_gc import in_bulk

PIPE_VARIABLE = "AGENTKIT_STARTER_PIPE"


def pipe_variable(answer: int) -> dict[str, str]:
    """Tells a daemon where to answer its starter."""
    return {PIPE_VARIABLE: f"{answer}:{os.fstat(answer).st_ino}"}


class Standby:
    def __init__(self, module: str) -> None:
        self.answers, answer = os.pipe()
        try:
            self._variables = pipe_variable(answer)
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, module],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[answer],
                start_new_session=True,
            )
        except OSError:
            os.close(self.answers)
            raise
        finally:
            os.close(answer)

    def order(self, arguments: Sequence[str], cwd: str, env: Mapping[str, str], log: str) -> None:
        assert self.process.stdin
        # If it has died, the silence on `answers` tells.
        with suppress(BrokenPipeError), self.process.stdin as pipe:
            pipe.write(marshal.dumps((list(arguments), cwd, {**env, **self._variables}, log)))

    def dismiss(self) -> None:
        with self.process:
            self.process.kill()
        os.close(self.answers)


_waiting: dict[str, Standby] = {}


def prepare(module: str) -> None:
    if module not in _waiting:
        with suppress(OSError):  # the ordinary start then says what is wrong
            _waiting[module] = Standby(module)


@atexit.register
def dismiss_all() -> None:
    """One that nobody has taken has done nothing, and is simply ended."""
    while _waiting:
        _waiting.popitem()[1].dismiss()


def take(module: str) -> Standby | None:
    is_there = module in _waiting and _waiting[module].process.poll() is None
    return _waiting.pop(module) if is_there else None


def _await_orders() -> list[str]:
    if not (orders := sys.stdin.buffer.read()):
        sys.exit()
    arguments, cwd, env, log = marshal.loads(orders)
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
        with in_bulk():
            module = import_module(name)
            module.warm_up()
    finally:
        arguments = _await_orders()  # first, so that a traceback reaches the log
    module.main(*arguments)


if __name__ == "__main__":
    _main(sys.argv[1])
