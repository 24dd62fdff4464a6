"""Find and validate the members of a tracker's object that hold its status and dependencies."""

from difflib import get_close_matches
from functools import lru_cache

from agentkit.plans.source import Source
from agentkit.plans.trackers.json_object import JsonObject, fold_key

ERROR_CODE = "unclear-key"

_DEPENDENCY_KEYS = frozenset(
    {"dependencies", "dependency", "dependson", "depends", "deps", "blockedby", "prerequisites"}
)
_DONE_FLAGS = ("done", "completed", "isdone", "iscompleted")


def status_key(json: JsonObject) -> str:
    """Return the key that holds the object's status, as the object spells it."""
    return json.spelling("status") or json.spelling("state") or "status"


def has_done_flag(json: JsonObject) -> bool:
    """Whether the object has no status, and has `"done": true` or a similar flag instead."""
    if json.text(status_key(json)):
        return False
    return any(json.get(key) is True for key in _DONE_FLAGS)


def dependency_keys(json: JsonObject) -> list[str]:
    """Return the keys that list dependencies. An object may have several."""
    return [key for key in json if fold_key(key) in _DEPENDENCY_KEYS]


def validate(source: Source, line: int | None, json: JsonObject) -> None:
    """Raise `UsageError` if the object's status or dependencies would be misread."""
    status = status_key(json)
    if not isinstance(json.get(status), str | None):
        hint = 'write it as "done" or "pending"'
        raise source.error(ERROR_CODE, line, f'the value of "{status}" is not a string', hint)
    for key in json:
        if fold_key(key) == fold_key(status) and json[key] != json[status]:
            message = f'"{status}" and "{key}" disagree'
            raise source.error(ERROR_CODE, line, message, "remove one of them")
        intended = _intended_key(key)
        if intended and json.spelling(intended) is None:
            hint = f'did you mean "{intended}"? If not, add "{intended}" as well'
            raise source.error(ERROR_CODE, line, f'"{key}" is not a known key', hint)


@lru_cache(maxsize=1024)
def _intended_key(key: str) -> str | None:
    """Return "status" or "dependencies" if `key` looks like a misspelling of it."""
    name = fold_key(key)
    if name in ("status", "stats", *_DEPENDENCY_KEYS):
        return None
    if sorted(name) == sorted("status"):
        return "status"
    similar = get_close_matches(name, ("status", "dependencies", "dependson"), n=1, cutoff=0.88)
    if not similar:
        return None
    return "status" if similar[0] == "status" else "dependencies"
