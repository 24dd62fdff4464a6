"""Compare two trees, as changed paths or as changed lines."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, TYPE_CHECKING

from agentkit.core.changes import Change, Diffstat, Hunk
from agentkit.git import listings
from agentkit.git.command import GitError
from agentkit.git.objects import Objects

if TYPE_CHECKING:  # the commit hook starts 5 ms sooner without this import
    from agentkit.git.repository import Repository

DIFF_OPTIONS = (
    "-z",
    "--raw",
    "--no-abbrev",
    "-p",
    "-U0",
    "--text",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--ignore-submodules=none",
    "--submodule=short",
    "--diff-algorithm=myers",
)
"""The options whose output `read_diff` reads.

They let no attribute or setting hide content, because a file marked binary can hold a secret too.
"""
END_OF_DIFF = b"end\n"
"""A line that separates several diffs in one stream. No line of a diff looks like it."""

_HUNK_PART_SIZE = 1 << 20
_MAX_CHANGES_IN_PROCESS = 200
"""Listing fewer changes than this in Python is faster than starting git."""


def changes(repo: "Repository", old: str, new: str, *, renames: bool = True) -> tuple[Change, ...]:
    """Return the files that differ between two trees or commits. `renames` also finds copies."""
    objects = repo.objects
    differences = listings.differences(objects, objects.tree_of(old), objects.tree_of(new))
    found = tuple(map(_to_change, islice(differences, _MAX_CHANGES_IN_PROCESS)))
    statuses = {change.status for change in found}
    may_have_renames = renames and "A" in statuses and len(statuses) > 1
    if len(found) < _MAX_CHANGES_IN_PROCESS and not may_have_renames:
        return found
    detect = "-C" if renames else "--no-renames"
    options = ("-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none", detect)
    return tuple(read_changes(repo.git("diff-tree", *options, old, new).fields))


def changes_at(repo: "Repository", old: str, new: str, paths: Iterable[str]) -> Iterator[Change]:
    """Yield those of these files that differ between two trees or commits."""
    objects = repo.objects
    old_tree, new_tree = objects.tree_of(old), objects.tree_of(new)
    for name in map(os.fsencode, paths):
        before = listings.file_at(objects, old_tree, name)
        after = listings.file_at(objects, new_tree, name)
        if before != after:
            yield _to_change((name, before, after))


def hunks(repo: "Repository", old: str, new: str) -> Iterator[Hunk]:
    """Yield the lines that differ between two trees or commits, in binary files too."""
    with repo.git.output("diff-tree", "-r", *DIFF_OPTIONS, old, new) as output:
        _, found = read_diff(output)
        yield from found


def patch(repo: "Repository", old: str, new: str, form: str, *, without: Iterable[str]) -> str:
    """Return a diff for people to read. `form` is an option such as `-p` or `--stat`."""
    git = repo.git.configured("core.quotePath=false").with_globs()
    excluded = [f":(exclude,literal){path}" for path in without]
    reply = git("diff-tree", "-r", "-M", form, old, new, "--", *excluded)
    return reply.out.decode(errors="replace")


def diffstat(repo: "Repository", old: str, new: str) -> Diffstat:
    lines = repo.git("diff-tree", "-r", "-M", "--numstat", old, new).out.splitlines()
    counts = [line.split(b"\t")[:2] for line in lines]
    added = sum(int(count) for count, _ in counts if count.isdigit())
    removed = sum(int(count) for _, count in counts if count.isdigit())
    return Diffstat(len(counts), added, removed)


def content_reader(objects: Objects, changes: Iterable[Change]) -> Callable[[str], bytes]:
    """Return a function that reads a changed file's new content, or b"" for a deleted file."""
    blobs = {change.path: change.blob for change in changes if change.mode.startswith("100")}
    return lambda path: objects.read(blobs[path]) if path in blobs else b""


