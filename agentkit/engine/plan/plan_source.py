"""Read the plan as it is now: from the checkout, or from the tracker that holds it."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from agentkit import plans
from agentkit.core.layout import GITHUB_PLAN
from agentkit.core.plan.task import Plan
from agentkit.git.repository import Repository
from agentkit.plans.plan_files import Edits
from agentkit.plans.read_write import is_beads_project, refuse_tag
from agentkit.plans.source import MAX_BYTES, MAX_TASKS

_FOLDER_DEPTH = 3
_BEADS_SECONDS, _GITHUB_SECONDS = 10, 120
"""How often a run asks a tracker again. No file shows that an issue has changed."""


def read(repo: Repository, path: str, tag: str | None) -> Plan:
    if path.startswith(GITHUB_PLAN):
        from agentkit.engine.plan import github_issues  # few plans need it

        refuse_tag(path, tag)
        return github_issues.read(repo, path.removeprefix(GITHUB_PLAN))
    return plans.read_plan(repo.checkout, path, tag=tag, env=repo.plain_git.env)


def is_in_tracker(repo: Repository, path: str) -> bool:
    """Whether the plan comes from a program, so that it is the same on every branch."""
    if path.startswith(GITHUB_PLAN):
        return True
    search_path = repo.plain_git.env.get("PATH", os.defpath)
    return is_beads_project(path) and shutil.which("bd", path=search_path) is not None


def digest(repo: Repository, path: str) -> str | None:
    """Return a text that changes when the plan must be read again, or None if there is no plan."""
    return digests_with(repo, path, [{}])[0]


def digests_with(repo: Repository, path: str, versions: Sequence[Edits]) -> list[str | None]:
    """Return the digest that the plan would have with each of these sets of edits.

    A folder is scanned once for all of them, so that they differ only by the edits.
    """
    if is_in_tracker(repo, path):
        period = _GITHUB_SECONDS if path.startswith(GITHUB_PLAN) else _BEADS_SECONDS
        return [str(time.time() // period)] * len(versions)
    file = repo.checkout / path
    try:
        if file.is_dir():
            files = dict(_files_below(os.path.normpath(file), _FOLDER_DEPTH))
            return [_folder_digest(repo.checkout, files, edits) for edits in versions]
        content = file.read_bytes()
    except OSError:
        return [None] * len(versions)
    return [_digest_of(edits.get(path) or content) for edits in versions]


def _digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _folder_digest(checkout: Path, files: Mapping[str, str], edits: Edits) -> str:
    digests = dict(files)
    for path, content in edits.items():
        file = os.path.normpath(checkout / path)
        digests.pop(file, None)
        if content is not None:
            digests[file] = _digest_of(content)
    return _digest_of(os.fsencode("\0".join(map("\0".join, sorted(digests.items())))))


def _files_below(folder: str, depth: int) -> Iterator[tuple[str, str]]:
    """Yield the path and the digest of each file in a folder and its subfolders."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                stat = entry.stat()
                yield entry.path, _file_digest(entry.path, stat.st_ctime_ns, stat.st_size)
            elif depth > 1 and entry.is_dir() and os.access(entry, os.R_OK | os.X_OK):
                yield from _files_below(entry.path, depth - 1)


@lru_cache(maxsize=2 * MAX_TASKS)
def _file_digest(path: str, changed_at: int, size: int) -> str:
    """Return a file's digest. It is read again only if its change time or its size differs."""
    if size > MAX_BYTES or not os.access(path, os.R_OK):
        return str(changed_at)
    return _digest_of(Path(path).read_bytes())
