"""`agentkit wait`: follow a run to its end."""

from typing import Annotated

from typer import Argument

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.arguments import Json
from agentkit.cli.render import summary
from agentkit.cli.render.output import out

AwaitedRun = Annotated[
    str | None,
    Argument(
        metavar="[RUN]",
        help="The id of a run (r-...). Default: the newest live run, or else the latest.",
        show_default=False,
    ),
]


def wait(run: AwaitedRun = None, json: Json = False) -> None:
    """Show a run's progress until the run ends.

    Exits with the same code as `agentkit run`. Ctrl-C stops waiting, but does not stop the run.

    Example: agentkit run --all --detach && agentkit wait
    """
    project = out.project()
    run = api.run_to_wait_for(project, run)
    status = progress.watch_as_observer(project, run, project.ledger.last_event_seq())
    summary.report_and_exit(status)
