"""`init --skill`: write the skill file that teaches an agent to use agentkit."""

import os

from agentkit.engine.project.accounts import missing_program
from agentkit.engine.project.project import Project
from agentkit.files import rewrite, shipped_folder
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Provider

_SKILL = "skills/agentkit/SKILL.md"


def missing_skills(project: Project) -> list[str]:
    """Return the paths where an agent CLI on PATH looks for the skill file and it is missing."""
    path = project.env.get("PATH", "")
    present = [provider for provider in BUILT_IN.values() if not missing_program(provider, path)]
    folders = {provider.skills_folder for provider in present} or {Provider.skills_folder}
    files = (f"{folder}/{_SKILL}" for folder in sorted(folders))
    return [file for file in files if not os.path.lexists(project.repo.checkout / file)]


def write_skills(project: Project) -> list[str]:
    """Write the missing skill files, and return their paths. An existing file is never changed."""
    written = []
    for name in missing_skills(project):
        file = project.repo.checkout / name
        if not os.path.lexists(file):  # one folder of skills is often a link to the other
            file.parent.mkdir(parents=True, exist_ok=True)
            rewrite(file, (shipped_folder("templates") / "skill" / "SKILL.md").read_bytes())
            written.append(name)
    return written
