"""The ignored files that `.worktreeinclude` selects for a slot."""

import pytest

from agentkit.git.repository import Repository
from agentkit.hosts.slots import worktree_include


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_worktreeinclude_selects_files_that_match_and_are_ignored(repo, newline):
    lines = ["\ufeff.env*", "# note", "", "!.env.prod ", "conf/", "*.pem", "/top", "bad\\", "plain"]
    repo.commit({".gitignore": ".env*\nconf\nprivate/\nnode_modules\ntop\nother\n"})
    repo.write(".env.tracked", "").sh("git add -f .env.tracked")
    repo.write(".worktreeinclude", newline.join(lines))
    wanted = {".env", "apps/api/.env", "conf/a/b [1].json", "private/deep/a.pem", "top"}
    for name in (
        *wanted,
        ".env.prod",
        "private/b",
        "node_modules/a/.env",
        "a/top",
        "plain",
        "other",
    ):
        repo.write(name, "")

    assert set(worktree_include.files(Repository.find(repo.path, repo.env))) == wanted
