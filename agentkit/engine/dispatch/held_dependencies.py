"""Build on the work of held tasks, as a task does under `--no-land` or behind changed tests."""

from agentkit.core.states import FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.dispatch.records import Records
from agentkit.git import trees
from agentkit.ledger.records import Entry


def still_held(records: Records) -> list[Entry]:
    """Return the held tasks that this task builds on, except those that have landed meanwhile."""
    stored = (records.ledger.entry(e.run, e.task.id) for e in records.held_dependencies)
    return [entry for entry in stored if not entry.state.succeeded]


def waits_for(parent: Entry) -> str:
    return f"waiting for {parent.task.id}, which is held"


def stack_held_dependencies(records: Records, tip: str) -> str:
    """Return a commit that adds to `tip` the work of the held tasks that this task waits for."""
    stacked, commit = records.context.check_cache.stacked, tip
    for parent in still_held(records):
        work = records.ledger.dispatch(parent.dispatches[-1])
        if work.base is None or work.snapshot is None:
            continue
        key = (commit, work.snapshot)
        if key not in stacked:
            merge = trees.replay(records.repo, work.base, work.snapshot, commit)
            if merge.conflicts:
                message = (
                    f"the changes of held task {work.task} have merge conflicts in "
                    f"{listed(merge.conflicts)}"
                )
                raise failed(
                    FailureClass.WORKTREE, message, hint="land or discard that held task first"
                )
            subject = f"{work.task} (held)"
            stacked[key] = trees.private_commit(records.repo, merge.tree, commit, subject)
        commit = stacked[key]
    return commit
