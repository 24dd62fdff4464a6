"""Read the plan as it is now: from the checkout, or from the tracker that holds it."""

import hashlib
import os
import shutil
import time
from pathlib import Path

from agentkit import plans
from agentkit.core.layout import GITHUB_PLAN
from agentkit.core.plan.task import Plan
from agentkit.git.repository import Repository
from agentkit.plans.read_write import is_beads_project, refuse_tag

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
    if is_in_tracker(repo, path):
        period = _GITHUB_SECONDS if path.startswith(GITHUB_PLAN) else _BEADS_SECONDS
        return str(time.time() // period)
    file = repo.checkout / path
    try:
        return digest_of(_folder_stamps(file) if file.is_dir() else file.read_bytes())
    except OSError:
        return None


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _folder_stamps(folder: Path) -> bytes:
    files = sorted(file for pattern in ("*.*", "*/*.*", "*/*/*.*") for file in folder.glob(pattern))
    stats = [(file, file.lstat()) for file in files]
    return repr([(file.name, stat.st_mtime_ns, stat.st_size) for file, stat in stats]).encode()
