"""What a worker is told of the tasks that have landed, which must not grow with the run."""

from agentkit.core.plan.task import Task
from agentkit.engine.run.run_history import RunHistory
from agentkit.ledger.records import Entry
from tests.support.scripts import WRITE


def history_of(paths):
    history = RunHistory()
    for number, path in enumerate(paths):
        task = Task(id=f"T{number}", text="")
        history.landed.append(
            Entry(run="r", task=task, target="", scope="", inbox="", paths=(path,))
        )
    return history


def numbers(history, **fields):
    return [int(e.task.id[1:]) for e in history.relevant_to(Task(id="N", text="", **fields))]


def test_dependencies_and_tasks_on_the_same_files_are_added_to_the_latest():
    history = history_of(["a/x.py", "ab/x.py", "b.md", "c.py", *(f"n/{n}" for n in range(96))])
    latest = list(range(90, 100))

    assert numbers(history) == latest
    assert numbers(history, files=("a/", "*.md"), depends_on=("T7",)) == [0, 2, 7, *latest]
    assert numbers(history, mentions=("c.py",)) == [3, *latest]


def test_dependencies_come_first_when_too_many_tasks_are_related():
    history = history_of(["shared.py"] * 100)

    assert numbers(history, files=("shared.py",), depends_on=("T1",)) == [1, *range(71, 100)]


def test_a_handoff_and_a_brief_list_only_what_bears_on_the_task(repo):
    fillers = [f"- [ ] T{n} Fill — depends-on: T{n - 1}" for n in range(2, 15)]
    repo.plan(
        "- [ ] T1 First",
        *fillers,
        "- [ ] T99 Last — files: T99.txt, T2.txt, m*.txt; depends-on: T1, T14",
    )
    user_commits = "cd $CHECKOUT; touch mine.txt other.txt; git add .; git commit -qm Mine"
    repo.unconfined().worker(
        f"{WRITE}; [ $T != T5 ] || env -i CHECKOUT=$CHECKOUT PATH=$PATH sh -c '{user_commits}'"
    )
    repo.env["CHECKOUT"] = str(repo.path)

    run = repo.agentkit("run", "--all", "-j", "1")

    told = [f"T{n}" for n in (1, 2, *range(5, 15))]
    changes = repo.envelope(run.task("T99"), "handoff")["deltas"]["changes"]
    assert {change["path"]: change["dispatchId"] for change in changes} == {
        "mine.txt": None,
        **{f"{name}.txt": run.task(name).dispatch for name in told},
    }
    assert "- 2 other tasks" in repo.noted("brief-T99-1")


def test_a_handoff_lists_a_limited_number_of_paths_and_keeps_the_tasks_own(repo):
    repo.plan("- [ ] T1 Many", "- [ ] T2 One — files: f999; depends-on: T1")
    repo.worker("[ $T = T1 ] && touch $(seq -f f%g 850 999) || echo x > f999")

    run = repo.agentkit("run", "--all")

    changes = repo.envelope(run.task("T2"), "handoff")["deltas"]["changes"]
    assert (len(changes), changes[-1]["path"]) == (100, "f999")
