"""The commands that read stdin. They also work outside a repository."""

import codecs
import json as jsonlib
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from agentkit.cli.render.output import Json, out
from agentkit.core.errors import UsageError

_CHUNK = 1 << 18


def mask(json: Json = False) -> None:
    """Copy stdin to stdout with its secrets masked.

    Example: make 2>&1 | agentkit mask
    """
    out.project_if_any()
    stream = out.masker.stream()
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    parts = []
    while True:
        data = os.read(sys.stdin.fileno(), _CHUNK)
        text = stream.feed(decoder.decode(data, final=not data)) + ("" if data else stream.flush())
        if json:
            parts.append(text)
        else:
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
            sys.stdout.buffer.flush()
        if not data:
            break
    if json:
        out.object({"text": "".join(parts)})


def write_envelope(
    kind: Annotated[Literal["handoff", "result"], Option(help="Which envelope stdin holds.")],
    folder: Annotated[str, Option("--dir", metavar="DIR", help="Holds dispatch-envelopes/.")],
    json: Json = False,
) -> None:
    """Mask, bound and write the envelope on stdin.

    Example: agentkit envelope write --kind result --dir .agentkit < result.json
    """
    from agentkit.envelopes.write import write

    out.project_if_any()
    try:
        document = jsonlib.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError) as error:
        raise UsageError("invalid-envelope", f"stdin is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise UsageError("invalid-envelope", "stdin is not a JSON object")
    files = write(kind, document, Path(folder), out.masker)
    if json:
        overflow = jsonlib.loads(files[-1].read_bytes()).get("overflow", [])
        out.object({"files": [str(file) for file in files], "overflow": overflow})
        return
    for file in files:
        out.line(str(file))
