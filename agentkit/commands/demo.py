"""`demo`: create the sample repository."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.settings import RunSettings
from agentkit.engine.project.project import Project
from agentkit.files import shipped_folder
from agentkit.git import repository
from agentkit.git.version import require_supported_git
from agentkit.providers.calling_session import without_session


def create_demo(folder: Path, env: Mapping[str, str]) -> Project:
    """Create a sample repository with a small plan. Its worker is a script, not a model."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        hint = "give a new or empty folder"
        raise UsageError("not-empty", f"{folder} is not an empty folder", hint)
    require_supported_git(env)
    sample = shipped_folder("templates") / "demo"
    shutil.copytree(sample, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (folder / "agentkit.toml").rename(folder / layout.SETTINGS)
    repository.create(folder, env, "agentkit demo", "demo@example.invalid", "Start the sample")
    project = Project(folder, without_session(env))
    # The user's own target branch, budgets and fallbacks are meant for real work.
    own = project.settings.run
    run = RunSettings(provider=own.provider, checks=own.checks, jobs=own.jobs)
    project.loaded = project.loaded._replace(settings=replace(project.settings, run=run))
    return project
