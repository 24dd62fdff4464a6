"""`show` and `diff` read a landed task from git when agentkit's database has no work for it."""

import json

import pytest

from agentkit import api
from tests.support.repo import KEY, Repo

ENVELOPES = ".agentkit/dispatch-envelopes"
WORKER = """echo "$T" >> $T.txt
[ $T != T1 ] || echo "# TODO: parse" > stub.py
case $T in T2|T3) echo "$T" >> shared.txt;; esac
report '{"decision": "done", "summary": "Wrote '$T'."}'"""


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("origin").resolve()).init()
    repo.plan("- [ ] T1 First — files: T1.txt", "- [ ] T2 Second", "- [ ] T3 Third")
    repo.worker(WORKER).git("tag", "start")
    repo.agentkit("run", "--all", "--jobs", "1", "--check", "true")
    yield repo
    repo.kill_everything()


@pytest.fixture
def clone(origin, tmp_path):
    repo = origin.clone_into(tmp_path.resolve())
    yield repo
    repo.kill_everything()


def show(repo, name):
    return api.show(repo.project(), name)


def diff(repo, name, *, stat=False):
    return api.diff(repo.project(), name, stat=stat)


def amend_result(repo, **changes):
    """Change keys of the result in the latest commit, which is T3's."""
    path = f"{ENVELOPES}/{show(repo, 'T3').dispatch}.result.json"
    result = json.loads(repo.read(path))
    extension = result["agentkit"] | changes.pop("agentkit", {})
    repo.write(path, json.dumps(result | changes | {"agentkit": extension}))
    repo.git("commit", "-qa", "--amend", "--no-edit")


def test_a_clone_shows_what_the_first_checkout_shows(origin, clone):
    local, cloned = (repo.agentkit("show", "T1").json for repo in (origin, clone))

    (attempt,), (local_attempt,) = cloned.pop("dispatches"), local.pop("dispatches")
    assert cloned == local | dict.fromkeys(("elapsed", "ended", "target"))
    assert [flag["kind"] for flag in cloned["flags"]] == ["stub", "outside-scope"]
    checks = [{"command": "check-1", "exit_code": 0, "seconds": 0}]
    unknown = {"model_source": "", "slot": None, "turns": 0, "folder": "", "checks": checks}
    assert attempt == local_attempt | unknown
    assert "check    passed check-1\n" in clone.plain("show", "T1").out
    assert clone.plain("diff", "T1").out == diff(origin, "T1")
    assert diff(clone, "T1", stat=True) == diff(origin, "T1", stat=True)
    assert not clone.has(".git/agentkit")


def test_a_task_is_found_by_any_of_its_names(origin, clone):
    attempt = show(origin, "T2").dispatch
    slug = origin.project().ledger.newest_run().slug

    for name in ("t2", f"{slug}:T2", attempt, attempt[:9], attempt[2:]):
        assert show(clone, name).dispatch == attempt
    for name in ("T9", "other:T2", "d-", ""):
        with pytest.raises(api.UsageError) as caught:
            show(clone, name)
        assert caught.value.code == "unknown-task"


def test_a_run_that_found_the_task_done_does_not_hide_it(origin, clone):
    clone.commit({"PLAN.md": clone.read("PLAN.md") + "- [x] T4 By hand\n- [ ] T5 New\n"})
    run = clone.worker(WORKER).agentkit("run", "--all").json["run"]

    assert show(clone, f"{run}:T1").summary == "Wrote T1."
    assert diff(clone, "T1") == diff(origin, "T1")
    assert (show(clone, "T4").state, show(clone, "T4").dispatches) == ("done", [])


def test_a_reverted_task_says_so_and_keeps_its_diff(origin, clone):
    clone.git("revert", "--no-edit", "HEAD")

    task = show(clone, "T3")

    assert (task.state, task.reason, task.commit) == ("cancelled", "reverted", None)
    assert diff(clone, "T3") == diff(origin, "T3")


