"""What differs between two trees, as paths and as lines."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, TYPE_CHECKING

from agentkit.core.changes import Change, Hunk
from agentkit.git import listings
from agentkit.git.objects import Objects

if TYPE_CHECKING:  # the commit hook reads diffs without it, and starts 5 ms sooner
    from agentkit.git.repository import Repository

# No attribute or setting may hide content: a file marked binary can hold a secret too.
PATCH = (
    "-p",
    "-U0",
    "--text",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--ignore-submodules=none",
    "--diff-algorithm=myers",
)
_PART_SIZE = 1 << 20
_FEW = 200
"""Fewer changes than this are listed sooner than a git starts."""


def changes(repo: "Repository", old: str, new: str, *, renames: bool = True) -> tuple[Change, ...]:
    sides = (repo.objects.tree_of(old), repo.objects.tree_of(new))
    found = tuple(map(_change, islice(listings.differences(repo.objects, *sides), _FEW)))
    statuses = {change.status for change in found}
    may_be_moved = renames and "A" in statuses and len(statuses) > 1
    if len(found) < _FEW and not may_be_moved:
        return found
    detect = "-C" if renames else "--no-renames"
    options = ("-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none", detect)
    return tuple(read_changes(repo.git("diff-tree", *options, old, new).fields))


def _change(difference: listings.Difference) -> Change:
    name, was, now = difference
    path = os.fsdecode(name)
    if now is None:
        assert was is not None
        return Change(path, "D", None, "000000", "00" * len(was[1]))
    status = "A" if was is None else "M" if was[0][:2] == now[0][:2] else "T"
    return Change(path, status, None, now[0].decode(), now[1].hex())


def read_changes(fields: Iterable[str]) -> Iterator[Change]:
    rest = iter(fields)
    for about in rest:
        _, mode, _, blob, status = about.split(" ")
        source = next(rest) if status[0] in "RC" else None
        yield Change(next(rest), status[0], source, mode, blob)


def hunks(repo: "Repository", old: str, new: str) -> Iterator[Hunk]:
    with repo.git.output("diff-tree", "-r", *PATCH, old, new) as patch:
        yield from read_hunks(patch)


def reader(objects: Objects, changes: Iterable[Change]) -> Callable[[str], bytes]:
    """A function that gives the new content of a changed file, and nothing for a deleted one."""
    blobs = {change.path: change.blob for change in changes if change.mode.startswith("100")}
    return lambda path: objects.read(blobs[path]) if path in blobs else b""


def read_hunks(patch: IO[bytes]) -> Iterator[Hunk]:
    path = ""
    for line in patch:
        if line.startswith((b"--- ", b"+++ ")) and line[4:] != b"/dev/null\n":
            path = _path(line[4:].rstrip(b"\t\n"))
        elif line.startswith(b"@@ "):
            _, old, new, *_ = line.split(b" ", 3)
            yield from _body(patch, path, _span(old)[1], *_span(new))


def _body(patch: IO[bytes], path: str, removals: int, first: int, additions: int) -> Iterator[Hunk]:
    left = removals + additions
    while left:
        removed: list[bytes] = []
        added: list[bytes] = []
        size = 0
        while left and size < _PART_SIZE:
            line = patch.readline()
            if not line.startswith(b"\\"):
                (added if line.startswith(b"+") else removed).append(line[1:-1])
                size += len(line)
                left -= 1
        yield Hunk(path, first, tuple(removed), tuple(added))
        first += len(added)


def _span(text: bytes) -> tuple[int, int]:
    start, _, count = text[1:].partition(b",")
    return int(start), int(count or 1)


def _path(text: bytes) -> str:
    if text.startswith(b'"'):
        text = codecs.decode(text[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(text[2:])


def patch(repo: "Repository", old: str, new: str, form: str, *, without: Iterable[str]) -> str:
    """A diff for people to read. `form` is an option such as `-p` or `--stat`."""
    git = repo.git.configured("core.quotePath=false").with_env(GIT_LITERAL_PATHSPECS="0")
    left_out = [f":(exclude,literal){path}" for path in without]
    return git("diff-tree", "-r", "-M", form, old, new, "--", *left_out).out.decode(
        errors="replace"
    )
