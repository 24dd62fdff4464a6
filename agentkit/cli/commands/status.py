"""`agentkit status`: print what needs the user, and then a run's status."""

from agentkit import api
from agentkit.cli.arguments import Json, RunName
from agentkit.cli.render import attention, summary
from agentkit.cli.render.output import out


def status(run: RunName = None, json: Json = False) -> None:
    """Show what needs you in all runs, and then the latest run. With RUN, show only that run.

    The list has the questions, the held work, the tasks that failed or stopped, and the landed
    tasks with a flag. Exits with 0 even if tasks have failed.

    Example: agentkit status --json
    """
    found = api.status(out.project(), run)
    if json or run is not None or found.run is None:
        summary.report(found)
    else:
        summary.report(found, described=attention.print_list(found))
