"""A run keeps the machine awake, and waits survive a sleep or a change of the clock."""

import os
import time

import psutil
import pytest

from agentkit.engine.project import heartbeat
from agentkit.hosts.stopping import StopSignal
from agentkit.procs import kernel, lifeline
from agentkit.procs.identity import identify
from agentkit.procs.lifeline import Lifeline
from agentkit.procs.log import LogWriter
from agentkit.procs.watch import Watch
from tests.support.repo import is_running, kill, linux_only, until
from tests.support.scripts import WAITS, WRITE

NIGHT = 8 * 3600
OLD_SYSTEMD = (
    'case "$*" in *--no-ask*) echo "unrecognized option --no-ask-password" >&2; exit 1;; esac'
)
OVER_SSH = 'case "$*" in *sleep*) echo "Access denied" >&2; exit 1;; esac'


def install(repo, program, refusal=""):
    """Put a stand-in on PATH. Unless `refusal` exits, it notes its pid and runs its last word."""
    file = repo.base / "bin" / program
    file.parent.mkdir()
    file.write_text(
        f'#!/bin/sh\n{refusal}\nfor last; do :; done\necho "$$ $*" >$NOTES/awake\nexec "$last"\n'
    )
    file.chmod(0o755)
    repo.env["PATH"] = f"{file.parent}:{repo.env['PATH']}"


def move_clock(monkeypatch, seconds):
    """Move the time of day and not the monotonic clock, as a sleep does."""
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + seconds)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("program", "refusal", "options", "is_killed"),
    [
        ("systemd-inhibit", "", "--what=idle:sleep --no-ask-password cat", True),
        ("systemd-inhibit", OLD_SYSTEMD, "--what=idle:sleep cat", False),
        ("systemd-inhibit", OVER_SSH, "--what=idle --no-ask-password cat", False),
        ("caffeinate", "", "-i cat", False),
    ],
)
def test_the_machine_stays_awake_until_the_run_ends(repo, program, refusal, options, is_killed):
    install(repo, program, refusal)
    started = repo.plan("- [ ] T1 One").worker(WAITS).agentkit("run", "T1", "--detach").json
    pid, _, arguments = until(lambda: repo.noted("awake")).strip().partition(" ")
    repo.await_note("working")
    assert arguments.endswith(options)
    assert is_running(pid)

    if is_killed:
        kill(started["supervisor_pid"])
    else:
        repo.note("go")

    until(lambda: not is_running(pid))


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", ["echo no bus >&2; exit 1", "exec sleep 600"])
def test_an_inhibitor_that_fails_or_hangs_changes_nothing(repo, fault):
    install(repo, "systemd-inhibit", fault)

    run = repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1")

    assert (run.states, run.err, repo.supervisor_logs()) == ({"T1": "landed"}, "", [""])


def test_a_run_is_not_stuck_after_a_sleep(tmp_path, monkeypatch):
    heartbeat.touch(tmp_path)
    move_clock(monkeypatch, NIGHT)

    assert heartbeat.health(tmp_path, is_alive=True) == "busy"


def test_silence_counts_only_time_awake_and_ends_with_output(tmp_path, monkeypatch):
    watch, clock = Watch(tmp_path), [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    watch.silence()
    clock[0] += 5
    move_clock(monkeypatch, NIGHT)
    assert watch.silence() == 5

    log = LogWriter(tmp_path, "output")
    log.write(b"hello\n")
    log.close()
    assert watch.silence() == 0


def test_a_wait_for_a_time_of_day_ends_after_a_sleep(monkeypatch):
    stop, waits = StopSignal(), []

    def sleep(seconds):
        waits.append(seconds)
        move_clock(monkeypatch, NIGHT)

    monkeypatch.setattr(stop, "sleep", sleep)
    stop.sleep_until(time.time() + 3600)

    assert 0 < sum(waits) < 60


def test_a_waiter_that_the_end_of_a_pipe_does_not_wake_still_notices_it(tmp_path, monkeypatch):
    line, waits = Lifeline(tmp_path / "line"), []
    held = line.hold()

    def never_readable(_, timeout):
        waits.append(timeout)
        os.close(held)
        return []

    monkeypatch.setattr(lifeline, "readable", never_readable)

    assert line.wait(NIGHT)
    assert sum(waits) < 60


@linux_only
def test_psutil_identifies_a_process_alike_after_the_clock_is_set(monkeypatch):
    monkeypatch.setattr(kernel, "LINUX", False)
    before, created = identify(os.getpid()), psutil.Process().create_time()
    booted = psutil.boot_time()
    monkeypatch.setattr(psutil._pslinux, "boot_time", lambda: booted + NIGHT)

    assert psutil.Process().create_time() != created
    assert identify(os.getpid()) == before
