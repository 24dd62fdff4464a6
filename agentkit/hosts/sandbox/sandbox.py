"""Gather the paths that decide a command's policy: the machine's, the place's and the command's."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.sandbox import policy
from agentkit.core.sandbox.policy import Policy
from agentkit.core.sandbox.use import SandboxUse
from agentkit.core.settings import SandboxSettings
from agentkit.files import private_folder
from agentkit.git.links import read_link_file
from agentkit.git.repository import Repository
from agentkit.hosts.sandbox import caches, logins, support, temp_folder, tool_variables
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.locations import with_home
from agentkit.providers.base import Launch, Origin, Provider

_DEVICES = "null zero full random urandom tty ptmx pts dri kfd dxg kvm nvidia*"
_SYSTEM_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/proc")
"""Many programs ignore TMPDIR. Chromium writes to /proc to set up its own sandbox."""
FILE_NAME = re.compile(r"[^/]\.[A-Za-z]\w{1,6}$")
"""A missing path of `sandbox.write` is created as a file if it matches, and else as a folder."""


class MachineSandbox:
    """What all commands of one run on this machine have in common."""

    def __init__(
        self, settings: SandboxSettings, env: Mapping[str, str], provider_paths: Sequence[Path]
    ) -> None:
        """`provider_paths` has the files of every provider's accounts, and the cluster's key."""
        self.settings = settings
        self.env = env
        self._provider_paths = provider_paths

    @cached_property
    def backend(self) -> support.Backend | None:
        return support.backend_for(self.settings.mode)

    @property
    def use(self) -> SandboxUse:
        granted = len(self.settings.write) if self.backend else 0
        return SandboxUse(
            kind=self.backend or "none", mode=self.settings.mode, granted_paths=granted
        )

    @cached_property
    def home(self) -> str:
        return os.path.realpath(self.env.get("HOME") or "/nonexistent")

    def expand(self, setting: str) -> str:
        """Return the real path for an item of `write` or `hide`."""
        if setting.startswith("~"):
            setting = self.home + setting[1:]
        return os.path.realpath(setting)

    def require_usable(self, repo: Repository) -> None:
        """Raise `UsageError` if the settings ask for what cannot work here."""
        if self.backend is None:
            return
        for setting in self.settings.hide:
            if policy.contains(self.expand(setting), str(repo.common)):
                message = f"sandbox.hide lists {setting}, which contains this repository"
                raise UsageError(
                    "invalid-setting",
                    message,
                    "list narrower paths that do not contain the repository",
                )

    def prepare_shared(self) -> list[str]:
        """Return what every command may write. A cache that was deleted is created again."""
        return [*self._system_paths, *self.prepare_caches()]

    def prepare_caches(self) -> list[str]:
        return caches.prepare(self._caches)

    @cached_property
    def _system_paths(self) -> list[str]:
        devices = [path for name in _DEVICES.split() for path in glob.glob(f"/dev/{name}")]
        return _real([*devices, *_SYSTEM_FOLDERS])

    @cached_property
    def _caches(self) -> list[str]:
        return caches.find(self.env)

    @cached_property
    def variables(self) -> dict[str, str]:
        return tool_variables.for_run(self.env)

    @cached_property
    def granted(self) -> list[str]:
        """The paths of `sandbox.write`. Missing ones are created, since a rule needs its path."""
        paths = [self.expand(setting) for setting in self.settings.write]
        for setting, path in zip(self.settings.write, map(Path, paths), strict=True):
            if not path.exists():
                with suppress(OSError):  # then the command could not have created it either
                    _create(path, as_file=bool(FILE_NAME.search(setting)))
        return paths

    @property
    def logins_for_fetching(self) -> list[str]:
        return logins.for_fetching(self.env)

    @property
    def other_logins(self) -> list[str]:
        """They are looked up for each command, since the user may log in during a run."""
        return [*logins.others(self.env), *self._real_provider_paths]

    @cached_property
    def _real_provider_paths(self) -> list[str]:
        return _real(self._provider_paths)


class Sandbox(NamedTuple):
    """The sandbox of one dispatch in one place. Its methods return None where there is none."""

    machine: MachineSandbox
    repo: Repository
    worktree: Path
    git_folders: Sequence[Path]
    """The folders outside the worktree that git must write."""
    dispatch_folder: Path

    @property
    def is_active(self) -> bool:
        return self.machine.backend is not None

    def for_command(self, *, is_setup: bool = False) -> Confinement | None:
        """Return the confinement of a check, a hook or `setup`."""
        if not self.is_active:
            return None
        readable = self.machine.logins_for_fetching if is_setup else []
        return self._confine([self.worktree, *self.git_folders], readable=readable)

    def for_worker(
        self,
        provider: Provider,
        env: Mapping[str, str],
        folders: Sequence[Path] = (),
        *,
        read_only: bool = False,
        is_attended: bool = False,
    ) -> Confinement | None:
        """Return the confinement of a worker. It may also write `folders`, which are agentkit's.

        The provider's settings stay writable in a window, where the user may change them.
        """
        if not self.is_active:
            return None
        env = with_home(env)
        files = provider.files(env)
        for folder in files.required:
            private_folder(folder)
        own = [*map(private_folder, (*folders, *files.state))]
        own += self._linked_login(provider, env, files.state)
        if read_only:
            own += self._needed_to_read()
        else:
            own += [self.worktree, *self.git_folders]
        settings = () if is_attended else files.settings
        key_files = filter(os.path.isabs, (env[name] for name in provider.credentials(env)))
        readable = _real([*files.private, *key_files])
        confinement = self._confine(own, readable=readable, protected=settings)
        variables = {**confinement.for_tools, **provider.confined_variables(env)}
        return confinement._replace(for_tools=variables)

    def for_own_sandbox(self, provider: Provider, launch: Launch, env: Mapping[str, str]) -> Launch:
        """Return `launch`, with what the checks need if the provider's own sandbox confines it."""
        if self.is_active or launch.read_only or launch.bypass_sandbox:
            return launch
        origin = Origin(self.repo.home, self.worktree)
        options = provider.own_sandbox_options(origin, with_home(env), self._writable_for_checks)
        return replace(launch, own_sandbox=tuple(options))

    def _writable_for_checks(self) -> tuple[str, ...]:
        """Return the caches and `sandbox.write`, without a cache that holds more than a cache."""
        machine = self.machine
        return policy.build(
            needed=(),
            shared=machine.prepare_caches(),
            granted=machine.granted,
            protected=self._repository_paths(),
            logins=[*machine.logins_for_fetching, *machine.other_logins],
            hide=[machine.expand(setting) for setting in machine.settings.hide],
            home=machine.home,
        ).writable

    def _linked_login(
        self, provider: Provider, env: Mapping[str, str], state: Sequence[Path]
    ) -> list[Path]:
        """Return the login file if it is a link to another folder, and must be made writable.

        Raise if that is not enough. A refreshed token that cannot be saved would log the user out.
        """
        login = provider.login_file(env)
        if login is None or not login.is_symlink():
            return []
        folder = os.path.dirname(os.path.realpath(login))
        writable = [*_real(state), *self.machine.granted]
        if policy.is_inside_any(folder, writable):
            return []
        if provider.saves_login_in_place:
            return [login]
        message = f"{login} is a link into {folder}, where {provider.name} could not save its login"
        hint = f"to allow it, run `{grant_command(folder)}`"
        raise UsageError("linked-login", message, hint)

    def _needed_to_read(self) -> list[Path]:
        """Return the folders for a worker's answer, and for the files that `git diff` gives LFS."""
        folders = [self.worktree / layout.OUT]
        if (self.repo.common / "lfs").is_dir():
            folders += [folder / "lfs" for folder in self.git_folders[:1]]
        is_usable = self.worktree.is_dir()
        return [private_folder(each) for each in folders if is_usable and each.resolve() == each]

    def _confine(
        self, own: Sequence[Path], *, readable: Sequence[str], protected: Sequence[Path] = ()
    ) -> Confinement:
        machine = self.machine
        assert machine.backend is not None
        temp = temp_folder.ensure(self.dispatch_folder, machine.env)
        rules = self._policy([*own, temp], readable, protected)
        return Confinement(machine.backend, rules, temp, for_tools=machine.variables)

    def _policy(
        self, own: Sequence[Path], readable: Sequence[str], protected: Sequence[Path]
    ) -> Policy:
        machine = self.machine
        all_logins = (*machine.logins_for_fetching, *machine.other_logins)
        hidden = [path for path in all_logins if path not in readable and not self._is_work(path)]
        return policy.build(
            needed=_real(own),
            shared=machine.prepare_shared(),
            granted=machine.granted,
            protected=[*self._repository_paths(), *_real(protected)],
            logins=hidden,
            hide=[machine.expand(setting) for setting in machine.settings.hide],
            home=machine.home,
        )

    def _is_work(self, login: str) -> bool:
        """Whether a login's path is what the command works on, as in a repository of dotfiles."""
        worktree = str(self.worktree)
        if policy.contains(login, worktree) or policy.contains(login, str(self.repo.common)):
            return True
        return policy.contains(worktree, login) and not policy.contains(worktree, self.machine.home)

    def _repository_paths(self) -> list[str]:
        """Return the git dir and every worktree."""
        repo = self.repo
        paths = [str(path) for path in (repo.common, repo.home, repo.checkout, self.worktree)]
        for link in (repo.common / "worktrees").glob("*/gitdir"):
            with suppress(OSError, ValueError):  # another task may be rebuilding its slot
                paths.append(os.path.dirname(read_link_file(str(link))))
        return paths


def grant_command(path: str) -> str:
    """Return the command that adds a path to `sandbox.write`."""
    return f"agentkit config set --user sandbox.write {shlex.quote(path)} --add"


def _create(path: Path, *, as_file: bool) -> None:
    if as_file:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    else:
        path.mkdir(parents=True, exist_ok=True)


def _real(paths: Iterable[Path | str]) -> list[str]:
    """Return each path without symlinks. Many share a folder, which is resolved only once."""
    resolve_folder = cache(os.path.realpath)
    resolved = []
    for path in map(str, paths):
        folder, name = os.path.split(path)
        if name in ("", ".", "..") or os.path.islink(path):
            resolved.append(os.path.realpath(path))
        else:
            resolved.append(os.path.join(resolve_folder(folder), name))
    return resolved
