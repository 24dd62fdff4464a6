"""`agentkit dash`: serve the dashboard."""

from json import dumps
from typing import Annotated

from typer import Option

from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out

Port = Annotated[
    int, Option(min=0, max=65535, metavar="N", help="Listen on this port. 0 picks a free port.")
]


def dash(port: Port = 7331, json: Json = False) -> None:
    """Start a web dashboard to watch and steer runs.

    The dashboard listens on 127.0.0.1. Its address includes an access token, so keep the address
    private. Ctrl-C stops the dashboard, but not the runs.

    Example: agentkit dash --port 7400
    """
    from agentkit.dash.server import serve  # starlette and uvicorn are slow to import

    serve(out.project(), port, _print_url)


def _print_url(url: str) -> None:
    """Print the address unmasked: the masker would hide its token, which the user needs."""
    line = dumps({"url": url}) if out.json else url
    out.write(line + "\n")
