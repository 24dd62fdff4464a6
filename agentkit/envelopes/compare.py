"""Compare the paths that result envelopes list with the paths that a commit changes."""

import glob
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.units import listed
from agentkit.envelopes.committed import EnvelopePair


def unlisted_paths(paths: Iterable[str], recorded: Collection[str]) -> list[str]:
    """Return the paths that match none of the recorded paths."""
    rest = [path for path in paths if path not in recorded]
    if not rest:
        return []
    masked = [name for name in recorded if MARK in name]
    return [path for path in rest if not any(_matches(name, path) for name in masked)]


def is_plan_path(record: EnvelopePair, path: str) -> bool:
    """Whether `path` is the dispatch's plan, or is inside it."""
    plan = record.extension.plan
    return plan is not None and (_matches(plan, path) or path.startswith(f"{plan}/"))


def path_differences(
    records: Sequence[EnvelopePair], others: Sequence[EnvelopePair], changed: Collection[str]
) -> list[str]:
    """Describe how a commit's `changed` paths differ from those that the results in `records` list.

    A path that `others` list may be changed, but need not be. The same holds for a path that
    several results list, because one task may have undone another's change.
    """
    all_records = (*records, *others)
    counts = Counter(path for record in all_records for path in record.paths)
    extra = [
        path
        for path in unlisted_paths(changed, counts)
        if not any(is_plan_path(record, path) for record in all_records)
    ]
    required = [path for record in records for path in record.paths if counts[path] == 1]
    missing = [path for path in required if not _is_among(path, changed)]
    differences = []
    if extra:
        names = listed(sorted(extra), 20)
        differences.append(f"the commit changes paths that no result lists: {names}")
    if missing:
        differences.append(
            f"a result lists paths that the commit does not change: {listed(sorted(missing), 20)}"
        )
    return differences


def _is_among(recorded: str, paths: Collection[str]) -> bool:
    if recorded in paths:
        return True
    return MARK in recorded and any(_matches(recorded, path) for path in paths)


def _matches(recorded: str, path: str) -> bool:
    """Whether a recorded path names `path`. A masked part matches any text, as it is unknown."""
    if MARK not in recorded:
        return recorded == path
    return fnmatchcase(path, "*".join(map(glob.escape, recorded.split(MARK))))
