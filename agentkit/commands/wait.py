"""`wait`: block until a run has ended. Nothing here affects the run."""

from agentkit.commands.events import follow
from agentkit.commands.run_or_task import newest_live_run
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import RunStatus, status


def run_to_wait_for(project: Project, name: str | None = None) -> str | None:
    """Return the id of the named run. With no name: the newest live run, the latest, or None."""
    run_id = status(project, name).run
    if name is not None:
        return run_id
    project.ledger.newest_run()  # raises if it is damaged: do not use an earlier run instead
    live = newest_live_run(project)
    if live is None or run_id == live.request.parent:  # a parent is live through its child runs
        return run_id
    return live.id


def wait(project: Project, name: str | None = None) -> RunStatus:
    """Wait until a run has ended, is paused or only needs answers, and return its status."""
    run_id = run_to_wait_for(project, name)
    if run_id is None:
        return status(project)
    for _ in follow(project, run_id, project.ledger.last_event_seq()):
        continue
    return status(project, run_id)
