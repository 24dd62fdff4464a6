"""`agentkit mask`: mask the secrets in a stream. It also works outside a repository."""

import codecs
import os
import sys
from collections.abc import Iterator

from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out

_CHUNK_BYTES = 1 << 18


def mask(json: Json = False) -> None:
    """Copy stdin to stdout, with secrets masked.

    Example: make 2>&1 | agentkit mask
    """
    out.project_if_any()
    if json:
        out.object({"text": "".join(_masked_stdin())})
        return
    for text in _masked_stdin():
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()


def _masked_stdin() -> Iterator[str]:
    """Yield stdin's text, masked, as it arrives. Bytes that are not UTF-8 are kept."""
    stream = out.masker.stream()
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    while data := os.read(sys.stdin.fileno(), _CHUNK_BYTES):
        yield stream.feed(decoder.decode(data))
    yield stream.feed(decoder.decode(b"", final=True)) + stream.flush()
