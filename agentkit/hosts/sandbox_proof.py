"""Prove that the sandbox works here, by trying a write that it must deny."""

import tempfile
from pathlib import Path

from agentkit.core.secrets.masker import Masker
from agentkit.git.repository import Repository
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.sandbox.sandbox import MachineSandbox, Sandbox
from agentkit.hosts.shell import Shell
from agentkit.hosts.stopping import StopSignal

_SCRIPT = 'echo >"$1"; echo >"$2"'
_TIME_LIMIT = 20.0


def find_fault(machine: MachineSandbox, repo: Repository) -> str | None:
    """Run a command as a check is run, and return what the sandbox did wrong, if anything."""
    with tempfile.TemporaryDirectory(prefix="agentkit-doctor-", dir=repo.common) as name:
        folder = Path(name)
        worktree = folder / "worktree"
        worktree.mkdir()
        allowed, denied = worktree / "allowed", folder / "denied"
        sandbox = Sandbox(machine, repo, worktree, (), folder)
        shell = Shell(folder, worktree, {}, _TIME_LIMIT, Masker(), StopSignal(), sandbox)
        try:
            ran = shell.run("check", ["/bin/sh", "-c", _SCRIPT, "sh", str(allowed), str(denied)])
        finally:
            temp_folder.remove(folder)
        if denied.exists():
            return f"the sandbox let a command write to {repo.common}"
        if not allowed.exists():
            return (
                f"a sandboxed command could not write to its own worktree: {ran.output or ran.how}"
            )
    return None
