"""What a slot needs beyond its commit: copies of ignored files, and the inputs of `setup`."""

import glob
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from agentkit.core import ignored, layout
from agentkit.core.errors import AgentkitError
from agentkit.core.secrets import plaintext
from agentkit.core.secrets.known import secret_values_in_file
from agentkit.core.settings import WorktreeSettings
from agentkit.files import remove_tree
from agentkit.git.repository import Repository
from agentkit.hosts.slots import worktree_include

_LARGEST_SECRETS_FILE = 1 << 20


def matching_files(root: Path, patterns: Sequence[str]) -> Iterator[str]:
    """Yield the files that these names, folders and globs cover, relative to `root`."""
    for pattern in patterns:
        if os.path.lexists(root / pattern):
            names = [pattern]
        else:
            names = glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True)
        for name in sorted(map(os.path.normpath, names)):
            if name.split("/")[0] in (".git", layout.HOME):
                continue
            if (root / name).is_dir():
                below = (path for path in sorted((root / name).rglob("*")) if path.is_file())
                yield from (str(path.relative_to(root)) for path in below)
            elif (root / name).is_file():
                yield name


def copy_in(repo: Repository, slot: Path, patterns: Sequence[str]) -> tuple[str, ...]:
    """Copy the files of `patterns` and `.worktreeinclude` into a slot that was just reset.

    Returns their names. Tracked files are skipped.
    """
    copied, tracked = [], repo.tracked(patterns)
    for name in (*matching_files(repo.checkout, patterns), *worktree_include.files(repo)):
        copy = slot / name
        inside = Path(os.path.realpath(copy.parent)).is_relative_to(slot)
        if inside and name not in tracked and not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            # A program in node_modules/.bin works only as a link.
            shutil.copy2(repo.checkout / name, copy, follow_symlinks=not is_installed(name))
            copied.append(name)
    return tuple(copied)


def ensure_real_folder(slot: Path, relative: str) -> Path:
    """Return a real folder inside the slot, replacing any link or file that is in its way."""
    folder = slot
    for part in relative.split("/"):
        folder /= part
        if folder.is_symlink() or not folder.is_dir():
            remove_tree(folder)
            folder.mkdir()
    return folder


def read_regular_file(path: Path, max_bytes: int, since: float = 0) -> bytes:
    """Return the start of a regular file that was modified at or after `since`, or else b"".

    Anything else that a worker put there is ignored: a link could lead to the user's secrets, and
    reading a pipe would hang.
    """
    try:
        if path.parent.resolve() != path.parent:
            return b""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            is_wanted = stat.S_ISREG(status.st_mode) and status.st_mtime >= since
            return file.read(max_bytes) if is_wanted else b""
    except OSError:
        return b""


def secrets_in(checkout: Path, patterns: Sequence[str]) -> set[str]:
    """Return the secret values in the files that these names, folders and globs cover."""
    contents = _small_files(checkout, matching_files(checkout, patterns))
    return {value for content in contents for value in secret_values_in_file(content)}


def repository_secrets(repo: Repository) -> set[str]:
    """Return the secret values in the files of `.worktreeinclude` and of git-crypt."""
    values: set[str] = set()
    # Every command masks its output, also the one that reports such an error.
    with suppress(AgentkitError):
        included = [name for name in worktree_include.files(repo) if not is_installed(name)]
        values |= secrets_in(repo.checkout, included)
    if repo.crypt.keys:
        patterns = [f":(attr:filter={name})" for name in repo.crypt.keys]
        for content in _small_files(repo.checkout, repo.tracked(patterns)):
            values |= plaintext.secret_values_in_plaintext(content)
    return values


def is_installed(name: str) -> bool:
    """Whether a file is in a folder such as `node_modules`."""
    return any(map(ignored.is_bulky_folder, ignored.folders_of(name)))


def _small_files(root: Path, names: Iterable[str]) -> Iterator[bytes]:
    for name in names:
        file = root / name
        is_readable = file.is_file() and os.access(file, os.R_OK)
        if is_readable and file.stat().st_size <= _LARGEST_SECRETS_FILE:
            yield file.read_bytes()


def setup_fingerprint(slot: Path, settings: WorktreeSettings) -> str:
    """Return a digest of the `setup` command, `keep`, and the files in `setup_inputs`."""
    digest = hashlib.sha256(repr((settings.setup, settings.keep)).encode())
    for name in matching_files(slot, settings.setup_inputs):
        with (slot / name).open("rb") as file:
            digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
