"""Detect the checks, the setup and the `.env` files that no settings file sets."""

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
from agentkit.settings.detect import combine_toolchains, detect_toolchains
from agentkit.settings.project_files import ProjectFiles, Toolchain


class CommittedFiles(ProjectFiles):
    """The files of a commit, read from git without a worktree."""

    def __init__(self, objects: Objects, commit: str) -> None:
        self._objects = objects
        self._tree = objects.tree_of(commit)

    def names(self, folder: str) -> Collection[str]:
        return [os.fsdecode(name) for name in self._listing(folder)]

    def read(self, path: str) -> bytes:
        folder, _, name = path.rpartition("/")
        _, blob = self._listing(folder)[os.fsencode(name)]
        if not self._objects.resolve(blob.hex()):
            return b""
        return self._objects.read(blob.hex())

    def _listing(self, folder: str) -> Listing:
        listing = self._objects.listing(self._tree)
        for name in filter(None, folder.split("/")):
            entry = listing.get(os.fsencode(name) + b"/")
            listing = self._objects.listing(entry[1].hex() if entry else None)
        return listing


def effective_settings(project: Project) -> Loaded:
    """Return the settings that a plain `agentkit run` would use now."""
    return settings_for_commit(project, project.repo.commit("HEAD"))


def settings_for_commit(
    project: Project,
    commit: str | None,
    mode: Mode = Mode.WORKTREE,
    *,
    has_own_checks: bool = False,
    is_remote: bool = False,
) -> Loaded:
    """Return the settings for a run that starts at `commit`, with warnings about what was detected.

    `has_own_checks` means that the run was given `--check`. `is_remote` means that its programs run
    on other hosts, so this machine need not have them.
    """
    loaded = project.loaded
    if mode is not Mode.DIRECT and loaded.sources["worktree.copy"] == DEFAULT:
        loaded = _with_env_files(loaded, for_development(project.env_files))
    # With `--check`, only the setup is left to detect, and direct mode runs none.
    mode_without_detection = Mode.DIRECT if has_own_checks else Mode.REVIEW
    if commit is None or loaded.sources["run.checks"] != DEFAULT or mode is mode_without_detection:
        return loaded

    usable = []
    for chain in detect_toolchains(
        CommittedFiles(project.repo.objects, commit), _search_path(project)
    ):
        if _has_own_setup(loaded, mode):
            chain = _without_setup(chain)
        obstacle = None if is_remote else _why_check_cannot_pass(project, chain, mode)
        if obstacle is None:
            usable.append(chain)
        elif chain.check and not has_own_checks:
            warning = f"the detected check `{chain.check}` is skipped: {obstacle}"
            loaded = _with_warning(loaded, warning)
    return _with_toolchains(loaded, usable, mode, has_own_checks=has_own_checks)


def _with_toolchains(
    loaded: Loaded, chains: list[Toolchain], mode: Mode, *, has_own_checks: bool
) -> Loaded:
    """Add the checks and the setup of these toolchains, and a warning that lists them."""
    found = combine_toolchains(chains)
    used = []
    if found.checks and not has_own_checks:
        loaded = _with_defaults(loaded, "run", checks=found.checks)
        used += [f"check `{check}`" for check in found.checks]
    if mode is not Mode.DIRECT:
        loaded = _with_defaults(
            loaded, "worktree", setup=found.setup, keep=found.keep, setup_inputs=found.setup_inputs
        )
        if found.setup:
            used.append(f"setup `{found.setup}`")
    if not used:
        return loaded
    advice = (
        "Run `agentkit init` to save this, or set `checks = []` under [run] to turn detection off"
    )
    warning = f"run.checks is not set; using the detected {' and '.join(used)}. {advice}"
    return _with_warning(loaded, warning)


def _search_path(project: Project) -> str:
    return project.env.get("PATH", "")


def _has_own_setup(loaded: Loaded, mode: Mode) -> bool:
    return loaded.sources["worktree.setup"] != DEFAULT and mode is not Mode.DIRECT


def _without_setup(chain: Toolchain) -> Toolchain:
    """Return only the toolchain's check, for a user who has configured their own setup.

    `keep` and `setup_inputs` are dropped too: only the user knows what their setup writes and
    reads.
    """
    if chain.setup is None:
        return chain
    check = chain.check_after_other_setup or chain.check
    return Toolchain(check, program="sh")


def _why_check_cannot_pass(project: Project, chain: Toolchain, mode: Mode) -> str | None:
    """Return why this toolchain's check would fail whatever a worker did, or None."""
    if not shutil.which(chain.program, path=_search_path(project)):
        return f"{chain.program} is not on PATH"
    is_missing = chain.installed and not (project.repo.checkout / chain.installed).exists()
    if mode is Mode.DIRECT and is_missing:
        return f"--mode direct runs no setup, and your checkout has no {chain.installed}"
    return None


def _with_env_files(loaded: Loaded, paths: tuple[str, ...]) -> Loaded:
    if not paths:
        return loaded
    advice = "Set `copy = []` under [worktree] to turn this off"
    note = f"worktree.copy is not set; each worktree gets a copy of {listed(paths)}. {advice}"
    return _with_warning(_with_defaults(loaded, "worktree", copy=paths), note)


def _with_defaults(loaded: Loaded, section: str, **values: Any) -> Loaded:
    """Set these keys of a section, except those that are empty or that a settings file sets."""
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


def _with_warning(loaded: Loaded, note: str) -> Loaded:
    return loaded._replace(warnings=(*loaded.warnings, note))
