"""Where a worker and its checks run: in a slot, or in direct mode in the user's checkout."""

from pathlib import Path
from typing import NamedTuple

from agentkit.hosts.slots.slot import Slot


class Checkout(NamedTuple):
    """The user's checkout. It has none of a slot's methods, so nothing can reset it."""

    path: Path
    name: str = "checkout"


Place = Slot | Checkout
