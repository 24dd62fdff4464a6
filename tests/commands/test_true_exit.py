"""Exit 0 is true: work is judged by the present settings, and what has landed is on the target."""

import pytest

WRITES = 'echo "$T" >> "$T.txt"'
slow = pytest.mark.exhaustive


@pytest.mark.sampled(2)
@pytest.mark.parametrize("where", ["settings", "task"])
def test_land_uses_a_check_that_was_added_since(repo, where):
    repo.plan("- [ ] T1 One").worker(WRITES).agentkit("run", "--all", "--no-land")
    if where == "settings":
        repo.settings(run={"checks": ["false"]})
    else:
        repo.write("PLAN.md", "- [ ] T1 One — check: false\n")

    landed = repo.agentkit("land", "T1", exits=1)

    assert (landed.task("T1").failure, repo.subjects()) == ("check", [])
    assert where == "task" or "run.checks" in landed.json["warnings"][-1]


@slow
def test_the_runs_own_flags_still_win(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).agentkit(
        "run", "--all", "--no-land", "--check", "true"
    )

    repo.settings(run={"checks": ["false"]}).agentkit("land", "T1")


def test_resume_uses_a_corrected_setup(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).settings(worktree={"setup": "false"})
    assert repo.agentkit("run", "--all", exits=1).json["state"] == "paused"

    assert repo.settings(worktree={"setup": "true"}).agentkit("resume").states == {"T1": "landed"}


@pytest.mark.parametrize("command", ["answer", pytest.param("send", marks=slow)])
@slow
def test_a_live_run_takes_the_present_settings_with_a_message(repo, command):
    stop = {"answer": '"ask", "questions": ["Which?"]', "send": '"blocked", "blocked_reason": "No"'}
    report = f'{{"summary": "Stuck.", "decision": {stop[command]}}}'
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(
        f"{WRITES}; case $T:$BRIEF in T1:*Proceed*) ;; T1:*) report '{report}';; "
        "T2:*) note working; await go;; esac"
    )
    repo.agentkit("run", "--all", "--detach", "--attempts", "1")
    repo.await_note("working")
    repo.settings(run={"checks": ["test $AGENTKIT_TASK != T1"]})

    repo.agentkit(command, "T1", "Proceed.")
    repo.note("go")

    assert repo.agentkit("wait", exits=1).states == {"T1": "failed", "T2": "landed"}


@slow
def test_another_branchs_settings_do_not_judge_held_work(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).settings(run={"checks": ["test ! -e $NOTES/red"]})
    repo.sh("git add -f .agentkit.toml; git commit -qm Settings")
    repo.agentkit("run", "--all", "--no-land")
    repo.sh("git switch -qc other; git rm -q .agentkit.toml; git commit -qm None")
    repo.note("red")

    assert repo.agentkit("land", "T1", exits=1).task("T1").failure == "check"


def test_a_landed_task_that_is_reset_away_is_named_and_holds_back_its_dependents(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three — depends-on: T1, T2")
    repo.worker(f"{WRITES}; [ $T != T2 ] || {{ note working; await go; }}")
    command = repo.spawn("run", "--all")
    repo.await_note("working")
    commit = repo.git("rev-parse", "HEAD")
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.note("go")

    run = repo.finish(command)

    assert (run.code, run.states) == (1, {"T1": "cancelled", "T2": "landed", "T3": "skipped"})
    assert (run.task("T1").reason, commit[:12] in run.task("T1").message) == ("dropped", True)
    assert set(repo.agentkit("resume", "T1").states.values()) == {"landed"}


@slow
def test_a_rewritten_commit_has_still_landed_and_a_reverted_one_has_not(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).agentkit("run", "--all")
    landed = repo.git("rev-parse", "HEAD")

    for amend in ("git commit --amend -m New", "git rm -r .agentkit; git commit --amend -C HEAD"):
        repo.sh(f"git reset -q --hard {landed}; {amend}")
        repo.agentkit("wait")

    repo.sh(f"git reset -q --hard {landed}; git revert --no-edit HEAD")
    waited = repo.agentkit("wait", exits=1)
    assert waited.task("T1").reason == "reverted"


@slow
def test_a_tick_that_a_reset_has_left_behind_is_named(repo):
    repo.write("PLAN.md", "- [ ] T1 One\n").worker(WRITES).agentkit("run", "--all")
    repo.git("reset", "-q", "--hard", "HEAD~")

    repo.agentkit("wait", exits=1)
    assert (
        "T1 is ticked in the plan, but the task's commit"
        in repo.agentkit("run", "--all").json["warnings"][-1]
    )
    assert repo.agentkit("resume", "T1").states == {"T1": "landed"}


def test_land_from_another_worktree_uses_the_settings_of_the_runs_checkout(repo):
    repo.plan("- [ ] T1 One").worker(WRITES).settings(run={"checks": ["test ! -e $NOTES/red"]})
    repo.agentkit("run", "--all", "--no-land")
    repo.git("worktree", "add", "-q", "../linked", "-b", "other")
    repo.note("red")

    assert (
        repo.at(repo.base / "linked").agentkit("land", "T1", exits=1).task("T1").failure == "check"
    )
