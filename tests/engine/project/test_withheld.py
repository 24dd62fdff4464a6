"""A failure names the secret variable that the command lacked, and the setting that passes it."""

import pytest

from agentkit.engine.project.withheld import find_withheld

NPMRC = "//registry.example.com/:_authToken=${NPM_TOKEN}\n"
FIX = "agentkit config set --user env.pass NPM_TOKEN --add"


@pytest.mark.parametrize(
    ("output", "variable", "is_named"),
    [
        ("npm error code E401", "NPM_TOKEN", True),
        ("KeyError: 'STRIPE_SECRET_KEY'", "STRIPE_SECRET_KEY", True),
        ("HTTP status client error (401 Unauthorized)", "UV_INDEX_CORP_PASSWORD", True),
        ("error: no token found for `corp`", "CARGO_REGISTRIES_CORP_TOKEN", True),
        ("Invalid authentication (as an anonymous user)", "YARN_NPM_AUTH_TOKEN", True),
        ("assert 401 == 402", "NPM_TOKEN", False),
        ("npm error code E401", "DEPLOY_TOKEN", False),
        ("ANTHROPIC_API_KEY is not set", "ANTHROPIC_API_KEY", False),  # no check can get it
    ],
)
def test_a_variable_is_named_only_with_evidence(tmp_path, output, variable, is_named):
    (tmp_path / ".npmrc").write_text(NPMRC)

    found = find_withheld(output, tmp_path, {"HOME": str(tmp_path), variable: "x"}, {})

    assert bool(found and variable in found.what) == is_named


@pytest.mark.exhaustive
def test_a_failed_setup_names_the_variable(repo):
    repo.commit({".npmrc": NPMRC})
    repo.commit({"install": 'test -n "$NPM_TOKEN"'})
    repo.env["NPM_TOKEN"] = "made-up-for-the-registry"
    repo.plan("- [ ] T1 One").worker("touch a").settings(worktree={"setup": "sh install"})

    assert FIX in repo.agentkit("doctor", "--checks", exits=1).out
    assert FIX in repo.agentkit("run", "T1", exits=1).out

    repo.user_settings(env={"pass": ["NPM_TOKEN"]})
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}


@pytest.mark.exhaustive
def test_a_failed_check_names_the_variable_and_keeps_its_attempts(repo):
    repo.env["NPM_TOKEN"] = "made-up-for-the-registry"
    repo.plan("- [ ] T1 One").worker("echo $AGENTKIT_ATTEMPT > a")
    check = 'test ! -e a || test -n "$NPM_TOKEN"'

    task = repo.agentkit("run", "T1", "--check", check, "--attempts=2", exits=1).task("T1")

    assert (task.failure, task.attempts, FIX in task.hint) == ("check", 2, True)


@pytest.mark.exhaustive
def test_a_failed_worker_names_the_variable(repo):
    repo.commit({".npmrc": NPMRC})
    repo.env["NPM_TOKEN"] = "made-up-for-the-registry"
    repo.plan("- [ ] T1 One").worker("echo npm error code E403; exit 1")

    assert FIX in repo.agentkit("run", "T1", exits=1).task("T1").hint
