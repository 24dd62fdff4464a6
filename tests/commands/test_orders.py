"""A task has one owner, and what the user says about it holds until they name it again."""

import os
import signal

import pytest

from agentkit import api
from tests.support.repo import until
from tests.support.scripts import await_note, for_tasks

WRITES = 'echo "$T" >> "$T.txt"'
slow = pytest.mark.exhaustive


def two_tasks(repo, worker=WRITES):
    return repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(worker)


def started(repo):
    return repo.noted("started").split()


def kill_supervisor(repo):
    os.kill(repo.agentkit("status").json["supervisor_pid"], signal.SIGKILL)
    until(lambda: not repo.status().json["live"])


def interrupt_first_turn(repo):
    """Start all tasks, and press Ctrl-C once a worker has written. Later turns run to their end."""
    command = repo.worker(f"{WRITES}; note working; await go").spawn("run", "--all")
    repo.await_note("working")
    command.send_signal(signal.SIGINT)
    repo.finish(command)
    repo.note("go")


def next_commands(result):
    return [step["command"] for step in result.json["next"]]


@slow
def test_each_branch_gets_its_own_work(repo):
    repo.worker('case $BRIEF in *"For a"*) echo a > a.txt;; *) echo b > b.txt;; esac')
    repo.git("switch", "-qc", "a")
    held = repo.plan("- [ ] T1 For a").agentkit("run", "--all", "--no-land").json["run"]
    repo.git("switch", "-qc", "b", "main")

    repo.plan("- [ ] T1 For b").agentkit("run", "--all")

    assert (repo.has("a.txt"), repo.has("b.txt")) == (False, True)
    assert next_commands(repo.agentkit("status", held)) == [f"agentkit land {held}:T1"]
    repo.git("switch", "-q", "a")
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert (repo.has("a.txt"), repo.has("b.txt")) == (True, False)


