"""`agentkit gc`."""

import shutil
import sqlite3
import subprocess

import psutil
import pytest

from agentkit.ledger.records import Step
from tests.support.acp import QUESTION, acp_worker, pids
from tests.support.repo import is_running, kill
from tests.support.sandbox import needs_landlock
from tests.support.scripts import WAITS, WRITE, await_note, for_tasks
from tests.support.tmux import tmux as tmux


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


def orphan(repo, *options, script=WAITS, with_watcher):
    """Start a run, and kill its process once `script` is working. Return the script's pid."""
    started = repo.plan("- [ ] T1 One").worker(script).agentkit("run", "T1", "--detach", *options)
    repo.await_note("working")
    pid = int(repo.noted("pid"))
    kill(started.json["supervisor_pid"])
    if not with_watcher:
        kill(psutil.Process(pid).ppid())
    return pid


def test_a_worker_without_run_and_watcher_is_stopped_after_its_files_are_saved(repo):
    saved = "git --git-dir=$NOTES/../repo/.git for-each-ref refs/agentkit/d-* >$NOTES/refs"
    script = f"exec 2>&-; trap '{saved}; exit' TERM; setsid sleep 600 & echo $! >$NOTES/child"
    worker = orphan(repo, script=f"{script}; {WAITS}", with_watcher=False)
    expected = {worker, int(repo.noted("child"))}

    assert "Would stop the orphaned processes of T1" in repo.plain("gc", "--dry-run").out
    assert all(map(is_running, expected))
    (stopped,) = repo.agentkit("gc").json["stopped"]

    assert stopped["task"] == "T1"
    assert expected <= set(stopped["pids"])
    assert not any(map(is_running, expected))
    assert repo.file_at(repo.noted("refs").split()[0], "T1.txt") == "T1"


def assert_resumed_without_loss(repo):
    repo.note("go")
    task = repo.agentkit("resume").task("T1")
    assert (task.state, task.attempts, repo.read("T1.txt")) == ("landed", 1, "T1\n")


def test_the_worker_of_a_killed_run_is_stopped_and_resume_continues_its_work(repo):
    once = f"if [ -e $NOTES/go ]; then echo >rest.txt; else {WAITS}; fi"
    worker = orphan(repo, script=once, with_watcher=True)

    assert "Stopped the orphaned processes of T1" in repo.plain("gc").out

    assert not is_running(worker)
    assert repo.file_at(repo.agentkit("status").task("T1").branch, "T1.txt") == "T1"
    assert_resumed_without_loss(repo)


@pytest.mark.exhaustive
@pytest.mark.parametrize("with_watcher", [False, True])
def test_an_orphaned_check_is_stopped(repo, with_watcher):
    check = for_tasks(f"echo $$ >$NOTES/pid; touch $NOTES/working; {await_note('go')}")
    pid = orphan(repo, "--check", check, script=WRITE, with_watcher=with_watcher)

    assert pid in repo.agentkit("gc").json["stopped"][0]["pids"]
    assert not is_running(pid)
    assert_resumed_without_loss(repo)


@pytest.mark.exhaustive
def test_stopping_an_acp_agent_in_mid_turn_costs_no_attempt(repo):
    acp_worker(repo.plan("- [ ] T1 One"), "sh('echo T1 >T1.txt'); wait('go'); report()")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("waits-T1")
    kill(started["supervisor_pid"])

    assert repo.agentkit("gc").json["stopped"]

    assert not is_running(*pids(repo, "T1"))
    assert_resumed_without_loss(repo)


@pytest.mark.exhaustive
def test_an_acp_agent_that_waits_for_an_answer_is_spared(repo):
    acp_worker(repo.plan("- [ ] T1 One"), QUESTION).agentkit("run", "T1", exits=1)

    assert repo.agentkit("gc", "--older-than", "0s").json["stopped"] == []
    assert is_running(*pids(repo, "T1"))


@pytest.mark.exhaustive
def test_a_window_is_spared(repo, tmux):
    worker = orphan(repo, "--kind", "code", with_watcher=True)

    assert repo.agentkit("gc", "--older-than", "0s").json["stopped"] == []
    assert is_running(worker)


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", ["worktree", "direct"])
@pytest.mark.parametrize("loss", ["database", "task"])
def test_a_watched_worker_is_stopped_once_its_attempt_is_over(repo, mode, loss):
    worker = orphan(repo, "--mode", mode, with_watcher=True)
    if loss == "database":
        repo.sh("rm .git/agentkit/ledger.db*")
    else:
        ledger = repo.project().ledger
        ledger.update_dispatch(ledger.dispatches()[0].id, step=Step.ENDED)

    swept = repo.agentkit("gc").json

    assert worker in swept["stopped"][0]["pids"]
    assert not is_running(worker)
    if mode == "direct":
        assert repo.read("T1.txt") == "T1\n"
    else:
        assert repo.file_at(swept["saved"][0].split()[-1], "T1.txt") == "T1"


@pytest.mark.exhaustive
def test_gc_in_a_copy_of_the_repository_leaves_the_originals_worker_alone(repo):
    worker = orphan(repo, with_watcher=False)
    repo.sh("cp -a . ../copy")

    assert repo.at(repo.base / "copy").agentkit("gc", "--older-than", "0s").json["stopped"] == []
    assert is_running(worker)
