"""Give later tasks the tests that await their implementation, and pass their edits back.

A held task's tests are in the base of each task that starts later. So the merge with the target
leaves them out of that task's change. Each held file belongs to exactly one held task.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.changes import Change
from agentkit.core.states import GIVEN_UP
from agentkit.core.testfiles import is_test_file
from agentkit.core.units import listed
from agentkit.engine.dispatch import snapshots
from agentkit.engine.dispatch.outcomes import conflicted
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs, trees
from agentkit.ledger.records import Dispatch, Entry


class HeldTask(NamedTuple):
    """A task whose tests await their implementation."""

    entry: Entry
    dispatch: Dispatch
    changes: tuple[Change, ...]

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(change.path for change in self.changes)


class Split(NamedTuple):
    """A task's work, divided into its own change and its edits to held tests."""

    merge: trees.Merge
    """Its own change, merged with the target."""
    edits: dict[str, str]
    """For each held file that it edited, the id of the task that holds the file."""
    onto: str
    """The commit that it was merged with: the target, and any held tests that go with it."""


def other_held_tasks(records: Records) -> list[HeldTask]:
    """Return the run's other tasks that await their implementation, in plan order."""
    ledger = records.ledger
    found = []
    for name in records.context.awaiting.tasks.copy() - {records.task.id}:
        entry = ledger.entry(records.run.id, name)
        dispatch = ledger.held_tests_dispatch(entry)
        if dispatch and not dispatch.move:
            found.append(HeldTask(entry, dispatch, _changes(records, dispatch)))
    return sorted(found, key=lambda held: held.entry.position)


def owners(records: Records) -> dict[str, str]:
    """Return the id of the task that holds each held file."""
    return {path: held.entry.task.id for held in other_held_tasks(records) for path in held.paths}


def changed_paths(records: Records, dispatch: Dispatch) -> tuple[str, ...]:
    return tuple(change.path for change in _changes(records, dispatch))


def is_writing_failing_tests(records: Records) -> bool:
    """Whether the worker expects the checks to fail, and has changed nothing but tests."""
    if not records.dispatch.expect_fail:
        return False
    paths = changed_paths(records, records.dispatch)
    return bool(paths) and all(map(is_test_file, paths))


def is_likely_red(records: Records) -> bool:
    """Whether the task's tests are held already, or are expected to fail."""
    return bool(records.dispatch.red) or is_writing_failing_tests(records)


def stack_on_commit(
    records: Records, commit: str, tasks: Sequence[HeldTask]
) -> tuple[str, list[HeldTask]]:
    """Return a commit with these tasks' tests on top of `commit`, and the tasks that it includes.

    Tests that conflict with the commit are left out. Their task's last turn resolves that.
    """
    included = []
    for held in tasks:
        merge = replay(records, held.dispatch, commit)
        if held.paths and not merge.conflicts:
            subject = f"{held.entry.task.id} (awaits its implementation)"
            commit = trees.private_commit(records.repo, merge.tree, commit, subject)
            included.append(held)
    return commit, included


def split(records: Records, parent: str, included_tests: Collection[str] = ()) -> Split:
    """Merge the task's own change with `parent`, and with the held files in `included_tests`."""
    held = owners(records)
    edits = _edits_to_hand_over(records, parent, held) if held else {}
    onto = parent
    if included_tests:
        with_all, _ = stack_on_commit(records, parent, other_held_tasks(records))
        tree = trees.with_files_from(records.repo, parent, list(included_tests), source=with_all)
        onto = trees.private_commit(records.repo, tree, parent, "held tests")
    own = _dispatch_without(records, {path for path in edits if path not in included_tests})
    return Split(replay(records, own, onto), edits, onto)


def hand_over(records: Records, edits: dict[str, str]) -> None:
    """Move these edits from the task's snapshot to those of the tasks that hold the files.

    The caller has the target's lock, so no held task can land with its old tests meanwhile.
    Safe to repeat after a crash: the held task then has the same edits already.
    """
    if not edits:
        return
    ledger, tip = records.ledger, records.context.target.tip()
    keys = []
    for name in dict.fromkeys(edits.values()):
        paths = [path for path, owner in edits.items() if owner == name]
        keys.append(_give_edits(records, name, paths, tip))
    own = _dispatch_without(records, edits)
    assert own.snapshot is not None
    with ledger.transaction():
        save_keeping_approval(records, trees.tree_of(records.repo, own.snapshot), own.base)
        records.update(handed_to=tuple(dict.fromkeys((*records.dispatch.handed_to, *keys))))