def test_a_rebased_task_has_its_new_commit(origin, clone):
    clone.sh("git switch -qc new start; touch x; git add x; git commit -qm X; git rebase new main")

    task = show(clone, "T3")

    assert (task.commit, task.message) == (clone.git("rev-parse", "HEAD"), None)
    assert diff(clone, "T3") == diff(origin, "T3")


def test_a_squashed_task_has_its_own_part_of_the_commit(origin, clone):
    clone.sh("git reset -q --soft start; git commit -qm All")

    assert diff(clone, "T1") == diff(origin, "T1")
    assert diff(clone, "T2").partition("\n")[0].endswith("same commit changed in shared.txt")
    assert "also has the work of" in show(clone, "T2").message
    assert (len(show(clone, "T1").flags), show(clone, "T2").flags) == (2, ())


def test_a_shallow_clone_has_the_envelopes_but_no_diff(origin, clone):
    clone.git("clone", "-q", "--depth=1", f"file://{origin.path}", "shallow")
    shallow = clone.at(clone.path / "shallow")

    task = show(shallow, "T1")

    assert (task.summary, task.commit) == ("Wrote T1.", None)
    assert show(shallow, "T3").commit == show(origin, "T3").commit
    assert "git fetch --unshallow" in task.message
    assert "git fetch --unshallow" in shallow.agentkit("diff", "T1", exits=1).error.message


def test_secrets_in_the_envelopes_and_the_commit_are_masked(clone):
    clone.write("T3.txt", f"# TODO: drop {KEY}\n")
    amend_result(clone, summary=f"Used {KEY}")

    task = show(clone, "T3")

    assert (task.summary, "altered" in task.message) == ("Used [masked]", True)
    assert KEY not in repr(task) + diff(clone, "T3")


@pytest.mark.parametrize(
    "damage",
    [
        {"summary": 5},
        {"summary": "\ud800", "token": [], "base": 1, "workerRun": {}, "usage": None},
        {"overflow": [{"list": "changes", "pointer": "../x", "total": 9, "kept": 2}]},
        {"agentkit": {"plan": "/etc/passwd"}},
        {"agentkit": {"plan": "a\0\n\ud800"}},
        {"agentkit": {"plan": "T3.txt"}},
        {"agentkit": {"testsChanged": {"edits": [{"path": "a", "change": "?"}], "total": 1}}},
    ],
)
def test_a_damaged_result_still_leads_to_the_commit(clone, damage):
    amend_result(clone, **damage)

    assert "were altered" in clone.plain("show", "T3").out
    assert "+T3" in diff(clone, "T3").partition("shared.txt")[0]


@pytest.mark.parametrize("attempt", ["d-0", "../../../x", "d-\0"])
def test_a_result_with_another_id_than_its_file_is_no_task(clone, attempt):
    amend_result(clone, dispatchId=attempt)

    with pytest.raises(api.UsageError, match="no task"):
        show(clone, "T3")


@pytest.mark.exhaustive
def test_the_latest_of_two_landings_is_shown_after_the_database_is_deleted(origin, clone):
    first = show(origin, "T1").dispatch
    second = (
        clone.worker("echo again >> T1.txt").agentkit("run", "T1", "--again").task("T1").dispatch
    )
    clone.kill_everything()
    clone.sh("rm -r .git/agentkit")

    task = show(clone, "T1")

    assert (task.dispatch, task.message) == (second, f"the task also landed as {first}")
    assert diff(clone, first) == diff(origin, "T1")


@pytest.mark.exhaustive
def test_a_prompt_has_all_of_its_changes_including_those_in_a_sidecar(repo, tmp_path_factory):
    repo.worker("for n in $(seq 900); do echo $n > a-file-with-quite-a-long-name-$n; done")
    (task,) = repo.agentkit("run", "--prompt", "Add files").json["tasks"]
    clone = repo.clone_into(tmp_path_factory.mktemp("clone").resolve())

    shown = show(clone, f"{repo.project().ledger.newest_run().slug}:{task['id']}")

    assert clone.has(f"{ENVELOPES}/{task['dispatch']}.changes.json")
    assert (shown.text, shown.plan, len(shown.changes)) == ("Add files", None, 900)
    assert "900 files changed" in diff(clone, task["id"], stat=True)
