"""Crashes, duplicates, control and limits."""

import json
import os
import signal
import time

import psutil
import pytest

from tests.support.repo import is_running, kill, until
from tests.support.scripts import for_tasks

WRITE = 'echo "$T" >> "$T.txt"'
WAITS = f"echo $$ > $NOTES/pid-$T; {WRITE}; note working-$T; await go"
TWO = ("- [ ] T1 One", "- [ ] T2 Two")
HALF_A_MERGE = 'for commit; do :; done; "$GIT" read-tree -mu HEAD $commit'
FILL = "cat /dev/zero > $NOTES/../disk/.git/filler"


def start(repo, *flags, plan=TWO, script=WAITS):
    """A detached run whose first worker has written its file and waits for `go`."""
    started = repo.plan(*plan).worker(script).agentkit("run", "--all", "--detach", *flags)
    repo.await_note("working-T1")
    return started.json


@pytest.mark.parametrize("ends_meanwhile", [False, True])
@pytest.mark.parametrize("command", ["resume", "run --all", "run --all -j 3"])
@pytest.mark.sampled(5)
def test_a_worker_that_outlives_its_supervisor_is_not_started_again(repo, command, ends_meanwhile):
    kill(start(repo)["supervisor_pid"])
    status = repo.agentkit("status").json
    assert (status["state"], status["health"]) == ("interrupted", "dead")
    if ends_meanwhile:
        repo.note("go")
        until(lambda: not repo.processes())

    repo.agentkit(*command.split(), "--detach")
    repo.note("go")

    repo.agentkit("wait")
    assert (repo.noted("started"), repo.subjects()) == ("T1\nT2\n", ["T1: One", "T2: Two"])


@pytest.mark.parametrize("victim", ["watcher", "everything"])
def test_an_interrupted_worker_goes_on_from_its_work_at_no_cost(repo, victim):
    start(repo, "--attempts", "1")
    worker = int(repo.noted("pid-T1"))
    if victim == "watcher":
        kill(psutil.Process(worker).ppid())
        until(lambda: not is_running(worker))
    else:
        repo.kill_everything()
    repo.note("go")

    run = repo.agentkit("resume")

    assert (run.task("T1").attempts, repo.read("T1.txt")) == (1, "T1\nT1\n")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("signal_", [signal.SIGHUP, signal.SIGKILL])
def test_closing_the_terminal_does_not_end_the_run(repo, signal_):
    running = repo.plan(*TWO).worker(WAITS).spawn("run", "--all")
    repo.await_note("working-T1")

    running.send_signal(signal_)
    repo.finish(running)
    repo.note("go")

    assert repo.agentkit("wait").states == {"T1": "landed", "T2": "landed"}


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "halfway",
    [
        "true",
        '"$GIT" "$@"',
        HALF_A_MERGE,
        'for commit; do :; done; "$GIT" show $commit:T1.txt > T1.txt',
    ],
)
def test_a_landing_that_was_cut_short_is_finished_or_undone(repo, halfway):
    repo.plan(*TWO).worker(WRITE)
    repo.once_at("--ff-only", f"{halfway}; kill -9 $PPID $$")
    assert repo.agentkit("run", "--all", exits=1).json["state"] == "interrupted"

    repo.agentkit("run", "--all")
    assert (repo.noted("started"), repo.subjects()) == ("T1\nT2\n", ["T1: One", "T2: Two"])
    assert (repo.git("status", "--porcelain"), repo.own_refs()) == ("", [])


