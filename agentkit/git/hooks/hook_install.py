"""Installing agentkit's git hooks in the way that suits the repository's hook manager.

There are three ways: shims in `.git/hooks` (`hook_shims.py`), a relay in front of a folder that
a manager owns (`hook_relay.py`), and jobs for lefthook (`lefthook.py`).
"""

import re
from pathlib import Path

from agentkit.files import locked
from agentkit.git.hooks import hook_relay, hook_shims, lefthook
from agentkit.git.hooks.configured_hooks import configured, origin
from agentkit.git.hooks.hook_folders import (
    INSTALL_HINT,
    NAMES,
    GitHookStatus,
    default_folder,
    entries,
    is_huskys,
    read_text,
    real,
    shim_at,
    shown,
    users_folder,
)
from agentkit.git.hooks.users_hooks import fingerprint, hook_settings, users_hook
from agentkit.git.repository import Repository

__all__ = ["NAMES", "fingerprint", "hook_settings", "install", "status", "uninstall", "users_hook"]

_PRE_COMMIT_FILES = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
_PREK_COMMAND = re.compile(r"prek\b.* hook-impl\b")


def status(repo: Repository) -> list[GitHookStatus]:
    return [
        hook_relay.status(repo, name)
        or lefthook.status(repo, name)
        or _managed(repo, name)
        or hook_shims.status(repo, name)
        for name in NAMES
    ]


def install(repo: Repository) -> list[str]:
    """Say what was done, or what the user must add. A hook that is in order gets no line."""
    with locked(repo.state / "locks" / "git-hooks"):
        names = [name for name in NAMES if not _is_called_by_user(repo, name)]
        if names and _needs_relay(repo):
            lines = hook_shims.uninstall(repo)  # or agentkit would run twice
            return lines + lefthook.uninstall(repo) + hook_relay.install(repo, names)
        lines = hook_relay.uninstall(repo)
        if lefthook.is_used(repo):
            lines += lefthook.install(repo, names)
        for name in names:
            lines += hook_shims.drop_renamed(repo, name)
            managed = lefthook.status(repo, name) or _managed(repo, name)
            if managed is None:
                lines += hook_shims.install(repo, name)
            elif not managed.installed:
                lines.append(f"{name}: {managed.note}")
    return lines


def uninstall(repo: Repository) -> list[str]:
    with locked(repo.state / "locks" / "git-hooks"):
        lines = hook_shims.uninstall(repo) + hook_relay.uninstall(repo) + lefthook.uninstall(repo)
    left = (hook for hook in status(repo) if hook.installed)
    return lines + [f"{hook.name}: remove agentkit's entry from {hook.file}" for hook in left]


def _needs_relay(repo: Repository) -> bool:
    """Whether a shim in `.git/hooks` would be ignored or overwritten, now or after an install."""
    folder = users_folder(repo)
    if _are_hooks_off(folder) or lefthook.is_used(repo):
        return False
    if real(folder) != default_folder(repo):
        return True
    # pre-commit refuses to install itself while core.hooksPath is set.
    uses_pre_commit = any((repo.checkout / file).exists() for file in _PRE_COMMIT_FILES)
    return not uses_pre_commit and hook_relay.expects_manager(repo)


def _are_hooks_off(folder: Path) -> bool:
    return folder.exists() and not folder.is_dir()


def _is_called_by_user(repo: Repository, name: str) -> bool:
    managed = _managed(repo, name)
    return managed is not None and managed.installed


def _managed(repo: Repository, name: str) -> GitHookStatus | None:
    """The status of a hook whose file agentkit cannot replace with a shim; otherwise None."""
    folder = users_folder(repo)
    hook, text = folder / name, read_text(folder / name)
    is_default = real(folder) == default_folder(repo)
    if shim_at(hook):
        return None if is_default else GitHookStatus(name, True, str(hook))
    has_shim = hook_shims.is_installed(repo, name)
    if not has_shim and (found := _through_settings(repo, name)):
        return found
    if is_huskys(folder):
        return _entry(repo, name, [folder.parent / name])
    if lefthook.owns(hook):
        return _entry(repo, name, lefthook.settings_files(repo.checkout) or [hook])
    if hook_shims.PRE_COMMIT_MARK.search(text):
        entry = _pre_commit_entry(repo, name)
        return entry if not is_default or (entry.installed and not has_shim) else None
    if _are_hooks_off(folder):
        return GitHookStatus(name, False, str(folder), "core.hooksPath turns git's hooks off")
    if is_default and not _is_shared(hook) and not _calls_agentkit(text, name):
        return None
    entry = _entry(repo, name, [hook])
    if entry.installed or _needs_relay(repo):
        return entry
    call = f'agentkit-hook {name} "$@"'
    addition = f"the line `{call} || exit`" if text else f"a script that runs `{call}`"
    return entry._replace(note=f"add {addition} to {entry.file}")


def _through_settings(repo: Repository, name: str) -> GitHookStatus | None:
    """Where a hook in git's settings calls agentkit, by itself or through prek."""
    for key, command in configured(repo, name).items():
        if _calls_agentkit(command, name):
            return GitHookStatus(name, True, origin(repo, key))
        if _PREK_COMMAND.search(command) and (entry := _pre_commit_entry(repo, name)).installed:
            return entry
    return None


def _pre_commit_entry(repo: Repository, name: str) -> GitHookStatus:
    files = [repo.checkout / file for file in _PRE_COMMIT_FILES]
    files.sort(key=lambda file: not file.exists())
    return _entry(repo, name, files)


def _entry(repo: Repository, name: str, files: list[Path]) -> GitHookStatus:
    """Installed if the user calls agentkit from one of these files."""
    for file in files:
        if _calls_agentkit(read_text(file), name):
            return GitHookStatus(name, True, shown(repo, file))
    return GitHookStatus(name, False, shown(repo, files[0]), INSTALL_HINT)


def _calls_agentkit(text: str, name: str) -> bool:
    return bool(re.search(rf"^[^#\n]*agentkit-(hook\W+)?{name}", text, re.M))


def _is_shared(hook: Path) -> bool:
    """Whether links make one file several hooks, so that moving it would change the others."""
    for link in filter(Path.is_symlink, entries(hook.parent)):
        target = link.parent / link.readlink()
        between_hooks = target.name in NAMES and real(target.parent) == real(hook.parent)
        if between_hooks and hook.name in (link.name, target.name):
            return True
    return False
