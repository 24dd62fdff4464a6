"""Reset a slot's worktree to a commit, leaving nothing of the last worker behind."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from agentkit.core import layout
from agentkit.files import make_folders_writable, remove_tree
from agentkit.git import conversions, crypt_keys, diffs, submodules
from agentkit.git.command import Git
from agentkit.git.links import git_dir_of
from agentkit.git.repository import Repository
from agentkit.git.slots import envelope_folder, git_dirs

_LAST_CHECKOUT = "agentkit-checkout"
"""A file with the commit of the last reset, and a digest of the settings that converted it."""
_LEFT_BEHIND = (
    git_dirs.LAID,
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "index.lock",
    "HEAD.lock",
    "BISECT_LOG",
    "BISECT_START",
)
_CONVERSION_SETTINGS = ("filter.", "core.autocrlf", "core.eol", "core.attributesfile")


def check_out(
    repo: Repository,
    git: Git,
    index: Path,
    commit: str,
    keep: Sequence[str],
    *,
    with_envelopes: bool,
) -> None:
    """Check out `commit` in the worktree of `git`, and delete all other files except `keep`.

    `index` is agentkit's copy of the index. It replaces the worktree's first, and is updated last.
    """
    git_dir = git_dir_of(git.cwd)
    for name in _LEFT_BEHIND:
        remove_tree(git_dir / name)
    _clear_reflog(git, git_dir)
    (git_dir / "index").unlink(missing_ok=True)
    crypt_keys.link(repo.crypt.keys, git_dir)
    with_envelopes = with_envelopes or not envelope_folder.can_be_left_out(git.cwd, git_dir)
    settings = _conversion_digest(repo, with_envelopes)
    # Without an index, git writes every file again.
    if index.exists() and _converts_as_before(repo, git_dir, commit, settings):
        # Keep the mtime: git uses it to find edits that changed neither size nor timestamp.
        shutil.copy2(index, git_dir / "index")
    (git_dir / _LAST_CHECKOUT).unlink(missing_ok=True)
    checkout = ("checkout", "-q", "--force", "--detach", commit)
    if with_envelopes or not repo.objects.resolve(f"{commit}:{layout.ENVELOPES}"):
        git(*checkout)
    else:
        with envelope_folder.left_out(git, git_dir) as sparse_git:
            sparse_git(*checkout)
    clean = ("clean", "-qffdx", *(f"--exclude=/{path.strip('/')}" for path in keep))
    if git(*clean, ok=None).code:
        make_folders_writable(git.cwd)
        git(*clean)
    submodules.reset_all(git, repo.checkout)
    new_index = index.with_suffix(".new")
    shutil.copy2(git_dir / "index", new_index)
    new_index.replace(index)
    (git_dir / _LAST_CHECKOUT).write_text(f"{repo.objects.require(commit)} {settings}")


def _clear_reflog(git: Git, git_dir: Path) -> None:
    """Empty the reflog of HEAD in the worktree of `git`."""
    remove_tree(git_dir / "logs")
    if git_dirs.has_reftable(git_dir):
        git("reflog", "expire", "--expire=all", "HEAD", ok=None)


def _conversion_digest(repo: Repository, with_envelopes: bool) -> str:
    """Return a digest of all that decides how git writes files, except .gitattributes files."""
    config = [entry for entry in repo.config.items() if entry[0].startswith(_CONVERSION_SETTINGS)]
    attributes = git_dirs.read_bytes(repo.common / "info" / "attributes")
    state = (config, list(repo.crypt.keys), attributes, with_envelopes)
    return hashlib.sha256(ascii(state).encode()).hexdigest()


def _converts_as_before(repo: Repository, git_dir: Path, commit: str, settings: str) -> bool:
    """Whether the files of the last reset are still as a new checkout would write them.

    Git does not rewrite a file when only its attributes change, or git-crypt is unlocked.
    """
    last, _, last_settings = git_dirs.read_text(git_dir / _LAST_CHECKOUT).partition(" ")
    if last_settings != settings or not repo.objects.resolve(last):
        return False
    changes = diffs.changes(repo, last, commit, renames=False)
    return not any(conversions.is_attributes_file(change.path) for change in changes)
