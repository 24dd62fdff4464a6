"""Tasks that change the same file all land, and use few turns."""

from collections import Counter

import pytest

from tests.support.repo import until

slow = pytest.mark.exhaustive
TASKS = [f"T{number}" for number in range(1, 9)]


def appender(name, before=""):
    """A worker that appends its id to a file, or else removes the markers of a conflict."""
    return f"""{before}
        if grep -q '^<<<<<<<' {name}; then sed -i '/^[<=>]/d' {name}
        else echo "- $T" >>{name}; fi"""


def parallel_plan(repo, tasks):
    return repo.plan(*(f"- [ ] {task} [P] Add a line" for task in tasks))


def turns(repo):
    return Counter(repo.noted("started").split())


def items(repo, name):
    return sorted(line[2:] for line in repo.read(name).splitlines() if line.startswith("- "))


@pytest.mark.parametrize("jobs", [4, pytest.param(8, marks=slow)])
def test_eight_lines_in_a_changelog_take_eight_turns(repo, jobs):
    parallel_plan(repo.commit({"CHANGELOG.md": "# Changelog\n\n"}), TASKS)
    repo.worker(appender("CHANGELOG.md", "note $T; await T1; await T2"))

    run = repo.agentkit("run", "--all", f"--jobs={jobs}")

    assert run.states == dict.fromkeys(TASKS, "landed")
    assert (items(repo, "CHANGELOG.md"), turns(repo)) == (TASKS, Counter(TASKS))
    repo.agentkit("verify", "--strict")


@slow
def test_eight_tasks_on_an_ordinary_file_conflict_once_each(repo):
    parallel_plan(repo.commit({"list.txt": "Names\n"}), TASKS)
    repo.worker(
        appender("list.txt", f"note $T; for task in {' '.join(TASKS)}; do await $task; done")
    )

    run = repo.agentkit("run", "--all", "--jobs=8")

    assert run.states == dict.fromkeys(TASKS, "landed")
    assert (items(repo, "list.txt"), turns(repo).total()) == (TASKS, 15)


def test_a_task_that_has_not_conflicted_does_not_overtake_a_retry(repo):
    repo.commit({"list.txt": "Names\n"})
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three — depends on: T1")
    order = """case $T-$AGENTKIT_ATTEMPT in
        T1-1) await T2 ;;
        T2-1) note T2; await T3 ;;
        T3-1) note T3; await retry ;;
        T2-2) note retry; await go ;;
        esac"""
    process = repo.worker(appender("list.txt", order)).spawn("run", "--all")

    repo.await_note("retry")
    until(lambda: repo.status().states["T3"] in ("waiting", "landed"))
    waiting = repo.status().task("T3")
    repo.note("go")

    assert (waiting.reason, waiting.message) == (
        "shared-file",
        "waiting for T2, which had a conflict in list.txt",
    )
    assert set(repo.finish(process).states.values()) == {"landed"}
    assert repo.read("list.txt") == "Names\n- T1\n- T2\n- T3\n"
    assert turns(repo) == {"T1": 1, "T2": 2, "T3": 2}


@slow
def test_tasks_that_have_conflicted_stay_apart_in_a_later_run(repo):
    tasks = TASKS[:3]
    parallel_plan(repo.commit({"list.txt": "Names\n"}), tasks).worker(appender("list.txt"))
    repo.agentkit("run", "--all", "--no-land")
    repo.commit({"list.txt": "Names\n- mine\n"})
    assert set(repo.agentkit("land", "--all", exits=1).states.values()) == {"failed"}

    assert repo.agentkit("run", *tasks).states == dict.fromkeys(tasks, "landed")
    assert turns(repo) == dict.fromkeys(tasks, 2)


@slow
def test_tasks_that_have_conflicted_stay_apart_after_resume(repo):
    tasks = TASKS[:3]
    parallel_plan(repo.commit({"list.txt": "Names\n"}), tasks)
    repo.worker(appender("list.txt", "note $T; await go"))
    process = repo.spawn("run", "--all")
    for task in tasks:
        repo.await_note(task)
    repo.commit({"list.txt": "Names\n- mine\n"}).agentkit("pause")
    repo.note("go")
    assert set(repo.finish(process).states.values()) == {"waiting"}

    assert repo.agentkit("resume").states == dict.fromkeys(tasks, "landed")
    assert turns(repo) == dict.fromkeys(tasks, 2)


@slow
def test_held_changelog_lines_land_without_a_turn(repo):
    tasks = TASKS[:3]
    parallel_plan(repo, tasks).worker(appender("NEWS", "touch NEWS"))
    repo.agentkit("run", "--all", "--no-land")
    repo.commit({"NEWS": "- mine\n"})

    assert repo.agentkit("land", "--all").states == dict.fromkeys(tasks, "landed")
    assert (items(repo, "NEWS"), turns(repo)) == ([*tasks, "mine"], Counter(tasks))
