"""Fill in the checks, the setup and the `.env` files that no settings file sets."""

import os
import shutil
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from agentkit.core.kinds import Mode
from agentkit.core.units import listed
from agentkit.engine.project.project import Project
from agentkit.git.checkout.env_files import for_development
from agentkit.git.objects import Listing, Objects
from agentkit.settings import DEFAULT, DETECTED, Loaded
from agentkit.settings.detect import combined, toolchains
from agentkit.settings.project_files import ProjectFiles, Toolchain


class CommittedFiles(ProjectFiles):
    """The files that a worktree of this commit has."""

    def __init__(self, objects: Objects, commit: str) -> None:
        self._objects = objects
        self._tree = objects.tree_of(commit)

    def names(self, folder: str) -> Collection[str]:
        return [os.fsdecode(name) for name in self._listing(folder)]

    def read(self, path: str) -> bytes:
        folder, _, name = path.rpartition("/")
        _, blob = self._listing(folder)[os.fsencode(name)]
        return self._objects.read(blob.hex()) if self._objects.resolve(blob.hex()) else b""

    def _listing(self, folder: str) -> Listing:
        listing = self._objects.listing(self._tree)
        for name in filter(None, folder.split("/")):
            entry = listing.get(os.fsencode(name) + b"/")
            listing = self._objects.listing(entry[1].hex() if entry else None)
        return listing


def in_force(project: Project) -> Loaded:
    """The settings that a plain `agentkit run` would use now."""
    return with_detected(project, project.repo.commit("HEAD"))


def with_detected(
    project: Project,
    commit: str | None,
    mode: Mode = Mode.WORKTREE,
    *,
    has_own_checks: bool = False,
    is_remote: bool = False,
) -> Loaded:
    """The settings for a run that starts at `commit`. What was detected is added as warnings.

    `has_own_checks` is for `--check`, and `is_remote` for a run whose programs are on other hosts.
    """
    loaded = project.loaded
    if mode is not Mode.DIRECT and loaded.sources["worktree.copy"] == DEFAULT:
        loaded = _with_env_files(loaded, for_development(project.env_files))
    needs_no_setup = mode is Mode.DIRECT if has_own_checks else mode is Mode.REVIEW
    if commit is None or loaded.sources["run.checks"] != DEFAULT or needs_no_setup:
        return loaded

    chains = []
    for chain in toolchains(CommittedFiles(project.repo.objects, commit), _search_path(project)):
        chain = _for_own_setup(chain) if _has_own_setup(loaded, mode) else chain
        obstacle = None if is_remote else _obstacle(project, chain, mode)
        if obstacle is None:
            chains.append(chain)
        elif chain.check and not has_own_checks:
            loaded = _noted(loaded, f"the detected check `{chain.check}` is not run: {obstacle}")
    found = combined(chains)

    used = []
    if found.checks and not has_own_checks:
        loaded = _filled(loaded, "run", checks=found.checks)
        used += [f"check `{check}`" for check in found.checks]
    if mode is not Mode.DIRECT:
        loaded = _filled(
            loaded, "worktree", setup=found.setup, keep=found.keep, setup_inputs=found.setup_inputs
        )
        used += [f"setup `{found.setup}`"] if found.setup else []
    if not used:
        return loaded
    advice = "`agentkit init` saves this; `checks = []` under [run] turns it off"
    return _noted(
        loaded, f"run.checks is not set; using the detected {' and '.join(used)}. {advice}"
    )


def _search_path(project: Project) -> str:
    return project.env.get("PATH", "")


def _has_own_setup(loaded: Loaded, mode: Mode) -> bool:
    return loaded.sources["worktree.setup"] != DEFAULT and mode is not Mode.DIRECT


def _for_own_setup(chain: Toolchain) -> Toolchain:
    """Only the user knows what their setup leaves behind and depends on."""
    if chain.setup is None:
        return chain
    check = chain.check_after_other_setup or chain.check
    return Toolchain(check, program="sh")


def _obstacle(project: Project, chain: Toolchain, mode: Mode) -> str | None:
    """Why this toolchain's check could not pass, whatever a worker did."""
    if not shutil.which(chain.program, path=_search_path(project)):
        return f"{chain.program} is not on PATH"
    is_missing = chain.installed and not (project.repo.checkout / chain.installed).exists()
    if mode is Mode.DIRECT and is_missing:
        return f"--mode direct runs no setup, and your checkout has no {chain.installed}"
    return None


def _with_env_files(loaded: Loaded, paths: tuple[str, ...]) -> Loaded:
    if not paths:
        return loaded
    advice = "`copy = []` under [worktree] turns this off"
    note = f"worktree.copy is not set; each worktree gets a copy of {listed(paths)}. {advice}"
    return _noted(_filled(loaded, "worktree", copy=paths), note)


def _filled(loaded: Loaded, section: str, **values: Any) -> Loaded:
    """With those of the values that are not empty and that no settings file sets."""
    new = {
        key: value
        for key, value in values.items()
        if value and loaded.sources[f"{section}.{key}"] == DEFAULT
    }
    filled = replace(getattr(loaded.settings, section), **new)
    return loaded._replace(
        settings=replace(loaded.settings, **{section: filled}),
        sources=loaded.sources | {f"{section}.{key}": DETECTED for key in new},
    )


def _noted(loaded: Loaded, note: str) -> Loaded:
    return loaded._replace(warnings=(*loaded.warnings, note))
