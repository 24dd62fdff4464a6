"""20 instant tasks, 4 at a time, in 20,000 files: a first run, and one that reuses its slots.

The files have about 500 bytes each. In a first run, git also rereads the files that a slot's first
checkout wrote in the same second as its index. That happens once for each slot. Refreshing the
index beforehand would read the same files, and giving it a false time could hide an edit.
"""

import time
from functools import partial
from pathlib import Path

from benchmarks.contenders import PROJECT, TASKS, agentkit, measure, plan, require_landed, rivals
from benchmarks.harness import Figure, compare, repository, run

FILES, _ROUNDS = 20_000, 3
_REST = 1.1
"""After a second's rest a slot is searched for a person's edits, as it would be in real use."""


def second_run(root: Path) -> float:
    """Run twenty more tasks, in the slots that an earlier run has left."""
    (root / "PLAN.md").write_text(plan(range(TASKS + 1, 2 * TASKS + 1)))
    run(root, "git", "commit", "-qam", "Plan more")
    time.sleep(_REST)
    seconds = agentkit(root)
    require_landed(root, 2 * TASKS)
    return seconds


def main() -> list[Figure]:
    second_runs: list[float] = []

    def first_run() -> float:
        with repository(FILES, PROJECT) as root:
            seconds = agentkit(root)
            second_runs.append(second_run(root))
        return seconds

    contenders = {name: partial(measure, rival, FILES) for name, rival in rivals().items()}
    ours = {"agentkit, first run": first_run, "agentkit, second run": second_runs.pop}
    times = compare({**contenders, **ours}, _ROUNDS, warm_up=False)
    loop, (first, second) = times["shell loop"], (times[name] for name in ours)
    figures = [
        Figure.ratio("20,000 files, first run, against the loop", first, loop),
        Figure.ratio("20,000 files, second run, against the loop", second, loop),
    ]
    if "Ralphy" in times:
        work = "20,000 files, first run, against Ralphy"
        figures.append(Figure.ratio(work, first, times["Ralphy"]))
    return figures
