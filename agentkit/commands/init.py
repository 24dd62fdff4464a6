"""Getting started: a repository's first settings, and the sample repository."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from agentkit import settings
from agentkit.commands import init_files
from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.engine.project.accounts import account_named
from agentkit.engine.project.defaults import in_force
from agentkit.engine.project.project import Project
from agentkit.engine.project.provider_hooks import install_missing
from agentkit.files import rewrite, shipped
from agentkit.git import repository
from agentkit.git.checkout.env_files import for_development
from agentkit.git.hooks import hook_install
from agentkit.providers import default_provider
from agentkit.settings.detect import starter


class Initialised(Struct, frozen=True):
    settings: str
    created: bool
    """False where the file was there already. It is never overwritten."""
    provider: str | None
    checks: tuple[str, ...]
    notes: list[str]


def init(project: Project) -> Initialised:
    """Write settings from what the repository shows of its tools, and install the hooks."""
    root = project.repo.checkout
    found = default_provider(project.settings, project.env.get("PATH", ""))
    created = not os.path.lexists(root / layout.SETTINGS)
    if created:
        text = starter(
            root,
            project.settings.run.provider or found,
            copy=for_development(project.env_files),
            ignored=project.repo.ignored(os.listdir(root)),
            search_path=project.env.get("PATH", ""),
        )
        rewrite(root / layout.SETTINGS, text.encode())
    chosen = settings.load(root, project.env).settings
    provider = chosen.run.provider or found
    accounts = [account_named(chosen, provider)] if provider else []
    notes, warnings = install_missing(project.env, chosen, accounts)
    notes = [*init_files.fit(project.repo), *hook_install.install(project.repo), *notes, *warnings]
    checks = chosen.run.checks or in_force(project).settings.run.checks
    return Initialised(layout.SETTINGS, created, provider, checks, notes)


def create_demo(folder: Path, env: Mapping[str, str]) -> Project:
    """A new repository with a small plan, whose worker is a script and no model."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError("not-empty", f"{folder} is not an empty folder", "name a new one")
    sample = shipped("templates") / "demo"
    shutil.copytree(sample, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (folder / "agentkit.toml").rename(folder / layout.SETTINGS)
    repository.create(folder, env, "agentkit demo", "demo@example.invalid", "Start the sample")
    return Project(folder, env)
