"""Read branches, commits and trees through one git process."""

import re
import subprocess
from typing import NamedTuple

from tests.support.model.workers import CODE_FOLDER, WORK_FOLDER


class Landing(NamedTuple):
    commit: str
    parent: str
    task: str
    dispatch: str
    files: frozenset
    """The workers' files that the commit adds."""


class History:
    def __init__(self, path, env):
        self._git = subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=path,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the search, which ends in good order
        )
        self._seen = set()
        self._tasks_at = {}
        self.landings = []

    def close(self):
        self._git.communicate()

    def _object(self, name):
        """Return an object's id and content. The id is None if there is no such object."""
        self._git.stdin.write(name.encode() + b"\n")
        self._git.stdin.flush()
        header = self._git.stdout.readline().split()
        if header[-1] == b"missing":
            return None, b""
        return header[0].decode(), self._git.stdout.read(int(header[2]) + 1)[:-1]

    def tip(self, branch):
        return self._object(f"refs/heads/{branch}")[0]

    def text(self, commit, path):
        return self._object(f"{commit}:{path}")[1].decode()

    def _names(self, commit, folder):
        tree = self._object(f"{commit}:{folder}")[1]
        return {name.decode() for name in re.findall(rb"\d+ ([^\0]+)\0.{20}", tree, re.DOTALL)}

    def files_at(self, commit):
        """The workers' files in a commit. A turn's test and its code have the same name."""
        return self._names(commit, WORK_FOLDER) | self._names(commit, CODE_FOLDER)

    def new_landings(self, commit):
        """The landings up to this commit that were not returned before, oldest first."""
        found = []
        while commit and commit not in self._seen:
            self._seen.add(commit)
            text = self._object(commit)[1].decode()
            parent = _field(text, "parent")
            task = _field(text, "Agentkit-Task:")
            if task:
                files = self._names(commit, WORK_FOLDER) - self._names(parent, WORK_FOLDER)
                dispatch = _field(text, "Agentkit-Dispatch:")
                found.insert(0, Landing(commit, parent, task, dispatch, frozenset(files)))
            commit = parent
        self.landings += found
        return found

    def tasks_at(self, commit):
        """The tasks that have landed, and whose envelope and work this commit still has."""
        if commit not in self._tasks_at:
            envelopes = self._names(commit, ".agentkit/dispatch-envelopes")
            files = self._names(commit, WORK_FOLDER)
            self._tasks_at[commit] = {
                landing.task
                for landing in self.landings
                if f"{landing.dispatch}.result.json" in envelopes and landing.files <= files
            }
        return self._tasks_at[commit]

    def before_last_landing(self, commit):
        """The parent of the newest landing among a commit's ancestors, if there is one."""
        while commit:
            text = self._object(commit)[1].decode()
            commit = _field(text, "parent")
            if _field(text, "Agentkit-Task:"):
                return commit
        return None


def _field(text, name):
    found = re.search(rf"^{name} (\S+)$", text, re.MULTILINE)
    return found and found[1]
