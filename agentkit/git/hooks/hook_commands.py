"""Build the commands that `git commit` would run for a hook in the user's checkout."""

import re

from agentkit.git.hooks.configured_hooks import configured_commands
from agentkit.git.hooks.hook_folders import read_text
from agentkit.git.hooks.users_hooks import users_hook
from agentkit.git.repository import Repository

Commands = tuple[tuple[str, ...], ...]
"""Argument lists, in the order to run them. The caller appends the hook's own arguments."""

_READS_HOOKS_PATH = re.compile(r"^[^#\n]*(core\.hookspath|--git-path hooks)", re.I | re.M)
_SET_HOOKS_PATH = (
    'n=${GIT_CONFIG_COUNT:-0}; export "GIT_CONFIG_KEY_$n=core.hooksPath" '
    '"GIT_CONFIG_VALUE_$n=${0%/*}" GIT_CONFIG_COUNT=$((n + 1)); '
)
"""Shell code that sets `core.hooksPath` to the script's own folder.

A script that asks git for that folder would otherwise get agentkit's relay, or a folder in the
slot.
"""


def commands_for(repo: Repository, name: str) -> Commands:
    """Return a hook's commands: those in git's config first, and then the hook's file."""
    lines = configured_commands(repo, name).values()
    commands = [("sh", "-c", f'{line} "$@"', line) for line in lines]
    if file := users_hook(repo, name):
        prefix = _SET_HOOKS_PATH if _READS_HOOKS_PATH.search(read_text(file)) else ""
        # Like git, sh also runs a script that has no #! line.
        commands.append(("sh", "-c", f'{prefix}"$0" "$@"', str(file)))
    return tuple(commands)
