"""Read the hooks that are defined in git's config. Git 2.54+ runs them before a hook's file."""

import os

from agentkit.git.repository import Repository


def configured_commands(repo: Repository, name: str) -> dict[str, str]:
    """Return the commands that git runs for a hook, in order, by their config key."""
    if not any(key.startswith("hook.") and key.endswith(".event") for key in repo.config):
        return {}
    # `git hook list` names the enabled hooks. An older git lacks it, and runs none of them.
    git = repo.plain_git.configured(f"core.hooksPath={os.devnull}")
    keys = (f"hook.{hook}.command" for hook in git("hook", "list", "-z", name, ok=None).fields)
    return {key: repo.config[key] for key in keys if key in repo.config}


def config_file_of(repo: Repository, key: str) -> str:
    """Return the config file that sets a key, as git names it."""
    return repo.plain_git("config", "-z", "--show-origin", key).fields[0].removeprefix("file:")
