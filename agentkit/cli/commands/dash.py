"""`agentkit dash`: serve the dashboard."""

from json import dumps
from typing import Annotated

from typer import Option

from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out

Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")]


def dash(port: Port = 7331, json: Json = False) -> None:
    """Serve a page on 127.0.0.1 that shows and steers runs.

    Whoever has the address that it prints can do all that the page can. Ctrl-C leaves runs going.

    Example: agentkit dash --port 7400
    """
    from agentkit.dash.server import serve  # starlette and uvicorn are slow to import

    serve(out.project(), port, _print_url)


def _print_url(url: str) -> None:
    """Print the address unmasked: the masker would hide its token, which the user needs."""
    line = dumps({"url": url}) if out.json else url
    out.write(line + "\n")
