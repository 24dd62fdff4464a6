"""`agentkit envelope`: write an envelope for another tool. It also works outside a repository."""

import sys
from json import loads
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from agentkit.cli.arguments import Json
from agentkit.cli.group import Group
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError


def write_envelope(
    kind: Annotated[
        Literal["handoff", "result"], Option(help="Treat the input as this kind of envelope.")
    ],
    folder: Annotated[
        str, Option("--dir", metavar="DIR", help="Write the files under DIR/dispatch-envelopes/.")
    ],
    json: Json = False,
) -> None:
    """Read an envelope as JSON from stdin, and write its files.

    Secrets are masked, and the envelope's size limits are applied.

    Example: agentkit envelope write --kind result --dir .agentkit < result.json
    """
    from agentkit.envelopes.write import write  # not needed for `--help`

    out.project_if_any()
    try:
        document = loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError) as error:
        raise UsageError("invalid-envelope", f"stdin is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise UsageError("invalid-envelope", "stdin is not a JSON object")
    files = write(kind, document, Path(folder), out.masker)
    if json:
        overflow = loads(files[-1].read_bytes()).get("overflow", [])
        out.object({"files": [str(file) for file in files], "overflow": overflow})
        return
    for file in files:
        out.line(str(file))


envelope = Group("Write envelopes from another tool.", {"write": write_envelope})
