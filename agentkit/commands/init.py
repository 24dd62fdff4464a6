"""`init`: write a repository's first settings, and install the hooks."""

import os

from msgspec import Struct

from agentkit import settings
from agentkit.commands import init_files
from agentkit.core import layout
from agentkit.engine.project.accounts import account_named
from agentkit.engine.project.detected_settings import effective_settings
from agentkit.engine.project.project import Project
from agentkit.engine.project.provider_hooks import install_missing_hooks
from agentkit.files import rewrite
from agentkit.git.checkout.env_files import for_development
from agentkit.git.hooks import hook_install
from agentkit.git.repository import Repository
from agentkit.providers import default_provider
from agentkit.settings.detect import starter_settings


class Initialised(Struct, frozen=True):
    settings: str
    created: bool
    """False if the settings file existed already. It is never overwritten."""
    provider: str | None
    checks: tuple[str, ...]
    notes: list[str]
    outside: list[str]
    """Those of the notes that report a change outside the repository."""


def init(project: Project) -> Initialised:
    """Write settings for the tools that the repository uses, and install the hooks.

    Only the default provider gets the drain hook. A run installs it for any other that it uses.
    """
    root = project.repo.checkout
    on_path = default_provider(project.settings, project.env.get("PATH", ""))
    created = not os.path.lexists(root / layout.SETTINGS)
    if created:
        text = starter_settings(
            root,
            project.settings.run.provider or on_path,
            copy=for_development(project.env_files),
            ignored=project.repo.ignored(os.listdir(root)),
            search_path=project.env.get("PATH", ""),
        )
        rewrite(root / layout.SETTINGS, text.encode())
    loaded = settings.load(root, project.env).settings
    provider = loaded.run.provider or on_path
    accounts = [account_named(loaded, provider)] if provider else []
    outside, warnings = install_missing_hooks(project.env, loaded, accounts)
    notes = [
        *init_files.protect_envelopes(project.repo),
        *_install_git_hooks(project.repo),
        *outside,
        *warnings,
    ]
    checks = loaded.run.checks or effective_settings(project).settings.run.checks
    return Initialised(layout.SETTINGS, created, provider, checks, notes, outside)


def _install_git_hooks(repo: Repository) -> list[str]:
    """Install the git hooks. Return one line for all of them, unless one needs a remark."""
    lines = hook_install.install(repo)
    hooks = hook_install.status(repo)
    if len(lines) != len(hooks):
        return lines
    for line, hook in zip(lines, hooks, strict=True):
        if not (hook.installed and line.endswith(f" {hook.file}")):
            return lines
    names = ", ".join(hook.name for hook in hooks)
    return [f"{os.path.dirname(hooks[0].file)}: installed the git hooks {names}"]
