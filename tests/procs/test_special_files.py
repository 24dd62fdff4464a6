"""A repository on a file system that refuses named pipes and sockets, as WSL's /mnt/c does."""

import errno
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit.procs import special_files
from agentkit.procs.lifeline import Bell, Lifeline
from tests.support.repo import Repo, is_running, kill, until
from tests.support.sandbox import needs_landlock, succeeded, trying
from tests.support.scripts import WAITS, WRITE
from tests.support.tmux import tmux as tmux

_ONLY_IN = """
import ctypes, os, struct, sys
libc, create, add_rule, restrict = ctypes.CDLL(None), 444, 445, 446
make_socket, make_pipe, move = 1 << 9, 1 << 10, 1 << 13
rules = libc.syscall(create, struct.pack("Q", make_socket | make_pipe | move), 8, 0)
allowed = {"/": move} | dict.fromkeys(sys.argv[1].split(":"), make_socket | make_pipe)
for folder, rights in allowed.items():
    rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
    assert libc.syscall(add_rule, rules, 1, rule, 0) == 0
assert libc.prctl(38, 1, 0, 0, 0) == libc.syscall(restrict, rules, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


class Refusing(Repo):
    """A repository whose commands Landlock keeps from creating pipes and sockets inside it."""

    fork_server = None

    def run(self, *argv, stdin=""):
        folders = (self.env.get(name) for name in ("HOME", "TMPDIR", "TMUX_TMPDIR"))
        allowed = ":".join(filter(None, folders))
        return super().run(sys.executable, "-IS", "-c", _ONLY_IN, allowed, *argv, stdin=stdin)


@pytest.fixture
def refusing(repo):
    with tempfile.TemporaryDirectory() as folder:  # the sandbox ignores a TMPDIR with a long path
        repo.env["TMPDIR"] = folder
        refusing = Refusing(repo.base)
        refusing.env = repo.env
        assert refusing.run("mkfifo", "pipe").code
        yield refusing.plan("- [ ] T1 One")


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """A folder in which this process cannot create a pipe."""
    mkfifo, folder = os.mkfifo, tmp_path / "drive"

    def refuse(path, mode):
        if path.is_relative_to(folder):
            raise OSError(errno.EOPNOTSUPP, "Operation not supported")
        mkfifo(path, mode)

    monkeypatch.setattr(os, "mkfifo", refuse)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return folder


@needs_landlock
def test_a_run_is_recovered_and_steered_from_another_environment(refusing):
    repo = refusing.worker(WAITS)
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("working")
    repo.env |= {"XDG_CONFIG_HOME": f"{repo.home}/.config", "HOME": str(repo.notes)}
    assert repo.status().json["health"] == "busy"
    kill(started["supervisor_pid"])
    until(lambda: repo.status().json["health"] == "dead")

    repo.agentkit("resume", "--detach")

    assert repo.agentkit("cancel").states == {"T1": "cancelled"}
    assert (repo.noted("started"), is_running(repo.noted("pid"))) == ("T1\n", False)


@needs_landlock
@pytest.mark.exhaustive
def test_a_sandboxed_worker_can_spawn_and_cannot_remove_the_pipes(refusing):
    ask = "echo Child | agentkit spawn --prompt-file - --reserve-tokens 9"
    attempts = trying("tried", spawn=ask, remove="rm $HOME/.local/state/agentkit-pipes-*/*")
    repo = refusing.worker(f"if [ $T = T1 ]; then\n{attempts}await child; fi; note child; {WRITE}")
    grant = json.dumps({"depth": 1, "children": 1, "tokens": 99})

    assert repo.agentkit("run", "T1", "--spawn-grant", grant).states == {"T1": "landed"}
    assert succeeded(repo, "tried") == {"spawn"}


@needs_landlock
@pytest.mark.exhaustive
def test_a_window_opens(refusing, tmux):
    repo = refusing.worker(WAITS)
    repo.agentkit("run", "T1", "--kind", "code")
    repo.await_note("working")

    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


def test_a_pipe_moves_with_its_folder_and_a_copy_has_its_own(drive):
    held = Lifeline(drive / "first/line").hold()
    shutil.copytree(drive / "first", drive / "copy", symlinks=True)
    (drive / "first").rename(drive / "moved")
    moved, copy = Lifeline(drive / "moved/line"), Lifeline(drive / "copy/line")
    assert (moved.alive(), copy.alive()) == (True, False)

    held_in_copy = copy.hold()
    os.close(held)
    assert (moved.alive(), copy.alive()) == (False, True)
    os.close(held_in_copy)


def test_holders_that_race_share_one_pipe(drive):
    with ThreadPoolExecutor(8) as pool:
        held = list(pool.map(Lifeline.hold, [Lifeline(drive / "line")] * 8))

    assert len({os.fstat(descriptor).st_ino for descriptor in held}) == 1
    for descriptor in held:
        os.close(descriptor)


def test_old_pipes_are_deleted_unless_in_use_and_come_back_when_needed(drive):
    used, unused = Lifeline(drive / "used"), Bell(drive / "unused")
    held = used.hold()
    with unused.listen():
        for path in (used.path, unused.path):
            os.utime(path, (0, 0))

    special_files._remove_unused.cache_clear()  # as in a new process
    os.close(Lifeline(drive / "new").hold())

    assert (used.alive(), unused.path.exists()) == (True, False)
    with unused.listen() as listener:
        unused.ring()
        assert listener.wait(0)
    os.close(held)


def test_a_folder_that_others_can_enter_is_not_used(drive, tmp_path, monkeypatch):
    shared = tmp_path / f"home/.local/state/agentkit-pipes-{os.geteuid()}"
    shared.mkdir(parents=True)
    shared.chmod(0o777)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    os.close(Lifeline(drive / "line").hold())

    assert (drive / "line").readlink().is_relative_to(tmp_path / "tmp")