@pytest.mark.parametrize("end", ["kill -9 $$", "exit 128"])
@pytest.mark.parametrize(
    "call", ["-q?--force?--detach", "porcelain=v2", "commit-tree", "--ff-only", "is-ancestor"]
)
@pytest.mark.sampled(7)
def test_a_git_that_dies_once_costs_nothing(repo, call, end):
    repo.plan(TWO[0]).worker(WRITE).once_at(call, f'"$GIT" "$@"; {end}')

    assert repo.agentkit("run", "T1", "--attempts", "1").states == {"T1": "landed"}
    assert (repo.noted("started"), repo.subjects()) == ("T1\n", ["T1: One"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("call", ["-q?--force?--detach", "porcelain=v2", "--ff-only"])
def test_a_git_that_keeps_dying_leaves_a_task_that_resume_takes_up(repo, call):
    repo.plan(TWO[0]).worker(WRITE)
    repo.wrap_git(f'case "$*" in *{call}*) [ -e $NOTES/mended ] || kill -9 $$;; esac')

    task = repo.agentkit("run", "T1", exits=1).task("T1")
    repo.note("mended")

    assert (task.state, task.reason) == ("interrupted", "git-killed")
    assert (repo.agentkit("resume").states, repo.noted("started")) == ({"T1": "landed"}, "T1\n")


def test_a_check_whose_watcher_is_killed_is_run_again(repo):
    check = for_tasks("mkdir $NOTES/once || exit 0; echo $$ > $NOTES/pid; sleep 600")
    running = repo.plan(TWO[0]).worker(WRITE).spawn("run", "T1", "--attempts=1", "--check", check)

    kill(psutil.Process(int(until(lambda: repo.noted("pid")))).ppid())

    assert repo.finish(running).states == {"T1": "landed"}


def test_a_slot_that_had_to_be_rebuilt_is_set_up_again(repo):
    repo.plan(TWO[0]).commit({".gitignore": "deps\n"}).worker(f"{WRITE}; note worked")
    repo.settings(worktree={"keep": ["deps"], "setup": "mkdir -p deps; touch deps/a"})
    repo.once_at("-q?--force?--detach", "[ -e $NOTES/worked ] && exit 128; rmdir $NOTES/once")

    repo.agentkit("run", "T1", "--attempts", "1", "--check", "test -e deps/a")


@pytest.mark.exhaustive
def test_a_task_cancelled_after_a_crash_in_its_first_step_frees_its_slot(repo):
    repo.plan(TWO[0]).worker(WRITE).once_at("-q?--force?--detach", "kill -9 $PPID $$")
    repo.agentkit("run", "T1", exits=1)

    assert repo.agentkit("cancel").states == {"T1": "cancelled"}
    assert json.loads(repo.read(".git/agentkit/slots/1.json"))["holder"] is None


@pytest.mark.exhaustive
def test_a_half_done_landing_is_undone_by_whichever_run_lands_next(repo):
    repo.plan(*TWO).worker(WRITE).once_at("--ff-only", f"{HALF_A_MERGE}; kill -9 $PPID $$")
    repo.agentkit("run", "T1", exits=1)
    repo.commit({"mine.txt": "mine"})

    repo.agentkit("run", "T2")
    assert (repo.git("status", "--porcelain"), repo.has("T1.txt")) == ("", False)
    repo.agentkit("run", "T1")


def test_a_file_that_a_killed_merge_had_only_emptied_is_put_back(repo):
    repo.plan(TWO[0]).worker("echo more >> README.md")
    repo.once_at("--ff-only", ": > README.md; kill -9 $$")

    repo.agentkit("run", "T1")
    assert repo.read("README.md") == "A project.\nmore\n"


def test_a_commit_by_the_user_in_the_middle_of_the_merge_leaves_no_litter(repo):
    commit = 'touch mine; "$GIT" add mine; "$GIT" commit -qm Mine mine'
    refusal = "echo \"fatal: update_ref failed for ref 'HEAD'\" >&2; exit 128"
    repo.plan(TWO[0]).worker(WRITE).once_at("--ff-only", f"{HALF_A_MERGE}; {commit}; {refusal}")

    repo.agentkit("run", "T1")
    assert (repo.git("status", "--porcelain"), repo.has("mine")) == ("", True)


@pytest.mark.exhaustive
def test_a_merge_killed_with_the_index_locked_is_undone_once_the_lock_is_gone(repo):
    half = f"{HALF_A_MERGE}; touch .git/index.lock; kill -9 $$"
    repo.plan(TWO[0]).worker(WRITE).once_at("--ff-only", half)

    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "checkout-locked"
    repo.sh("rm .git/index.lock")
    repo.agentkit("land", "T1")
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.sampled(2)
@pytest.mark.parametrize("halfway", [HALF_A_MERGE, '"$GIT" "$@"'])
def test_a_land_that_is_killed_is_finished_by_resume(repo, halfway):
    repo.plan(TWO[0]).worker(WRITE).agentkit("run", "T1", "--no-land")
    repo.once_at("--ff-only", f"{halfway}; kill -9 $PPID $$")

    repo.agentkit("land", "T1", exits=1)
    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert (repo.subjects(), repo.git("status", "--porcelain")) == (["T1: One"], "")


@pytest.mark.exhaustive
@pytest.mark.parametrize("plan_is_edited", [False, True])
@pytest.mark.parametrize("halfway", ["rm T1.txt", HALF_A_MERGE, '"$GIT" "$@"'])
def test_a_revert_that_is_killed_has_happened_or_can_be_repeated(repo, halfway, plan_is_edited):
    repo.plan(TWO[0]).worker(WRITE).agentkit("run", "T1")
    repo.write("PLAN.md", repo.read("PLAN.md") + "\nMine.\n" * plan_is_edited)
    repo.once_at("--ff-only", f"{halfway}; kill -9 $PPID $$")

    repo.plain("revert", "T1", exits=-signal.SIGKILL)
    has_happened = halfway == '"$GIT" "$@"'
    repo.agentkit("revert", "T1", exits=1 if has_happened else 0)

    assert repo.git("status", "--porcelain") == "M PLAN.md" * plan_is_edited
    assert (repo.has("T1.txt"), "[ ] T1" in repo.read("PLAN.md")) == (False, True)
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}


@pytest.fixture
def small(repo):
    """A repository on a disk of its own, which `FILL` fills."""
    disk = repo.base / "disk"
    disk.mkdir()
    if repo.run("mount", "-t", "tmpfs", "-o", "size=8m", "none", str(disk)).code:
        pytest.skip("cannot mount")
    yield repo.at(disk).init()
    repo.kill_everything()
    repo.run("umount", "-l", str(disk))


def test_a_worker_outlives_a_supervisor_that_dies_of_a_full_disk(small):
    script = f"{WRITE}; note working-$T; await go-$T"
    supervisor = start(small, plan=("- [ ] T1 [P] One", "- [ ] T2 [P] Two"), script=script)
    small.await_note("working-T2")
    small.sh(f"{FILL} || true")
    small.note("go-T1")
    until(lambda: not is_running(supervisor["supervisor_pid"]))

    assert "disk is full" in small.agentkit("status").out
    small.sh("rm .git/filler")
    small.note("go-T2")
    small.agentkit("resume")
    assert sorted(small.noted("started").split()) == ["T1", "T2"]
    assert "Traceback" not in "".join(small.supervisor_logs())


@pytest.mark.sampled(2)
@pytest.mark.parametrize("victim", ["worker", "check"])
def test_what_fails_on_a_full_disk_spends_no_attempt(small, victim):
    # Never quite full: a write to the ledger in that moment would end the supervisor.
    nearly = """mkdir $NOTES/once || exit 0; cd $NOTES/../disk/.git/spare
        head -c $(($(stat -f -c '%a * %S' .) - 900000)) /dev/zero > filler; exit 1"""
    small.user_settings(sandbox={"write": [str(small.notes), f"{small.path}/.git/spare"]})
    small.plan(TWO[0]).worker(f"{WRITE}; {nearly if victim == 'worker' else 'true'}")

    run = small.agentkit("run", "T1", "--attempts", "1", "--check", nearly, exits=1)
    small.sh("rm .git/spare/filler")

    assert (run.json["state"], run.task("T1").reason) == ("paused", "disk-full")
    assert small.agentkit("resume").states == {"T1": "landed"}


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "harm",
    [
        "rm .git/agentkit/ledger.db*",
        "for f in .git/agentkit/ledger.db*; do yes | head -c 9000 > $f; done",
    ],
)
def test_without_its_ledger_a_workers_result_is_stale_and_its_work_is_saved(repo, harm):
    kill(start(repo)["supervisor_pid"])
    worker = repo.noted("pid-T1")
    repo.sh(harm)

    warnings = repo.agentkit("resume").json["warnings"]

    assert not is_running(worker)
    assert repo.file_at(warnings[-1].split()[-1], "T1.txt") == "T1"
    assert ("yes" in harm) == ("was moved to" in warnings[0])
    repo.note("go")
    repo.agentkit("run", "--all")
    assert repo.read("T1.txt") == "T1\n"


