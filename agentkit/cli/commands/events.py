"""`agentkit events`: print a run's events."""

from msgspec.structs import asdict

from agentkit import api
from agentkit.cli.arguments import Follow, Json, RunName
from agentkit.cli.render.output import out


def events(run: RunName = None, follow: Follow = False, json: Json = False) -> None:
    """Print a run's events as JSON Lines.

    Example: agentkit events -f
    """
    project = out.project()
    batches = api.follow(project, run) if follow else [api.events(project, run)]
    for batch in batches:
        for event in batch:
            out.object(asdict(event))
