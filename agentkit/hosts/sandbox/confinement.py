"""Turn a policy into what the system needs to enforce it on one command."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core.sandbox import seatbelt
from agentkit.core.sandbox.policy import Policy, contains, is_inside_any
from agentkit.hosts.sandbox import support, tool_variables
from agentkit.hosts.sandbox.support import Backend
from agentkit.procs.records import KernelRules


class Confinement(NamedTuple):
    backend: Backend
    policy: Policy
    temp_folder: Path
    for_tools: Mapping[str, str] = {}

    @property
    def variables(self) -> dict[str, str]:
        return {**self.for_tools, **tool_variables.for_temp_folder(self.temp_folder)}

    def command(self, argv: Sequence[str]) -> Sequence[str]:
        """Return the command line that runs `argv` confined."""
        if self.backend == "seatbelt":
            return seatbelt.command(self.policy, argv)
        return argv

    def kernel_rules(self) -> KernelRules | None:
        """Return the rules that the watcher applies just before it runs the command.

        Landlock cannot take a right back inside a writable folder, so such exceptions are mounts.
        Where mounts are not allowed, `Policy.read_only` is not enforced.

        Both means have a side effect. A command cannot read a file that appears beside a hidden
        path after it starts. With mounts, a plain user's command sees other users' files as
        `nobody`'s.
        """
        if self.backend != "landlock":
            return None
        policy = self.policy
        read_only = [path for path in policy.read_only if os.path.exists(path)]
        covered = [path for path in policy.hidden if self._needs_cover(path)]
        if (read_only or covered) and not support.can_mount():
            read_only, covered = [], []
        return {
            "writable": _encoded(policy.writable),
            "hidden": _encoded(path for path in policy.hidden if path not in covered),
            "read_only": _encoded(read_only),
            "covered": _encoded(covered),
        }

    def _needs_cover(self, hidden: str) -> bool:
        """Whether a hidden path lies in a writable folder, and has nothing writable in it."""
        writable = self.policy.writable
        if not os.path.exists(hidden) or not is_inside_any(hidden, writable):
            return False
        return not any(contains(hidden, path) for path in writable)


def _encoded(paths: Iterable[str]) -> list[bytes]:
    return [os.fsencode(path) for path in paths]
