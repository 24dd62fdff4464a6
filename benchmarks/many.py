"""1,000 instant tasks against 100, 4 at a time, in 200 files: their time, and what they commit.

The shell loop does the same work, to show what git's own time does as the repository grows. Each
task adds a file, and with agentkit two envelopes. The packed size is what a push would send.
"""

import subprocess
from pathlib import Path
from typing import NamedTuple

from agentkit.core.layout import ENVELOPES
from benchmarks.contenders import JOBS, agentkit, loop, plan, require_landed, settings
from benchmarks.harness import Figure, repository, run

_FILES, _FEW, _MANY = 200, 100, 1000


class Costs(NamedTuple):
    seconds: float
    loop_seconds: float
    envelope_bytes: int
    packed_bytes: int


def measure(tasks: int) -> Costs:
    project = {"PLAN.md": plan(range(1, tasks + 1)), ".agentkit.toml": settings(jobs=JOBS)}
    with repository(_FILES, project) as root:
        loop_seconds = loop(root, tasks)
        require_landed(root, tasks)
    with repository(_FILES, project) as root:
        seconds = agentkit(root)
        require_landed(root, tasks)
        envelopes = sum(file.stat().st_size for file in (root / ENVELOPES).iterdir())
        return Costs(seconds, loop_seconds, envelopes, packed_bytes(root, tasks))


def packed_bytes(root: Path, commits: int) -> int:
    revisions = run(root, "git", "rev-parse", "main", f"^main~{commits}").encode()
    pack = ("git", "pack-objects", "-q", "--revs", "--delta-base-offset", "--stdout")
    done = subprocess.run(pack, cwd=root, input=revisions, capture_output=True, check=True)
    return len(done.stdout)


def main() -> list[Figure]:
    few, many = measure(_FEW), measure(_MANY)
    work = "1,000 tasks against 100"

    def size(what: str, small: int, large: int) -> Figure:
        sizes = f"{large / 1e3:,.0f} KB against {small / 1e3:,.0f} KB"
        return Figure(f"{work}: {what}", f"{sizes}: {large / small:.1f} times as much")

    return [
        Figure.ratio(work, many.seconds, few.seconds),
        Figure.ratio(f"{work}: the loop", many.loop_seconds, few.loop_seconds),
        size("envelopes", few.envelope_bytes, many.envelope_bytes),
        size("all commits, packed", few.packed_bytes, many.packed_bytes),
    ]
