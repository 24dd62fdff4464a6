"""`agentkit wait`: follow a run to its end."""

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.arguments import Json, RunName
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def wait(run: RunName = None, json: Json = False) -> None:
    """Follow a run to its end, and exit as `run` would have.

    Ctrl-C leaves the run going.

    Example: agentkit run --all --detach && agentkit wait
    """
    project = out.project()
    run = api.run_to_wait_for(project, run)
    status = progress.watch_as_observer(project, run, project.ledger.last_event_seq())
    summary.report_and_exit(status)
