"""A git that is too old is refused before anything is written."""

import pytest

from agentkit import api
from agentkit.git.remotes.bundles import open_cache
from tests.support.mcp import connected
from tests.support.scripts import WRITE


def with_git(repo, version):
    repo.wrap_git(f'[ "$1" != version ] || {{ echo "git version {version}"; exit; }}')


@pytest.mark.parametrize("command", ["run --all", "init", "doctor", "hooks install", "demo ../new"])
def test_a_command_names_the_old_git_and_writes_nothing(repo, command):
    repo.plan("- [ ] T1 One").worker(WRITE)
    with_git(repo, "2.34.1")
    before = set(repo.base.rglob("*"))

    error = repo.agentkit(*command.split(), exits=2).error

    assert error.code == "old-git"
    assert error.message == "git 2.34.1 is too old: agentkit needs git 2.39 or newer"
    assert set(repo.base.rglob("*")) == before


def test_mask_does_not_go_on_without_the_repositorys_secrets(repo):
    with_git(repo, "2.38.5")

    assert repo.plain("mask", stdin="text", exits=2).out == ""


@pytest.mark.parametrize("version", ["2.39.0", "2.39.3 (Apple Git-146)", "2.100.0", "3.0", "x"])
def test_a_recent_or_unknown_version_is_accepted(repo, version):
    with_git(repo, version)

    assert repo.project().repo.checkout == repo.path


def test_the_api_raises_the_same_error(repo):
    with_git(repo, "2.9.5")

    with pytest.raises(api.AgentkitError, match=r"git 2\.9\.5 is too old"):
        repo.project()


def test_a_cluster_host_creates_no_cache(repo):
    with_git(repo, "2.25.1")

    with pytest.raises(api.AgentkitError, match="too old"):
        open_cache(repo.base / "cache", repo.env, like="0" * 40)
    assert not repo.has("../cache")


@pytest.mark.exhaustive
def test_the_mcp_server_starts_and_its_tools_name_the_old_git(repo):
    with_git(repo, "2.34.1")

    with connected(repo.path, repo.env) as session:
        assert "git 2.34.1 is too old" in str(session.refusal("cleanup_runtime"))
