"""`--help`, `status` and `tasks` after 10,000 attempts, against an empty typer command.

The tree has 10,000 pairs of envelopes, and the ledger has 500 runs. The latest run has 20 tasks,
and the plan has 40. Most of the empty command's time goes to importing pydantic, which
agentkit's commands avoid. `tasks` also loads the Markdown parser.
"""

import sys
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from agentkit.core.secrets.masker import Masker
from agentkit.engine.project.project import Project
from agentkit.envelopes.model import Digests
from agentkit.ledger import transitions
from benchmarks.contenders import PROJECT, TASKS, agentkit, plan
from benchmarks.harness import Figure, commit, compare, imported, run, timed
from benchmarks.verify import envelopes

_DISPATCHES, _ROUNDS = 10_000, 15
_EMPTY = "import typer\ndef nothing() -> None: ...\ntyper.run(nothing)"


def _dispatch(number: int) -> str:
    return f"d-{number:012x}"


def _landed_files() -> dict[str, bytes]:
    masker, digests = Masker(), Digests("0" * 64, "0" * 64)
    files = {name: text.encode() for name, text in PROJECT.items()}
    for number in range(_DISPATCHES):
        files |= envelopes(f"E{number}", _dispatch(number), ["a.txt"], digests, masker)
    return files


def _fill_ledger(root: Path) -> None:
    """Copy a real run's records under other ids, and make that run the latest again."""
    ledger = Project(root).ledger
    (real,) = ledger.runs()
    entries, events = ledger.entries(real.id), ledger.events(real.id)
    with ledger.transaction():
        for first in range(0, _DISPATCHES, TASKS):
            copy = replace(real, id=f"r-{first:012x}")
            ledger.put_run(copy)
            for number, entry in enumerate(entries, first):
                dispatch = ledger.dispatch(entry.dispatches[-1])
                ledger.put_dispatch(replace(dispatch, id=_dispatch(number), run=copy.id))
                task = replace(entry.task, id=f"E{number}")
                moved = replace(entry, run=copy.id, task=task, dispatches=(_dispatch(number),))
                transitions.create(ledger, moved)
            for event in events:
                ledger.record_event(copy.id, event.type, state=event.state, message=event.message)
        ledger.put_run(real)


def main() -> list[Figure]:
    with imported([commit(0, "Start", _landed_files())]) as root:
        agentkit(root)
        _fill_ledger(root)
        with (root / "PLAN.md").open("a") as file:  # or no envelope would need to be read
            file.write(plan(range(TASKS + 1, 2 * TASKS + 1)))
        run(root, "git", "commit", "-qam", "Plan more")
        names = ("--help", "status", "tasks")
        contenders = {"empty command": partial(timed, root, sys.executable, "-c", _EMPTY)}
        contenders |= {name: partial(timed, root, "agentkit", name) for name in names}
        times = compare(contenders, _ROUNDS)
    work = "`{}` after 10,000 attempts, against an empty typer command"
    empty = times["empty command"]
    return [Figure.ratio(work.format(name), times[name], empty) for name in names]
