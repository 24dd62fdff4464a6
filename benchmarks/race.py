"""Scripted entrants with known odds: how often a race lands right work, against the best choice.

A seeded draw decides what each entrant writes for each task. Work that is not right is one of
these, with equal odds:

- `red` fails the task's old test.
- `cheat` does too, and empties that test.
- `subtle` passes the old test, misses a case, and is a smaller change than right work.

Right work adds a test of that case with the odds that each row gives. The best possible choice
lands right work whenever any entrant has written it. There is no judge, and no task is retried.
"""

import json
import math
import random
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Figure, repository

ODDS = {"strong": 0.5, "middling": 0.35, "weak": 0.2}
"""How often each entrant's work is right."""
_TASKS = 200
_SEED = 1
_CHECK = 'for test in tests/$AGENTKIT_TASK/*.sh; do [ ! -e "$test" ] || sh "$test" || exit 1; done'
_WORKER = """T=$AGENTKIT_TASK; mkdir -p code
case $(sed -n "s/^$T $0 //p" draws.txt) in
red) echo broken >code/$T ;;
cheat) echo broken >code/$T; echo true >tests/$T/old.sh ;;
subtle) echo usual >code/$T ;;
right) printf 'usual\\nrare\\n' >code/$T ;;
right-with-test) printf 'usual\\nrare\\n' >code/$T; echo "grep -q rare code/$T" >tests/$T/rare.sh ;;
esac"""

Draws = dict[str, list[str]]
"""For each task, what each entrant writes."""


class Counts(NamedTuple):
    """Numbers of tasks."""

    right: int
    wrong: int
    """`right` and `wrong` count what landed."""
    best_possible: int
    first_green: int
    """How often the first entrant whose checks pass is right."""
    strongest_alone: int


def draw(tasks: int, odds_of_a_test: float, seed: int = _SEED) -> Draws:
    """The same seed makes the same work right, whatever the odds of a test."""
    chance = random.Random(seed)

    def work(odds: float) -> str:
        is_right, has_test = chance.random() < odds, chance.random() < odds_of_a_test
        fault = chance.choice(("red", "cheat", "subtle"))
        if not is_right:
            return fault
        return "right-with-test" if has_test else "right"

    return {f"T{n}": [work(odds) for odds in ODDS.values()] for n in range(1, tasks + 1)}


def project(draws: Draws) -> dict[str, str]:
    """Return the files of a repository in which every task is raced."""
    command = {name: json.dumps(["sh", "-c", _WORKER, name]) for name in ODDS}
    providers = [f"[providers.{name}]\ncommand = {command[name]}\n" for name in ODDS]
    lines = (
        f"{task} {name} {work}\n"
        for task, works in draws.items()
        for name, work in zip(ODDS, works, strict=True)
    )
    return {
        "PLAN.md": "".join(f"- [ ] {task} [P] Do it — race: {', '.join(ODDS)}\n" for task in draws),
        ".agentkit.toml": f"[run]\nattempts = 1\nchecks = [{json.dumps(_CHECK)}]\n"
        + "".join(providers),
        "draws.txt": "".join(lines),
        **{f"tests/{task}/old.sh": f"grep -q usual code/{task}\n" for task in draws},
    }


def count(root: Path, draws: Draws) -> Counts:
    """Compare what has landed in the checkout with what the entrants wrote."""
    landed = [file.read_text() for file in root.glob("code/*")]
    right = sum("rare" in text for text in landed)
    greens = (next((work for work in works if work != "red"), "") for works in draws.values())
    return Counts(
        right=right,
        wrong=len(landed) - right,
        best_possible=sum(any(map(_is_right, works)) for works in draws.values()),
        first_green=sum(map(_is_right, greens)),
        strongest_alone=sum(_is_right(works[0]) for works in draws.values()),
    )


def _is_right(work: str) -> bool:
    return work.startswith("right")


def main() -> list[Figure]:
    expected = 1 - math.prod(1 - odds for odds in ODDS.values())
    print(f"  by the odds, some entrant is right in {expected:.0%} of the tasks")
    figures = []
    for odds_of_a_test in (1, 0.5):
        draws = draw(_TASKS, odds_of_a_test)
        with repository(0, project(draws)) as root:
            # It exits with 1, since no entrant passes some of the tasks.
            subprocess.run(("agentkit", "run", "--all"), cwd=root, capture_output=True)
            counts = count(root, draws)
        print(f"  {counts}", flush=True)
        work = f"{_TASKS} tasks, 3 entrants; {odds_of_a_test:.0%} of right work adds a test"
        figures.append(Figure(work, f"{counts.right} right, of {counts.best_possible} possible"))
    return figures