def read_changes(fields: Iterable[str]) -> Iterator[Change]:
    """Parse the fields that git prints with `-z --raw`."""
    rest = iter(fields)
    for summary in rest:
        _, mode, _, blob, status = summary.split(" ")
        source = next(rest) if status[0] in "RC" else None
        yield Change(next(rest), status[0], source, mode, blob)


def read_diff(output: IO[bytes]) -> tuple[list[Change], Iterator[Hunk]]:
    """Parse what git prints with `DIFF_OPTIONS`: a list of files, an empty field and a patch.

    The hunks are read lazily, up to `END_OF_DIFF` or the end of the file. pygit2's parser is not
    used: it rejects NUL bytes, new empty files and SHA-256 ids, and drops a space at the end of a
    file name.
    """
    found = list(read_changes(_read_raw_fields(output)))
    return found, _read_patch(output, found)


def _to_change(difference: listings.Difference) -> Change:
    name, old, new = difference
    path = os.fsdecode(name)
    if new is None:
        assert old is not None
        return Change(path, "D", None, "000000", "00" * len(old[1]))
    mode, blob = new
    if old is None:
        status = "A"
    elif old[0][:2] == mode[:2]:  # the first two digits of a mode are the file's type
        status = "M"
    else:
        status = "T"
    return Change(path, status, None, mode.decode(), blob.hex())


def _read_raw_fields(output: IO[bytes]) -> list[str]:
    """Read a diff's list of files, and leave `output` at the start of its patch."""
    start = output.tell()
    data = output.read(4096)
    if not data.startswith(b":"):
        output.seek(start)
        return []
    while b"\0\0" not in data:
        more = output.read(len(data))
        if not more:
            raise _malformed()
        data += more
    fields = data.partition(b"\0\0")[0]
    output.seek(start + len(fields) + 2)
    return os.fsdecode(fields).split("\0")


def _read_patch(output: IO[bytes], changes: Sequence[Change]) -> Iterator[Hunk]:
    """Yield a patch's hunks. Its sections are in the order of `changes`, which names them exactly.

    The paths in the patch itself are not used, because git quotes them.
    """
    paths = _section_paths(changes)
    path = ""
    for line in output:
        if line == END_OF_DIFF:
            break
        if line.startswith(b"diff --git "):
            path = next(paths, "")
            if not path:
                raise _malformed()
        elif line.startswith(b"@@ "):
            yield from _read_hunk(output, path, line)
    if next(paths, None):
        raise _malformed()


def _section_paths(changes: Iterable[Change]) -> Iterator[str]:
    """Yield the path of each `diff --git` section in a patch."""
    for change in changes:
        if change.status == "T":  # a change of type is shown as a deletion and an addition
            yield change.path
        if change.status != "U":  # an unmerged file has no section
            yield change.path


def _read_hunk(output: IO[bytes], path: str, header: bytes) -> Iterator[Hunk]:
    """Yield the hunk that follows an `@@` header, in parts of bounded size."""
    _, old_range, new_range, _ = header.split(b" ", 3)
    _, removed_count = _parse_range(old_range)
    first_line, added_count = _parse_range(new_range)
    remaining = removed_count + added_count
    while remaining:
        removed: list[bytes] = []
        added: list[bytes] = []
        size = 0
        while remaining and size < _HUNK_PART_SIZE:
            line = output.readline()
            if line.startswith(b"+"):
                added.append(line[1:-1])
            elif line.startswith(b"\\"):  # "\ No newline at end of file"
                continue
            else:
                removed.append(line[1:-1])
            size += len(line)
            remaining -= 1
        yield Hunk(path, first_line, tuple(removed), tuple(added))
        first_line += len(added)


def _parse_range(text: bytes) -> tuple[int, int]:
    """Return the first line and the line count of a range such as `+12,3` or `-7`."""
    start, _, count = text[1:].partition(b",")
    return int(start), int(count or 1)


def _malformed() -> GitError:
    return GitError("git-failed", "git printed a patch that does not match its list of files")
