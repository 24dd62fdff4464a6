"""A folder for slots outside the checkout, under the user's state folder.

Node's tools search a project's subfolders for tests and its parent folders for packages, so slots
inside such a checkout get in their way. The repository records which folder is its own, and the
folder records its repository. So every process finds the same one, whatever its environment.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.files import locked, nearest_existing, private_folder, write_atomically
from agentkit.git.repository import Repository

NO_PLACE = (
    "there is no writable state folder outside the checkout, "
    "so task worktrees are inside the checkout, where Node tools will pick up their files"
)
NO_PLACE_FIX = "set XDG_STATE_HOME, or run: agentkit config set worktree.root ../worktrees"

_NODE_FILES = ("package.json", ".prettier", "prettier.config.", "biome.json")
_RECORD = "agentkit/outside-pool"
"""In the repository's git dir: the folder's path."""


class OutsidePool(NamedTuple):
    """One repository's folder under the user's state folder."""

    folder: Path

    @property
    def root(self) -> Path:
        """The parent of the slots."""
        return self.folder / "dispatch-worktrees"

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.folder / "lock")

    def owner(self) -> Path | None:
        """Return the git dir of the repository that last used it, or None if it is not a pool."""
        return _read_path(self.folder / "repository")

    def is_abandoned(self) -> bool:
        """Whether its repository was deleted or moved."""
        owner = self.owner()
        return owner is not None and _read_path(owner / _RECORD) != self.folder

    def first_number(self) -> int:
        """Return the lowest slot number. Lower ones were used for slots inside the checkout."""
        with suppress(OSError, ValueError):
            return int(json.loads((self.folder / "first-number").read_bytes()))
        return 1

    def idle_mark(self, name: str) -> Path:
        """Return the file that marks a slot as idle. Its time is when the work was saved.

        It lets `gc` tell what is safe to remove, even after the repository has gone.
        """
        return self.folder / f"{name}.idle"


def is_wanted(repo: Repository) -> bool:
    """Whether the checkout's top folder shows that Node's tools are run on it."""
    tops = [top for top in {repo.home, repo.checkout} if top.is_dir()]
    return any(name.startswith(_NODE_FILES) for top in tops for name in os.listdir(top))


def find(repo: Repository) -> OutsidePool | None:
    """Return the repository's pool, if any. A moved repository keeps it; a copy does not."""
    folder = _read_path(repo.common / _RECORD)
    if folder is None:
        return None
    pool = OutsidePool(folder)
    if pool.owner() == repo.common or pool.is_abandoned():
        return pool
    return None


def take(repo: Repository) -> OutsidePool | None:
    """Return the repository's pool if it is writable, and record the repository as its owner."""
    pool = find(repo)
    if pool is None or not os.access(pool.folder, os.W_OK):
        return None
    if pool.owner() != repo.common:
        with pool.lock():
            write_atomically(pool.folder / "repository", bytes(repo.common))
    return pool


def create(repo: Repository, first_number: int) -> OutsidePool | None:
    """Create a pool for the repository. Return None if no state folder is usable."""
    for parent in usable_parents(repo):
        # Not a hash of the path: another repository may be cloned to where this one once was.
        folder = parent / f"{repo.home.name[:100]}-{os.urandom(4).hex()}"
        with suppress(OSError):
            private_folder(folder)
            write_atomically(folder / "first-number", b"%d" % first_number)
            write_atomically(repo.common / _RECORD, bytes(folder), sync=True)
            write_atomically(folder / "repository", bytes(repo.common), sync=True)
            return OutsidePool(folder)
    return None


def usable_parents(repo: Repository) -> Iterator[Path]:
    """Yield the folders in which a pool can be created, best first."""
    for parent in state_folders(repo.git.env):
        existing = nearest_existing(parent)
        is_inside = parent.is_relative_to(repo.home) or parent.is_relative_to(repo.checkout)
        if not is_inside and existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
            yield parent


def will_be_created(repo: Repository) -> bool:
    """Whether the next claim of a slot will create a pool."""
    return is_wanted(repo) and find(repo) is None and any(usable_parents(repo))


def lacks_state_folder(repo: Repository) -> bool:
    """Whether slots should be outside the checkout, but cannot be."""
    return is_wanted(repo) and find(repo) is None and not any(usable_parents(repo))


def abandoned(repo: Repository) -> list[OutsidePool]:
    """Return the user's pools whose repositories are gone, except this repository's own."""
    own = find(repo)
    found = []
    for parent in state_folders(repo.git.env):
        for folder in sorted(parent.glob("*")):
            pool = OutsidePool(folder)
            if not folder.is_symlink() and pool != own and pool.is_abandoned():
                found.append(pool)
    return found


def state_folders(env: Mapping[str, str]) -> list[Path]:
    """Return agentkit's possible state folders. As XDG specifies, relative paths are ignored."""
    places = (env.get("XDG_STATE_HOME", ""), os.path.join(env.get("HOME", ""), ".local/state"))
    real = (os.path.realpath(f"{place}/agentkit") for place in places if os.path.isabs(place))
    return list(map(Path, dict.fromkeys(real)))


def _read_path(file: Path) -> Path | None:
    try:
        return Path(os.fsdecode(file.read_bytes()))
    except OSError:
        return None
