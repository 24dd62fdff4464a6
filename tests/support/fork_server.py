"""Run `agentkit` commands in forks of one process that has already imported agentkit.

Imports take most of a short command's time, and the suite runs thousands of commands. A fork runs
the real `main()`, with the folder, environment and streams that a new process would get. Whatever
the command starts (the supervisor, watchers, hooks, workers) is an ordinary new process.

A fork cannot show a fault that depends on what is imported first. So `pytest --all` does not use
this module, and starts the installed program for every command.
"""

import gc
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

from agentkit import api
from agentkit.cli.main import main
from agentkit.engine.supervisor.daemon import warm_up

_SERVER_ENV = {"LANG": "C.UTF-8"}
_STREAMS = ("stdin", "stdout", "stderr")


class ForkServer:
    """The tests' side of the server. The server starts at the first command."""

    def __init__(self):
        self._process = None

    def can_run(self, env):
        """Whether a fork would behave like a new process that starts with this environment."""
        read_at_start_up = {
            name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_"))
        }
        is_main_thread = threading.current_thread() is threading.main_thread()
        return is_main_thread and read_at_start_up == _SERVER_ENV

    def run(self, argv, *, cwd, env, stdin, timeout):
        """Run one command to its end, and return its exit status, output and error output."""
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in _STREAMS]
            for file, text in zip(files, (stdin, "", ""), strict=True):
                file.write_text(text, errors="replace")
            try:
                status = self._ask([argv, cwd, env, files], timeout)
            except BaseException:
                self.close()  # or the next command would get this one's status
                raise
            return status, *(file.read_text(errors="replace") for file in files[1:])

    def _ask(self, request, timeout):
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                env=_SERVER_ENV,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        print(json.dumps(request, default=os.fspath), file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], timeout)[0]:
            raise subprocess.TimeoutExpired(request[0], timeout)
        return int(self._process.stdout.readline())

    def close(self):
        """Stop the server, and the command that it is running."""
        if self._process is not None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._process = None


def _load_agentkit():
    """Import and compile what commands would otherwise load at their first use."""
    for name in api.__all__:
        getattr(api, name)
    import_module("agentkit.cli.app")
    warm_up()
    gc.freeze()  # a collection in a fork would copy every page


def _adopt(argv, cwd, env, files):
    """Give this process the arguments, folder, environment and streams of a command."""
    for descriptor, file in enumerate(files):
        with open(file, "rb" if descriptor == 0 else "ab") as stream:
            os.dup2(stream.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv


def _serve():
    """Answer each request, a line of JSON, with the exit status of its command."""
    _load_agentkit()
    for request in sys.stdin.buffer:  # a command may still want to reconfigure `sys.stdin`
        pid = os.fork()
        if pid == 0:
            _adopt(*json.loads(request))
            sys.exit(main())
        _, status = os.waitpid(pid, 0)
        print(os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    _serve()
