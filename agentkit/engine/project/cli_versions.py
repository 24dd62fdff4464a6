"""Find the agent CLIs that are older than the oldest version that is known to work.

Some CLIs take seconds to print their version, so a CLI that passes gets a stamp: a file with the
identity of its program. A version manager's shim keeps its identity when the CLI behind it changes.
So a stamp lasts only a day, and an old CLI gets none: the next command asks it again.
"""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.core.settings import ProviderSettings, Settings
from agentkit.engine.project.cli_probes import probe
from agentkit.engine.project.project import Project
from agentkit.files import private_folder, write_atomically
from agentkit.providers.base import Provider
from agentkit.providers.releases import Releases, find_version, numbers, releases_of

_VERSION_SECONDS = 10.0
_STAMP_SECONDS = 24 * 60 * 60


class Outdated(NamedTuple):
    """A CLI that is too old."""

    name: str
    version: str
    releases: Releases

    @property
    def message(self) -> str:
        return (
            f"{self.name} {self.version} is older than {self.releases.oldest}, "
            "the oldest version that is known to work"
        )

    @property
    def hint(self) -> str:
        return (
            f"update it with `{self.releases.update}`; to try it anyway, run "
            f"`agentkit config set --user providers.{self.name}.check_version false`"
        )


def outdated(provider: Provider, version: str | None, settings: Settings) -> Outdated | None:
    """Compare a CLI's version with the oldest. An unknown version passes."""
    releases = _releases_to_compare(provider, settings)
    if releases and version and numbers(version) < numbers(releases.oldest):
        return Outdated(provider.name, version, releases)
    return None


class VersionCheck:
    """Compares the versions of the CLIs on this machine, and asks each program at most once."""

    def __init__(self, project: Project, settings: Settings, *, may_write: bool = True) -> None:
        self._project = project
        self._settings = settings
        self._may_write = may_write
        self._answers: dict[bytes, Outdated | None] = {}
        """By the program's identity."""

    def find_outdated(self, providers: Iterable[Provider]) -> dict[str, Outdated]:
        """Return the providers that are too old, by name. One that is not installed passes."""
        programs: dict[bytes, Provider] = {}
        for provider in providers:
            identity = self._identity(provider)
            if identity is None:
                continue
            programs[identity] = provider
            if self._has_stamp(provider, identity):
                self._answers[identity] = None
        self._ask({key: each for key, each in programs.items() if key not in self._answers})
        return {old.name: old for old in map(self._answers.get, programs) if old}

    def _ask(self, programs: dict[bytes, Provider]) -> None:
        commands = [(provider.program, "--version") for provider in programs.values()]
        replies = probe(self._project, commands, _VERSION_SECONDS)
        for (identity, provider), reply in zip(programs.items(), replies, strict=True):
            version = find_version(provider, reply.output) if reply.succeeded else None
            self._answers[identity] = outdated(provider, version, self._settings)
            if self._may_write and self._answers[identity] is None:
                with suppress(OSError):  # a stamp only saves time
                    private_folder(self._stamp(provider).parent)
                    write_atomically(self._stamp(provider), identity)

    def _identity(self, provider: Provider) -> bytes | None:
        """Return what changes when the program is replaced. None if it is not to be compared."""
        releases = _releases_to_compare(provider, self._settings)
        if releases is None:
            return None
        program = shutil.which(provider.program, path=self._project.env.get("PATH", os.defpath))
        if program is None:
            return None
        try:
            file = os.stat(program)
        except OSError:
            return None
        # npm gives every file the same time of modification, so this takes the time of change.
        parts = (provider.name, releases.oldest, program, file.st_ino, file.st_ctime_ns)
        return ascii(parts).encode()

    def _has_stamp(self, provider: Provider, identity: bytes) -> bool:
        stamp = self._stamp(provider)
        try:
            age = time.time() - stamp.stat().st_mtime
            return abs(age) < _STAMP_SECONDS and stamp.read_bytes() == identity
        except OSError:
            return False

    def _stamp(self, provider: Provider) -> Path:
        return self._project.repo.state / "versions" / provider.name


def _releases_to_compare(provider: Provider, settings: Settings) -> Releases | None:
    is_wanted = settings.providers.get(provider.name, ProviderSettings()).check_version
    return releases_of(provider) if is_wanted else None
