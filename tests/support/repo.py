"""A real git repository for a test, and helpers that run agentkit in it.

Commands get an environment that is built from nothing, so nothing of the machine reaches them.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import msgspec
import psutil
import pytest
import tomlkit

from agentkit import api

AGENTKIT = str(Path(sys.executable).with_name("agentkit"))
PROJECT = Path(__file__).parents[2]
TOOLS = f"{Path(sys.executable).parent}:{PROJECT}/.tools/extra/bin:{PROJECT}/.tools/basic"
KEY = "ghp_" + "Zq7Lk2Xw9Rt4Vb8Nm3Hj6Yc1Pd5Fg0Sa2Eu7"
ANY_STATUS = range(-signal.NSIG, 256)
"""For `exits`, where a command may end in any way, even by a signal."""
_TIMEOUT = 150


def until(condition, seconds=90):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {seconds} seconds"
        time.sleep(0.02)
    return result


def is_running(pid):
    """Whether a process exists and is not a zombie."""
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill(pid):
    """Kill a process that the test started, and wait until it is gone."""
    os.kill(int(pid), signal.SIGKILL)
    until(lambda: not is_running(pid))


def open_names(pid):
    """Return the last name in the path of each file or pipe that a process has open.

    This shows what the process is waiting for. It reads /proc, because psutil skips pipes.
    """
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # it was closed meanwhile
            names.append(link.readlink().name)
    return names


class Result:
    """The exit status and the output of a command that has ended."""

    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    def __repr__(self):
        return f"<exit {self.code}\n{self.out}\n{self.err}>"

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        return SimpleNamespace(**self.json["error"])

    @property
    def states(self):
        """The state of each task in a run's status, by id."""
        assert "tasks" in self.json, self
        return {task["id"]: task["state"] for task in self.json["tasks"]}

    def task(self, name):
        """Return one task of a run's status, with its JSON keys as attributes."""
        assert "tasks" in self.json, self
        return SimpleNamespace(**next(t for t in self.json["tasks"] if t["id"] == name))


