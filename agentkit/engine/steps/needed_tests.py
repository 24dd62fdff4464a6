"""Find the held test files that a later task cannot pass without.

They may replace old tests that the new code breaks, be named by the task's check, hold a fixture,
or be the project's only tests. Neither task could then land first, so one commit takes both.
"""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from agentkit.core.states import Failure
from agentkit.engine.dispatch import held_tests
from agentkit.engine.dispatch.held_tests import HeldTask
from agentkit.engine.dispatch.records import Records
from agentkit.engine.plan.plan_reading import is_ticked

_SUPPORT = re.compile(r"conftest|__init__|fixture|helper|util|mock|support|testdata|setup", re.I)
_NO_TESTS = re.compile(r"\bno tests? (?:ran|were|found|files?|collected)", re.I)
_MOST_TRIES = 20


def candidate_test_sets(records: Records, failure: Failure) -> list[frozenset[str]]:
    """Return sets of held files to check the task with, smallest first. Each costs a check run."""
    tasks = _free_to_land(records)
    output = f"{failure.message}\n{failure.output}"
    paths = [path for held in tasks for path in held.paths]
    support = {path for path in paths if _SUPPORT.search(path)}
    named = {path for path in paths if PurePosixPath(path).name in output}
    choices = [named | support]
    for held in tasks:
        replaced = {change.path for change in held.changes if change.status != "A"}
        if replaced:
            choices += [replaced | named | support, {*held.paths, *named, *support}]
    if _NO_TESTS.search(output):
        choices += [{path, *support} for path in _most_related_first(records, paths)]
    tries = [*choices[: _MOST_TRIES - 1], set(paths)]
    return list(dict.fromkeys(frozenset(choice) for choice in tries if choice))


def checks_for(records: Records, paths: Collection[str]) -> list[str]:
    """Return the checks of each held task whose files would all land. They must pass too."""
    whole = (held for held in held_tests.other_held_tasks(records) if set(held.paths) <= set(paths))
    return [check for held in whole if held.paths for check in held.entry.task.checks]


def may_still_land(records: Records, paths: Collection[str]) -> bool:
    """Whether these held files may land. The user may have stopped, ticked or discarded them."""
    if not paths:
        return True
    return set(paths) <= {path for held in _free_to_land(records) for path in held.paths}


def _free_to_land(records: Records) -> list[HeldTask]:
    return [held for held in held_tests.other_held_tasks(records) if _may_land_with(records, held)]


def _may_land_with(records: Records, held: HeldTask) -> bool:
    orders, reading = held.entry.orders, records.context.plan.latest
    if orders.is_halted or orders.stop or is_ticked(records.run, held.entry, reading):
        return False
    return records.entry.orders.holds_work or not orders.holds_work


def _most_related_first(records: Records, paths: list[str]) -> list[str]:
    """Sort test files so that `test_cart.py` comes first for a task that changed `cart.py`."""
    own = held_tests.changed_paths(records, records.dispatch)
    stems = {PurePosixPath(path).stem.lower() for path in own}
    return sorted(paths, key=lambda path: not any(stem in path.lower() for stem in stems))
