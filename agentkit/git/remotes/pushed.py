"""Find the commits that a push is about to publish."""

from collections.abc import Iterable
from typing import NamedTuple

from agentkit.git.repository import Repository


class Update(NamedTuple):
    """The new and the old id of one pushed ref. An id is all zeros if the ref does not exist."""

    new: str
    old: str


def revisions(repo: Repository, remote: str, updates: Iterable[Update]) -> list[str]:
    """Return `rev-list` arguments that select what the remote lacks, or [] if it lacks nothing."""
    ends = "".join(f"{new}\n^{old}\n" for new, old in updates)
    options = ("--parents", "--ignore-missing", "--stdin", "--not", f"--remotes={remote}")
    rows = repo.git("rev-list", *options, stdin=ends.encode()).text.splitlines()
    commits = {row.split()[0] for row in rows}
    parents = {parent for row in rows for parent in row.split()[1:]}
    return [*sorted(commits - parents), *(f"^{known}" for known in sorted(parents - commits))]