def test_a_supervisor_whose_ledger_is_gone_lands_nothing_more(repo):
    old = start(repo)["supervisor_pid"]
    repo.sh("rm .git/agentkit/ledger.db*")

    repo.agentkit("run", "--all", "--detach")
    until(lambda: not is_running(old))
    repo.note("go")

    repo.agentkit("wait")
    assert repo.subjects() == ["T1: One", "T2: Two"]


@pytest.mark.exhaustive
def test_a_dispatch_for_a_task_that_was_rewritten_is_stale(repo):
    kill(start(repo, plan=TWO[:1])["supervisor_pid"])
    repo.note("go")
    repo.plan("- [ ] T1 Something else").worker("touch other")

    repo.agentkit("run", "--all", "--again")
    assert [d["stale"] for d in repo.agentkit("show", "T1").json["dispatches"]] == [True, False]
    assert (repo.has("other"), repo.has("T1.txt")) == (True, False)


def test_a_task_that_a_pull_has_brought_does_not_land_again(repo):
    start(repo, plan=TWO[:1])
    repo.git(
        "clone",
        "-q",
        "-c",
        "user.name=Other",
        "-c",
        "user.email=o@example.invalid",
        ".",
        "../other",
    )
    repo.at(repo.base / "other").worker("touch theirs").agentkit("run", "T1")
    repo.git("pull", "-q", "../other", "main")
    repo.note("go")

    task = repo.agentkit("wait").task("T1")

    assert (task.state, task.reason, repo.subjects()) == ("done", "stale", ["T1: One"])


