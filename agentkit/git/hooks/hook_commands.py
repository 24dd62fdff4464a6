"""The commands that `git commit` would run for a hook in the user's checkout."""

import re

from agentkit.git.hooks.configured_hooks import configured
from agentkit.git.hooks.hook_folders import read_text
from agentkit.git.hooks.users_hooks import users_hook
from agentkit.git.repository import Repository

Commands = tuple[tuple[str, ...], ...]
"""In order. Each takes the hook's arguments after its own."""

_ASKS_FOR_ITS_FOLDER = re.compile(r"^[^#\n]*(core\.hookspath|--git-path hooks)", re.I | re.M)
_NAME_THE_FOLDER = (
    'n=${GIT_CONFIG_COUNT:-0}; export "GIT_CONFIG_KEY_$n=core.hooksPath" '
    '"GIT_CONFIG_VALUE_$n=${0%/*}" GIT_CONFIG_COUNT=$((n + 1)); '
)
"""Otherwise git would name agentkit's relay, or a folder in the slot."""


def commands_for(repo: Repository, name: str) -> Commands:
    """Those in git's settings come first, and then the hook's file."""
    lines = configured(repo, name).values()
    commands = [("sh", "-c", f'{line} "$@"', line) for line in lines]
    if file := users_hook(repo, name):
        prefix = _NAME_THE_FOLDER if _ASKS_FOR_ITS_FOLDER.search(read_text(file)) else ""
        # Through sh, which like git also runs a script that has no #! line.
        commands.append(("sh", "-c", f'{prefix}"$0" "$@"', str(file)))
    return tuple(commands)
