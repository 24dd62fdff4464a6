"""Find commits, and tell who made them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.git import trees
from agentkit.git.repository import Repository

TASK_TRAILER = "Agentkit-Task"
DISPATCH_TRAILER = "Agentkit-Dispatch"
WORKER_NAME = "agentkit worker"
"""Followed by the dispatch's id, the committer name that identifies a worker's own commits."""


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    committer: str
    subject: str
    dispatches: tuple[str, ...]
    """The values of its dispatch trailers."""


def commits(repo: Repository, *selection: str) -> list[Commit]:
    """Return the commits that `git rev-list` selects, newest first."""
    trailers = f"%(trailers:key={DISPATCH_TRAILER},valueonly,separator=%x20)"
    log_format = f"--format=%H%n%P%n%cn%n%s%n{trailers}%x00"
    text = os.fsdecode(repo.git("rev-list", "--no-commit-header", log_format, *selection).out)
    found = []
    for record in text.split("\0\n")[:-1]:
        id_, parents, committer, subject, dispatches = record.split("\n", 4)
        found.append(
            Commit(id_, tuple(parents.split()), committer, subject, tuple(dispatches.split()))
        )
    return found


def commit_adding(repo: Repository, tip: str, *paths: str) -> Commit | None:
    """Return the latest commit that added one of these files."""
    options = ("-1", "--format=%H", "--diff-filter=A", "--no-renames", "--no-show-signature")
    found = repo.git("log", *options, "-s", tip, "--", *paths).text
    if not found:
        return None
    return commits(repo, "-1", found)[0]


def commits_deleting_in(repo: Repository, tip: str, folder: str) -> Iterator[Commit]:
    """Yield the commits that deleted a file in this folder, newest first."""
    options = ("--format=%H", "--diff-filter=D", "--no-renames", "--no-show-signature", "-s")
    git = repo.git.configured("log.follow=false")
    for commit in git("log", *options, tip, "--", folder).text.split():
        yield from commits(repo, "-1", commit)


def is_last_changed_by_a_task(repo: Repository, commit: str, path: str, pattern: str) -> bool:
    """Whether a task made the latest change to the lines of a file that match a pattern.

    The task's work may have landed, or may still be in a private commit.
    """
    log_format = f"--format=%cn <%ce>%n%(trailers:key={DISPATCH_TRAILER},valueonly)"
    search = ("-1", "--no-patch", "--no-show-signature", "--text", f"-G{pattern}", log_format)
    committer, _, dispatch = repo.git("log", *search, commit, "--", path).text.partition("\n")
    return committer == trees.OURSELVES or bool(dispatch.strip())
