"""Run agentkit in a pseudo-terminal, as a user at a keyboard does."""

import os
import pty
import subprocess

from tests.support.repo import AGENTKIT


class Terminal:
    """A running command. `ours` is the user's end of its terminal, and `theirs` is its own."""

    def __init__(self, repo, *arguments):
        self.ours, self.theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        env = repo.env | {"TERM": "xterm"}
        self.process = subprocess.Popen([AGENTKIT, *arguments], cwd=repo.path, env=env, **streams)
        self.seen = b""

    def read_until(self, text):
        while text not in self.seen:
            self.seen += os.read(self.ours, 4096)

    def type(self, keys):
        os.write(self.ours, keys)

    def close(self):
        os.close(self.ours)
        os.close(self.theirs)
