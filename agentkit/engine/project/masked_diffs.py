"""Produce diffs with their secrets masked, for people and reviewers to read."""

import re
from collections.abc import Iterator, Sequence

from agentkit.core.escapes import decode, encode
from agentkit.core.secrets.literals import LINES_BEFORE
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.rules import NAMED_RULE
from agentkit.git import diffs
from agentkit.git.repository import Repository


def patch(
    repo: Repository, old: str, new: str, masker: Masker, *, stat: bool, without: Sequence[str]
) -> str:
    """Return the masked diff from `old` to `new`, leaving out the paths in `without`."""
    if stat:
        return masker.mask(diffs.patch(repo, old, new, "--stat", without=without))
    # The name that marks a value as secret may be outside the usual context, so search more lines.
    wide = encode(diffs.patch(repo, old, new, f"-U{LINES_BEFORE}", without=without))
    masker = masker.with_known_values(_named_secrets(wide, masker))
    return masker.mask(diffs.patch(repo, old, new, "-p", without=without))


def _named_secrets(diff: bytes, masker: Masker) -> Iterator[str]:
    """Yield the values on either side of a diff that are secret because of their name."""
    for other_side in (rb"\n-.*", rb"\n\+.*"):
        side = re.sub(other_side, b"", diff)
        for found in masker.find(side):
            if found.rule == NAMED_RULE:
                yield decode(side[found.start : found.end])
