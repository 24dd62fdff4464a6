"""The work of the `night` benchmark, drawn from a seed, and the least that it can cost.

Nothing here uses agentkit's code.

**The fewest turns** are one for each task, and one more for each task that fails once. It also
takes one refused turn each to learn of the outage and of the rate limit.

**The ideal schedule** is that of a tool which has no overhead, takes the fewest turns, and knows
the whole script in advance. It is the shortest of many simulated orders, under these rules:

- At most `JOBS` turns run at once. Any number of checks do, and no task waits for another's check.
- A task starts when its dependencies have landed, and lands as soon as its check passes.
- A task that edits the shared file starts when the previous one has landed, so none conflicts.
- A check that flakes is run again until it passes. Wrong work fails twice before it costs a turn,
  since a single failure may be a flake.
- No turn starts during the outage or the rate limit, and turns start the moment that each ends.
"""

import heapq
import random
from collections.abc import Mapping
from typing import NamedTuple

TASKS, JOBS, CHECK_SECONDS = 60, 8, 2.0
FEWEST_REFUSALS = 2
_SHARING_TASKS, _FAILING_TASKS, _RUNS_FOR_A_FLAKE = 20, 5, 20
_MOST_CHECK_RUNS = 100
_FAILED_RUNS_OF_WRONG_WORK = 2
_SIMULATED_ORDERS = 2000


class Task(NamedTuple):
    name: str
    seconds: float
    """How long each of its turns takes."""
    needs: tuple[str, ...]
    edits_shared_file: bool
    fails_once: bool
    """Its work is wrong until the worker is shown the failed check."""
    flaky_runs: frozenset[int]
    """Which runs of its check fail whatever the work, counted from 0."""


class Period(NamedTuple):
    """Seconds since the start of the night."""

    start: float
    end: float

    def covers(self, moment: float) -> bool:
        return self.start <= moment < self.end


class Script(NamedTuple):
    tasks: dict[str, Task]
    """Each task comes after those that it needs."""
    outage: Period
    rate_limit: Period


def draw(seed: int) -> Script:
    """Draw a graph in which each task needs up to three earlier ones, and the night's troubles."""
    chance = random.Random(seed)
    names = [f"T{number}" for number in range(1, TASKS + 1)]
    sharing = chance.sample(names, _SHARING_TASKS)
    failing = chance.sample(names, _FAILING_TASKS)
    flaking = [chance.sample(names, TASKS // _RUNS_FOR_A_FLAKE) for _ in range(_MOST_CHECK_RUNS)]
    tasks = {}
    for position, name in enumerate(names):
        tasks[name] = Task(
            name,
            seconds=round(chance.uniform(1, 3), 2),
            needs=tuple(chance.sample(names[:position], min(position, chance.randint(0, 3)))),
            edits_shared_file=name in sharing,
            fails_once=name in failing,
            flaky_runs=frozenset(run for run, unlucky in enumerate(flaking) if name in unlucky),
        )
    outage = _draw_period(chance, after=0)
    return Script(tasks, outage, _draw_period(chance, after=outage.end))


def _draw_period(chance: random.Random, after: float) -> Period:
    start = after + chance.uniform(5, 15)
    return Period(start, start + chance.uniform(5, 15))


def fewest_turns(script: Script) -> int:
    return sum(1 + task.fails_once for task in script.tasks.values())


def ideal_seconds(script: Script) -> float:
    """Search for the best order, starting with the longest remaining path first."""
    chance = random.Random(0)
    best_urgency = _remaining_seconds(script)
    best = _simulate(script, best_urgency)
    for _ in range(_SIMULATED_ORDERS):
        urgency = {name: value + chance.gauss(0, 3) for name, value in best_urgency.items()}
        seconds = _simulate(script, urgency)
        if seconds <= best:
            best, best_urgency = seconds, urgency
    return best


def _seconds_of_checks(task: Task) -> list[float]:
    """Return how long the checks take after each of the task's turns."""
    failed_runs = _FAILED_RUNS_OF_WRONG_WORK if task.fails_once else 0
    runs = 1
    while failed_runs + runs - 1 in task.flaky_runs:
        runs += 1
    return [count * CHECK_SECONDS for count in (failed_runs, runs) if count]


def _remaining_seconds(script: Script) -> dict[str, float]:
    """Return, for each task, the length of the longest path that starts with it."""
    remaining = dict.fromkeys(script.tasks, 0.0)
    for task in reversed(script.tasks.values()):
        remaining[task.name] += sum(task.seconds + checks for checks in _seconds_of_checks(task))
        for name in task.needs:
            remaining[name] = max(remaining[name], remaining[task.name])
    return remaining


def _simulate(script: Script, urgency: Mapping[str, float]) -> float:
    """Return when the last task lands, if the most urgent task that can start always does."""
    waiting = sorted(script.tasks.values(), key=lambda task: -urgency[task.name])
    checks_left = {task.name: _seconds_of_checks(task) for task in waiting}
    lands_at: dict[str, float] = {}
    free_at = dict.fromkeys(script.tasks, 0.0)  # when a task's latest checks end
    turn_ends: list[float] = []
    sharer = None  # the latest task to start that edits the shared file
    moments = [0.0, script.outage.end, script.rate_limit.end]

    def has_landed(name: str) -> bool:
        return name in lands_at and lands_at[name] <= now

    while waiting:
        now = heapq.heappop(moments)
        if script.outage.covers(now) or script.rate_limit.covers(now):
            continue
        turn_ends = [end for end in turn_ends if end > now]
        for task in list(waiting):
            if len(turn_ends) == JOBS:
                break
            if free_at[task.name] > now or not all(map(has_landed, task.needs)):
                continue
            if task.edits_shared_file:
                if sharer and sharer != task.name and not has_landed(sharer):
                    continue
                sharer = task.name
            turn_ends.append(now + task.seconds)
            free_at[task.name] = turn_ends[-1] + checks_left[task.name].pop(0)
            heapq.heappush(moments, turn_ends[-1])
            heapq.heappush(moments, free_at[task.name])
            if not checks_left[task.name]:
                lands_at[task.name] = free_at[task.name]
                waiting.remove(task)
    return max(lands_at.values())
