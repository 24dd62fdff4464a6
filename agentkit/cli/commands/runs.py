"""`agentkit runs`: list the runs."""

import time
from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render import summary
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError

_MOST_RUNS = 100_000


def runs(
    limit: Annotated[
        int, Option(metavar="N", help="List this many runs. Live runs are always listed.")
    ] = 30,
    json: Json = False,
) -> None:
    """List the runs, newest first, each with what it did.

    Example: agentkit runs --limit 5
    """
    if not 1 <= limit <= _MOST_RUNS:
        raise UsageError("usage", f"--limit must be from 1 to {_MOST_RUNS:,}")
    found = api.past_runs(out.project(), limit)
    if json:
        out.object({"runs": found})
        return
    if not found:
        out.line("No run yet.")
    for run in found:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
        name = summary.shortened(run.name, taken=len(run.run) + len(started) + 4)
        out.line((f"{run.run}  ", "bold"), (f"{started}  ", "dim"), name)
        counts = [
            f"{run.counts[state]:,} {state}" for state in api.TaskState if state in run.counts
        ]
        outcome = f"{run.state}: {', '.join(counts) or 'no tasks'}"
        out.line(" " * (len(run.run) + 2), outcome, (f" (target {run.target})", "dim"))
