"""Resetting a slot that has 50,000 unchanged files under `keep`, beside `find` on those files."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from agentkit.core.settings import WorktreeSettings
from agentkit.engine.project.project import Project
from agentkit.hosts.slots.pool import Pool
from benchmarks.harness import Figure, compare, repository, run, timed

_PACKAGES, _FILES_PER_PACKAGE, _ROUNDS = 2500, 20, 7


def _install(folder: Path) -> None:
    for package in range(_PACKAGES):
        lib = folder / f"package-{package}" / "lib"
        lib.mkdir(parents=True)
        for number in range(_FILES_PER_PACKAGE):
            (lib / f"{package % 100}-{number}.js").write_text(f"// {number}\n" * 500)


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def main() -> list[Figure]:
    with repository(200, {".gitignore": "node_modules\n"}) as root:
        repo = Project(root, dict(os.environ)).repo
        tip = repo.objects.require("HEAD")
        kept = Pool(repo, WorktreeSettings(keep=("node_modules",))).claim("kept")
        plain = Pool(repo, WorktreeSettings()).claim("plain")
        kept.reset(tip)
        _install(kept.path / "node_modules")
        print(f"  the inventory after a setup takes {_seconds(kept.kept_folders.record):.2f} s")
        walk = ("find", "node_modules", "-size", "+1G")
        times = compare(
            {
                "find": lambda: timed(kept.path, *walk),
                "reset": lambda: _seconds(lambda: kept.reset(tip)),
                "reset with no keep": lambda: _seconds(lambda: plain.reset(tip)),
            },
            _ROUNDS,
        )
        if len(run(kept.path, "ls", "node_modules").split()) != _PACKAGES:
            raise SystemExit("a reset deleted the kept files")
    work = "a reset with 50,000 unchanged files under `keep`, against `find -size` on them"
    return [Figure.ratio(work, times["reset"], times["find"])]
