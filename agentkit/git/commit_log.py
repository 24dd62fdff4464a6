"""Read any number of commits with a fixed number of git processes.

Only plumbing commands are used, so the user's settings for `git log` and `git diff` have no effect.
pygit2 is several times slower at this, and cannot open every repository.
"""

import os
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from agentkit.core.changes import Change, Hunk
from agentkit.core.errors import UsageError
from agentkit.git import diffs
from agentkit.git.command import failure
from agentkit.git.repository import Repository

_LOG_OPTIONS = ("--no-commit-header", "--encoding=UTF-8", "--format=%H %P%n%s%n%B%x00")
_DIFF_EACH = ("diff-tree", "--stdin", "-r")
_RAW_OPTIONS = (
    "-z",
    "--raw",
    "--root",
    "-c",
    "--no-abbrev",
    "--no-renames",
    "--ignore-submodules=none",
)
_READ_SIZE = 1 << 20


class LoggedCommit(NamedTuple):
    """A commit with the files that it changed."""

    id: str
    parents: list[str]
    subject: str
    message: str
    changes: list[Change]
    """Renames are not detected. A merge lists only the files that differ from every parent."""
    before: dict[str, str]
    """The object id that each changed path had in the first parent."""


def read_range(repo: Repository, revisions: Sequence[str]) -> Iterator[LoggedCommit]:
    """Return the commits that `git rev-list` selects for these revisions, newest first."""
    hint = "give commits or ranges, such as HEAD or origin/main..HEAD"
    for revision in revisions:
        if revision.startswith("-") or "\0" in revision:
            raise UsageError("unknown-revision", f"{revision!r} is not a revision", hint)
    reply = repo.git("rev-list", *_LOG_OPTIONS, *revisions, "--", ok=None)
    if reply.code:
        if not any(sign in reply.error for sign in ("revision", "bad object", "upstream")):
            raise failure("rev-list", reply)
        if shallow_commits(repo):
            hint = "this clone is shallow; run `git fetch --unshallow` to get the full history"
        raise UsageError("unknown-revision", reply.error.rpartition("fatal: ")[2], hint)
    return _with_changes(repo, reply.out)


def read_commits(repo: Repository, commits: Sequence[str]) -> Iterator[LoggedCommit]:
    """Return exactly these commits, in this order."""
    reply = repo.git(
        "rev-list", *_LOG_OPTIONS, "--no-walk=unsorted", "--stdin", stdin=_one_per_line(commits)
    )
    return _with_changes(repo, reply.out)


def shallow_commits(repo: Repository) -> set[str]:
    """Return the commits whose parents a shallow clone lacks."""
    file = repo.common / "shallow"
    return set(file.read_text().split()) if file.is_file() else set()


def read_hunks(repo: Repository, commits: Sequence[str], without: str) -> Iterator[Iterator[Hunk]]:
    """Yield each commit's hunks, except those below the folder `without`.

    A commit's hunks can be read only until the next commit's are requested.
    """
    if not commits:
        return
    options = (*_DIFF_EACH, "--no-commit-id", *diffs.DIFF_OPTIONS)
    # `diff-tree --stdin` echoes any line that is not an object id.
    requests = b"".join(f"{commit}\n".encode() + diffs.END_OF_DIFF for commit in commits)
    git = repo.git.with_globs()
    with git.output(*options, "--", f":(exclude,literal){without}", stdin=requests) as output:
        for _ in commits:
            _, hunks = diffs.read_diff(output)
            yield hunks
            for _ in hunks:  # skip what the caller did not read
                pass


def _with_changes(repo: Repository, listing: bytes) -> Iterator[LoggedCommit]:
    """Parse the output of `rev-list`, and add each commit's changes from one `diff-tree`."""
    records = listing.decode(errors="replace").split("\0\n")[:-1]
    if not records:
        return
    ids = [record[: record.index(" ")] for record in records]
    with repo.git.output(
        *_DIFF_EACH, "--always", *_RAW_OPTIONS, stdin=_one_per_line(ids)
    ) as output:
        fields = _read_fields(output)
        next(fields)  # the first commit's id
        for record in records:
            head, subject, message = record.split("\n", 2)
            commit, *parents = head.split()
            yield LoggedCommit(commit, parents, subject, message, *_read_changes(fields))


def _read_changes(fields: Iterator[str]) -> tuple[list[Change], dict[str, str]]:
    """Read one commit's `changes` and `before`, consuming the next commit's id.

    Each summary has a colon, a mode and an object id per parent, then the new mode, id and status.
    """
    changes, before = [], {}
    for summary in fields:
        if not summary.startswith(":"):
            break
        parts, path = summary.split(" "), next(fields)
        parent_count = len(parts) // 2
        changes.append(Change(path, parts[-1][0], None, parts[parent_count - 1], parts[-2]))
        before[path] = parts[parent_count]
    return changes, before


def _read_fields(output: IO[bytes]) -> Iterator[str]:
    """Yield the NUL-terminated fields of a file."""
    rest = b""
    while chunk := output.read(_READ_SIZE):
        complete, end, rest = (rest + chunk).rpartition(b"\0")
        if end:
            yield from os.fsdecode(complete).split("\0")


def _one_per_line(commits: Sequence[str]) -> bytes:
    return "".join(f"{commit}\n" for commit in commits).encode()
