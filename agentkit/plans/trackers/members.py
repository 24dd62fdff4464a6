"""Which members of a tracker's record give its status and its dependencies."""

from difflib import get_close_matches
from functools import lru_cache

from agentkit.plans.source import Source
from agentkit.plans.trackers.json_text import Record, folded

CODE = "unclear-key"

_DEPENDENCY_KEYS = frozenset(
    {"dependencies", "dependency", "dependson", "depends", "deps", "blockedby", "prerequisites"}
)
_DONE_FLAGS = ("done", "completed", "isdone", "iscompleted")


def status_key(record: Record) -> str:
    """The key that holds the record's status."""
    return record.spelling("status") or record.spelling("state") or "status"


def has_done_flag(record: Record) -> bool:
    """Whether the record has no status, and says `"done": true` or the like instead."""
    if record.text(status_key(record)):
        return False
    return any(record.get(key) is True for key in _DONE_FLAGS)


def dependency_keys(record: Record) -> list[str]:
    """The keys that list dependencies. A record may have several."""
    return [key for key in record if folded(key) in _DEPENDENCY_KEYS]


def require_clear(source: Source, line: int | None, record: Record) -> None:
    """Refuse a record whose status or dependencies would be misread."""
    status = status_key(record)
    if not isinstance(record.get(status), str | None):
        hint = 'write it as "done" or "pending"'
        raise source.error(CODE, line, f'the value of "{status}" is not a word', hint)
    for key in record:
        if folded(key) == folded(status) and record[key] != record[status]:
            raise source.error(CODE, line, f'"{status}" and "{key}" disagree', "remove one of them")
        meant = _misspelling_of(key)
        if meant and record.spelling(meant) is None:
            hint = f'did you mean "{meant}"? If not, add that key too'
            raise source.error(CODE, line, f'"{key}" is not a known key', hint)


@lru_cache(maxsize=1024)
def _misspelling_of(key: str) -> str | None:
    name = folded(key)
    if name in ("status", "stats", *_DEPENDENCY_KEYS):
        return None
    if sorted(name) == sorted("status"):
        return "status"
    near = get_close_matches(name, ("status", "dependencies", "dependson"), n=1, cutoff=0.88)
    if not near:
        return None
    return "status" if near[0] == "status" else "dependencies"
