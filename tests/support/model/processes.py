"""Run agentkit's commands in warm processes, and wait until every process is asleep."""

import os
import pickle
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import tomlkit

from tests.support.model.rest import ProcessTree

MESSAGE_BYTES = 1 << 17
PATIENCE_SECONDS = 60
PROGRAMS = ("git", "sh", "cat", "cmp", "cp", "env", "ln", "mkdir", "mv", "rm", "touch")
POLL_SECONDS = 0.002


class NeverRests(Exception):
    pass


class Command:
    """A command in a terminal. `code` is None for as long as it runs."""

    def __init__(self, terminal, cwd, words):
        self.terminal = terminal
        self.words = words
        self.code = None
        self.output = ""
        terminal.send(pickle.dumps((str(cwd), words)))

    def has_ended(self, seconds=0):
        if self.code is None and select.select([self.terminal], [], [], seconds)[0]:
            reply = self.terminal.recv(MESSAGE_BYTES)
            self.code, self.output = pickle.loads(reply) if reply else (-1, "error: it crashed")
        return self.code is not None

    @property
    def was_refused(self):
        lines = self.output.splitlines()
        return any(line.startswith(("error: ", '{"error"')) for line in lines)


class Processes:
    """The warm process and all below it, with a folder in memory for their files."""

    def __init__(self):
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self.folder = Path(tempfile.mkdtemp(prefix="agentkit-model.", dir=memory)).resolve()
        os.mkfifo(self.folder / "clock")
        self._let_workers_write(self.folder / "gates")
        self.env = {
            "HOME": str(self.folder / "home"),
            "TMPDIR": str(self.folder),
            "GATES": str(self.folder / "gates"),
            "PATH": self._link_programs(),
            "LANG": "C",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        descriptors = [theirs.fileno(), self._requests.fileno()]
        self._warm = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.warm", self.folder, *map(str, descriptors)],
            cwd=Path(__file__).parents[3],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
            start_new_session=True,
        )
        theirs.close()
        assert self._warm.stdout.readline() == b"ready\n"
        self._tree = ProcessTree(self._warm.pid)
        self._lasting = self._tree.pids()
        self._commands = []

    def _let_workers_write(self, folder):
        file = self.folder / "home/.config/agentkit/config.toml"
        file.parent.mkdir(parents=True)
        file.write_text(tomlkit.dumps({"sandbox": {"write": [str(folder)]}}))

    def _link_programs(self):
        folder = self.folder / "bin"
        folder.mkdir()
        for program in PROGRAMS:
            (folder / program).symlink_to(shutil.which(program))
        return str(folder)

    def start(self, cwd, words):
        """Start a command in a terminal that is free, or else in a new one."""
        free = [command for command in self._commands if command.code not in (None, -1)]
        if free:
            self._commands.remove(free[0])
            terminal = free[0].terminal
        else:
            terminal = self._new_terminal()
        command = Command(terminal, cwd, words)
        self._commands.append(command)
        return command

    def _new_terminal(self):
        terminal, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(self._requests, [pickle.dumps(("terminal",))], [theirs.fileno()])
        return terminal

    def wait_for(self, command):
        """Return when a command has ended, or cannot end before a gate opens."""
        while not command.has_ended(0.01):
            if self._tree.resting_threads():
                self.settle()
                command.has_ended()
                return

    def settle(self):
        """Return when nothing more will happen, however much time passes."""
        resting = self._wait_for_rest()
        while self._tick():
            before, resting = resting, self._wait_for_rest()
            if before == resting:
                return

    def _tick(self):
        """Fire the short timers, and return whether there were any."""
        try:
            os.close(os.open(self.folder / "clock", os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    def _wait_for_rest(self):
        began = time.monotonic()
        deadline = began + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            resting = self._tree.resting_threads()
            if resting:
                return resting
            waited = time.monotonic() - began
            time.sleep(min(POLL_SECONDS + waited / 10, 0.02))
        raise NeverRests

    def take_crashes(self):
        file = self.folder / "crashes"
        if not file.exists():
            return ""
        text = file.read_text()
        file.unlink()
        return text

    def end_all(self):
        """End every process that was forked from the warm one."""
        for command in self._commands:
            command.terminal.close()
        self._commands = []
        while True:
            with suppress(FileNotFoundError, ProcessLookupError):
                left = self._tree.pids() - self._lasting
                if not left:
                    break
                for pid in left:
                    os.kill(pid, signal.SIGKILL)
            time.sleep(POLL_SECONDS)
        self.take_crashes()

    def close(self):
        self.end_all()
        self._warm.kill()
        self._warm.communicate()
        self._requests.close()
        shutil.rmtree(self.folder)
