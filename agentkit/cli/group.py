"""The declaration of a command that has subcommands, such as `agentkit hooks`."""

from collections.abc import Callable
from typing import NamedTuple


class Group(NamedTuple):
    help: str
    """One sentence. `--help` adds the first subcommand's example to it."""
    subcommands: dict[str, Callable[..., None]]
    callback: Callable[..., None] | None = None
    """Called before any subcommand, and also when none is named."""
