"""Tell whether the sandbox made a command fail, and which setting would let the command pass."""

import json
import os
import shlex
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.sandbox import denials
from agentkit.core.sandbox.denials import DeniedPath
from agentkit.core.sandbox.policy import Policy, contains, is_inside_any
from agentkit.core.states import Failure, FailureClass
from agentkit.files import nearest_existing
from agentkit.hosts.sandbox import support
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.sandbox import FILE_NAME, MachineSandbox, Sandbox, grant_command

_FOLDERS_OF_TOOLS = ("~", "~/.cache", "~/.config", "~/.local", "~/.local/share", "~/.local/state")
"""What a tool creates directly in one of these is most likely a folder."""
_SHARED_TEMP_FOLDERS = ("/tmp", "/var/tmp")
_PROGRAM_STARTS = (b"#!", b"\x7fELF")
_PROBABLY_A_MISTAKE = (
    "that path is in your repository but outside the task's worktree, "
    "so the write is probably a mistake"
)
_NO_PATH_HELPS = (
    "adding a path to sandbox.write would not help; to turn the sandbox off, "
    f"run `{support.TURN_OFF}`"
)


class Denial(NamedTuple):
    what: str
    """Such as "the sandbox denied a write to /srv/data"."""
    fix: str
    """What to do. If a command helps, this ends in it."""

    def explain(self, failure: Failure) -> Failure:
        """Return the failure with this as its cause, in a class that gets no further attempt."""
        kind = failure.kind if failure.kind is FailureClass.SETUP else FailureClass.PERMISSION
        return replace(failure, kind=kind, message=f"{failure.message}: {self.what}", hint=self.fix)


def find_denial(sandbox: Sandbox, confinement: Confinement | None, output: str) -> Denial | None:
    """Return the denial that the output of a failed command shows, if it shows one."""
    if confinement is None:
        return None
    action = denials.privileged_action(output)
    if action:
        return Denial(f"the sandbox does not allow {action}", _NO_PATH_HELPS)
    machine, policy = sandbox.machine, confinement.policy
    is_read_only_mode = not policy.may_write(str(sandbox.worktree))
    own_folders = [str(folder) for folder in (sandbox.worktree, *sandbox.git_folders)]
    for denied in denials.denied_paths(output):
        named = machine.home + denied.path[1:] if denied.path[:2] == "~/" else denied.path
        path = os.path.realpath(sandbox.worktree / named)
        if not policy.may_read(path):
            return _hidden(machine, policy, path)
        is_meant = is_read_only_mode and is_inside_any(path, own_folders)
        if not policy.may_write(path) and not is_meant and _is_write_denied_by_us(path):
            return _unwritable(sandbox, Path(path), denied)
    return None


def _hidden(machine: MachineSandbox, policy: Policy, path: str) -> Denial:
    what = f"the sandbox hides {path}"
    hide = machine.settings.hide
    others = [setting for setting in hide if not contains(machine.expand(setting), path)]
    if len(others) < len(hide):
        value = shlex.quote(json.dumps(others, ensure_ascii=False))
        return Denial(what, f"to allow it, run `agentkit config set --user sandbox.hide {value}`")
    login = max((each for each in policy.hidden if contains(each, path)), key=len)
    risk = (
        "that path contains credentials, "
        "and allowing it lets every worker and check read and change them"
    )
    return Denial(what, f"{risk}; to allow it anyway, run `{grant_command(login)}`")


def _unwritable(sandbox: Sandbox, path: Path, denied: DeniedPath) -> Denial:
    what = f"the sandbox denied a write to {path}"
    command = _narrowest_grant(sandbox, path, denied)
    repo, home = sandbox.repo, sandbox.machine.home
    own = [str(folder) for folder in (repo.common, repo.checkout, repo.home)]
    if not is_inside_any(str(path), [folder for folder in own if not contains(folder, home)]):
        return Denial(what, f"to allow it, run `{command}`" if command else _NO_PATH_HELPS)
    if command is None:
        return Denial(what, _PROBABLY_A_MISTAKE)
    return Denial(what, f"{_PROBABLY_A_MISTAKE}; to allow it anyway, run `{command}`")


def _narrowest_grant(sandbox: Sandbox, path: Path, denied: DeniedPath) -> str | None:
    """Return the command for the narrowest grant that helps, or None if only a wide one would.

    A file's folder is granted, since a program seldom writes only one file there. But a folder that
    holds the home or the checkout is too wide.
    """
    machine, folder = sandbox.machine, str(path.parent)
    holds_home = contains(folder, machine.home)
    if folder in _SHARED_TEMP_FOLDERS and not holds_home and support.can_mount():
        return grant_command(folder)  # names there are random, and a repository stays read-only
    is_folder = denied.is_folder
    if is_folder is None and folder in map(machine.expand, _FOLDERS_OF_TOOLS):
        is_folder = not FILE_NAME.search(path.name)
    first_missing = next((p for p in (*reversed(path.parents), path) if not p.exists()), None)
    is_template = "XXX" in path.name
    if first_missing and (first_missing != path or (is_folder and not is_template)):
        slash = "/" if FILE_NAME.search(first_missing.name) else ""
        return grant_command(f"{first_missing}{slash}")
    if path.is_dir():
        return grant_command(str(path))
    if not holds_home and not contains(folder, str(sandbox.repo.checkout)):
        return grant_command(folder)
    if denied.changes_its_folder:
        return None
    if first_missing and not FILE_NAME.search(path.name):
        return f"touch {shlex.quote(str(path))} && {grant_command(str(path))}"
    return grant_command(str(path))


def _is_write_denied_by_us(path: str) -> bool:
    """Whether the command would have succeeded without the sandbox."""
    nearest = nearest_existing(Path(path))
    return os.access(nearest, os.W_OK) and not _is_program_that_cannot_run(path)


def _is_program_that_cannot_run(path: str) -> bool:
    """A shell reports a missing `chmod +x` in the same words as a denied write."""
    if not os.path.isfile(path) or os.access(path, os.X_OK) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return path.endswith(".sh") or file.read(4).startswith(_PROGRAM_STARTS)
