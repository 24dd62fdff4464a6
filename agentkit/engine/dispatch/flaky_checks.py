"""Remember which checks were unsteady with a task's work, so that it cannot pass by luck later."""

from collections.abc import Iterator, Sequence

from agentkit.core.flakes import Tally
from agentkit.engine.dispatch.records import Records
from agentkit.engine.run.context import RunContext
from agentkit.ledger.records import Dispatch


def suspects(records: Records, commands: Sequence[str], tree: str | None) -> set[str]:
    """Return the checks of which one pass proves too little.

    Those have been flaky with this work, or have already failed on this very tree. A check that is
    flaky without the work is not among them.
    """
    doubted: set[str] = set()
    for dispatch in _dispatches_of_work(records):
        doubted.update(dispatch.flaky)
        failed = dispatch.failed_check
        if failed and tree and failed.tree == tree:
            doubted.add(failed.command)
    doubted -= records.context.check_cache.flaky_on_tip
    return {command for command in commands if records.context.clean(command) in doubted}


def record(records: Records, commands: Sequence[str], tally: Tally) -> None:
    """Record the checks that both passed and failed, with the dispatch and with the run."""
    flaky = [records.context.clean(command) for command in commands if tally.is_flaky(command)]
    if flaky:
        records.update(flaky=tuple(dict.fromkeys((*records.dispatch.flaky, *flaky))))
        name_in_run(records.context, flaky)


def name_in_run(context: RunContext, flaky: Sequence[str]) -> None:
    """Add these masked checks to those that the run's summary calls flaky."""
    ledger, run_id = context.ledger, context.run.id
    with ledger.transaction():
        known = ledger.run(run_id).flaky
        ledger.update_run(run_id, flaky=tuple(dict.fromkeys((*known, *flaky))))


def _dispatches_of_work(records: Records) -> Iterator[Dispatch]:
    """Yield the dispatch, and then the earlier ones whose work it continues."""
    dispatch: Dispatch | None = records.dispatch
    while dispatch:
        yield dispatch
        dispatch = records.ledger.dispatch_if_known(dispatch.earlier) if dispatch.earlier else None
