"""The tip is checked before any turn, and no task pays for a tip that is broken already."""

import json

import pytest

from tests.support.cluster import cluster as cluster
from tests.support.repo import KEY, is_running, kill, until
from tests.support.scripts import WRITE, await_note

exhaustive = pytest.mark.exhaustive
LOG = "echo $AGENTKIT_TASK >>$NOTES/checked"
NEEDS_FIX = f"{LOG}; echo want-$((6 * 7)); test -e fixed"
NEEDS_SERVICE = f"{LOG}; test ! -e $NOTES/down"
HANGS_ON_TIP = (
    f"[ $AGENTKIT_TASK != tip ] || {{ touch litter; echo $$ >$NOTES/pid; {await_note('go')}; }}"
)
ALONE = 'mkdir "$NOTES/busy" || note overlap; sleep 0.2; rmdir "$NOTES/busy"'


def tasks(repo, count, *checks, worker=WRITE, more=(), **run):
    repo.plan(*(f"- [ ] T{n} [P] Write" for n in range(1, count + 1)), *more)
    return repo.worker(worker).settings(run={"checks": list(checks), **run})


def known_red(repo):
    """Have the tip's result ready, so that a test does not depend on how fast the check is."""
    repo.agentkit("doctor", "--checks", exits=1)
    return repo


def started(repo):
    return (repo.noted("started") or "").split()


def tip_checks(repo):
    return (repo.noted("checked") or "").split().count("tip")


def tip_findings(result):
    return [finding for finding in result.json["checks"] if finding["check"] == "tip"]


def assert_nothing_is_left(repo):
    assert not is_running(repo.noted("pid"))
    records = repo.path.glob(".git/agentkit/slots/*.json")
    assert all('"holder": null' in record.read_text() for record in records)
    assert not [ref for ref in repo.own_refs() if "salvaged" in ref]


def test_a_setup_that_fails_on_the_tip_stops_the_run_before_any_turn(repo):
    setup = "echo >>$NOTES/setups; test -e $NOTES/up && mkdir deps || { echo no registry; exit 3; }"
    tasks(repo, 1, more=["- [ ] T2 After — depends: T1"])
    repo.settings(worktree={"setup": setup, "keep": ["deps"]})

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], run.states) == ("paused", {"T1": "waiting", "T2": "waiting"})
    assert (
        "main before any change, [worktree] setup exited with 3 (no registry)"
        in run.json["message"]
    )
    assert started(repo) == []
    repo.note("up")
    assert repo.agentkit("resume").json["baseline"] is None
    assert repo.noted("setups") == "\n\n"


def test_a_green_tip_is_checked_once_and_a_landed_one_never(repo):
    tasks(repo, 3, LOG).agentkit("doctor", "--checks")

    assert repo.agentkit("run", "T1").json["baseline"] == "green"
    assert repo.agentkit("run", "T2").json["baseline"] == "green"
    assert tip_checks(repo) == 1


@exhaustive
@pytest.mark.parametrize("change", ["commit", "check", "copy", "variable", "damage"])
def test_the_tip_is_checked_again_if_its_result_may_differ(repo, change):
    wait_for_tip = "until [ $(grep -c tip $NOTES/checked) = 2 ]; do sleep 0.02; done"
    tasks(repo, 1, LOG, worker=f"{WRITE}; {wait_for_tip}").write("local.cfg", "a")
    repo.settings(worktree={"copy": ["local.cfg"]}).agentkit("doctor", "--checks")
    changes = {
        "commit": lambda: repo.commit({"new": ""}),
        "check": lambda: repo.settings(run={"checks": [LOG, "true"]}),
        "copy": lambda: repo.write("local.cfg", "another"),
        "variable": lambda: repo.env.update(DATABASE="other"),
        "damage": lambda: repo.write(".git/agentkit/tip-results.json", "[{"),
    }
    changes[change]()

    repo.agentkit("run", "T1")

    assert tip_checks(repo) == 2


@pytest.mark.parametrize("flags", [(), pytest.param(("--no-land",), marks=exhaustive)])
def test_a_red_tip_admits_one_task_until_it_passes_and_then_all(repo, flags):
    together = "note $T; await T2; await T3"
    first = 'sleep 0.2; cp "$NOTES/started" "$NOTES/with-first"'
    worker = f"{WRITE}; touch fixed; if [ $T = T1 ]; then {first}; else {together}; fi"

    run = known_red(tasks(repo, 3, NEEDS_FIX, worker=worker)).agentkit("run", "--all", *flags)

    assert (run.json["baseline"], repo.noted("with-first")) == ("red", "T1\n")
    assert "already fails" in repo.noted("brief-T1-1")
    assert "want-42" not in repo.noted("brief-T1-1")
    assert ("already fails" in repo.noted("brief-T2-1")) == bool(flags)


