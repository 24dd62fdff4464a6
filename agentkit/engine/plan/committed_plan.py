"""Read a plan from a commit instead of the working tree."""

import os

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan
from agentkit.git import listings, trees
from agentkit.git.objects import Listing
from agentkit.git.repository import Repository
from agentkit.plans.plan_files import PlanFiles


class CommittedFiles(PlanFiles):
    """The files of a commit or a tree."""

    def __init__(self, repo: Repository, commit: str) -> None:
        super().__init__()
        self._repo = repo
        self._tree = trees.tree_of(repo, commit)

    def _list(self, folder: str) -> list[str]:
        return list(map(os.fsdecode, self._listing(folder)))

    def is_folder(self, path: str) -> bool:
        return bool(self._listing(path))

    def _load(self, path: str) -> bytes | None:
        item = listings.file_at(self._repo.objects, self._tree, os.fsencode(path))
        is_regular_file = item is not None and item[0].startswith(b"100")
        return read_blob(self._repo, item[1].hex()) if item and is_regular_file else None

    def _listing(self, folder: str) -> Listing:
        return listings.folder_at(self._repo.objects, self._tree, os.fsencode(folder))


def read(repo: Repository, commit: str, path: str, tag: str | None) -> Plan | None:
    """Return the plan at `path` in a commit, or None if there is none. Raise if it is invalid."""
    if repo.objects.resolve(f"{commit}:{path}") is None:
        return None
    return plans.read_from(CommittedFiles(repo, commit), path, tag)


def read_if_valid(repo: Repository, commit: str, path: str, tag: str | None) -> Plan | None:
    """Like `read`, but return None for an invalid plan too."""
    try:
        return read(repo, commit, path, tag)
    except UsageError:
        return None


def read_blob(repo: Repository, blob: str) -> bytes:
    """Return a blob's content, decrypted if git-crypt has encrypted it."""
    if repo.crypt.keys:
        decrypted = repo.crypt.plaintext(blob)
        if decrypted:
            return decrypted[1]
    return repo.objects.read(blob)
