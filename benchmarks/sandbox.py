"""What the sandbox adds to the launch of a command, in a home like a developer's.

The time runs from building the policy to the end of `/bin/true`. The home has 180 entries and some
logins to hide. Give it an empty `TMPDIR`: each entry beside or above a hidden path adds time.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from agentkit.core.settings import Settings
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.git.repository import Repository
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.hosts.shell import wait_for
from agentkit.procs import launcher
from agentkit.procs.watch import Watch
from agentkit.providers import BUILT_IN
from benchmarks.harness import Figure, repository, run

_ROUNDS = 200
_ENTRIES = {".": 100, ".config": 50, ".local/share": 30}
"""Hiding a path costs a rule for each of its siblings."""
_PRIVATE = (
    ".ssh/id",
    ".gnupg/key",
    ".aws/credentials",
    ".config/gh/hosts.yml",
    ".codex/auth.json",
    ".local/share/opencode/auth.json",
    ".claude/settings.json",
    ".claude/CLAUDE.md",
)


def _fill_home(home: Path) -> None:
    others = (
        f"{folder}/entry-{n}/file" for folder, count in _ENTRIES.items() for n in range(count)
    )
    for name in (*others, *_PRIVATE):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("{}")


def _launch(sandbox: Sandbox, confine: Callable[[], Confinement | None]) -> float:
    """Return the milliseconds from building the policy to the end of an empty command."""
    watch = Watch(sandbox.dispatch_folder / "check-1")
    started = time.perf_counter()
    Invocation(["/bin/true"], sandbox.worktree, {}, None, 60, (), confine()).start(watch)
    wait_for(watch)
    seconds = time.perf_counter() - started
    end = watch.exit()
    if end is None or end.code:
        raise SystemExit(f"the command did not run: {end}")
    return seconds * 1000


def main() -> Iterator[Figure]:
    launcher.keep_fork_server()
    with repository(1, {}) as root:
        home, slot = root.parent / "home", root.parent / "slot"
        _fill_home(home)
        run(root, "git", "worktree", "add", "-q", "--detach", str(slot))
        env = {**os.environ, "HOME": str(home)}
        repo = Repository.find(root, env)
        sandbox = Sandbox(machine_sandbox(Settings(), env), repo, slot, (), repo.state / "d")
        if not sandbox.is_active:
            raise SystemExit("this machine has no sandbox")
        contenders: dict[str, Callable[[], Confinement | None]] = {
            "none": lambda: None,
            "a check": sandbox.for_command,
            "a worker, with read-only settings": lambda: sandbox.for_worker(
                BUILT_IN["claude"], env
            ),
        }
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(_ROUNDS):
            for name, confine in contenders.items():
                times[name].append(_launch(sandbox, confine))
        temp_folder.remove(sandbox.dispatch_folder)
    bare = statistics.median(times.pop("none"))
    for name, values in times.items():
        confined = statistics.median(values)
        measured = f"{confined:.1f} ms against {bare:.1f} ms: {confined - bare:.1f} ms more"
        yield Figure(f"launching {name}, against no sandbox", measured)