@exhaustive
@pytest.mark.parametrize(("reason", "turns"), [("The check needs a service.", 1), ("No.", 2)])
def test_workers_that_give_up_on_a_red_tip_pause_the_run(repo, reason, turns):
    blocked = json.dumps({"decision": "blocked", "summary": "No.", "blocked_reason": reason})
    worker = f"{WRITE}; [ -e fixed ] || report '{blocked}'"
    more = [f"- [ ] T4 After — depends: T{turns}"]
    known_red(tasks(repo, 3, NEEDS_FIX, worker=worker, more=more))

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], run.task("T4").state) == ("paused", "waiting")
    assert len(started(repo)) == turns
    states = repo.commit({"fixed": ""}).agentkit("resume", exits=(0, 1)).states
    assert [states[name] for name in (f"T{turns}", "T3", "T4")] == ["landed"] * 3


@exhaustive
def test_a_held_fix_is_built_on_and_named_when_others_fail_without_it(repo):
    worker = f"{WRITE}; [ $T != T1 ] || touch fixed"
    more = ["- [ ] T3 [P] After — depends: T1"]
    known_red(tasks(repo, 2, NEEDS_FIX, worker=worker, more=more))

    run = repo.agentkit("run", "--all", "--no-land", exits=1)

    assert run.states == {"T1": "held", "T2": "failed", "T3": "held"}
    assert "T1 passes the check and is held" in run.json["message"]


@exhaustive
def test_a_remembered_red_is_confirmed_before_it_is_blamed(repo):
    repo.note("down")
    known_red(tasks(repo, 1, f"{NEEDS_SERVICE} -a ! -e T1.txt", attempts=1))
    (repo.notes / "down").unlink()

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], run.json["baseline"]) == ("finished", "green")


@exhaustive
def test_a_new_run_after_the_fix_spends_no_turn_on_finished_work(repo):
    known_red(tasks(repo, 1, NEEDS_FIX, attempts=1)).agentkit("run", "--all", exits=1)

    repo.commit({"fixed": ""}).agentkit("run", "--all")

    assert started(repo) == ["T1"]


def test_a_task_that_cannot_fix_the_tip_pauses_the_run_and_lands_after_the_fix(repo):
    known_red(tasks(repo, 2, NEEDS_FIX, more=["- [ ] T3 After — depends: T1"]))

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], started(repo)) == ("paused", ["T1", "T1"])
    assert run.states == {"T1": "failed", "T2": "waiting", "T3": "waiting"}
    assert "also fails on main before any change" in run.json["message"]
    repo.commit({"fixed": ""})
    resumed = repo.agentkit("resume")
    assert (resumed.json["message"], sorted(started(repo))) == (None, ["T1", "T1", "T2", "T3"])


@exhaustive
def test_resume_with_no_fix_gives_the_task_new_attempts_and_pauses_again(repo):
    known_red(tasks(repo, 1, NEEDS_FIX, more=["- [ ] T2 After — depends: T1"], attempts=1))
    repo.agentkit("run", "--all", exits=1)

    run = repo.agentkit("resume", exits=1)

    assert (run.json["state"], run.states) == ("paused", {"T1": "failed", "T2": "waiting"})
    assert run.task("T1").attempts == 2


@exhaustive
@pytest.mark.parametrize("is_paused_by_user", [False, True])
def test_a_message_to_the_task_lifts_the_runs_own_pause_but_not_the_users(repo, is_paused_by_user):
    worker = f"{WRITE}; case $BRIEF in *Create*) touch fixed;; esac"
    known_red(tasks(repo, 2, NEEDS_FIX, worker=worker, attempts=1))
    repo.agentkit("run", "--all", exits=1)
    if is_paused_by_user:
        repo.agentkit("pause")

    repo.agentkit("send", "T1", "Create the file.")

    run = repo.agentkit("wait", exits=int(is_paused_by_user))
    assert run.states["T2"] == ("waiting" if is_paused_by_user else "landed")
    assert bool(run.json["message"]) == is_paused_by_user


