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
    """Return the plan at `path` in a commit, or None if there is none. Raise if it is invalid."""
    object_id = repo.objects.resolve(f"{commit}:{path}")
    if object_id is None:
        return None
    if not is_folder(repo, commit, path):
        return plans.parse_plan(path, read_blob(repo, object_id), tag)
    with tempfile.TemporaryDirectory() as root:
        _copy_folder(repo, commit, path, Path(root))
        return plans.read_plan(Path(root), path, tag=tag)


def read_if_valid(repo: Repository, commit: str, path: str, tag: str | None) -> Plan | None:
    """Like `read`, but return None for an invalid plan too."""
    try:
        return read(repo, commit, path, tag)
    except UsageError:
        return None


def _copy_folder(repo: Repository, commit: str, path: str, root: Path) -> None:
    """Write a committed Trellis plan under `root`. Markdown files stay empty: only names count."""
    is_one_task = trees.read_file(repo, commit, f"{path}/task.json") is not None
    # A task's children are in folders beside its own.
    folder = str(PurePosixPath(path).parent) if is_one_task else path
    for name, entry in trees.entries(repo, commit, folder).items():
        if ".." in name.split("/") or not name.endswith((".json", ".jsonl", ".md")):
            continue
        content = b"" if name.endswith(".md") else read_blob(repo, entry.id)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def read_blob(repo: Repository, blob: str) -> bytes:
    """Return a blob's content, decrypted if git-crypt has encrypted it."""
    if repo.crypt.keys:
        decrypted = repo.crypt.plaintext(blob)
        if decrypted:
            return decrypted[1]
    return repo.objects.read(blob)
