"""Keeping a host's own secrets on the host.

Other secrets are sent unchanged, so that the coordinator's gate and masker see them.
"""

from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass


def find_host_secrets(data: bytes, masker: Masker) -> set[bytes]:
    """Return the host's secrets that occur in `data`."""
    if not masker.contains_known_value(data):
        return set()
    candidates = (data[found.start : found.end] for found in masker.find(data))
    return set(filter(masker.contains_known_value, candidates))


def mask_host_secrets(data: bytes, masker: Masker) -> bytes:
    """Return `data` with the host's secrets masked."""
    for secret in sorted(find_host_secrets(data, masker), key=len, reverse=True):
        data = data.replace(secret, MARK.encode())
    return data


def failure(where: str) -> Failure:
    """Return the failure for work that has one of the host's secrets in `where`."""
    message = f"one of the host's secrets is in {where}, which was not sent back"
    return Failure(FailureClass.SECRET, message, "Make the change again, without the secret.")
