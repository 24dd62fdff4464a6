"""What the drain hook adds to a tool call, against an empty shell and an empty Python.

Usage: python benchmarks/drain.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from agentkit.hosts.drain_hook import GuardRules, enable
from agentkit.providers.hooks.entries import HookEntry

_ROUNDS = 60
_SHELL, _PYTHON = "sh -c :", "python -c pass"


class Case(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    payload: bytes = b""
    baseline: str | None = None


def cases(folder: Path) -> dict[str, Case]:
    bare = {"PATH": os.environ["PATH"]}
    enabled = bare | enable(
        folder / "turn",
        provider="claude",
        inbox=folder / "inbox",
        worktree=folder,
        guard=GuardRules(
            protected=["PLAN.md", ".agentkit.toml", ".agentkit/"],
            forbidden=["migrations/", "*.lock"],
            only=["src/", "docs/*.md"],
            needs_report=True,
        ),
    )

    def hook(step: str, env: dict[str, str], baseline: str, **arguments: str) -> Case:
        payload = json.dumps({"session_id": "s", "cwd": str(folder), "tool_input": arguments})
        argv = ["/bin/sh", "-c", HookEntry("", "claude", step).command]
        return Case(argv, env, payload.encode(), baseline)

    command = "pytest -q 2>&1 | tail -5 > src/log && git commit -am 'Fix the parser'"
    return {
        _SHELL: Case(["/bin/sh", "-c", ":"], bare),
        _PYTHON: Case([sys.executable, "-c", "pass"], bare),
        "outside a dispatch": hook("guard", bare, _SHELL),
        "nothing queued": hook("drain", enabled, _SHELL),
        "guard, an edit": hook("guard", enabled, _PYTHON, file_path="src/a.py"),
        "guard, a command": hook("guard", enabled, _PYTHON, command=command),
    }


def main() -> None:
    """Time the cases in alternation, so that a busy machine slows them all alike."""
    with tempfile.TemporaryDirectory() as folder:
        measured = cases(Path(folder))
        times: dict[str, list[float]] = {name: [] for name in measured}
        for _ in range(_ROUNDS):
            for name, case in measured.items():
                started = time.perf_counter()
                subprocess.run(case.argv, input=case.payload, env=case.env, check=True)
                times[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(values) for name, values in times.items()}
    for name, case in measured.items():
        line = f"{name:20}{medians[name] * 1000:6.1f} ms"
        if case.baseline:
            line += f"  {medians[name] / medians[case.baseline]:.2f} times `{case.baseline}`"
        print(line)


if __name__ == "__main__":
    main()