@exhaustive
@pytest.mark.parametrize("command", [("resume",), ("run", "--all")], ids=["resume", "run"])
def test_a_missing_command_is_red_until_it_is_installed(repo, command):
    (repo.base / "bin").mkdir()
    repo.env["PATH"] += f":{repo.base / 'bin'}"
    tasks(repo, 1, "my-linter", attempts=1)
    assert repo.agentkit("run", "--all", exits=1).json["baseline"] == "red"

    repo.sh("printf '#!/bin/sh\\n' >../bin/my-linter; chmod +x ../bin/my-linter")

    assert repo.agentkit(*command).json["baseline"] == "green"


@exhaustive
@pytest.mark.parametrize(
    ("first", "state"),
    [
        ("true", "failed"),
        ("touch fixed broken", "failed"),
        (
            """report '{"decision": "blocked", "summary": "No.", "blocked_reason": "No."}'""",
            "blocked",
        ),
    ],
    ids=["no-changes", "another-check", "blocked"],
)
def test_a_task_that_ends_for_another_reason_passes_the_place_on(repo, first, state):
    worker = f"{ALONE}; if [ $T = T1 ]; then {first}; else touch fixed; fi"
    known_red(tasks(repo, 2, NEEDS_FIX, "test ! -e broken", worker=worker, attempts=1))

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], run.states) == ("finished", {"T1": state, "T2": "landed"})
    assert repo.noted("overlap") is None


@exhaustive
def test_a_task_that_fixes_one_of_two_red_checks_does_not_take_the_blame(repo):
    known_red(tasks(repo, 2, NEEDS_FIX, "false", worker="touch fixed", attempts=1))

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], started(repo)) == ("paused", ["T1"])


@exhaustive
def test_held_tests_pass_the_place_on(repo):
    red = """report '{"decision": "done", "summary": "Tests.", "expect_fail": true}'"""
    worker = f"if [ $T = T1 ]; then touch test_new.py; {red}; else touch fixed; fi"

    run = known_red(tasks(repo, 2, NEEDS_FIX, worker=worker)).agentkit("run", "--all")

    assert (run.states, started(repo)) == ({"T1": "landed", "T2": "landed"}, ["T1", "T2"])


@exhaustive
def test_a_tasks_own_check_is_not_tried_on_the_tip(repo):
    repo.plan(f"- [ ] T1 One — check: `{LOG}; false`").worker(WRITE)

    run = repo.agentkit("run", "T1", exits=1)

    assert (run.json["state"], run.json["baseline"], tip_checks(repo)) == ("finished", None, 0)


@exhaustive
def test_a_flaky_tip_is_green(repo):
    check = f"{LOG}; [ $(wc -l <$NOTES/checked) != 1 ]"
    tasks(repo, 1, check, worker=f"{WRITE}; await go").agentkit("run", "T1", "--detach")

    until(lambda: repo.status().json["baseline"])

    repo.note("go")
    run = repo.agentkit("wait")
    assert (run.json["baseline"], run.json["flaky"]) == ("green", [check])


def test_a_slow_check_of_the_tip_holds_up_neither_the_tasks_nor_the_end(repo):
    tasks(repo, 1, HANGS_ON_TIP, worker=f"{WRITE}; await pid", check_jobs=1)

    run = repo.agentkit("run", "--all")

    assert (run.states, run.json["baseline"]) == ({"T1": "landed"}, None)
    assert_nothing_is_left(repo)


@exhaustive
def test_a_red_result_that_comes_late_holds_back_the_tasks_that_have_not_started(repo):
    worker = f'note $T; await "end-$T"; [ $T = T1 ] || touch fixed; [ $T = T1 ] || {WRITE}'
    tasks(repo, 3, f"{HANGS_ON_TIP}; {NEEDS_FIX}", worker=worker, jobs=2, attempts=1)
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("T2")
    repo.note("go")
    until(lambda: repo.status().json["baseline"] == "red")

    repo.note("end-T1")
    until(lambda: repo.status().task("T1").state == "failed")
    repo.note("end-T3")
    repo.note("end-T2")

    repo.agentkit("wait", exits=1)
    assert repo.subjects() == ["T2: Write", "T3: Write"]
    assert "T2 (" in repo.noted("brief-T3-1") or "T2:" in repo.noted("brief-T3-1")


