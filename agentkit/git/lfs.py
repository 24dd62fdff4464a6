"""Git LFS: check that it is installed, and read the content behind its pointers."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from agentkit.core.changes import Hunk
from agentkit.core.errors import UsageError
from agentkit.core.layout import ENVELOPES
from agentkit.files import locked, rewrite
from agentkit.git.repository import Repository

_LFS_ATTRIBUTE = r"^[^#]*[[:space:]]filter=lfs"
_OBJECT_ID = re.compile(rb"oid sha256:([0-9a-f]{64})")
_MAX_POINTER_LINES = 12
_PART_SIZE = 1 << 20


def require_program(repo: Repository, tip: str) -> None:
    """Raise `UsageError` if the repository uses LFS, but git-lfs is not installed.

    Without it, a slot would hold pointers instead of files, and large files would land in git
    itself.
    """
    if shutil.which("git-lfs", path=repo.git.env.get("PATH")) or not _is_used(repo, tip):
        return
    if repo.git("lfs", "version", ok=None).code:  # git also looks in a folder of its own
        hint = "install git-lfs, and run `git lfs install`"
        raise UsageError("no-git-lfs", "this repository needs git-lfs, which is not on PATH", hint)


def _is_used(repo: Repository, tip: str) -> bool:
    """Whether a .gitattributes file names LFS. Subfolders count only if LFS is in git's config."""
    if any(key.startswith("filter.lfs.") for key in repo.config):
        files = ":(glob)**/.gitattributes"
    elif (repo.checkout / ".gitattributes").exists():
        files = ".gitattributes"
    else:
        return False
    git = repo.git.with_globs()
    return not git("grep", "-qE", _LFS_ATTRIBUTE, tip, "--", files, ok=None).code


def exempt_envelopes(repo: Repository) -> None:
    """Exempt the envelopes from all filters, through `info/attributes`.

    Envelopes are committed unfiltered, so under an LFS rule for `*.json` each would look modified.
    """
    if not any(key.startswith("filter.") for key in repo.config):
        return
    file = repo.common / "info" / "attributes"
    line = f"/{ENVELOPES}/** -filter".encode()
    with locked(repo.state / "locks" / "exclude"):
        present = file.read_bytes().splitlines() if file.exists() else []
        if line not in present:
            file.parent.mkdir(exist_ok=True)
            rewrite(file, b"\n".join([*present, line, b""]))


def storage(repo: Repository) -> Path:
    """Return the folder in which git-lfs keeps the repository's files."""
    return repo.common / (repo.config.get("lfs.storage") or "lfs")


def import_objects(repo: Repository, other_storage: Path) -> None:
    """Copy the files that only another LFS storage folder has into the repository's."""
    for file in other_storage.glob("objects/*/*/*"):
        target = storage(repo) / file.relative_to(other_storage)
        if file.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            unfinished = target.with_suffix(f".{os.urandom(4).hex()}.tmp")
            shutil.copy(file, unfinished)
            unfinished.replace(target)


def content_hunks(repo: Repository, hunk: Hunk) -> Iterator[Hunk]:
    """If a hunk changes an LFS pointer, yield the old content as removed and the new as added."""
    if hunk.line > _MAX_POINTER_LINES:
        return
    for line, lines in _read_in_parts(_object_file(repo, hunk.removed)):
        yield Hunk(hunk.path, line, lines, ())
    for line, lines in _read_in_parts(_object_file(repo, hunk.added)):
        yield Hunk(hunk.path, line, (), lines)


def _object_file(repo: Repository, lines: tuple[bytes, ...]) -> Path | None:
    """Return the local file with the content that a pointer's lines name, if it exists."""
    for line in lines[:_MAX_POINTER_LINES]:
        if match := _OBJECT_ID.fullmatch(line):
            name = match[1].decode()
            file = storage(repo) / "objects" / name[:2] / name[2:4] / name
            return file if file.is_file() else None
    return None


def _read_in_parts(file: Path | None) -> Iterator[tuple[int, tuple[bytes, ...]]]:
    """Yield a file's lines in parts of bounded size, each with the number of its first line."""
    if file is None:
        return
    number = 1
    with file.open("rb") as content:
        while part := content.read(_PART_SIZE) + content.readline(_PART_SIZE):
            yield number, tuple(part.removesuffix(b"\n").split(b"\n"))
            number += part.count(b"\n")
