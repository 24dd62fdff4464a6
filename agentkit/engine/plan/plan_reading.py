"""What a run takes from its plan, and how the user's commits update that."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.subtasks import runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.ledger.records import Entry, Run


class Reading(NamedTuple):
    written: dict[str, Task]
    """Every task, by its key."""
    runnable: tuple[Task, ...]
    """What the run's request selects now."""


def reading_of(run: Run, plan: Plan) -> Reading:
    asked = run.request
    known = {task.id.casefold() for task in plan.tasks}
    names = None if asked.all else [name for name in run.named if name.casefold() in known]
    chosen = runnable(plan, names, again=run.redoes, parallel=asked.parallel)
    return Reading({task.key: task for task in plan.tasks}, chosen.tasks)


def reading_in_ledger(run: Run, entries: Sequence[Entry]) -> Reading:
    """The reading that a run's entries were last brought in line with."""
    tasks = [replace(entry.task, done=entry.state.succeeded) for entry in entries]
    chosen = tuple(task for task in tasks if not (task.done and run.redoes))
    return Reading({task.key: task for task in tasks}, chosen)


def with_committed_edits(known: Reading, versions: Sequence[Reading]) -> Reading:
    """Update a reading with the edits that a series of committed versions shows.

    A task that differs between versions is taken from the last one. Any other task stays as it is
    known, because the known reading may come from a file with edits that were never committed.
    """
    forms = [_forms(version) for version in versions]
    keys = {key for form in forms for key in form}
    edited = {key for key in keys if any(form.get(key) != forms[-1].get(key) for form in forms)}
    latest = versions[-1]

    written = {key: task for key, task in known.written.items() if key not in edited}
    written |= {key: task for key, task in latest.written.items() if key in edited}
    chosen = {task.key: task for task in known.runnable if task.key not in edited}
    chosen |= {task.key: task for task in latest.runnable if task.key in edited}
    order = _merged_order(latest.runnable, known.runnable)
    return Reading(written, tuple(chosen[key] for key in order if key in chosen))


def _forms(reading: Reading) -> dict[str, tuple[Task, Task | None]]:
    """Each task as written and as it would run, without what depends only on its position."""

    def unplaced(task: Task) -> Task:
        return replace(task, id="", line=None, phase_rank=0)

    leaves = {task.key: unplaced(task) for task in reading.runnable}
    return {key: (unplaced(task), leaves.get(key)) for key, task in reading.written.items()}


def _merged_order(latest: Sequence[Task], known: Sequence[Task]) -> list[str]:
    """The keys in the latest order. A key that only `known` has keeps its place after another."""
    following: dict[str | None, list[str]] = {None: []}
    following |= {task.key: [task.key] for task in latest}
    previous = None
    for task in known:
        if task.key in following:
            previous = task.key
        else:
            following[previous].append(task.key)
    return [key for keys in following.values() for key in keys]


def is_ticked(run: Run, entry: Entry, reading: Reading | None) -> bool:
    """Whether the user's tick keeps a task from starting and from landing."""
    written = reading.written.get(entry.task.key) if reading else None
    return bool(written and written.done) and not (run.redoes or entry.orders.despite_tick)