@slow
def test_a_run_that_is_woken_leaves_the_tasks_of_other_runs_and_new_ones(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).agentkit("run", "--all")
    repo.plan("- [x] T1 One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
    repo.agentkit("run", "T2", "--no-land")

    redone = repo.agentkit("review", "--redo", "T1", "--note", "Again.")

    assert repo.agentkit("wait", redone.json["run"]).states == {"T1": "landed"}
    assert repo.agentkit("show", "T2").json["state"] == "held"
    assert started(repo) == ["T1", "T2", "T1"]


@slow
def test_a_discarded_task_starts_again_with_the_same_command(repo):
    interrupt_first_turn(two_tasks(repo))
    repo.agentkit("discard", "T1")

    assert repo.agentkit("run", "--all").states == {"T1": "landed", "T2": "landed"}
    assert repo.read("T1.txt") == "T1\n"


@pytest.mark.parametrize(
    ("order", "state", "upset"),
    [
        ("cancel", "cancelled", "pause"),
        pytest.param("pause", "waiting", "kill", marks=slow),
        pytest.param("cancel", "cancelled", "kill", marks=slow),
        pytest.param("cancel", "cancelled", "cancel", marks=slow),
        pytest.param("pause", "waiting", "cancel", marks=slow),
    ],
)
def test_an_order_by_name_outlasts_resume_and_later_runs(repo, order, state, upset):
    two_tasks(repo, f"{WRITES}; note working; await go").agentkit("run", "--all", "--detach")
    repo.await_note("working")
    repo.agentkit(order, "T2")
    kill_supervisor(repo) if upset == "kill" else repo.agentkit(upset)
    repo.note("go")

    resumed = repo.agentkit("resume", exits=1)
    later = repo.agentkit("run", "--all", exits=1)

    assert resumed.states == {"T1": "landed", "T2": state}
    assert later.states == {"T1": "done", "T2": state}
    assert "T2" not in started(repo)
    assert next_commands(later) == ["agentkit resume T2"]
    assert repo.agentkit("run", "--all", "--dry-run").json["order"] == []
    repo.agentkit("resume", "T2")


@pytest.mark.parametrize("turns", [1, pytest.param(2, marks=slow)])
@slow
def test_a_task_that_is_paused_while_it_runs_neither_lands_nor_takes_another_turn(repo, turns):
    repo.plan("- [ ] T1 One").worker(f"{WRITES}; note working; await go")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("working")
    if turns == 2:
        repo.agentkit("send", "T1", "One more thing.")
    repo.agentkit("pause", "T1")
    repo.note("go")

    assert repo.agentkit("wait", exits=1).states == {"T1": "waiting"}
    assert (repo.subjects(), started(repo)) == ([], ["T1"])
    assert repo.agentkit("resume", "T1").states == {"T1": "landed"}
    assert started(repo) == ["T1"] * turns


def test_a_cancel_that_comes_as_the_task_parks_for_a_message_holds(repo):
    repo.plan("- [ ] T1 One").worker(WRITES)
    repo.settings(run={"checks": [for_tasks(f"touch $NOTES/checking; {await_note('checked')}")]})
    repo.once_at("update-ref*refs/heads/agentkit/", f"touch $NOTES/parking; {await_note('parked')}")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("checking")
    repo.agentkit("send", "T1", "One more thing.")
    repo.note("checked")
    repo.await_note("parking")
    cancelling = repo.spawn("cancel", "T1")
    until(lambda: any(event.type == "order" for event in api.events(repo.project())))
    repo.note("parked")

    assert repo.finish(cancelling).states == {"T1": "cancelled"}
    repo.agentkit("wait", exits=1)
    assert (repo.subjects(), started(repo)) == ([], ["T1"])


def test_land_is_for_the_work_that_the_user_saw(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).settings(run={"checks": ["test ! -e $NOTES/red"]})
    repo.agentkit("run", "--all", "--no-land")
    repo.note("red")
    assert repo.agentkit("land", "T1", exits=1).states == {"T1": "failed"}
    (repo.notes / "red").unlink()

    repo.agentkit("send", "T1", "Fix it.")

    assert (repo.agentkit("wait").states, repo.subjects()) == ({"T1": "held"}, [])


def test_no_land_outlasts_a_later_run_and_ends_when_the_task_is_named(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).agentkit("run", "--all", "--no-land")
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1", "- [ ] T3 Three")

    later = repo.agentkit("run", "--all", exits=1)

    assert later.states == {"T1": "held", "T2": "waiting", "T3": "landed"}
    assert "an earlier --no-land still applies to T1" in later.json["warnings"][-1]
    assert next_commands(later) == ["agentkit land T1"]
    assert repo.agentkit("run", "T1", "T2").states == {"T1": "landed", "T2": "landed"}
    assert started(repo).count("T1") == 1


@pytest.mark.parametrize("runs", [1, pytest.param(3, marks=slow)])
def test_a_pause_during_land_all_keeps_the_rest_waiting(repo, runs):
    repo.plan(*(f"- [ ] T{n} [P] Task {n}" for n in (1, 2, 3))).worker(WRITES)
    for names in [["--all"]] if runs == 1 else [["T1"], ["T2"], ["T3"]]:
        repo.agentkit("run", *names, "--no-land")
    check = f"touch $NOTES/checking; {await_note('go')}"
    repo.settings(run={"checks": [check], "check_jobs": 1})
    landing = repo.spawn("land", "--all")
    repo.await_note("checking")

    repo.agentkit("pause")
    repo.note("go")

    assert (repo.finish(landing).code, len(repo.subjects())) == (1, 1)
    repo.agentkit("land", "--all")
    assert len(repo.subjects()) == 3


@pytest.mark.exhaustive
def test_a_dependency_can_be_reversed_after_a_cancel(repo):
    repo.plan("- [ ] T0 Zero", "- [ ] T1 One — depends-on: T0", "- [ ] T2 Two — depends-on: T1")
    repo.worker(f"{WRITES}; note working; await go").agentkit("run", "--all", "--detach")
    repo.await_note("working")
    repo.agentkit("cancel", "T2")
    repo.plan("- [ ] T0 Zero", "- [ ] T1 One — depends-on: T2", "- [ ] T2 Two")
    repo.note("go")

    assert repo.agentkit("wait", exits=1).states == {
        "T0": "landed",
        "T1": "skipped",
        "T2": "cancelled",
    }
    repo.agentkit("resume", "T2")
    assert started(repo) == ["T0", "T2", "T1"]


@pytest.mark.parametrize("when", ["working", pytest.param("stopped", marks=slow)])
@slow
def test_a_task_that_the_user_ticks_does_not_land(repo, when):
    repo.plan("- [ ] T1 One").worker(f"{WRITES}; note working; await go")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("working")
    if when == "stopped":
        repo.agentkit("cancel")
    repo.plan("- [x] T1 One").note("go")

    ended = repo.agentkit("resume") if when == "stopped" else repo.agentkit("wait", exits=1)

    assert (repo.subjects(), started(repo)) == ([], ["T1"])
    assert "T1.txt" in repo.plain("diff", "T1").out
    if when == "working":
        assert ended.task("T1").reason == "task-changed"
        assert repo.agentkit("land", "T1").states == {"T1": "landed"}


@slow
def test_an_earlier_run_is_history(repo):
    repo.plan("- [ ] T1 One").worker(f"{WRITES}; test -e $NOTES/pass")
    first = repo.agentkit("run", "--all", "--attempts", "1", exits=1).json["run"]
    repo.note("pass")
    repo.agentkit("run", "--all", "--no-land")

    assert repo.agentkit("status", first).states == {"T1": "failed"}
    assert next_commands(repo.agentkit("status", first)) == ["agentkit land T1"]
    assert repo.agentkit("send", f"{first}:T1", "Again.", exits=1).error.code == "taken-over"


def test_the_next_command_retries_a_failed_task_and_then_its_dependents(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1")
    failed = repo.worker(f"{WRITES}; test -e $NOTES/pass").agentkit(
        "run", "--all", "--attempts=1", exits=1
    )
    repo.note("pass")

    assert next_commands(failed) == ["agentkit resume T1"]
    assert failed.task("T1").hint.endswith("`agentkit resume T1` tries again")
    assert repo.agentkit("resume", "T1").states == {"T1": "landed", "T2": "landed"}


@slow
def test_the_same_command_after_another_run_has_landed_a_task_exits_0(repo):
    interrupt_first_turn(two_tasks(repo))
    repo.agentkit("run", "T1")

    last = repo.agentkit("run", "--all")

    assert last.states == {"T1": "done", "T2": "landed"}


@slow
def test_a_redo_of_work_that_was_held_is_held(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).agentkit("run", "--all", "--no-land")
    run = repo.agentkit("run", "--all").json["run"]
    repo.agentkit("land", "T1")

    repo.agentkit("review", "--redo", "T1", "--note", "Again.")

    assert repo.agentkit("wait").states == {"T1": "held"}
    repo.agentkit("land", "T1")
    repo.agentkit("revert", f"{run}:T1")
    assert repo.agentkit("run", "--all").states == {"T1": "landed"}


@slow
def test_work_and_orders_follow_a_plan_that_is_renamed(repo):
    two_tasks(repo).agentkit("run", "T1", "--no-land")
    repo.sh("git mv PLAN.md TODO.md; git commit -qm Rename")

    assert repo.agentkit("run", "--all").states == {"T1": "held", "T2": "landed"}
    repo.agentkit("land", "T1")
    assert (started(repo), repo.read("TODO.md").count("[x]")) == (["T1", "T2"], 2)


@slow
def test_work_and_orders_follow_a_branch_that_is_renamed(repo):
    two_tasks(repo).agentkit("run", "--all", "--no-land")
    repo.agentkit("cancel", "T2")
    repo.sh("git branch -m other; git branch -m trunk")

    assert repo.agentkit("run", "--all").states == {"T1": "held", "T2": "held"}
    repo.agentkit("land", "--all")
    assert (repo.subjects("trunk"), started(repo)) == (["T1: One"], ["T1", "T2"])


@slow
def test_naming_a_parent_names_all_of_its_subtasks(repo):
    repo.plan("- [ ] T1 All", "  - [ ] T1.1 Part", "    - [ ] T1.1.1 Piece").worker(WRITES)
    repo.agentkit("run", "--all", "--no-land")

    repo.agentkit("run", "--all", "--mode", "direct", exits=2)
    assert repo.agentkit("run", "T1").states == {"T1.1.1": "landed"}


@slow
def test_a_trellis_task_has_one_owner_however_its_plan_is_named(repo):
    repo.commit({".trellis/tasks/01-one/task.json": '{"title": "One", "status": "planning"}'})
    repo.worker(WRITES).agentkit("run", "--all", "--plan", ".trellis/tasks/01-one", "--no-land")

    later = repo.agentkit("run", "--all", "--plan", ".trellis/tasks")

    assert (list(later.states.values()), len(started(repo))) == (["held"], 1)


@slow
def test_the_hint_for_held_work_leaves_other_branches_alone(repo):
    two_tasks(repo).agentkit("run", "T1", "--no-land", "--onto", "other")

    held = repo.agentkit("run", "--all", "--no-land")

    repo.agentkit(*next_commands(held)[0].split()[1:])
    assert (len(repo.subjects()), repo.subjects("other")) == (2, [])


@slow
def test_revert_does_not_take_another_branchs_task_for_this_ones(repo):
    repo.git("switch", "-qc", "a")
    repo.plan("- [ ] T1 For a").worker(WRITES).agentkit("run", "--all")
    repo.git("switch", "-qc", "b", "main")

    assert (
        repo.plan("- [x] T1 For b").agentkit("revert", "T1", exits=2).error.code == "ambiguous-id"
    )


@slow
def test_continuing_one_task_of_a_stopped_run_starts_only_its_dependents(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three — depends-on: T1")
    interrupt_first_turn(repo)

    assert repo.agentkit("resume", "T1", exits=1).states == {
        "T1": "landed",
        "T2": "waiting",
        "T3": "landed",
    }
    repo.agentkit("resume")


@slow
def test_a_bare_name_follows_a_task_that_another_run_took_over(repo):
    two_tasks(repo).agentkit("run", "T1", "--no-land", "--onto", "new")
    repo.git("switch", "-q", "new")
    repo.agentkit("run", "T1", "--no-land")
    repo.git("switch", "-qc", "other", "main")
    repo.agentkit("run", "T1", "--no-land")
    repo.git("switch", "-q", "main")

    repo.agentkit("land", "T1")
    assert (len(repo.subjects("new")), repo.subjects("other")) == (1, [])
