"""`land --entrant`: give a task the work of another entrant of its race, before it lands."""

from agentkit.core.errors import AgentkitError
from agentkit.core.race.records import PASSED, Choice
from agentkit.core.states import NO_LAND, TaskState
from agentkit.engine.dispatch import snapshots
from agentkit.engine.project.lookup import entrant_of
from agentkit.engine.project.project import Project
from agentkit.engine.run.race import races
from agentkit.ledger.records import Entry


def switch_to(project: Project, task: Entry, number: int) -> Entry:
    """Make this entrant the winner, and return the task's entry. Call it in a transaction."""
    ledger, name = project.ledger, task.task.id
    entrant = entrant_of(ledger, task, number)
    assert task.race is not None
    choice = task.race.choice
    if choice and choice.number == number:
        return task
    why_not = races.why_not_landable(ledger, task, entrant)
    if why_not:
        hint = f"`agentkit show {name}` lists the entrants"
        raise AgentkitError("not-held", f"cannot land entrant {number} of {name}: {why_not}", hint)
    dispatch = ledger.dispatch(entrant.dispatches[-1])
    if not (dispatch.snapshot and project.repo.commit(dispatch.snapshot)):
        raise AgentkitError("work-gone", f"git no longer has entrant {number} of {name}")
    if not races.has_read_all_messages(project, task, dispatch):
        ledger.warn(task.run, f"{name}: entrant {number} has not read all of your messages")
    _warn_of_users_commits(project, task)
    races.choose(
        ledger, task, Choice(number=number, by="user", reason=f"the user chose entrant {number}")
    )
    # It may have failed an earlier landing. No secret of its own is approved unseen.
    ledger.update_dispatch(dispatch.id, failure=None, reported_markers=())
    task = ledger.update_entry(task.run, name, branch=entrant.branch)
    if task.state is TaskState.HELD:  # `land` accepts what this entrant, not the last, is held for
        reason = NO_LAND if entrant.reason == PASSED else entrant.reason
        task = ledger.update_entry(task.run, name, reason=reason, message=entrant.message)
    return task


def _warn_of_users_commits(project: Project, task: Entry) -> None:
    winner = project.ledger.last_dispatch(task)
    tip = project.repo.tip(winner.branch) if winner and winner.branch else None
    if winner and tip and tip not in snapshots.own_tips(winner):
        message = f"your commits to the earlier winner do not land, and stay on {winner.branch}"
        project.ledger.warn(task.run, f"{task.task.id}: {message}")
