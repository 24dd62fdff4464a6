"""What a host adds to an order from its own machine: programs, logins and environment."""

from collections.abc import Callable
from typing import NamedTuple

from agentkit.core.secrets.masker import Masker
from agentkit.hosts.cluster.messages import Order
from agentkit.hosts.sandbox.sandbox import MachineSandbox
from agentkit.providers.base import Provider


class HostEnvironment(NamedTuple):
    """The environment variables, provider and masker for one order."""

    for_checks: dict[str, str]
    """The environment of checks and `setup`."""
    for_worker: dict[str, str]
    """The environment of the worker, with its provider's credentials."""
    provider: Provider | None
    masker: Masker
    """Knows this machine's secrets, which the coordinator cannot."""
    sandbox: MachineSandbox


EnvironmentBuilder = Callable[[Order], HostEnvironment]
