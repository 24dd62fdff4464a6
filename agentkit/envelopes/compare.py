"""Holding the paths that results list against those that a commit changes."""

import glob
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.units import listed
from agentkit.envelopes.record import Record


def stands_for(recorded: str, path: str) -> bool:
    """A masked part stands for any text: the secret that it hid may be unknown here."""
    if MARK not in recorded:
        return recorded == path
    return fnmatchcase(path, "*".join(map(glob.escape, recorded.split(MARK))))


def unlisted(paths: Iterable[str], recorded: Collection[str]) -> list[str]:
    """Those of the paths that no recorded one stands for."""
    rest = [path for path in paths if path not in recorded]
    masked = [name for name in recorded if MARK in name] if rest else []
    return [path for path in rest if not any(stands_for(name, path) for name in masked)]


def is_plan(record: Record, path: str) -> bool:
    plan = record.extension.plan
    return plan is not None and (stands_for(plan, path) or path.startswith(f"{plan}/"))


def path_differences(
    records: Sequence[Record], others: Sequence[Record], changed: Collection[str]
) -> list[str]:
    """`others` may explain a changed path, but promise none.

    Nor is a path promised that several results list: one task may have undone another's change.
    """
    promised = [path for record in records for path in record.paths]
    counts = Counter(promised + [path for other in others for path in other.paths])
    everyone = (*records, *others)
    added = [p for p in unlisted(changed, counts) if not any(is_plan(r, p) for r in everyone)]
    missing = [
        name
        for name in promised
        if name not in changed
        and counts[name] == 1
        and not (MARK in name and any(stands_for(name, path) for path in changed))
    ]
    found = (("changes paths that no result lists", added), ("lacks listed changes to", missing))
    return [f"the commit {what}: {listed(sorted(paths), 20)}" for what, paths in found if paths]
