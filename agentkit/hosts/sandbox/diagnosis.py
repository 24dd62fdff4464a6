"""Tell whether the sandbox made a command fail, and which setting would let the command pass."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.sandbox import denials
from agentkit.core.sandbox.denials import DeniedPath
from agentkit.core.sandbox.policy import Policy, contains, is_inside_any
from agentkit.core.states import Failure, FailureClass
from agentkit.hosts.sandbox import support
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.sandbox import FILE_NAME, MachineSandbox, Sandbox, set_command

_FOLDERS_OF_TOOLS = ("~", "~/.cache", "~/.config", "~/.local", "~/.local/share", "~/.local/state")
"""What a tool creates directly in one of these is most likely a folder."""
_NO_PATH_HELPS = f"no path would help; to turn the sandbox off, run `{support.TURN_OFF}`"


class Denial(NamedTuple):
    what: str
    """Such as "the sandbox denied a write to /srv/data"."""
    fix: str
    """A sentence that ends in the command to run."""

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
        if not policy.may_write(path) and not is_meant and _user_may_write(path):
            return _unwritable(sandbox, Path(path), denied)
    return None


def _hidden(machine: MachineSandbox, policy: Policy, path: str) -> Denial:
    what = f"the sandbox hides {path}"
    hide = machine.settings.hide
    others = [setting for setting in hide if not contains(machine.expand(setting), path)]
    if len(others) < len(hide):
        command = set_command("hide", others)
    else:
        login = max((each for each in policy.hidden if contains(each, path)), key=len)
        command = machine.grant_command(login)
    return Denial(what, f"to allow it, run `{command}`")


def _unwritable(sandbox: Sandbox, path: Path, denied: DeniedPath) -> Denial:
    """Suggest the narrowest grant that helps.

    A file's folder is granted, since a program seldom writes only one file there. But a folder that
    holds the home or the checkout is too wide.
    """
    machine = sandbox.machine
    first_missing = next((p for p in (*reversed(path.parents), path) if not p.exists()), None)
    too_wide = (machine.home, str(sandbox.repo.checkout))
    is_folder = denied.is_folder
    if is_folder is None and str(path.parent) in map(machine.expand, _FOLDERS_OF_TOOLS):
        is_folder = not FILE_NAME.search(path.name)
    if first_missing and (first_missing != path or is_folder):
        slash = "/" if FILE_NAME.search(first_missing.name) else ""
        command = machine.grant_command(f"{first_missing}{slash}")
    elif path.is_dir():
        command = machine.grant_command(str(path))
    elif not any(contains(str(path.parent), folder) for folder in too_wide):
        command = machine.grant_command(str(path.parent))
    elif denied.changes_its_folder:
        return Denial(f"the sandbox denied a write to {path}", _NO_PATH_HELPS)
    else:
        command = machine.grant_command(str(path))
        if first_missing and not FILE_NAME.search(path.name):
            command = f"touch {shlex.quote(str(path))} && {command}"
    return Denial(f"the sandbox denied a write to {path}", f"to allow it, run `{command}`")


def _user_may_write(path: str) -> bool:
    """Whether the write would succeed without the sandbox."""
    nearest = next(each for each in (Path(path), *Path(path).parents) if os.path.exists(each))
    return os.access(nearest, os.W_OK)
