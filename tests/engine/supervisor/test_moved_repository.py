"""A repository that is moved in mid-run, or whose path has unusual characters."""

import pytest

from tests.support.model_server import shell, wait
from tests.support.real import AGENTS, reports
from tests.support.real import model as model
from tests.support.repo import AGENTKIT, KEY, is_running, open_names, until
from tests.support.scripts import await_note, for_tasks

ONE = "- [ ] T1 One"
WAITS = "echo turn >> out; note working; await go"


def move(repo):
    """To another depth, so that no relative path out of it stays valid."""
    (repo.base / "deeper").mkdir()
    return repo.at(repo.path.rename(repo.base / "deeper/moved"))


@pytest.mark.exhaustive
def test_a_run_and_its_command_follow_the_repository(repo):
    running = repo.plan(ONE).worker(WAITS).spawn("run", "T1", "--check", "git status")
    repo.await_note("working")
    # A run that looks for its worker just after the move stops it, and repeats the turn.
    supervisor = repo.status().json["supervisor_pid"]
    until(lambda: "output-bell" in open_names(supervisor))

    moved = move(repo)
    repo.note("go")

    run = repo.finish(running)
    assert (run.code, run.states, run.json["warnings"]) == (0, {"T1": "landed"}, [])
    assert (moved.read("out"), repo.path.exists()) == ("turn\n", False)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("victim", "on_tip"),
    [("worker", False), ("check", False), ("setup", False), ("check", True), ("setup", True)],
)
def test_what_fails_because_of_the_move_spends_no_attempt(repo, victim, on_tip):
    step = f"echo >> $NOTES/working; {await_note('go')}; git status"
    if not on_tip:
        step = for_tasks(step)
    steps = dict.fromkeys(("worker", "check", "setup"), "true") | {victim: step}
    repo.plan(ONE).worker(f"echo x > out; {steps['worker']}")
    repo.settings(worktree={"setup": f"touch unkept; {steps['setup']}"})
    repo.agentkit("run", "T1", "--detach", "--attempts", "1", "--check", steps["check"])
    repo.await_note("working")

    moved = move(repo)
    repo.note("go")

    assert moved.agentkit("wait").states == {"T1": "landed"}
    assert not repo.path.exists()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("slots", ["root", "inside", "state folder"])
@pytest.mark.exhaustive
def test_after_a_crash_and_a_move_the_work_is_continued_wherever_the_slots_are(repo, slots):
    repo.plan(ONE).worker(WAITS).settings(run={"checks": ["git status"]})
    if slots == "root":
        repo.settings(worktree={"root": "../slots"})
    if slots == "state folder":
        repo.commit({"package.json": "{}"})
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("working")
    repo.kill_everything()

    moved = move(repo)
    repo.note("go")

    assert moved.agentkit("resume").states == {"T1": "landed"}
    assert moved.read("out") == "turn\nturn\n"


@pytest.mark.exhaustive
def test_a_worker_that_outlives_its_supervisor_and_a_move_keeps_its_deletions(repo):
    repo.plan(ONE).worker(f"rm README.md; {WAITS}")
    supervisor = repo.agentkit("run", "T1", "--detach").json["supervisor_pid"]
    repo.await_note("working")
    repo.sh(f"kill -9 {supervisor}")
    until(lambda: not is_running(supervisor))

    moved = move(repo)
    repo.note("go")

    assert moved.agentkit("resume").states == {"T1": "landed"}
    assert (moved.has("README.md"), repo.noted("started")) == (False, "T1\n")


@pytest.mark.exhaustive
def test_a_command_that_cannot_follow_the_move_says_what_to_do(repo):
    running = repo.plan(ONE).worker(WAITS).spawn("run", "T1")
    repo.await_note("working")

    repo.sh("cp -a . ../copy; rm -rf $PWD")

    assert repo.finish(running).error.code == "repository-moved"
    repo.kill_everything()
    repo.note("go")
    copy = repo.at(repo.base / "copy")
    assert copy.agentkit("resume").states == {"T1": "landed"}
    assert copy.read("out") == "turn\nturn\n"


@pytest.mark.exhaustive
def test_a_cancel_in_a_copy_leaves_the_originals_worker_and_its_temporary_files(repo):
    repo.plan(ONE).worker('echo kept > "$TMPDIR/a"; note working; await go; cp "$TMPDIR/a" out')
    repo.agentkit("run", "T1", "--detach", "--attempts", "1")
    repo.await_note("working")
    repo.sh("cp -a . ../copy")

    assert repo.at(repo.base / "copy").agentkit("cancel").states == {"T1": "cancelled"}
    repo.note("go")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert (repo.read("out"), repo.noted("started")) == ("kept\n", "T1\n")


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_gets_a_new_turn_in_the_new_place(repo, model, agent):
    held = wait()
    model.script("Greet", shell("echo hi > first"), held, shell("pwd > second"), reports("Done."))
    repo.plan("- [ ] T1 Greet")
    running = repo.spawn("run", "T1", "--provider", agent, "--attempts", "1")
    assert held.reached.wait(90)

    moved = move(repo)

    assert repo.finish(running).states == {"T1": "landed"}
    assert (moved.read("first"), repo.path.exists()) == ("hi\n", False)
    assert moved.read("second").startswith(str(moved.path))


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", ["a\nb '\"$x `y` *[z]\\\t:%s;é\n", "\udcff", "cr\r", "-space "])
def test_a_path_with_odd_characters_works(repo, name):
    odd = repo.at(repo.base / name).init().plan(ONE).worker("git status && echo x > out")
    odd.write(".git/hooks/pre-commit", "#!/bin/sh\n! git diff --cached --quiet")
    odd.sh("chmod +x .git/hooks/pre-commit")

    assert odd.agentkit("run", "T1", "--check", "git status").states == {"T1": "landed"}
    assert odd.run(AGENTKIT, "hooks", "install", "--git").code == 0
    odd.commit({"harmless": "x"}).write("token", KEY).git("add", "token")
    assert "secret" in odd.run("git", "commit", "-m", "Token").err
