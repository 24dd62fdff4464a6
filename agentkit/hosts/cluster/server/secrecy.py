"""Keeping a host's own secrets on the host.

Other secrets are sent unchanged, so that the coordinator's gate and masker see them.
"""

import os

from msgspec.structs import replace

from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass
from agentkit.hosts.cluster.messages import End, File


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


def mask_message(text: str, masker: Masker) -> str:
    """Return a message masked, and as valid UTF-8. A path in it may be a secret, or any bytes."""
    return os.fsencode(masker.mask(text)).decode(errors="replace")


def mask_files(files: tuple[File, ...], masker: Masker) -> tuple[File, ...]:
    """Mask the host's secrets in files that never land. Leave out a file with one in its name."""
    return tuple(
        replace(file, content=mask_host_secrets(file.content, masker))
        for file in files
        if not find_host_secrets(file.path, masker)
    )


def mask_end(end: End, masker: Masker) -> End:
    """Return a command's end with every message and output file masked."""

    def mask(text: str) -> str:
        return mask_message(text, masker)

    failure = end.failure
    if failure:
        failure = replace(
            failure,
            message=mask(failure.message),
            output=mask(failure.output),
            hint=failure.hint and mask(failure.hint),
        )
    return replace(
        end,
        error=end.error and mask(end.error),
        failure=failure,
        trouble=end.trouble and mask(end.trouble),
        denial=end.denial and (mask(end.denial[0]), mask(end.denial[1])),
        out=mask_files(end.out, masker),
        changed_kept=tuple(map(mask, end.changed_kept)),
        warnings=tuple(map(mask, end.warnings)),
    )


def failure(where: str) -> Failure:
    """Return the failure for work that has one of the host's secrets in `where`."""
    message = f"one of the host's secrets is in {where}, which was not sent back"
    return Failure(FailureClass.SECRET, message, "Make the change again, without the secret.")
