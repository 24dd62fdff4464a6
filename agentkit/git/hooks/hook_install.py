"""Install agentkit's git hooks in the way that suits the repository's hook manager.

There are three ways: shims in `.git/hooks` (`hook_shims.py`), a relay in front of a folder that a
manager owns (`hook_relay.py`), and jobs for lefthook (`lefthook.py`).
"""

import re
from pathlib import Path

from agentkit.files import locked
from agentkit.git.hooks import hook_relay, hook_shims, lefthook
from agentkit.git.hooks.configured_hooks import config_file_of, configured_commands
from agentkit.git.hooks.hook_folders import (
    INSTALL_HINT,
    NAMES,
    GitHookStatus,
    default_folder,
    display_path,
    is_husky_folder,
    list_folder,
    read_text,
    real_path,
    shim_at,
    users_folder,
)
from agentkit.git.hooks.users_hooks import fingerprint, hook_settings, users_hook
from agentkit.git.repository import Repository

__all__ = ["NAMES", "fingerprint", "hook_settings", "install", "status", "uninstall", "users_hook"]

_PRE_COMMIT_FILES = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
_PREK_COMMAND = re.compile(r"prek\b.* hook-impl\b")


def status(repo: Repository) -> list[GitHookStatus]:
    """Return the status of each hook that agentkit installs."""
    return [
        hook_relay.status(repo, name)
        or lefthook.status(repo, name)
        or _managed_status(repo, name)
        or hook_shims.status(repo, name)
        for name in NAMES
    ]


def install(repo: Repository) -> list[str]:
    """Install the hooks. Return lines that say what was done, or what the user must add.

    A hook that is already up to date gets no line.
    """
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
            managed = lefthook.status(repo, name) or _managed_status(repo, name)
            if managed is None:
                lines += hook_shims.install(repo, name)
            elif not managed.installed:
                lines.append(f"{name}: {managed.note}")
    return lines


def uninstall(repo: Repository) -> list[str]:
    """Remove the hooks. Return lines that say what was done, or what the user must remove."""
    with locked(repo.state / "locks" / "git-hooks"):
        lines = hook_shims.uninstall(repo) + hook_relay.uninstall(repo) + lefthook.uninstall(repo)
    remaining = (hook for hook in status(repo) if hook.installed)
    return lines + [f"{hook.name}: remove agentkit's entry from {hook.file}" for hook in remaining]


def _needs_relay(repo: Repository) -> bool:
    """Whether a shim in `.git/hooks` would be ignored or overwritten, now or after an install."""
    folder = users_folder(repo)
    if _are_hooks_off(folder) or lefthook.is_used(repo):
        return False
    if real_path(folder) != default_folder(repo):
        return True
    # pre-commit refuses to install itself while core.hooksPath is set.
    uses_pre_commit = any((repo.checkout / file).exists() for file in _PRE_COMMIT_FILES)
    return not uses_pre_commit and hook_relay.expects_manager(repo)


def _are_hooks_off(folder: Path) -> bool:
    """Whether `core.hooksPath` names something other than a folder, such as /dev/null."""
    return folder.exists() and not folder.is_dir()


def _is_called_by_user(repo: Repository, name: str) -> bool:
    """Whether the user's own hook script or settings already call agentkit."""
    managed = _managed_status(repo, name)
    return managed is not None and managed.installed


def _managed_status(repo: Repository, name: str) -> GitHookStatus | None:
    """Return the status of a hook that a manager or the user controls.

    Return None if agentkit can replace the hook's file with a shim.
    """
    folder = users_folder(repo)
    hook = folder / name
    text = read_text(hook)
    is_default = real_path(folder) == default_folder(repo)
    if shim_at(hook):
        return None if is_default else GitHookStatus(name, True, str(hook))
    has_shim = hook_shims.is_installed(repo, name)
    if not has_shim:
        from_config = _status_from_config(repo, name)
        if from_config:
            return from_config
    if is_husky_folder(folder):
        return _status_from_files(repo, name, [folder.parent / name])
    if lefthook.owns(hook):
        return _status_from_files(repo, name, lefthook.settings_files(repo.checkout) or [hook])
    if hook_shims.PRE_COMMIT_MARK.search(text):
        found = _pre_commit_status(repo, name)
        if is_default and (has_shim or not found.installed):
            return None
        return found
    if _are_hooks_off(folder):
        return GitHookStatus(name, False, str(folder), "core.hooksPath turns git's hooks off")
    if is_default and not _is_linked_to_other_hook(hook) and not _calls_agentkit(text, name):
        return None
    return _script_status(repo, name, hook)


def _script_status(repo: Repository, name: str, hook: Path) -> GitHookStatus:
    """Return the status of a script that must stay in place, with the line that it lacks."""
    found = _status_from_files(repo, name, [hook])
    if found.installed or _needs_relay(repo):
        return found
    call = f'agentkit-hook {name} "$@"'
    addition = f"the line `{call} || exit`" if read_text(hook) else f"a script that runs `{call}`"
    return found._replace(note=f"add {addition} to {found.file}")


def _status_from_config(repo: Repository, name: str) -> GitHookStatus | None:
    """Return the status if a hook in git's config calls agentkit, directly or through prek."""
    for key, command in configured_commands(repo, name).items():
        if _calls_agentkit(command, name):
            return GitHookStatus(name, True, config_file_of(repo, key))
        if _PREK_COMMAND.search(command):
            found = _pre_commit_status(repo, name)
            if found.installed:
                return found
    return None


def _pre_commit_status(repo: Repository, name: str) -> GitHookStatus:
    files = [repo.checkout / file for file in _PRE_COMMIT_FILES]
    files.sort(key=lambda file: not file.exists())
    return _status_from_files(repo, name, files)


def _status_from_files(repo: Repository, name: str, files: list[Path]) -> GitHookStatus:
    """Return a status that is installed if one of these files calls agentkit."""
    for file in files:
        if _calls_agentkit(read_text(file), name):
            return GitHookStatus(name, True, display_path(repo, file))
    return GitHookStatus(name, False, display_path(repo, files[0]), INSTALL_HINT)


def _calls_agentkit(text: str, name: str) -> bool:
    return bool(re.search(rf"^[^#\n]*agentkit-(hook\W+)?{name}", text, re.M))


def _is_linked_to_other_hook(hook: Path) -> bool:
    """Whether symlinks make one file serve as several hooks, so that it cannot be moved."""
    for link in filter(Path.is_symlink, list_folder(hook.parent)):
        target = link.parent / link.readlink()
        between_hooks = target.name in NAMES and real_path(target.parent) == real_path(hook.parent)
        if between_hooks and hook.name in (link.name, target.name):
            return True
    return False
