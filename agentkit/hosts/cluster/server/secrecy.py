"""A host's own secrets. All others are left as they are, for the coordinator to gate and mask."""

from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass


def found_in(data: bytes, masker: Masker) -> set[bytes]:
    if not masker.holds_known(data):
        return set()
    return set(filter(masker.holds_known, (data[f.start : f.end] for f in masker.find(data))))


def removed_from(data: bytes, masker: Masker) -> bytes:
    for secret in sorted(found_in(data, masker), key=len, reverse=True):
        data = data.replace(secret, MARK.encode())
    return data


def failure(where: str) -> Failure:
    message = f"a secret of its host is in {where}, which was not sent"
    return Failure(FailureClass.SECRET, message, "Write that again, without the secret.")
