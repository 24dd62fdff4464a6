"""Bad input gets a clear error before any worker starts."""

import pytest


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("run", "usage"),
        ("run T1 --all", "usage"),
        ("run --all --jbos 2", "usage"),
        ("run --all -j 0", "usage"),
        ("run --all --from HEAD", "usage"),
        ("run T11", "unknown-task"),
        ("run --all --timeout soon", "invalid-duration"),
        ("run --all --provider claud", "unknown-provider"),
        ("run --all --onto a..b", "invalid-branch"),
        ("run --all --onto new --from nowhere", "unknown-revision"),
        ("run --all --plan missing.md", "no-plan"),
        ("run --prompt-file missing.txt", "unreadable-prompt"),
        ("run --prompt=", "empty-prompt"),
        ("show T1", "unknown-task"),
        ("land", "usage"),
        ("frobnicate", "usage"),
    ],
)
@pytest.mark.sampled(6)
def test_wrong_usage_is_exit_2_and_changes_nothing(repo, words, code):
    result = repo.plan("- [ ] T1 One").worker("touch x").agentkit(*words.split(), exits=2)

    assert result.error.code == code
    assert not repo.has(".git/agentkit")


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("state", "code"),
    [
        ("git update-ref -d refs/heads/main", "no-commit"),
        ("git switch -q --detach", "detached-head"),
        ("git config --unset user.name", "no-identity"),
        ("git config --unset user.email", "no-identity"),
        ("rm -rf .git", "not-a-repository"),
        ("rm .agentkit.toml", "no-provider"),
        ("echo '[rnu]' >> .agentkit.toml", "unknown-setting"),
    ],
)
def test_a_repository_that_is_not_ready_says_how_to_mend_it(repo, state, code):
    repo.plan("- [ ] T1 One").worker("touch x").sh(state)

    result = repo.agentkit("run", "--all", exits=2)

    assert (result.error.code, repo.noted("started")) == (code, None)
    assert result.error.hint


def test_an_error_without_json_names_the_line_and_what_to_do(repo):
    result = repo.plan("- [ ] A.3 One", "- [ ] B.2 Two — depends-on: A.9").plain("tasks", exits=2)

    assert result.out == ""
    assert result.err == (
        "error: PLAN.md:2: B.2 depends on A.9, which is not in the plan\nhint: did you mean A.3?\n"
    )


def test_limits_are_refused_by_name(repo):
    files = ", ".join(f"src/module_{n}.py" for n in range(1000))
    repo.plan(f"- [ ] T1 One — files: {files}").worker("touch x")

    assert repo.agentkit("run", "T1", exits=2).error.code == "envelope-too-large"
    assert (
        repo.agentkit("run", "--prompt-file", "-", stdin="x" * 2_000_001, exits=2).error.code
        == "brief-too-large"
    )
