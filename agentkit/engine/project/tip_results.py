"""Remember how the checks ended on a tree, so that later runs need not check that tree again.

This is only a cache. If its file is lost or damaged, the tip is checked again.
"""

import hashlib
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.core.settings import Settings
from agentkit.core.states import Failure
from agentkit.engine.project.accounts import credential_names, without_credentials
from agentkit.engine.project.project import Project
from agentkit.files import private_folder, write_atomically
from agentkit.git import trees
from agentkit.hosts.slots import supplies, worktree_include

_FILE = "tip-results.json"
_MOST_RESULTS = 50
_RED_SECONDS = 3600.0
"""How long a red result is trusted. Its cause may be outside the tree, such as a service."""
_VARIABLES_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES")


class TipResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How `setup` and the checks ended on an untouched tip. All of its text is masked."""

    red: tuple[str, ...] = ()
    """The checks that failed, in order."""
    flaky: tuple[str, ...] = ()
    """The checks that both passed and failed."""
    failure: Failure | None = None
    """How `setup` or the first red check failed. None if the tip is green."""

    @property
    def has_broken_setup(self) -> bool:
        return self.failure is not None and not self.red


class _Stored(Struct, frozen=True):
    result: TipResult
    time: float
    programs: str
    """A digest of the folders on PATH. It changes when a program is installed."""


class TipResults:
    """The remembered results of one list of checks, under one set of settings."""

    def __init__(self, project: Project, settings: Settings, checks: Sequence[str]) -> None:
        self._project = project
        self._settings = settings
        self._checks = tuple(checks)
        self._file = project.repo.state / _FILE

    def recall(self, commit: str) -> TipResult | None:
        """Return the result for the commit's tree, if there is one that can still be trusted."""
        stored = self._read().get(self._key(commit))
        if stored is None:
            return None
        is_recent = 0 <= time.time() - stored.time < _RED_SECONDS
        if stored.result.red and not (is_recent and stored.programs == self._programs()):
            return None
        return stored.result

    def remember(self, commit: str, result: TipResult) -> None:
        if result.has_broken_setup:
            return
        key = self._key(commit)
        others = [item for item in self._read().items() if item[0] != key]
        latest = [*others, (key, _Stored(result, time.time(), self._programs()))][-_MOST_RESULTS:]
        with suppress(OSError, UnicodeError):
            private_folder(self._file.parent)
            write_atomically(self._file, msgspec.json.encode(dict(latest)))

    def _read(self) -> dict[str, _Stored]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, _Stored])
        except (OSError, ValueError):
            return {}

    def _key(self, commit: str) -> str:
        """Return a digest of the tree, and of all else that is known to decide the result."""
        repo, settings = self._project.repo, self._settings
        copied = supplies.matching_files(repo.checkout, settings.worktree.copy)
        copies = [repo.checkout / name for name in (*copied, *worktree_include.files(repo))]
        return _digest(
            trees.tree_of(repo, commit),
            self._checks,
            settings.worktree,
            settings.sandbox,
            settings.cluster.address,
            self._variables(),
            _stamps(copies),
        )

    def _variables(self) -> list[tuple[str, str]]:
        env, settings = self._project.env, self._settings
        given = without_credentials(env, None, credential_names(settings, env), settings.env.passed)
        return sorted(
            (name, value)
            for name, value in given.items()
            if name not in _VARIABLES_OF_THE_SHELL and not name.startswith("AGENTKIT_")
        )

    def _programs(self) -> str:
        folders = map(Path, os.get_exec_path(self._project.env))
        return _digest(_stamps(folder for folder in folders if folder.is_absolute()))


def _stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    stamps = []
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            stamps.append((str(path), status.st_size, status.st_mtime_ns))
    return stamps


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
