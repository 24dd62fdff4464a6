"""`agentkit revert`."""

import json

import pytest

from tests.support.repo import KEY, needs, until

WRITE = 'echo "$AGENTKIT_DISPATCH" >"$T.txt"'
EACH_TIME = 'echo x >"$AGENTKIT_DISPATCH.txt"'


def is_done(repo):
    return repo.agentkit("tasks").json["tasks"][0]["done"]


@pytest.fixture
def landed(repo):
    repo.plan("- [ ] T1 One — check: test -e T1.txt").worker(WRITE).agentkit("run", "T1")
    return repo


def test_a_revert_that_fails_the_present_checks_changes_nothing(landed):
    repo = landed.settings(run={"checks": ["cat T1.txt"]})
    tip = repo.git("rev-parse", "HEAD")

    error = repo.agentkit("revert", "T1", exits=1).error

    assert (error.code, "No such file" in error.message) == ("check-failed", True)
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (tip, "")
    assert repo.agentkit("review", "--revert", "T1", exits=1).error.code == "check-failed"
    assert repo.agentkit("revert", "T1", "--no-check").json["checks"] == []
    assert (repo.has("T1.txt"), repo.read("PLAN.md")[:5]) == (False, "- [ ]")


@pytest.mark.exhaustive
def test_the_tree_that_was_checked_is_committed_even_in_a_fresh_clone(landed):
    repo = landed.at(landed.base / "clone")
    repo.sh(f"git clone -q {landed.path} .; git config user.name A; git config user.email a@b.c")
    # The first run of the check commits in the checkout, as a user might.
    race = f"if mkdir $NOTES/once; then cd {repo.path}; :>u; git add u; git commit -qm u; fi"
    check = f'test -e ready -a -z "$GH_TOKEN" && git rev-parse HEAD: >$NOTES/tree && {race}'
    repo.settings(run={"checks": [check]}, worktree={"setup": "touch ready"})
    repo.unconfined().env["GH_TOKEN"] = KEY

    assert repo.agentkit("revert", "T1").json["checks"] == [check]
    assert repo.noted("tree").strip() == repo.git("rev-parse", "HEAD:")
    assert (repo.has("u"), repo.has("T1.txt"), repo.git("status", "-s")) == (True, False, "")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("settings", "code"),
    [
        pytest.param({}, "check-failed", marks=needs("make")),
        ({"run": {"checks": ["echo more >>README.md"]}}, "check-failed"),
        ({"run": {"checks": ["true"]}, "worktree": {"setup": "false"}}, "setup-failed"),
    ],
)
def test_a_redo_is_refused_by_detected_checks_rewrites_and_setup(landed, settings, code):
    repo = landed.commit({"Makefile": "test:\n\ttest -e T1.txt\n"}).settings(**settings)

    assert repo.agentkit("review", "--redo", "T1", "--note", "Again", exits=1).error.code == code
    assert repo.agentkit("status").states == {"T1": "landed"}
    assert repo.agentkit("review", "--revert", "T1", "--no-check").json["commit"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("stop", ["-INT", "-KILL"])
def test_a_revert_that_is_stopped_during_its_checks_leaves_nothing_behind(landed, stop):
    repo = landed.settings(run={"checks": [": >$NOTES/checking; sleep 100"]})
    process = repo.spawn("revert", "T1")
    repo.await_note("checking")
    repo.run("kill", stop, str(process.pid))
    repo.finish(process)

    assert repo.agentkit("gc").json["saved"] == []
    until(lambda: not repo.processes())
    slots = (repo.path / ".git/agentkit/slots").glob("*.json")
    assert [json.loads(slot.read_text())["holder"] for slot in slots] == [None]
    assert is_done(repo)


def test_a_task_is_done_until_its_last_landing_is_reverted(repo):
    repo.plan("- [ ] T1 One").worker(EACH_TIME)
    first = repo.agentkit("run", "T1").task("T1").dispatch
    second = repo.agentkit("run", "T1", "--again").task("T1").dispatch

    assert f"still done, because it also landed as {first}" in repo.plain("revert", "T1").out
    assert (repo.has(f"{first}.txt"), repo.has(f"{second}.txt")) == (True, False)
    assert (repo.read("PLAN.md"), repo.agentkit("status").states) == (
        "- [x] T1 One\n",
        {"T1": "done"},
    )

    last = repo.agentkit("revert", "T1").json

    assert (last["done"], last["remaining"], is_done(repo)) == (False, [], False)
    assert repo.agentkit("status").states == {"T1": "cancelled"}


@pytest.mark.exhaustive
def test_the_earlier_of_two_landings_can_be_named(repo):
    repo.plan("- [ ] T1 One").worker(EACH_TIME)
    first = repo.agentkit("run", "T1").task("T1").dispatch
    second = repo.agentkit("run", "T1", "--again").task("T1").dispatch

    reverted = repo.agentkit("revert", first).json

    assert (reverted["done"], reverted["remaining"]) == (True, [second])
    assert (repo.read("PLAN.md"), repo.has(f"{first}.txt")) == ("- [x] T1 One\n", False)
    assert repo.agentkit("status").states == {"T1": "landed"}


@pytest.mark.exhaustive
def test_a_task_that_its_tracker_has_closed_is_not_called_open(repo):
    issue = '{"id": "a-1", "title": "One", "status": "%s"}\n'
    repo.commit({".beads/issues.jsonl": issue % "open"}).worker(WRITE).agentkit("run", "--all")
    repo.commit({".beads/issues.jsonl": issue % "closed"})

    assert "still marks the task as done" in repo.plain("revert", "a-1").out
