"""`agentkit gc`."""

import shutil
import sqlite3
import subprocess

from tests.support.repo import is_running
from tests.support.sandbox import needs_landlock
from tests.support.scripts import WAITS, WRITE


def test_after_everything_is_killed_gc_puts_the_work_on_a_ref_that_status_names(repo):
    repo.plan("- [ ] T1 One").worker(WAITS).agentkit("run", "T1", "--detach")
    repo.await_note("working")
    repo.kill_everything()
    repo.sh("rm -rf $TMPDIR/* $(readlink .git/agentkit/dispatches/*/tmp-*)")

    repo.agentkit("gc", "--older-than", "0s")

    assert repo.file_at(repo.agentkit("status").task("T1").branch, "T1.txt") == "T1"
    repo.note("go")
    repo.agentkit("resume")


@needs_landlock
def test_the_temporary_folder_of_a_killed_worker_goes_once_its_task_is_cancelled(repo):
    repo.plan("- [ ] T1 One").worker(f'printf %s "$TMPDIR" >$NOTES/tmp; {WAITS}')
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("working")
    repo.kill_everything()
    assert repo.has(repo.noted("tmp"))

    repo.agentkit("cancel")

    assert not repo.has(repo.noted("tmp"))


def test_gc_removes_only_what_is_old_and_a_dry_run_removes_nothing(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1")

    assert repo.agentkit("gc").json["removed"] == []
    dry = repo.agentkit("gc", "--older-than", "0s", "--dry-run").json
    assert repo.has(".agentkit/dispatch-worktrees/1")
    real = repo.agentkit("gc", "--older-than", "0s").json

    assert dry["bytes_freed"] == real["bytes_freed"] > 0
    assert {removal["kind"] for removal in real["removed"]} == {"logs", "slot"}
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert repo.agentkit("show", "T1").json["state"] == "landed"


def test_work_that_has_not_landed_outlives_gc(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(f"{WRITE}; [ $T = T1 ]")
    failed = repo.agentkit("run", "--all", "--no-land", "-j", "1", exits=1).task("T2")
    repo.write(".agentkit/dispatch-worktrees/1/idea.txt", "mine")

    (saved,) = repo.agentkit("gc", "--older-than", "0s").json["saved"]

    assert repo.file_at(saved.split()[-1], "idea.txt") == "mine"
    assert repo.file_at(failed.branch, "T2.txt") == "T2"
    repo.agentkit("land", "T1")


def test_gc_leaves_a_live_run_alone(repo):
    repo.plan("- [ ] T1 One").worker(WAITS).agentkit("run", "T1", "--detach")
    repo.await_note("working")

    assert repo.agentkit("gc", "--older-than", "0s").json["removed"] == []
    repo.note("go")
    repo.agentkit("wait")


def test_the_users_worktrees_stay_also_on_a_disk_that_is_not_mounted(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    repo.sh("git worktree add -q ../mine; git worktree add -q ../1 -b away; mv ../1 ../unmounted")
    repo.sh("echo edit > ../mine/README.md")
    repo.agentkit("run", "T1", "--no-land")
    repo.agentkit("land", "T1")

    repo.agentkit("gc", "--older-than", "0s")

    repo.sh("mv ../unmounted ../1; git -C ../1 status")
    assert len(repo.git("worktree", "list").splitlines()) == 3
    assert (repo.read("../mine/README.md"), repo.own_refs()) == ("edit\n", [])


def test_gc_follows_no_symlink(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1")
    repo.write("../precious/file", "mine")
    for link in (
        ".git/agentkit/tmp/x",
        ".git/agentkit/dispatches/d-0",
        ".agentkit/dispatch-worktrees/7",
    ):
        (repo.path / link).symlink_to(repo.base / "precious")

    repo.agentkit("gc", "--older-than", "0s")
    assert repo.read("../precious/file") == "mine"


def test_a_stranger_with_the_providers_name_or_a_recorded_pid_is_left_alone(repo):
    shutil.copy(shutil.which("sleep"), repo.base / "claude")
    stranger = subprocess.Popen([repo.base / "claude", "600"], env={})
    try:
        started = repo.plan("- [ ] T1 One").worker(WAITS).agentkit("run", "T1", "--detach").json
        repo.await_note("working")
        repo.kill_everything()
        (record,) = repo.path.glob(".git/agentkit/dispatches/*/turn-1/command*")
        pid = repo.noted("pid").strip().encode()
        assert pid in record.read_bytes()
        record.write_bytes(record.read_bytes().replace(pid, b"%d" % stranger.pid, 1))
        with sqlite3.connect(repo.path / ".git/agentkit/ledger.db") as ledger:
            pids = (f'"supervisor":{n}' for n in (started["supervisor_pid"], stranger.pid))
            ledger.execute("UPDATE run_records SET record = replace(record, ?, ?)", tuple(pids))

        repo.agentkit("gc", "--older-than", "0s")
        assert repo.agentkit("cancel").states == {"T1": "cancelled"}
        assert is_running(stranger.pid)
    finally:
        stranger.kill()
        stranger.wait()
