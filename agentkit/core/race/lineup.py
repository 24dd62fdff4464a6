"""Read a race's lineup, which says who the entrants are.

A lineup is a number, or a list in which each entrant is `provider` or `provider:model`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agentkit.core.errors import UsageError

MOST_ENTRANTS = 5
OWN_PROVIDER = ""
"""The entrant that a number stands for: the task's own provider and model."""
_HINT = (
    f"give a number from 1 to {MOST_ENTRANTS}, or providers with commas between them, "
    "such as claude,codex:gpt-5"
)
_NUMBER = re.compile(r"[-+]?[\d.]+")


class Agent(NamedTuple):
    """What a lineup says about one entrant. None defers to the task and the settings."""

    provider: str | None
    model: str | None


def agent_of(entrant: str | None) -> Agent:
    provider, _, model = (entrant or "").partition(":")
    return Agent(provider or None, model or None)


def agent_name(provider: str, model: str | None) -> str:
    """Return a provider and its model as a lineup spells them."""
    return f"{provider}:{model}" if model else provider


def parse_lineup(written: Sequence[str], where: str = "race") -> tuple[str, ...]:
    """Return one item for each entrant. Raises `UsageError`, whose message starts with `where`."""
    items = [item.strip() for text in written for item in text.split(",")]
    if len(items) == 1 and _NUMBER.fullmatch(items[0]):
        if items[0] not in map(str, range(1, MOST_ENTRANTS + 1)):
            message = f"{where}: a race has from 1 to {MOST_ENTRANTS} entrants, not {items[0][:20]}"
            raise UsageError("invalid-race", message, _HINT)
        return (OWN_PROVIDER,) * int(items[0])
    if len(items) > MOST_ENTRANTS:
        message = f"{where}: a race has at most {MOST_ENTRANTS} entrants, not {len(items):,}"
        raise UsageError("invalid-race", message, _HINT)
    return tuple(_parse_entrant(item, where) for item in items)


def _parse_entrant(item: str, where: str) -> str:
    if not item:
        raise UsageError("invalid-race", f"{where}: an entrant's name is empty", _HINT)
    provider, colon, model = (part.strip() for part in item.partition(":"))
    if not provider or _NUMBER.fullmatch(provider) or (colon and len(model.split()) != 1):
        message = f"{where}: {item[:80]!r} is not a provider, or provider:model"
        raise UsageError("invalid-race", message, _HINT)
    return provider + colon + model
