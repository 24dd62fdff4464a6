"""Gates and checks: what keeps work from landing."""

import pytest

from tests.support.repo import KEY


def outcome(repo, script, *flags, files="src/", exits=0):
    repo.plan(f"- [ ] T1 One — files: {files}").worker(f"mkdir -p src; {script}")
    return repo.agentkit("run", "T1", "--attempts", "1", *flags, exits=exits).task("T1")


@pytest.mark.parametrize(
    ("gates", "script", "said"),
    [
        ({"scope": "enforce"}, "mv README.md src/", "outside the task's files: README.md"),
        ({}, "touch .agentkit.toml; git add -f .agentkit.toml", "forbidden"),
        ({"min_lines": 3}, "echo a > src/a", "only 1 line changed"),
        ({}, "printf 'a\\n<<<<<<< ours\\n' > src/a", "conflict markers in src/a:2"),
    ],
)
def test_the_gates_see_renames_forced_files_lines_and_markers(repo, gates, script, said):
    task = outcome(repo.settings(gates=gates), script, exits=1)

    assert (task.state, task.failure) == ("failed", "gate")
    assert said in task.message


def test_changes_outside_the_files_land_and_are_listed(repo):
    task = outcome(repo, "touch src/a; mv README.md src/; echo x > 'ü \"q\".txt'")

    assert task.state == "landed"
    assert task.undeclared == repo.envelope(task, "result")["undeclared"]
    assert task.undeclared == ["README.md", 'ü "q".txt']


def test_a_workers_edits_to_the_plan_and_to_envelopes_are_dropped(repo):
    folder = ".agentkit/dispatch-envelopes"
    script = f"echo hacked > PLAN.md; mkdir {folder}; touch src/a {folder}/x"

    assert outcome(repo, script).state == "landed"
    assert repo.read("PLAN.md") == "- [x] T1 One — files: src/\n"
    assert not repo.has(".agentkit/dispatch-envelopes/x")


@pytest.mark.parametrize(
    "script",
    [
        f"echo '* -diff' > .gitattributes; echo {KEY} > src/a",
        f"printf '\\0\\1 {KEY}' > src/blob.bin",
        f"touch src/{KEY}",
        f"printf '++ {KEY}\\n' > src/a",
    ],
)
def test_a_secret_cannot_hide(repo, script):
    task = outcome(repo, script, exits=1)

    assert task.failure == "secret"
    assert KEY not in str(task)


@pytest.mark.parametrize(
    ("secrets", "script"),
    [
        ({"allow": ["^ghp_Zq7.*"]}, f"echo {KEY} > src/a"),
        ({"allow_paths": ["src/fixtures/"]}, f"mkdir src/fixtures; echo {KEY} > src/fixtures/a"),
    ],
)
def test_an_allowed_secret_lands(repo, secrets, script):
    assert outcome(repo.settings(secrets=secrets), script).state == "landed"


def test_a_secret_that_was_there_already_may_move(repo):
    repo.commit({"old.txt": f"{KEY}\n"})

    assert outcome(repo, "mv old.txt src/new.txt").state == "landed"


def test_a_check_that_changes_a_tracked_file_fails(repo):
    task = outcome(repo, "touch src/a", "--check", "echo formatted >> README.md", exits=1)

    assert (task.failure, "changed tracked files: README.md" in task.message) == ("check", True)


def test_what_a_check_leaves_behind_does_not_land(repo):
    assert outcome(repo, "touch src/a", "--check", "touch coverage.xml").state == "landed"
    assert not repo.has("coverage.xml")


def test_a_check_does_not_see_an_ignored_file_that_the_worker_made(repo):
    repo.commit({".gitignore": "built\n"})

    assert (
        outcome(repo, "touch src/a built", "--check", "test -f built", exits=1).failure == "check"
    )


def test_a_tasks_own_check_is_added_to_the_runs(repo):
    task = outcome(
        repo, "touch src/a", "--check", "true", files="src/; check: test -f src/b", exits=1
    )

    assert "test -f src/b" in task.message


def test_checks_run_on_the_merged_tree(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(
        "touch $T.txt; note $T; await T1; await T2"
    )

    run = repo.agentkit(
        "run", "--all", "--attempts", "1", "--check", "test $(ls T?.txt | wc -l) -le 1", exits=1
    )

    assert sorted(run.states.values()) == ["failed", "landed"]
