"""A random graph of 100 tasks that sleep 1 to 3 s, 8 at a time, against a run with no overhead."""

import heapq
import random

from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.plans import parse_plan
from benchmarks.contenders import WORKER, agentkit, require_landed, settings
from benchmarks.harness import Figure, repository

_TASKS, _JOBS, _SEED = 100, 8, 1


def random_plan(chance: random.Random) -> str:
    """Create a plan in which each task waits for up to three earlier ones."""
    lines = []
    for number in range(_TASKS):
        earlier = chance.sample(range(number), min(number, chance.randint(0, 3)))
        waits = f"; depends-on: {', '.join(f'T{n}' for n in earlier)}" if earlier else ""
        lines.append(f"- [ ] T{number} Write it — files: T{number}.txt{waits}\n")
    return "".join(lines)


def without_overhead(plan: str, naps: dict[str, float]) -> float:
    """Simulate the run with agentkit's scheduler, counting only the tasks' sleeps."""
    scheduler = Scheduler(Graph(parse_plan("PLAN.md", plan.encode()).tasks))
    now, running = 0.0, list[tuple[float, str]]()
    while True:
        while len(running) < _JOBS and (task := scheduler.start()):
            heapq.heappush(running, (now + naps[task.id], task.id))
        if not running:
            return now
        now, name = heapq.heappop(running)
        scheduler.finish(name, Outcome.OK)


def main() -> list[Figure]:
    chance = random.Random(_SEED)
    plan = random_plan(chance)
    naps = {f"T{number}": round(chance.uniform(1, 3), 2) for number in range(_TASKS)}
    worker = f'read -r nap <"naps/$AGENTKIT_TASK"; sleep "$nap"; {WORKER}'
    project = {f"naps/{name}": f"{nap}\n" for name, nap in naps.items()}
    project |= {"PLAN.md": plan, ".agentkit.toml": settings(worker, jobs=_JOBS)}
    with repository(200, project) as root:
        seconds = agentkit(root)
        require_landed(root, _TASKS)
    work = "a random graph of 100 tasks of 1 to 3 s, `-j 8`, against no overhead"
    figure = Figure.ratio(work, seconds, without_overhead(plan, naps))
    print(f"  {figure.measured}")
    return [figure]
