"""Write the config of a private git dir.

It is a copy of the user's local config and not an include, so that `git config --unset` and
`git remote remove` work.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from agentkit.git.command import quote
from agentkit.git.links import read_link_file
from agentkit.git.repository import Repository, read_config
from agentkit.git.slots import git_dirs

Setting = tuple[str, str]
"""A key and its value."""

_OMITTED = (
    "core.worktree",
    "extensions.preciousobjects",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "extensions.worktreeconfig",
    "worktree.userelativepaths",
)
"""Settings that describe the layout of the user's git dir."""
_OVERRIDES = {
    "core.bare": "false",
    "core.logallrefupdates": "true",
    # Agentkit reads the index with another git dir, where git would not find a shared index.
    "core.splitindex": "false",
    # These start processes that would outlive the git dir.
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # The sandbox hides the signing keys. Agentkit signs the commit that lands.
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "tag.forcesignannotated": "false",
    "lfs.storage": "lfs",
}
_INCLUDE = re.compile(r"include\.path|includeif\..*\.path", re.S)


def write(repo: Repository, real: Path, file: Path, hook_settings: Iterable[Setting]) -> None:
    """Write to `file` the settings that apply in the slot whose real git dir is `real`."""
    settings = list(_copy(repo, repo.common / "config"))
    if repo.is_set("extensions.worktreeconfig"):
        settings += _copy(repo, real / "config.worktree")
    settings.append(("core.worktree", _worktree_setting(repo, real, file.parent)))
    file.write_bytes(render([*settings, *_OVERRIDES.items(), *hook_settings]))


def _worktree_setting(repo: Repository, real: Path, git_dir: Path) -> str:
    """Return the slot's path. Without it, libgit2 takes the git dir's parent for the worktree."""
    slot = Path(read_link_file(str(real / "gitdir"))).parent
    if slot.is_relative_to(repo.home):  # it then moves with the repository
        return os.path.relpath(slot, git_dir)
    return str(slot)


def _copy(repo: Repository, file: Path) -> Iterator[Setting]:
    """Yield the settings of one config file that a private git dir inherits."""
    content = git_dirs.read_bytes(file)
    if not content:
        return
    for key, value in _parse(repo, content):
        names_users_hooks = key == "core.hookspath" and is_absolute(value)
        if key in _OMITTED or key in _OVERRIDES or names_users_hooks:
            continue
        if _INCLUDE.fullmatch(key) and not is_absolute(value):
            yield key, os.path.join(file.parent, value)
        else:
            yield key, value


@lru_cache(maxsize=8)
def _parse(repo: Repository, content: bytes) -> list[Setting]:
    return read_config(repo.git, content)


def is_absolute(path: str) -> bool:
    """Whether a path in git's config means the same from every folder."""
    return path.startswith(("/", "~", "%(prefix)/"))


def render(settings: Iterable[Setting]) -> bytes:
    """Return the text of a config file with these settings, in order."""
    lines = []
    last_header = None
    for key, value in settings:
        prefix, _, name = key.rpartition(".")
        section, dot, subsection = prefix.partition(".")
        header = f"[{section} {quote(subsection)}]" if dot else f"[{section}]"
        if header != last_header:
            lines.append(f"{header}\n")
            last_header = header
        lines.append(f"\t{name} = {quote(value)}\n")
    return os.fsencode("".join(lines))
