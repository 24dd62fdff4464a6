"""A plan that is renamed or moved is still the same plan."""

import json

import pytest

from agentkit import api
from agentkit.engine.plan.plan_moves import earlier_paths

WRITE = 'echo "$AGENTKIT_DISPATCH" >>"$T.txt"'
SLOW = f"note running; await go; {WRITE}"
TWO = ("- [ ] T1 One", "- [ ] T2 Two")
slow = pytest.mark.exhaustive


def project(repo):
    return repo.project()


def done(repo, path):
    return [task.id for task in api.current_plan(project(repo), path).tasks if task.done]


def record_landing(repo, path, task_id):
    """Commit the envelope of a landing that left no tick."""
    (task,) = (task for task in api.current_plan(project(repo), path).tasks if task.id == task_id)
    name = f"d-{repo.git('rev-parse', 'HEAD')[:12]}"
    result = {"schema": "doflow-result-v1", "dispatchId": name, "task": task.id}
    result |= {"outcome": "offered", "status": "success"}
    result["agentkit"] = {"plan": path, "taskKey": task.key, "taskHash": task.text_hash}
    repo.commit({f".agentkit/dispatch-envelopes/{name}.result.json": json.dumps(result)})


@pytest.mark.parametrize(
    "move",
    [
        "git mv PLAN.md TODO.md; git commit -qm Move",
        pytest.param("git mv PLAN.md TODO.md", marks=slow),
        pytest.param("mv PLAN.md TODO.md", marks=slow),
        pytest.param(
            "git mv PLAN.md A.md; git commit -qm A; git mv A.md TODO.md; git commit -qm B",
            marks=slow,
        ),
    ],
)
def test_a_running_task_is_ticked_and_reverted_in_the_new_file(repo, move):
    repo.plan(*TWO).worker(f"{SLOW}; [ ! -e TODO.md ] || echo mine >>TODO.md")
    process = repo.spawn("run", "--all")
    repo.await_note("running")
    repo.sh(move)
    repo.note("go")

    assert repo.finish(process).states == {"T1": "landed", "T2": "landed"}
    assert (repo.read("TODO.md"), repo.has("PLAN.md")) == ("- [x] T1 One\n- [x] T2 Two\n", False)
    assert repo.agentkit("revert", "T2").json["done"] is False
    repo.sh("git add -A; git commit -qm Rest --allow-empty")
    assert repo.agentkit("revert", "T1").json["done"] is False
    assert (repo.read("TODO.md").splitlines(), repo.has("PLAN.md")) == (list(TWO), False)


@slow
def test_a_plan_that_was_never_committed_is_followed_during_a_run(repo):
    repo.write("PLAN.md", "- [ ] T1 One\n").worker(SLOW)
    process = repo.spawn("run", "--all")
    repo.await_note("running")
    repo.sh("mv PLAN.md TODO.md")
    repo.note("go")

    assert (repo.finish(process).code, repo.read("TODO.md")) == (0, "- [x] T1 One\n")


@slow
def test_onto_ticks_the_plan_under_the_name_that_the_target_has(repo):
    repo.plan(*TWO).worker(WRITE).agentkit("run", "T1", "--onto", "night")
    repo.sh("git mv PLAN.md TODO.md; git commit -qm Move")

    assert repo.agentkit("run", "--all", "--onto", "night").states == {"T1": "done", "T2": "landed"}
    assert repo.file_at("night", "PLAN.md") == "- [x] T1 One\n- [x] T2 Two"


@slow
def test_a_folder_that_moves_during_a_run_keeps_its_task(repo):
    repo.commit({".trellis/tasks/01-a/task.json": '{"id": "a", "title": "One"}'}).worker(SLOW)
    process = repo.spawn("run", "--all")
    repo.await_note("running")
    repo.sh("git mv .trellis/tasks work; git commit -qm Move")
    repo.note("go")

    assert (repo.finish(process).states, done(repo, "work")) == ({"a": "landed"}, ["a"])
    repo.agentkit("revert", "a")
    assert (done(repo, "work"), repo.has("work/01-a/task.json")) == ([], True)


@pytest.mark.parametrize("how", ["mv {} {}", "git mv {} {}", "git mv {} {}; git commit -qm Move"])
@pytest.mark.parametrize(
    ("old", "new", "files"),
    [
        ("PLAN.md", "the plan.md", {"PLAN.md": "### T1 One\n### T2 Two\n"}),
        ("a.jsonl", "b.jsonl", {"a.jsonl": '{"id": "T1", "title": "One"}\n'}),
        ("x", "y", {"x/01-a/task.json": '{"id": "T1", "title": "One"}'}),
    ],
)
def test_landed_tasks_stay_done(repo, how, old, new, files):
    record_landing(repo.commit(files), old, "T1")
    assert earlier_paths(project(repo).repo, old) == []

    repo.sh(how.format(old, f"'{new}'"))

    assert (done(repo, new), earlier_paths(project(repo).repo, new)) == (["T1"], [old])


def test_moves_are_followed_through_edits_and_merges(repo):
    record_landing(repo.plan(*TWO), "PLAN.md", "T1")
    repo.sh(
        "git switch -qc side; git mv PLAN.md A.md; printf -- '- [ ] T1 One\n- [x] T2 Two\n' >A.md\n"
        "git commit -qam A; git switch -q main; git commit -qm Other --allow-empty\n"
        "git merge -q side -m Merge; echo '- [ ] T3 Three' >>A.md; git commit -qam More\n"
        "git mv A.md B.md; git commit -qm B; git mv B.md C.md"
    )

    assert earlier_paths(project(repo).repo, "C.md") == ["B.md", "A.md", "PLAN.md"]
    assert done(repo, "C.md") == ["T1", "T2"]


def test_a_plan_from_the_same_template_is_another_plan(repo):
    template = "".join(f"Line {number} of the template.\n" for number in range(50))
    repo.commit({"a.md": f"{template}- [ ] T1 Add login\n"})
    record_landing(repo, "a.md", "T1")
    repo.write("b.md", f"{template}- [ ] T1 Add search\n")
    repo.sh("git rm -q a.md; git add b.md; git commit -qm Next")

    assert (done(repo, "b.md"), earlier_paths(project(repo).repo, "b.md")) == ([], [])


def test_a_new_plan_at_the_old_path_shares_nothing_with_the_moved_one(repo):
    record_landing(repo.plan(*TWO), "PLAN.md", "T1")
    repo.sh("git mv PLAN.md old.md; git commit -qm Archive")
    record_landing(repo.plan("- [ ] T1 Other", "- [ ] T2 Another"), "PLAN.md", "T2")

    assert (done(repo, "old.md"), done(repo, "PLAN.md")) == (["T1"], ["T2"])


def test_history_is_not_read_while_no_plan_has_gone(repo):
    record_landing(repo.plan(*TWO).commit({"b.md": "- [ ] T1 Other\n"}), "PLAN.md", "T1")
    repo.wrap_git('echo "$*" >>$NOTES/git')

    assert done(repo, "b.md") == earlier_paths(project(repo).repo, "b.md", among=["PLAN.md"]) == []
    assert not {"log", "rev-list", "diff-index", "ls-files"} & set(repo.noted("git").split())
