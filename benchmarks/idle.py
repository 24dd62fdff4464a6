"""What the supervisor and the watchers take while 32 workers wait in silence."""

import json
import time
from pathlib import Path

import psutil

from benchmarks.contenders import plan, settings
from benchmarks.harness import Figure, repository, run

_WORKERS, _SECONDS, _PATIENCE = 32, 10, 120


def _noted_pids(root: Path) -> list[str]:
    notes = root.glob(".agentkit/dispatch-worktrees/*/watcher.pid")
    return [pid for note in notes for pid in note.read_text().split()]


def _watchers(root: Path) -> list[psutil.Process]:
    deadline = time.monotonic() + _PATIENCE
    while len(pids := _noted_pids(root)) < _WORKERS:
        if time.monotonic() > deadline:
            raise SystemExit(f"only {len(pids)} of {_WORKERS} workers started")
        time.sleep(0.1)
    return [psutil.Process(int(pid)) for pid in pids]


def _share_of_a_core(process: psutil.Process) -> float:
    time.sleep(1)  # the last worker's start is not idleness
    before = sum(process.cpu_times()[:4])
    time.sleep(_SECONDS)
    return float(sum(process.cpu_times()[:4]) - before) / _SECONDS


def main() -> list[Figure]:
    chosen = settings("echo $PPID >watcher.pid; exec sleep 600", jobs=_WORKERS)
    with repository(200, {"PLAN.md": plan(range(_WORKERS)), ".agentkit.toml": chosen}) as root:
        started = run(root, "agentkit", "run", "--all", "--detach", "--json")
        try:
            watchers = _watchers(root)
            supervisor = psutil.Process(json.loads(started)["supervisor_pid"])
            percent = 100 * _share_of_a_core(supervisor)
            size = supervisor.memory_info().rss / 1e6
            watcher = max(each.memory_info().rss for each in watchers) / 1e6
        finally:
            run(root, "agentkit", "cancel")
    print(f"  supervisor {percent:.1f}% and {size:.0f} MB; the largest watcher {watcher:.1f} MB")
    return [
        Figure("32 idle workers: the supervisor", f"{percent:.1f}% of a core, {size:.0f} MB"),
        Figure("32 idle workers: a watcher", f"{watcher:.1f} MB"),
    ]
