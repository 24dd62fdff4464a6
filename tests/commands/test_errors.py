"""Bad input gets a clear error before any worker starts."""

import pytest

from agentkit import api
from tests.support.repo import Repo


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
    result = repo.plan("- [ ] T1 One").worker("touch x").agentkit(*words.split())

    assert (result.code, result.error.code) == (2, code)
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

    result = repo.agentkit("run", "--all")

    assert (result.code, result.error.code, repo.noted("started")) == (2, code, None)
    assert result.error.hint


def test_an_error_without_json_names_the_line_and_what_to_do(repo):
    result = repo.plan("- [ ] A.3 One", "- [ ] B.2 Two — depends-on: A.9").plain("tasks")

    assert result.out == ""
    assert result.err == (
        "error: PLAN.md:2: B.2 depends on A.9, which is not in the plan\nhint: did you mean A.3?\n"
    )


def test_limits_are_refused_by_name(repo):
    files = ", ".join(f"src/module_{n}.py" for n in range(1000))
    repo.plan(f"- [ ] T1 One — files: {files}").worker("touch x")

    assert repo.agentkit("run", "T1").error.code == "envelope-too-large"
    assert (
        repo.agentkit("run", "--prompt-file", "-", stdin="x" * 2_000_001).error.code
        == "brief-too-large"
    )


def test_every_command_has_an_example_in_its_help(tmp_path):
    import typer

    from agentkit.cli.main import _app

    def leaves(command):
        below = getattr(command, "commands", {}).values()
        return [command, *(leaf for child in below for leaf in leaves(child))]

    assert all(
        "Example: " in command.help for command in leaves(typer.main.get_command(_app(None)))
    )
    assert Repo(tmp_path).plain("--help").code == 0


def test_init_writes_settings_once_and_config_changes_them(repo):
    repo.commit({"Cargo.toml": ""})

    assert repo.agentkit("init").json["checks"] == ["cargo test"]
    assert repo.agentkit("config", "set", "run.jobs", "2").code == 0
    assert not repo.agentkit("init").json["created"]
    shown = repo.agentkit("config", "show").json["settings"]["run.jobs"]
    assert shown == {"value": 2, "source": ".agentkit.toml"}


def test_the_filters_work_outside_a_repository(tmp_path):
    outside = Repo(tmp_path)
    outside.env["MY_TOKEN"] = "very-private-words"
    document = '{"dispatchId": "d-0123456789ab", "summary": "very-private-words", "overflow": []}'

    assert outside.plain("mask", stdin="a very-private-words b").out == "a [masked] b"
    assert (
        outside.agentkit("envelope", "write", "--kind", "result", "--dir", ".", stdin=document).code
        == 0
    )
    assert outside.read("dispatch-envelopes/d-0123456789ab.result.json") == (
        '{"dispatchId":"d-0123456789ab","overflow":[],"summary":"[masked]"}'
    )


def test_python_callers_take_the_same_way(repo):
    project = api.Project(repo.plan("- [ ] T1 One").worker("touch x").path, repo.env)

    assert api.wait(project, api.start(project, api.RunRequest(all=True)).run).ok
    assert all(getattr(api, name) for name in api.__all__)