def test_a_run_started_twice_while_the_user_edits_the_plan_does_each_task_once(repo):
    repo.plan(*TWO).worker(WAITS)
    both = [repo.spawn("run", "--all") for _ in range(2)]
    repo.await_note("working-T1")
    until(lambda: any(process.poll() is not None for process in both))
    repo.write("PLAN.md", "# My heading\n" + repo.read("PLAN.md")).note("go")

    first, second = sorted(map(repo.finish, both), key=lambda result: result.code)

    assert (first.code, second.error.code) == (0, "already-running")
    assert first.json["run"] in second.error.message
    assert repo.noted("started") == "T1\nT2\n"
    assert repo.read("PLAN.md") == "# My heading\n- [x] T1 One\n- [x] T2 Two\n"


@pytest.mark.exhaustive
def test_an_identical_prompt_is_refused_while_it_runs_and_another_is_not(repo):
    repo.worker(WAITS)
    first = repo.agentkit("run", "--prompt", "A", "--detach")
    repo.agentkit("run", "--prompt", "A", "--detach", exits=1)
    other = repo.agentkit("run", "--prompt", "B", "--detach")
    repo.note("go")

    repo.agentkit("wait", first.json["run"])
    repo.agentkit("wait", other.json["run"])
    assert len(repo.subjects()) == 2


