"""`agentkit status`: print a run's status."""

from agentkit import api
from agentkit.cli.arguments import Json, RunName
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def status(run: RunName = None, json: Json = False) -> None:
    """Show the state of a run and of its tasks.

    Exits with 0 even if tasks have failed.

    Example: agentkit status --json
    """
    summary.report(api.status(out.project(), run))