@exhaustive
@pytest.mark.parametrize("order", ["cancel", "pause"])
@pytest.mark.parametrize("is_killed", [False, True], ids=["live", "killed"])
def test_an_order_during_the_tips_setup_leaves_nothing_behind(repo, order, is_killed):
    tasks(repo, 1).settings(worktree={"setup": HANGS_ON_TIP})
    run = repo.agentkit("run", "--all", "--detach")
    until(lambda: repo.noted("pid"))
    if is_killed:
        kill(run.json["supervisor_pid"])

    repo.agentkit(order)

    until(lambda: not repo.status().json["live"])
    assert started(repo) == []
    assert_nothing_is_left(repo)


@exhaustive
@pytest.mark.parametrize("cause", ["commit", "service"])
def test_a_tip_that_turns_red_in_mid_run_costs_one_tasks_attempts(repo, cause):
    worker = f"{WRITE}; [ $T != T2 ] || {{ note second; await go; }}"
    more = ["- [ ] T5 After — depends: T1, T2"]
    repo.plan("- [ ] T1 A", "- [ ] T2 B — depends: T1", "- [ ] T3 C — depends: T2", *more)
    repo.worker(worker).settings(run={"checks": [f"{NEEDS_SERVICE} && test ! -e broken"]})
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("second")
    if cause == "commit":
        repo.commit({"broken": ""})
    else:
        repo.note("down")

    repo.note("go")

    run = repo.agentkit("wait", exits=1)
    assert (run.json["state"], run.json["baseline"]) == ("paused", "red")
    assert run.states == {"T1": "landed", "T2": "failed", "T3": "waiting", "T5": "waiting"}
    repo.sh("rm -f $NOTES/down; [ ! -e broken ] || { git rm -q broken; git commit -qm Fix; }")
    repo.agentkit("resume")
    assert started(repo).count("T2") == 2


@exhaustive
def test_a_failure_on_a_green_tip_skips_its_dependents(repo):
    tasks(repo, 1, "test ! -e T1.txt", more=["- [ ] T2 After — depends: T1"])

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.json["state"], run.states) == ("finished", {"T1": "failed", "T2": "skipped"})


@exhaustive
def test_a_crash_before_the_blame_is_known_skips_nothing(repo):
    check = f"[ ! -e $NOTES/down ] || {{ {HANGS_ON_TIP}; exit 1; }}"
    more = ["- [ ] T2 After — depends: T1"]
    tasks(repo, 1, check, worker=f"{WRITE}; note down", more=more, attempts=1)
    repo.agentkit("doctor", "--checks")
    run = repo.agentkit("run", "--all", "--detach")
    until(lambda: repo.noted("pid"))
    kill(run.json["supervisor_pid"])
    repo.note("go")

    run = repo.agentkit("resume", exits=1)

    assert (run.json["state"], run.states) == ("paused", {"T1": "failed", "T2": "waiting"})
    assert_nothing_is_left(repo)


@exhaustive
def test_on_a_cluster_a_host_sets_up_and_checks_the_tip(repo, cluster):
    cluster.start("a")
    tasks(repo, 1, 'echo "$AGENTKIT_TASK:$HOST" >>$NOTES/checked; test -e fixed', attempts=1)
    repo.settings(worktree={"setup": "test -e $NOTES/up"})
    assert "setup exited with 1" in cluster.run("--all", exits=1).json["message"]
    assert started(repo) == []
    repo.note("up")

    run = repo.agentkit("resume", exits=1)

    assert (run.json["state"], run.json["baseline"]) == ("paused", "red")
    assert sorted(repo.noted("checked").split()) == ["T1:a", "T1:a", "tip:a", "tip:a"]


def test_doctor_shows_a_red_checks_output_masked_and_starts_no_worker(repo):
    tasks(repo, 1, f"echo {KEY}; {NEEDS_FIX}")
    assert tip_findings(repo.agentkit("doctor")) == []

    result = repo.agentkit("doctor", "--checks", exits=1)

    (finding,) = tip_findings(result)
    assert (finding["status"], finding["message"].splitlines()[-1]) == ("error", "want-42")
    assert KEY not in result.out
    assert started(repo) == []


@exhaustive
def test_doctor_reports_a_broken_setup(repo):
    tasks(repo, 1, LOG).settings(worktree={"setup": "echo no registry; exit 3"})

    (finding,) = tip_findings(repo.agentkit("doctor", "--checks", exits=1))

    assert (finding["message"], tip_checks(repo)) == ("the setup exited with 3\nno registry", 0)
