"""Choose the entrant that a task continues with, and the next one if that fails at its landing."""

from collections.abc import Sequence

from agentkit.core.changes import Diffstat
from agentkit.core.race import ranking
from agentkit.core.race.ranking import Result, Standing
from agentkit.core.race.records import Choice
from agentkit.core.states import Failure, FailureClass
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.run.race import races
from agentkit.engine.steps import children
from agentkit.engine.steps.race import cross_tests, judge
from agentkit.git import trees
from agentkit.ledger.records import Entry

_FAULTS_OF_THE_WORK = (
    FailureClass.CHECK,
    FailureClass.HOOK,
    FailureClass.GATE,
    FailureClass.REVIEW,
)
"""Another entrant may not have these. A conflict is not among them: the winner resolves it."""


def result_of(entrant: Entry) -> Result:
    assert entrant.entrant is not None
    standing = ranking.standing_of(entrant.state, entrant.reason, entrant.failure)
    if entrant.orders.cancelled:
        standing = Standing.UNFINISHED
    return Result(entrant.entrant.number, standing, entrant.entrant.diffstat or Diffstat())


def decide(job: Job, drive: children.Drive, entrants: Sequence[Entry]) -> Choice:
    """Rank the entrants. If several are green, their tests and then a judge compare them."""
    results = [result_of(entrant) for entrant in entrants]
    finalists = ranking.finalists(results)
    if len(finalists) < 2 or not finalists[0].standing.is_green:
        return ranking.choose(results)
    jobs = [job_of(job, entrants[results.index(finalist)]) for finalist in finalists]
    if len({trees.tree_of(job.repo, each.records.base_and_snapshot()[1]) for each in jobs}) == 1:
        _mark_tied(jobs)
        reason = "the entrants that passed made the same change"
        return Choice(number=finalists[0].number, by="checks", reason=reason)

    failures = cross_tests.count_failures(job, jobs)
    compared, to_judge = [], []
    for place, (finalist, each) in enumerate(zip(finalists, jobs, strict=True)):
        failed_tests = failures[place] if failures else None
        races.update_entrant(job.records.ledger, each.entry, failed_tests=failed_tests)
        compared.append(finalist._replace(failed_tests=failed_tests or 0))
        to_judge.append(judge.Finalist(finalist.number, each.dispatch, failed_tests))
    choice = ranking.choose(compared)
    verdict = judge.ask(job, drive, to_judge)
    if verdict is None:
        tied = ranking.tied_for_first(compared)
        _mark_tied([each for each in jobs if result_of(each.entry).number in tied])
        return choice
    return ranking.overrule(choice, verdict.number, "judge", verdict.reason)


def _mark_tied(jobs: Sequence[Job]) -> None:
    for job in jobs:
        races.update_entrant(job.records.ledger, job.entry, has_tied=True)


def job_of(race: Job, entrant: Entry) -> Job:
    dispatch = race.records.ledger.dispatch(entrant.dispatches[-1])
    return Job.create(race.context, entrant, dispatch, race.records.held_dependencies)


def runner_up(records: Records, failure: Failure) -> Choice | None:
    """Return the entrant that replaces a winner which has failed. That costs no attempt.

    There is none after `land`, or if the user has sent the winner a message since the race.
    """
    entry = records.stored_entry()
    choice = entry.race.choice if entry.race else None
    if not (entry.race and choice and choice.runners_up and entry.retry):
        return None
    if failure.kind not in _FAULTS_OF_THE_WORK or records.dispatch.branch:
        return None
    in_line = [n for n in choice.runners_up if not races.is_cancelled(records.ledger, entry, n)]
    if not in_line:
        return None
    number, *rest = in_line
    entrant = records.ledger.entrant_numbered(entry, number)
    dispatch = records.ledger.last_dispatch(entrant) if entrant else None
    if dispatch is None or not races.has_read_all_messages(
        records.context.project, entry, dispatch
    ):
        return None
    reason = (
        f"entrant {number} was next in line when entrant {choice.number} failed at its landing "
        f"({failure.kind})"
    )
    return Choice(number=number, by="checks", reason=reason, runners_up=tuple(rest))
