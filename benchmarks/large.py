"""20 instant tasks, 4 at a time, in 20,000 files: with an empty pool, and with a warm one."""

import time
from functools import partial
from pathlib import Path

from benchmarks.contenders import PROJECT, TASKS, agentkit, measure, plan, require_landed, rivals
from benchmarks.harness import Figure, compare, repository, run

FILES, _ROUNDS = 20_000, 3
_REST = 1.1
"""After a second's rest a slot is searched for a person's edits, as it would be in real use."""


def with_a_warm_pool(root: Path) -> float:
    """Run twenty more tasks, in the slots that an earlier run has left."""
    (root / "PLAN.md").write_text(plan(range(TASKS + 1, 2 * TASKS + 1)))
    run(root, "git", "commit", "-qam", "Plan more")
    time.sleep(_REST)
    seconds = agentkit(root)
    require_landed(root, 2 * TASKS)
    return seconds


def main() -> list[Figure]:
    warm: list[float] = []

    def with_an_empty_pool() -> float:
        with repository(FILES, PROJECT) as root:
            seconds = agentkit(root)
            warm.append(with_a_warm_pool(root))
        return seconds

    contenders = {name: partial(measure, rival, FILES) for name, rival in rivals().items()}
    ours = {"agentkit, empty pool": with_an_empty_pool, "agentkit, warm pool": warm.pop}
    times = compare({**contenders, **ours}, _ROUNDS, warm_up=False)
    loop, (empty, warmed) = times["shell loop"], (times[name] for name in ours)
    figures = [
        Figure.ratio("20,000 files, empty pool, against the loop", empty, loop, most=1 / 3),
        Figure.ratio("20,000 files, warm pool, against the loop", warmed, loop, most=1 / 5),
    ]
    if "Ralphy" in times:
        work = "20,000 files, empty pool, against Ralphy"
        figures.append(Figure.ratio(work, empty, times["Ralphy"], most=1))
    return figures
