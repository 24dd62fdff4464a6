"""Give a private git dir hooks that call the user's.

A hook manager that runs in a slot, as `npm install` may make it do, then overwrites these stubs and
not the user's hooks.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from agentkit.git.hooks import hook_folders
from agentkit.git.hooks.hook_folders import RELAY
from agentkit.git.repository import Repository
from agentkit.git.slots.private_config import Setting, is_absolute, render

_HOOK_NAME = re.compile(r"((pre|post|p4)-[a-z-]+|[a-z-]+-msg|reference-transaction)(\.legacy)?")
_LFS_HOOK = re.compile(rb'#!/bin/sh\ncommand -v git-lfs .*\ngit lfs [a-z-]+ "\$@"\s*')
_QUOTED_BYTES = 4096
_LARGEST_COPY = 1 << 20


def install(repo: Repository, git_dir: Path) -> list[Setting]:
    """Write the stubs into a private git dir, and return the settings that make git run them.

    A relative `core.hooksPath` needs none, because it names a folder of the slot.
    """
    settings = []
    hooks_path = hook_folders.users_hooks_path(repo)
    if hooks_path is None or is_absolute(hooks_path):
        _mirror(hook_folders.users_folder(repo), git_dir / "hooks")
        if hooks_path is not None:
            settings.append(("core.hookspath", str(git_dir / "hooks")))
    if hook_folders.is_relay_active(repo):
        # The relay skips a folder of this name when it looks for the user's hooks. As in the user's
        # config, an include keeps the setting apart from the one that a hook manager writes.
        _mirror(repo.common / RELAY, git_dir / RELAY)
        included = (git_dir / RELAY).with_name("config")
        included.write_bytes(render([("core.hookspath", str(git_dir / RELAY))]))
        settings.append(("includeif.gitdir:/.path", str(included)))
    return settings


def _mirror(source: Path, folder: Path) -> None:
    """Write a stub for each hook in `source`. Other files, which a hook may read, are copied."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in hook_folders.list_folder(source):
        mirrored = folder / path.name
        if path.suffix in (".sample", ".old") or not os.access(path, os.R_OK):
            continue
        if _HOOK_NAME.fullmatch(path.name) and hook_folders.is_executable(path):
            mirrored.write_bytes(_stub(path))
            mirrored.chmod(0o755)
        elif path.is_file() and path.stat().st_size <= _LARGEST_COPY:
            shutil.copy(path, mirrored)
        else:
            mirrored.symlink_to(path)


def _stub(hook: Path) -> bytes:
    """Return a script that runs a hook.

    It ends with the start of the hook's own text, in which a hook manager finds its marker. Without
    that, pre-commit would take the stub for someone else's hook, and call itself through it.
    """
    with hook.open("rb") as file:
        start = file.read(_QUOTED_BYTES)
    if _LFS_HOOK.fullmatch(start):
        return start  # `git lfs install` fails unless it finds exactly its own text
    call = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n')
    return call + start.decode("ascii", errors="ignore").replace("\0", "").encode()
