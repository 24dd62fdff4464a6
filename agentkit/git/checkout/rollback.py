"""Undo what a fast-forward did to a checkout before it failed or was killed."""

import difflib
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from agentkit.core.changes import Change
from agentkit.files import is_disk_full, rewrite
from agentkit.git import conversions, diffs
from agentkit.git.command import Git, disk_full, failure, nul_terminated
from agentkit.git.repository import Repository

Stamps = Mapping[str, str | None]
"""For each path, a text that changes whenever the file does, or None if there is no file."""

_FOLDER = "folder"
_DISK_BLOCK = 512


def stamps_of(checkout: Path, changes: Iterable[Change]) -> Stamps:
    """Return the stamps of the files that a fast-forward will write, and of their folders."""
    paths = {change.path for change in changes}
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}
    return {path: _stamp(checkout / path) for path in paths | folders}


def restore_files(
    repo: Repository, git: Git, parent: str, commit: str, before: Stamps, plan: str | None
) -> None:
    """Undo what git wrote on its way from `parent` to `commit`. Safe to repeat.

    A file is restored only if it has changed since `before`, and holds nothing except what git
    writes. If the user has edited the `plan` since, only the commit's tick is removed from it.
    """
    head = git("rev-parse", "HEAD").text
    committed = {change.path for change in diffs.changes(repo, parent, head, renames=False)}
    changed = [
        change
        for change in diffs.changes(repo, parent, commit, renames=False)
        if change.path not in committed
        and _stamp(git.cwd / change.path) != before.get(change.path, "unknown")
    ]
    written = [change.path for change in changed if _is_written_by_git(git, change, parent, commit)]
    for path in {change.path for change in changed} - set(written):
        # If git wrote nothing, a tick is the user's own.
        if written and plan and PurePosixPath(path).is_relative_to(plan):
            _remove_tick(git, path, parent, commit)
    # Deleting comes first. It works on a full disk, and makes room for the old files.
    for path in written:
        if _is_file_or_link(git.cwd / path):
            (git.cwd / path).unlink()
    for path in sorted((path for path in before if before[path] != _FOLDER), reverse=True):
        with suppress(OSError):  # only a folder that is new and empty
            (git.cwd / path).rmdir()
    if written:
        _unstage(git, (set(written) & _staged_against(git, head)) - _staged_against(git, commit))
        _restore_from_index(git, written)


def catch_up_index(repo: Repository, git: Git, parent: str) -> None:
    """Update the index entries that are still as in `parent`, although HEAD and the files moved.

    The user's next commit would otherwise revert the move.
    """
    head = git("rev-parse", "HEAD").text
    moved = diffs.changes(repo, parent, head, renames=False)
    if not moved:
        return
    current = _staged_against(git, parent)
    stale = {
        change.path
        for change in moved
        if change.path not in current
        and os.path.lexists(git.cwd / change.path) == (change.status != "D")
        and _is_written_by_git(git, change, parent, head)
    }
    _unstage(git, stale)


def _restore_from_index(git: Git, paths: list[str]) -> None:
    """Check out those of the paths that the index has and the worktree lacks."""
    deleted = set(git("ls-files", "-z", "--deleted").fields)
    missing = [path for path in paths if path in deleted and _can_create(git.cwd, path)]
    reply = git("checkout-index", "-z", "--stdin", stdin=nul_terminated(missing), ok=None)
    if reply.code and is_disk_full(git.cwd):
        raise disk_full("checkout-index")
    if reply.code:
        raise failure("checkout-index", reply)


def _remove_tick(git: Git, path: str, parent: str, commit: str) -> None:
    """Restore the lines that the commit changed, where they are still as it wrote them."""
    file = git.cwd / path
    old = (_as_checked_out(git, parent, path) or b"").splitlines(keepends=True)
    new = (_as_checked_out(git, commit, path) or b"").splitlines(keepends=True)
    if len(old) != len(new) or not file.is_file():
        return
    edited = file.read_bytes().splitlines(keepends=True)
    lines = list(edited)
    for in_new, in_edited, size in difflib.SequenceMatcher(None, new, edited).get_matching_blocks():
        lines[in_edited : in_edited + size] = old[in_new : in_new + size]
    if lines != edited:
        rewrite(file, b"".join(lines))


def _staged_against(git: Git, commit: str) -> set[str]:
    """Return the paths at which the index differs from a commit."""
    return set(git("diff-index", "--cached", "--name-only", "-z", commit).fields)


def _unstage(git: Git, paths: set[str]) -> None:
    if paths:
        options = ("-q", "--pathspec-from-file=-", "--pathspec-file-nul")
        git("reset", *options, "HEAD", stdin=nul_terminated(sorted(paths)))


def _is_written_by_git(git: Git, change: Change, parent: str, commit: str) -> bool:
    """Whether a file is missing, is as `commit` has it, or was truncated while git wrote it."""
    file = git.cwd / change.path
    if not _is_file_or_link(file):
        return True
    if file.is_symlink():
        return git("hash-object", "--stdin", stdin=os.fsencode(file.readlink())).text == change.blob
    if conversions.has_bytes_of(file, change.blob):
        return True
    if not os.access(file, os.R_OK):
        return False
    content = file.read_bytes()
    new = _as_checked_out(git, commit, change.path)
    if new is not None and (content == new or _is_truncated(content, new)):
        return True
    old = _as_checked_out(
        git, parent, change.path
    )  # an earlier `restore_files` may have failed too
    return old is not None and _is_truncated(content, old)


def _as_checked_out(git: Git, commit: str, path: str) -> bytes | None:
    """Return a file of a commit as a checkout would write it, or None if that fails."""
    reply = git("cat-file", "--filters", f"{commit}:{path}", ok=None)
    return None if reply.code else reply.out


def _is_truncated(content: bytes, whole: bytes) -> bool:
    """Whether `content` looks like a failed write of `whole`.

    A person who shortens a file leaves complete lines. A failed write ends at a disk block.
    """
    is_start = len(content) < len(whole) and whole.startswith(content)
    return is_start and (len(content) % _DISK_BLOCK == 0 or not content.endswith(b"\n"))


def _is_file_or_link(file: Path) -> bool:
    """Whether a path is a file or a symlink, and none of its folders is a symlink."""
    is_direct = os.path.realpath(file.parent) == str(file.parent)
    return is_direct and (os.path.islink(file) or os.path.isfile(file))


def _can_create(checkout: Path, path: str) -> bool:
    """Whether a file can be created without replacing a file or a link on the way to it."""
    folders = PurePosixPath(path).parents[:-1]
    return not any(_is_file_or_link(checkout / folder) for folder in folders)


def _stamp(file: Path) -> str | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
