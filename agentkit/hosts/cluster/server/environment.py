"""What a host adds to an order from its own machine: programs, logins and environment."""

from collections.abc import Callable
from typing import NamedTuple

from agentkit.core.secrets.masker import Masker
from agentkit.hosts.cluster.messages import Order
from agentkit.providers.base import Provider


class Outfit(NamedTuple):
    plain: dict[str, str]
    """The environment of checks and `setup`."""
    own: dict[str, str]
    """The worker's, with its provider's credentials."""
    provider: Provider | None
    masker: Masker
    """Knows this machine's secrets, which the coordinator cannot."""


Outfitter = Callable[[Order], Outfit]
