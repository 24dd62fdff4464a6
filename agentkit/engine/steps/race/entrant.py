"""The last step of an entrant: the gates, the checks and the old judge, without a landing."""

from agentkit.core.race.records import PASSED
from agentkit.engine.dispatch.outcomes import held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.run.race import races
from agentkit.engine.steps import check, old_judge, orders
from agentkit.git import diffs
from agentkit.ledger import transitions


def qualify(job: Job) -> None:
    """Check the work on the race's base, where all entrants meet the same tests, and hold it."""
    records = job.records
    if not check.needs_slot(records):
        job.workspace.release_slot()
    records.entry = transitions.check(records.ledger, records.entry)
    job.context.wake()  # the turn is over, so another worker can start
    orders.require_no_unread_messages(records)
    with job.context.queue.check_without_landing(job.stop):
        passed = check.check_on(job, base_of_checks(records))
    old_judge.record(records, passed.old_judge)
    if passed.old_judge and not passed.old_judge.changed.accepted_by:
        raise old_judge.hold(passed.old_judge)
    raise held(PASSED, "the work passed its checks")


def base_of_checks(records: Records) -> str:
    race = records.entry_of_task().race
    assert race is not None
    return race.onto


def record_diffstat(records: Records) -> None:
    """Store the size of an entrant's or a winner's work, which git will not keep for good."""
    base, snapshot = records.dispatch.base, records.dispatch.snapshot
    entry = records.entry
    entrant = entry if entry.entrant else races.chosen_entrant(records.ledger, entry)
    if entrant and base and snapshot:
        size = diffs.diffstat(records.repo, base, snapshot)
        races.update_entrant(records.ledger, entrant, diffstat=size)