def tasks_given_edits(records: Records) -> list[Entry]:
    """Return the tasks that were given this task's edits to their tests, and still have them."""
    ledger = records.ledger
    entries = (
        ledger.current(records.run.target, records.run.scope, key)
        for key in records.dispatch.handed_to
    )
    return [entry for entry in entries if entry and entry.reason not in GIVEN_UP]


def save_keeping_approval(records: Records, tree: str, base: str | None) -> None:
    """Save work that was only rearranged, and keep the approvals that it has."""
    before = records.dispatch
    snapshots.save_snapshot(records, tree, base)
    snapshot = records.dispatch.snapshot
    if before.opinion and before.opinion.snapshot == before.snapshot:
        records.update(opinion=replace(before.opinion, snapshot=snapshot))
    if before.current_old_judge:
        records.update(old_judge=replace(before.current_old_judge, snapshot=snapshot))


def _edits_to_hand_over(records: Records, parent: str, held: dict[str, str]) -> dict[str, str]:
    """Return those of the task's changed files that go to held tasks, each with that task's id.

    Held tests may be in a file that the target has too. An edit to another part of that file stays
    the task's own, since its checks may need it, unless the task is to be held as well.
    """
    base, snapshot = records.base_and_snapshot()
    takes_whole_files = is_writing_failing_tests(records)
    edits: dict[str, str] = {}
    shared = []
    for change in diffs.changes(records.repo, base, snapshot):
        path = change.source if change.status == "R" and change.source else change.path
        if path not in held:
            continue
        was_given = change.status not in "AC"
        if takes_whole_files or (was_given and not trees.entries(records.repo, parent, path)):
            edits |= dict.fromkeys((path, change.path), held[path])
        elif was_given:
            shared.append(path)
    if shared:
        conflicts = replay(records, _dispatch_without(records, edits), parent).conflicts
        edits |= {path: held[path] for path in shared if path in conflicts}
    return edits


def _give_edits(records: Records, name: str, paths: list[str], tip: str) -> str:
    """Add the task's edits to these paths to a held task's snapshot. Returns that task's key."""
    repo, ledger = records.repo, records.ledger
    base, snapshot = records.base_and_snapshot()
    edited = trees.with_files_from(repo, base, paths, source=snapshot)
    edit = trees.private_commit(
        repo, edited, base, f"{records.task.id}: edits to the tests of {name}"
    )
    conflict = conflicted(name, tuple(paths))
    with ledger.transaction():  # `send` and `discard` come before this, or see its result
        entry = ledger.entry(records.run.id, name)
        dispatch = ledger.held_tests_dispatch(entry)
        if dispatch is None or dispatch.move:
            raise conflict
        dispatch = snapshots.with_users_commits(repo, ledger, dispatch, tip)
        on_tip = replay(records, dispatch, tip)
        tests = trees.private_commit(repo, on_tip.tree, tip, name)
        merge = trees.replay(repo, base, edit, tests)
        if on_tip.conflicts or merge.conflicts:
            raise conflict
        receiver = Records(records.context, entry, dispatch)
        save_keeping_approval(receiver, merge.tree, tip)
        receiver.update(tip=tip)
    records.warn(f"the edits to {listed(paths)} will land with {name}, which wrote those tests")
    return entry.task.key


def _dispatch_without(records: Records, paths: Collection[str]) -> Dispatch:
    """Return a copy of the dispatch, with a snapshot that leaves these paths as they were."""
    dispatch = records.dispatch
    if not paths:
        return dispatch
    assert dispatch.base is not None
    assert dispatch.snapshot is not None
    tree = trees.with_files_from(records.repo, dispatch.snapshot, list(paths), source=dispatch.base)
    return replace(
        dispatch, snapshot=trees.private_commit(records.repo, tree, dispatch.base, "own")
    )


def _changes(records: Records, work: Dispatch) -> tuple[Change, ...]:
    if work.base is None or work.snapshot is None:
        return ()
    return diffs.changes(records.repo, work.base, work.snapshot, renames=False)


def replay(records: Records, work: Dispatch, onto: str) -> trees.Merge:
    """Apply a dispatch's change to a commit."""
    assert work.base is not None
    assert work.snapshot is not None
    return trees.replay(records.repo, work.base, work.snapshot, onto)
