"""16 instant tasks, 8 at a time, with a check that sleeps 5 s: one check at a time, and eight."""

from functools import partial

from benchmarks.contenders import agentkit, plan, require_landed, settings
from benchmarks.harness import Figure, compare, repository

_TASKS, _JOBS = 16, 8
_ROUNDS = 1
"""Nearly all of the time is sleep, which does not vary."""


def measure(check_jobs: int) -> float:
    chosen = settings(jobs=_JOBS, check_jobs=check_jobs, checks=["sleep 5"])
    with repository(200, {"PLAN.md": plan(range(_TASKS)), ".agentkit.toml": chosen}) as root:
        seconds = agentkit(root)
        require_landed(root, _TASKS)
    return seconds


def main() -> list[Figure]:
    contenders = {f"check_jobs = {n}": partial(measure, n) for n in (1, _JOBS)}
    in_turn, at_once = compare(contenders, _ROUNDS, warm_up=False).values()
    work = "16 tasks, `-j 8`, a check of 5 s: `check_jobs = 8` against 1"
    return [Figure.ratio(work, at_once, in_turn)]
