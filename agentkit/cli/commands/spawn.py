"""`agentkit spawn`: start a child task. Its caller is a worker, so it always prints JSON."""

from typing import Annotated

import typer
from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.reading import read_prompt
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError


def spawn(
    prompt_file: Annotated[
        str | None,
        Option(metavar="FILE", help="Read the child's task from this file. - reads stdin."),
    ] = None,
    reserve_tokens: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Let the child use this many of the spawn grant's tokens. Required with "
            "--prompt-file.",
        ),
    ] = None,
    request_id: Annotated[
        str | None,
        Option(
            metavar="ID", help="Show the state of the child with this id, instead of starting one."
        ),
    ] = None,
    wait: Annotated[
        bool, Option("--wait", help="With --request-id, wait until the child has ended.")
    ] = False,
    json: Json = False,
) -> None:
    """Start a child task from inside a worker, or show its state.

    The run must have been started with --spawn-grant. The output is always JSON.

    Example: agentkit spawn --prompt-file .agentkit/out/part.md --reserve-tokens 20000
    """
    out.json = True
    out.project_if_any()
    try:
        if request_id is not None and prompt_file is None and reserve_tokens is None:
            out.object(api.spawned(request_id, wait=wait))
        elif prompt_file and reserve_tokens is not None and request_id is None and not wait:
            out.object(api.spawn(read_prompt(prompt_file), reserve_tokens))
        else:
            ways = (
                "give --prompt-file and --reserve-tokens, or give --request-id (--wait is optional)"
            )
            raise UsageError("usage", ways)
    except api.Refused as refusal:
        out.object({"disposition": "refused", "reason": refusal.reason, "message": refusal.message})
        raise typer.Exit(1) from None
