"""1,000 instant tasks against 100, 4 at a time, in 200 files.

The time grows faster than the number of tasks. Each task adds its envelopes to the tree that later
scans cover, each handoff lists all that has landed since the run began, and each commit stores the
whole plan. The repository ends with over 3,000 files after 1,000 tasks, and about 500 after 100.
"""

from functools import partial

from benchmarks.contenders import JOBS, agentkit, plan, require_landed, settings
from benchmarks.harness import Figure, compare, repository

_ROUNDS = 1


def measure(tasks: int) -> float:
    project = {"PLAN.md": plan(range(1, tasks + 1)), ".agentkit.toml": settings(jobs=JOBS)}
    with repository(200, project) as root:
        seconds = agentkit(root)
        require_landed(root, tasks)
    return seconds


def main() -> list[Figure]:
    sizes = {f"{tasks:,} tasks": partial(measure, tasks) for tasks in (100, 1000)}
    few, many = compare(sizes, _ROUNDS, warm_up=False).values()
    return [Figure.ratio("1,000 tasks against 100", many, few)]
