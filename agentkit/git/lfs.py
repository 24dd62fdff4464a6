"""Git LFS: whether it can work here, and the content that its pointers stand for."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from agentkit.core.changes import Hunk
from agentkit.core.errors import UsageError
from agentkit.core.layout import ENVELOPES
from agentkit.files import locked, rewrite
from agentkit.git.repository import Repository

_ATTRIBUTE = r"^[^#]*[[:space:]]filter=lfs"
_OBJECT_ID = re.compile(rb"oid sha256:([0-9a-f]{64})")
_POINTER_LINES = 12
_PART_SIZE = 1 << 20


def require_program(repo: Repository, tip: str) -> None:
    """Without it, a slot has pointers for files, and large files land as they are."""
    if shutil.which("git-lfs", path=repo.git.env.get("PATH")) or not _is_used(repo, tip):
        return
    if repo.git("lfs", "version", ok=None).code:  # git also looks in a folder of its own
        hint = "install git-lfs, and run `git lfs install`"
        raise UsageError("no-git-lfs", "this repository needs git-lfs, which is not on PATH", hint)


def _is_used(repo: Repository, tip: str) -> bool:
    """The whole tree is searched only for a user who has set LFS up at some time."""
    if any(key.startswith("filter.lfs.") for key in repo.config):
        files = ":(glob)**/.gitattributes"
    elif (repo.checkout / ".gitattributes").exists():
        files = ".gitattributes"
    else:
        return False
    git = repo.git.with_globs()
    return not git("grep", "-qE", _ATTRIBUTE, tip, "--", files, ok=None).code


def spare_envelopes(repo: Repository) -> None:
    """They are committed as they are. Under a rule for `*.json`, each would look modified."""
    if not any(key.startswith("filter.") for key in repo.config):
        return
    file, line = repo.common / "info" / "attributes", f"/{ENVELOPES}/** -filter".encode()
    with locked(repo.state / "locks" / "exclude"):
        present = file.read_bytes().splitlines() if file.exists() else []
        if line not in present:
            file.parent.mkdir(exist_ok=True)
            rewrite(file, b"\n".join([*present, line, b""]))


def behind(repo: Repository, hunk: Hunk) -> Iterator[Hunk]:
    """For a change to a pointer: all of the old content as removed, and the new as added."""
    if hunk.line > _POINTER_LINES:
        return
    for line, lines in _parts(_stored(repo, hunk.removed)):
        yield Hunk(hunk.path, line, lines, ())
    for line, lines in _parts(_stored(repo, hunk.added)):
        yield Hunk(hunk.path, line, (), lines)


def _stored(repo: Repository, lines: tuple[bytes, ...]) -> Path | None:
    for match in filter(None, map(_OBJECT_ID.fullmatch, lines[:_POINTER_LINES])):
        name, store = match[1].decode(), repo.common / repo.config.get("lfs.storage", "lfs")
        file = store / "objects" / name[:2] / name[2:4] / name
        return file if file.is_file() else None
    return None


def _parts(file: Path | None) -> Iterator[tuple[int, tuple[bytes, ...]]]:
    """Lines in batches of bounded size, each with the number of its first."""
    if file is None:
        return
    number = 1
    with file.open("rb") as content:
        while part := content.read(_PART_SIZE) + content.readline(_PART_SIZE):
            yield number, tuple(part.removesuffix(b"\n").split(b"\n"))
            number += part.count(b"\n")
