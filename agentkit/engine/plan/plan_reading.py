"""A `Reading` is the tasks that a run takes from its plan. Create one, and apply edits to it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.ledger.records import Entry, Run


class Reading(NamedTuple):
    """A plan's tasks at one moment."""

    written: dict[str, Task]
    """Every task in the plan, by key."""
    runnable: tuple[Task, ...]
    """The tasks that the run's request selects."""


def reading_of(run: Run, plan: Plan) -> Reading:
    """Return the reading of a plan. A named task that has left the plan is ignored."""
    names = None
    if not run.request.all:
        known = {task.id.casefold() for task in plan.tasks}
        names = [name for name in run.named if name.casefold() in known]
    chosen = select_runnable(
        plan, names, again=run.redoes, parallel=run.request.parallel, strict=False
    )
    return Reading({task.key: task for task in plan.tasks}, chosen.tasks)


def reading_in_ledger(run: Run, entries: Sequence[Entry]) -> Reading:
    """Rebuild the run's last reading from its entries."""
    tasks = [replace(entry.task, done=entry.state.succeeded) for entry in entries]
    chosen = tuple(task for task in tasks if not (task.done and run.redoes))
    return Reading({task.key: task for task in tasks}, chosen)


def with_committed_edits(known: Reading, versions: Sequence[Reading]) -> Reading:
    """Return `known`, updated with the edits that a series of committed versions shows.

    A task that differs between versions is taken from the last one. Every other task stays as it is
    in `known`, which may come from a file with edits that were never committed.
    """
    edited = _edited_keys(versions)
    latest = versions[-1]

    written = {key: task for key, task in known.written.items() if key not in edited}
    written |= {key: task for key, task in latest.written.items() if key in edited}
    chosen = {task.key: task for task in known.runnable if task.key not in edited}
    chosen |= {task.key: task for task in latest.runnable if task.key in edited}
    order = _merged_order(latest.runnable, known.runnable)
    return Reading(written, tuple(chosen[key] for key in order if key in chosen))


def _edited_keys(versions: Sequence[Reading]) -> set[str]:
    """Return the keys of the tasks that were added, changed or removed in these versions."""
    *earlier, last = map(_comparable_tasks, versions)
    edited: set[str] = set()
    for tasks in earlier:
        edited |= {key for key in tasks.keys() | last.keys() if tasks.get(key) != last.get(key)}
    return edited


def _comparable_tasks(reading: Reading) -> dict[str, tuple[Task, Task | None]]:
    """Return each task as written and as it would run, without what its position determines."""

    def without_position(task: Task) -> Task:
        return replace(task, id="", line=None, phase_rank=0)

    leaves = {task.key: without_position(task) for task in reading.runnable}
    return {key: (without_position(task), leaves.get(key)) for key, task in reading.written.items()}


def _merged_order(latest: Sequence[Task], known: Sequence[Task]) -> list[str]:
    """Return the keys in the order of `latest`. A key only in `known` follows its predecessor."""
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
    if reading is None or run.redoes or entry.orders.despite_tick:
        return False
    written = reading.written.get(entry.task.key)
    return written is not None and written.done
