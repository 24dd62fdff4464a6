"""Read a plan from a commit instead of the working tree."""

import tempfile
from pathlib import Path, PurePosixPath

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan
from agentkit.git import trees
from agentkit.git.path_history import is_folder
from agentkit.git.repository import Repository


def read(repo: Repository, commit: str, path: str, tag: str | None) -> Plan | None:
    """The plan as this commit has it, or None if it has none. An invalid plan raises."""
    object_id = repo.objects.resolve(f"{commit}:{path}")
    if object_id is None:
        return None
    if not is_folder(repo, commit, path):
        return plans.parse_plan(path, _content(repo, object_id), tag)
    with tempfile.TemporaryDirectory() as root:
        _copy_folder(repo, commit, path, Path(root))
        return plans.read_plan(Path(root), path, tag=tag)


def read_if_valid(repo: Repository, commit: str, path: str, tag: str | None) -> Plan | None:
    """Like `read`, but an invalid plan gives None too."""
    try:
        return read(repo, commit, path, tag)
    except UsageError:
        return None


def _copy_folder(repo: Repository, commit: str, path: str, root: Path) -> None:
    """Write what a Trellis plan is read from. Of its documents, only the names matter."""
    is_one_task = trees.read_file(repo, commit, f"{path}/task.json") is not None
    folder = str(PurePosixPath(path).parent) if is_one_task else path  # children are siblings
    for name, entry in trees.entries(repo, commit, folder).items():
        if ".." in name.split("/") or not name.endswith((".json", ".jsonl", ".md")):
            continue
        content = b"" if name.endswith(".md") else _content(repo, entry.id)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def _content(repo: Repository, blob: str) -> bytes:
    decrypted = repo.crypt.plaintext(blob) if repo.crypt.keys else None
    return decrypted[1] if decrypted else repo.objects.read(blob)
