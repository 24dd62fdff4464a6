"""What a provider can do."""

from msgspec import Struct


class Abilities(Struct, frozen=True, kw_only=True):
    """The table in docs/agents.md is generated from these flags."""

    resume: bool = False
    messages: bool = False
    """Messages reach the worker during a turn, not only between turns."""
    guard: bool = False
    """A tool call that breaks the rules is denied before it runs."""
    tokens: bool = False
    live_tokens: bool = False
    """Tokens are counted during the turn, so a budget can stop the turn."""
    cost: bool = False
    model: bool = False
    isolate: bool = False
    read_only: bool = False
    """The worker can be kept from changing files."""
    tools: bool = False
    """The worker can be limited to a list of tools."""


ALL_ABILITIES = Abilities(
    resume=True,
    messages=True,
    guard=True,
    tokens=True,
    live_tokens=True,
    cost=True,
    model=True,
    isolate=True,
    read_only=True,
    tools=True,
)
