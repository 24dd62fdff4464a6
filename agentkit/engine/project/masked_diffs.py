"""Diffs for people and for reviewers to read, with their secrets masked."""

import re
from collections.abc import Sequence

from agentkit.core.escapes import decode, encode
from agentkit.core.secrets.literals import LINES_BEFORE
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.rules import NAMED
from agentkit.git import diffs
from agentkit.git.repository import Repository


def patch(
    repo: Repository, old: str, new: str, masker: Masker, *, stat: bool, without: Sequence[str]
) -> str:
    """A value's name may be further away than the diff shows, so a wider diff is searched too."""
    if not stat:
        wide = encode(diffs.patch(repo, old, new, f"-U{LINES_BEFORE}", without=without))
        sides = (re.sub(other_side, b"", wide) for other_side in (rb"\n-.*", rb"\n\+.*"))
        masker = masker.also_knowing(
            decode(side[found.start : found.end])
            for side in sides
            for found in masker.find(side)
            if found.rule == NAMED
        )
    return masker.mask(diffs.patch(repo, old, new, "--stat" if stat else "-p", without=without))