@pytest.mark.parametrize("callers", [5, pytest.param(16, marks=pytest.mark.exhaustive)])
def test_callers_with_one_key_share_one_run(repo, callers):
    repo.worker(WRITE)
    command = ("run", "--prompt", "Do it", "--idempotency-key", "k")

    results = [repo.finish(process) for process in [repo.spawn(*command) for _ in range(callers)]]

    assert {(result.code, result.json["run"]) for result in results} == {
        (0, results[0].json["run"])
    }
    assert [result.json["replayed"] for result in results].count(False) == 1
    assert len(repo.subjects()) == 1
    other = repo.agentkit(*command, "-j", "2", exits=2)
    assert other.error.code == "idempotency-conflict"


def test_a_start_that_fails_frees_its_key(repo):
    command = ("run", "--prompt", "Do it", "--idempotency-key", "k")

    assert repo.agentkit(*command, exits=2).error.code == "no-provider"
    repo.worker(WRITE).wrap_git(
        'while [ -n "$AGENTKIT_SUPERVISOR" ] && [ ! -e $NOTES/go ]; do sleep 0.02; done'
    )
    assert (
        repo.agentkit(*command, "--startup-timeout", "0.001s", exits=1).error.code
        == "startup-timeout"
    )
    repo.note("go")
    result = repo.agentkit(*command)
    assert result.json["replayed"] is False


def test_pause_lets_workers_finish_and_resume_goes_on(repo):
    start(repo)

    assert repo.agentkit("pause").json["state"] == "paused"
    repo.note("go")
    paused = repo.agentkit("wait", exits=1)

    assert paused.json["state"] == "paused"
    assert paused.states == {"T1": "landed", "T2": "waiting"}
    repo.agentkit("resume")
    repo.agentkit("resume")


@pytest.mark.exhaustive
def test_one_task_can_be_paused_or_cancelled_while_the_others_go_on(repo):
    start(repo, plan=(*TWO, "- [ ] T3 Three", "- [ ] T4 Four — depends-on: T1"))

    repo.agentkit("pause", "T2")
    cancelled = repo.agentkit("cancel", "T1").task("T1")
    repo.note("go")

    assert repo.file_at(cancelled.branch, "T1.txt") == "T1"
    assert repo.agentkit("wait", exits=1).states == {
        "T1": "cancelled",
        "T2": "waiting",
        "T3": "landed",
        "T4": "skipped",
    }
    assert repo.agentkit("resume", "T2", exits=1).states["T1"] == "cancelled"
    assert repo.agentkit("resume", exits=1).states["T1"] == "cancelled"
    repo.agentkit("resume", "T1")


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel", "cancel without a supervisor"])
@pytest.mark.sampled(4)
def test_no_background_process_is_left(repo, ending):
    script = f"sleep 600 & setsid sleep 600 & (trap '' TERM; setsid sleep 600 &); {WAITS}"
    limit = ("--timeout", "3s", "--attempts", "1") if ending == "timeout" else ()
    started = start(repo, *limit, plan=TWO[:1], script=script)
    if "without" in ending:
        kill(started["supervisor_pid"])
    if ending == "exit":
        repo.note("go")

    command = "cancel" if "cancel" in ending else "wait"
    run = repo.agentkit(command, exits=1 if ending == "timeout" else 0)

    assert run.states["T1"] == {"exit": "landed", "timeout": "failed"}.get(ending, "cancelled")
    assert run.json["state"] == ("cancelled" if "cancel" in ending else "finished")
    assert [process for process in repo.processes() if process.name() == "sleep"] == []


@pytest.mark.exhaustive
def test_a_stopped_supervisor_is_stuck_and_a_quiet_worker_is_flagged(repo):
    started = start(repo.settings(run={"silence": "1s"}))
    until(lambda: repo.status().task("T1").reason == "silent")

    os.kill(started["supervisor_pid"], signal.SIGSTOP)
    long_ago = time.time() - 60
    os.utime(repo.path / ".git/agentkit/runs" / started["run"] / "heartbeat", (long_ago, long_ago))

    assert repo.agentkit("status").json["health"] == "stuck"
    os.kill(started["supervisor_pid"], signal.SIGCONT)
    until(lambda: repo.status().json["health"] == "busy")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("code", [0, 1])
