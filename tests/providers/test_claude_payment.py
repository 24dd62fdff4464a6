"""The real Claude Code pays with what the user's settings choose, and the run says so."""

import json

import pytest

from tests.providers.test_permissions import GREET, run
from tests.providers.test_permissions import repo as repo
from tests.support.real import model as model
from tests.support.subscriptions import KEY, save

pytestmark = pytest.mark.exhaustive

LOCAL = ".claude/settings.local.json"


def bedrock(repo, model):
    """Export keys for AWS. Return the settings that make the scripted model stand in for it."""
    repo.env |= {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": KEY}
    repo.env["AWS_EC2_METADATA_DISABLED"] = "true"
    urls = dict.fromkeys(("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL"), model.url)
    return {"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1"} | urls}


def note(repo):
    (said,) = repo.agentkit("run", "T1", "--provider=claude", "--dry-run").json["notes"]
    return said


@pytest.mark.parametrize("file", ["user", "local"])
def test_the_users_cloud_pays_when_isolating(repo, model, file):
    repo.user_settings(providers={"claude": {"isolate": True}}).commit({".gitignore": LOCAL})
    path = repo.path / LOCAL if file == "local" else repo.home / ".claude/settings.json"
    save(path, bedrock(repo, model))
    assert note(repo) == "claude: Amazon Bedrock pays"

    repo.agentkit("run", "T1", "--provider=claude", "--attempts=1", exits=(0, 1))

    assert model.credentials
    assert all(each.startswith("AWS4-HMAC-SHA256 Credential=MADEUP/") for each in model.credentials)


@pytest.mark.parametrize(
    ("isolate", "mode"), [(False, "worktree"), (True, "worktree"), (True, "direct")]
)
@pytest.mark.parametrize(
    "settings",
    [
        {"apiKeyHelper": f"echo {KEY}"},
        {"env": {"ANTHROPIC_API_KEY": KEY}},
        {"env": {"ANTHROPIC_AUTH_TOKEN": KEY}},
    ],
)
def test_the_key_in_the_users_settings_pays_and_not_a_stray_one(
    repo, model, settings, isolate, mode
):
    repo.user_settings(providers={"claude": {"isolate": isolate}})
    save(repo.home / ".claude/settings.json", settings)
    assert note(repo) == f"claude: the key that {repo.home}/.claude/settings.json sets pays"

    run(repo, model, "claude", GREET, flags=[f"--mode={mode}"])

    assert model.credentials == {KEY}


@pytest.mark.parametrize("file", [".claude/settings.json", LOCAL, "linked/settings.local.json"])
def test_a_cloud_that_the_repository_chose_needs_env_pass(repo, model, file):
    repo.commit({file: json.dumps(bedrock(repo, model))})
    if file.startswith("linked"):
        (repo.path / ".claude").symlink_to("linked")

    assert "withholds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY" in note(repo)
    assert "env.pass" in note(repo)
    repo.user_settings(env={"pass": ["AWS_*"]})
    assert note(repo) == "claude: Amazon Bedrock pays"
