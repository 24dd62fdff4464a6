"""Hooks that are named in git's settings, which git 2.54 and later runs before a hook's file."""

import os

from agentkit.git.repository import Repository


def configured(repo: Repository, name: str) -> dict[str, str]:
    """The commands that git runs for a hook, in order, by the key that holds each."""
    if not any(key.startswith("hook.") and key.endswith(".event") for key in repo.config):
        return {}
    # Git says which are enabled. An older one has no such command, and runs none of them.
    git = repo.plain_git.configured(f"core.hooksPath={os.devnull}")
    keys = (f"hook.{hook}.command" for hook in git("hook", "list", "-z", name, ok=None).fields)
    return {key: repo.config[key] for key in keys if key in repo.config}


def origin(repo: Repository, key: str) -> str:
    """The settings file that a key comes from, as git names it."""
    return repo.plain_git("config", "-z", "--show-origin", key).fields[0].removeprefix("file:")