def test_a_usage_limit_is_waited_out_and_spends_no_attempt(repo, code):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
    repo.worker(
        f"""mkdir $NOTES/first && echo $(($(date +%s) + 3)) > $NOTES/reset
        until=$(cat $NOTES/reset); [ $(date +%s) -ge $until ] && {{ {WRITE}; exit; }}
        echo "Claude AI usage limit reached|$until"; exit {code}"""
    )

    run = repo.agentkit("run", "--all", "-j", "1", "--attempts", "1")

    assert {task["attempts"] for task in run.json["tasks"]} == {1}
    assert len(repo.noted("started").split()) == 4


@pytest.mark.exhaustive
def test_a_limit_past_max_wait_ends_the_run_and_the_next_one_tries_again(repo):
    repo.plan(*TWO).worker('echo "Claude AI usage limit reached|$(($(date +%s) + 99999))"; exit 1')

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.task("T1").failure, run.task("T2").reason) == ("rate-limit", "rate-limit")
    repo.worker(WRITE).agentkit("run", "--all")


def test_a_missing_program_leaves_tasks_waiting_and_names_the_path(repo):
    repo.plan("- [ ] T1 [P] One — provider: claude", "- [ ] T2 [P] Two").worker(WRITE)

    run = repo.agentkit("run", "--all", exits=1)

    assert run.states == {"T1": "waiting", "T2": "landed"}
    assert (run.task("T1").reason, repo.env["PATH"] in run.task("T1").message) == (
        "provider-missing",
        True,
    )


def test_ctrl_c_during_the_start_stops_the_run(repo):
    repo.plan(*TWO).worker(WAITS)
    repo.wrap_git('case "$*" in *GIT_AUTHOR_IDENT*) kill -INT $PPID;; esac')

    assert repo.agentkit("run", "--all", exits=1).json["state"] == "interrupted"


@pytest.mark.parametrize("command", ["pause", "pause T1"])
def test_no_task_starts_on_a_decision_that_a_command_has_overtaken(repo, command):
    repo.plan(TWO[0]).worker(WRITE)
    # The supervisor reads the plan after its orders, just before it admits a task.
    repo.once_at("GIT_AUTHOR_IDENT", "mv PLAN.md $NOTES; mkfifo PLAN.md")
    repo.agentkit("run", "--all", "--detach")
    with (repo.path / "PLAN.md").open("w"):
        (repo.notes / "PLAN.md").replace(repo.path / "PLAN.md")
        repo.agentkit(*command.split())

    run = repo.agentkit("wait", exits=1)
    assert (run.json["state"], run.states) == ("paused", {"T1": "waiting"})
    assert repo.noted("started") is None


@pytest.mark.exhaustive
def test_resuming_one_task_leaves_the_run_paused(repo):
    start(repo, plan=(*TWO, "- [ ] T3 Three"))
    repo.agentkit("pause")
    repo.note("go")
    repo.agentkit("wait", exits=1)

    run = repo.agentkit("resume", "T2", exits=1)

    assert (run.json["state"], run.states["T2"], run.states["T3"]) == (
        "paused",
        "landed",
        "waiting",
    )


def test_a_branch_whose_move_was_never_recorded_is_not_taken_for_the_users_edit(repo):
    ask = '{"decision": "ask", "summary": "Unsure.", "questions": ["Which?"]}'
    repo.plan(TWO[0]).worker(f"echo turn >> T1.txt; [ -e $NOTES/answered ] || report '{ask}'")
    repo.wrap_git(
        'case "$*" in *update-ref*refs/heads/agentkit/*) '
        '[ -e $NOTES/answered ] || { "$GIT" "$@"; kill -9 $$; };; esac'
    )
    repo.agentkit("run", "T1", exits=1)
    repo.note("answered")

    repo.agentkit("answer", "T1", "That one.")

    repo.agentkit("wait")
    assert repo.read("T1.txt") == "turn\nturn\n"
