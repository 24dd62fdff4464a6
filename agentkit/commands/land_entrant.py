"""`land --entrant`: give a task the work of another entrant of its race, before it lands."""

from agentkit.core.errors import AgentkitError
from agentkit.core.race.records import Choice
from agentkit.core.states import TaskState
from agentkit.engine.project.lookup import entrant_of
from agentkit.engine.project.project import Project
from agentkit.engine.run import races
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
    races.choose(
        ledger, task, Choice(number=number, by="user", reason=f"the user chose entrant {number}")
    )
    ledger.update_dispatch(dispatch.id, reported_markers=())  # no secret is approved unseen
    task = ledger.update_entry(task.run, name, branch=entrant.branch)
    if task.state is TaskState.HELD:  # `land` accepts what this entrant, not the last, is held for
        task = ledger.update_entry(task.run, name, reason=entrant.reason, message=entrant.message)
    return task
