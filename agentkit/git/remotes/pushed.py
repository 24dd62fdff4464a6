"""The commits that a push is about to publish."""

from collections.abc import Iterable
from typing import NamedTuple

from agentkit.git.repository import Repository


class Update(NamedTuple):
    """One ref of the remote. A side that does not exist is all zeros."""

    new: str
    old: str


def revisions(repo: Repository, remote: str, updates: Iterable[Update]) -> list[str]:
    """Arguments for `rev-list` that select what the remote lacks; none if it has everything."""
    ends = "".join(f"{new}\n^{old}\n" for new, old in updates)
    options = ("--parents", "--ignore-missing", "--stdin", "--not", f"--remotes={remote}")
    rows = repo.git("rev-list", *options, stdin=ends.encode()).text.splitlines()
    commits = {row.split()[0] for row in rows}
    parents = {parent for row in rows for parent in row.split()[1:]}
    return [*sorted(commits - parents), *(f"^{known}" for known in sorted(parents - commits))]
