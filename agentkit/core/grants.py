"""Spawn grants: the limits on the children that a worker may start."""

from typing import Annotated

from msgspec import DecodeError, Meta, Struct, json

from agentkit.core.errors import UsageError


class Grant(Struct, frozen=True, forbid_unknown_fields=True):
    depth: Annotated[int, Meta(ge=0, le=1)]
    children: Annotated[int, Meta(ge=0, le=4)]
    """How many children may run at once."""
    tokens: Annotated[int, Meta(ge=0)]
    """How many tokens all of a dispatch's children may reserve together."""

    @property
    def allows_children(self) -> bool:
        return bool(self.depth and self.children)


def read_grant(text: str) -> Grant:
    """Parse the JSON of `--spawn-grant`. Raises `UsageError`."""
    try:
        return json.decode(text.encode(errors="replace"), type=Grant)
    except DecodeError as error:
        hint = """for example '{"depth":1,"children":2,"tokens":50000}'"""
        raise UsageError("invalid-grant", f"--spawn-grant: {error}", hint) from None