class Repo:
    """A repository in the folder `base`, with its own home and temporary folder.

    Tests and the scripts that they start exchange *notes*: files in $NOTES, which is outside the
    repository, and which the user's settings let the sandbox write. Methods that set something up
    return the repository, so calls can be chained.
    """

    fork_server = None
    """If set, a `ForkServer` that runs the commands of `agentkit` and `plain`."""

    def __init__(self, base, path=None):
        self.base = base
        self.path = path or base / "repo"
        self.notes = base / "notes"
        self.home = base / "home"
        for folder in (self.path, self.notes, self.home, base / "tmp"):
            folder.mkdir(exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(base / "tmp"),
            "NOTES": str(self.notes),
            "PATH": TOOLS,
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.config = {}
        if not self.user_file.exists():
            self.user_settings(sandbox={"write": [str(self.notes)]})

    @property
    def user_file(self):
        return self.home / ".config/agentkit/config.toml"

    def init(self, *options):
        """Create the repository, with one commit on main."""
        self.git("init", "-q", "-b", "main", *options)
        self.git("config", "user.name", "Test User")
        self.git("config", "user.email", "test@example.invalid")
        return self.commit({"README.md": "A project.\n"})

    def at(self, path):
        """Return a `Repo` for another folder, with the same home, notes and environment."""
        other = Repo(self.base, path)
        other.env = self.env
        return other

    def clone_into(self, base):
        """Return a clone of this repository, with its own home and notes in `base`."""
        clone = Repo(base)
        clone.git("clone", "-q", str(self.path), ".")
        clone.sh("git config user.name U; git config user.email u@example.invalid")
        return clone

    def git(self, *args):
        """Run git, require success, and return its output."""
        result = self.run("git", *args)
        assert result.code == 0, result
        return result.out.strip()

    def sh(self, script):
        """Run a shell script, require success, and return its output."""
        result = self.run("sh", "-ec", script)
        assert result.code == 0, result
        return result.out.strip()

    def run(self, *argv, stdin=""):
        """Run any program in the repository. The caller judges its exit status."""
        done = subprocess.run(
            argv,
            cwd=self.path,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def agentkit(self, *args, exits=0, stdin=""):
        """Run an agentkit command with `--json`. See `plain`."""
        result = self.plain(*args, "--json", exits=exits, stdin=stdin)
        assert "internal-error" not in result.out, (result, self.supervisor_logs())
        return result

    def plain(self, *args, exits=0, stdin=""):
        """Run an agentkit command, and require the exit status `exits`.

        Where the outcome truly varies, `exits` may be a collection of statuses.
        """
        argv = [AGENTKIT, *args]
        if self.fork_server and self.fork_server.can_run(self.env):
            place = {"cwd": self.path, "env": self.env}
            result = Result(*self.fork_server.run(argv, **place, stdin=stdin, timeout=_TIMEOUT))
        else:
            result = self.run(*argv, stdin=stdin)
        expected = (exits,) if isinstance(exits, int) else exits
        assert result.code in expected, (
            f"expected exit {exits} from {args}, got {result}\n{self.supervisor_logs()}"
        )
        return result

    def project(self):
        """Open the repository through the Python API, with the environment of its commands."""
        return api.Project(self.path, self.env)

    def status(self, run=None):
        """Return what `agentkit status` would, without starting a process. This is for polling."""
        status = api.status(self.project(), run)
        return Result(0, msgspec.json.encode(status).decode(), "")

    def spawn(self, *args):
        """Start an agentkit command with `--json` as a new process. `finish` waits for it."""
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [AGENTKIT, *args, "--json"],
            cwd=self.path,
            env=self.env,
            stdin=subprocess.DEVNULL,
            text=True,
            **pipes,
        )

    def finish(self, process):
        """Wait for a process from `spawn`, and return its result."""
        out, err = process.communicate(timeout=_TIMEOUT)
        return Result(process.returncode, out, err)

    def supervisor_logs(self):
        return [log.read_text() for log in self.path.glob(".git/agentkit/runs/*/supervisor.log")]

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        return self

    def read(self, name):
        return (self.path / name).read_text()

    def has(self, name):
        return os.path.lexists(self.path / name)

    def commit(self, files, message="Edit"):
        """Write and commit `files`, a dictionary from path to text."""
        for name, text in files.items():
            self.write(name, text)
        self.git("add", "--", *files)
        self.git("commit", "-qm", message, "--", *files)
        return self

    def plan(self, *lines):
        """Commit these lines as PLAN.md."""
        return self.commit({"PLAN.md": "\n".join(lines) + "\n"}, "Plan")

    def settings(self, **tables):
        """Add these tables to .agentkit.toml, which git is told to ignore."""
        for name, table in tables.items():
            self.config.setdefault(name, {}).update(table)
        with (self.path / ".git/info/exclude").open("a") as file:
            file.write("/.agentkit.toml\n")
        return self.write(".agentkit.toml", tomlkit.dumps(self.config))

    def user_settings(self, **tables):
        """Add these tables to the user's own settings."""
        text = self.user_file.read_text() if self.user_file.exists() else ""
        settings = tomlkit.loads(text)
        for name, table in tables.items():
            settings.setdefault(name, {}).update(table)
        self.user_file.parent.mkdir(parents=True, exist_ok=True)
        self.user_file.write_text(tomlkit.dumps(settings))
        return self

    def unconfined(self):
        """Turn the sandbox off, for a script that plays the user or does damage outside."""
        return self.user_settings(sandbox={"mode": "off"})

    def worker(self, script):
        """Make a shell script the provider.

        The script can call `note NAME`, `await NAME` and `report JSON`. It finds its task in $T and
        its brief in $BRIEF.
        """
        file = self.base / "worker.sh"
        file.write_text(_PRELUDE + script + "\n")
        return self.settings(
            run={"provider": "script"}, providers={"script": {"command": ["sh", str(file)]}}
        )

    def wrap_git(self, script):
        """Run a script before every git command. The script finds the real git in $GIT."""
        wrapper = self.base / "bin/git"
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f'#!/bin/sh\nGIT={shutil.which("git")}\n{script}\nexec "$GIT" "$@"\n')
        wrapper.chmod(0o755)
        self.env["PATH"] = f"{wrapper.parent}:{self.env['PATH']}"

    def once_at(self, words, action):
        """Run a script before the first git command whose arguments match the glob `words`."""
        self.wrap_git(f'case "$*" in *{words}*) mkdir $NOTES/once 2>&- && {{ {action}; }};; esac')

    def note(self, name):
        """Create a note, which releases the scripts that await it."""
        (self.notes / name).touch()

    def noted(self, name):
        """Return a note's text, or None if there is no such note."""
        file = self.notes / name
        return file.read_text() if file.exists() else None

    def await_note(self, name):
        until(lambda: self.noted(name) is not None)

    def subjects(self, branch="main"):
        """Return the subjects of the commits that agentkit landed, oldest first."""
        form = ("--reverse", "--format=%s", "--grep=^Agentkit-Task:")
        return self.git("log", *form, branch).splitlines()

    def file_at(self, revision, name):
        return self.git("show", f"{revision}:{name}")

    def envelope(self, task, kind):
        """Return a landed task's `handoff` or `result` envelope."""
        path = f".agentkit/dispatch-envelopes/{task.dispatch}.{kind}.json"
        return json.loads(self.file_at(task.commit, path))

    def own_refs(self):
        """Return agentkit's refs and branches, except for backups of the user's work."""
        form = "--format=%(refname)"
        refs = self.git("for-each-ref", form, "refs/agentkit", "refs/heads/agentkit").split()
        return [ref for ref in refs if not ref.startswith("refs/agentkit/backup/")]

    def processes(self):
        """Return the live processes that this test started, directly or not.

        They are recognised by the test's folder in their environment.
        """
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                env = process.environ()
                folders = (env.get("NOTES", ""), env.get("AGENTKIT_WATCH", ""))
                if any(folder.startswith(f"{self.base}/") for folder in folders):
                    found.append(process)
                    parent = process.parent()
                    if parent and parent.cmdline()[-1:] == [str(_WATCHER)]:
                        found.append(parent)
        return [process for process in dict.fromkeys(found) if is_running(process.pid)]

    def kill_everything(self):
        """Kill all of this test's processes. They are suspended first, so none can react."""
        while processes := self.processes():
            for action in (psutil.Process.suspend, psutil.Process.kill):
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        action(process)
            until(lambda: not any(is_running(process.pid) for process in processes))


def needs(program):
    """Return a mark that skips a test unless `program` is installed.

    If tests/install-tools pins the program, the reason says so, and `./dev test` installs it.
    """
    reason = f"needs {program}"
    if re.search(rf"\b{program}=\d", (PROJECT / "tests/install-tools").read_text()):
        reason += ": tests/install-tools"
    return pytest.mark.skipif(not shutil.which(program), reason=reason)


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

_WATCHER = PROJECT / "agentkit/procs/watcher.py"
_PRELUDE = """\
BRIEF=$(cat)
T=$AGENTKIT_TASK
note() { : >>"$NOTES/$1"; }
await() { until [ -e "$NOTES/$1" ]; do sleep 0.02; done; }
report() { printf '%s' "$1" >"$AGENTKIT_REPORT"; }
printf '%s' "$BRIEF" >"$NOTES/brief-$T-$AGENTKIT_ATTEMPT"
echo "$T" >>"$NOTES/started"
"""
