"""A JSON object from a tracker's file, with accessors that tolerate what people write by hand."""

import re
from functools import cached_property, lru_cache

from agentkit.plans.source import MAX_DEPTH

LINE_END = re.compile(r"\r\n?|\n")
_UNENCODABLE = re.compile("[\0\ud800-\udfff]")


@lru_cache(maxsize=1024)
def fold_key(key: str) -> str:
    """Remove a key's letter case and inner separators, so that `dependsOn` equals `depends_on`."""
    return re.sub(r"(?<=.)[\s_-]", "", key.strip().casefold())


class JsonObject(dict[str, object]):
    """An object in which any member may be missing, or have an unexpected type.

    `get`, and the methods built on it, find a key in any spelling that `fold_key` treats as equal.
    Numbers are kept as strings.
    """

    start = 0
    """The offset of the opening brace in the file's text."""

    def spelling(self, key: str) -> str | None:
        """Return the key as this object spells it, or None if the object has no such key."""
        if key in self:
            return key
        return self._spellings.get(fold_key(key))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {fold_key(key): key for key in self}

    def get(self, key: str, default: object = None, /) -> object:
        return super().get(self.spelling(key) or key, default)

    def text(self, key: str) -> str:
        """Return the value as text, or "" if there is none."""
        return _as_text(self.get(key))

    def one_line(self, key: str) -> str:
        """Return the value as text on one line, as for an id, a title or a status."""
        return " ".join(self.text(key).split())

    def as_list(self, key: str) -> list[object]:
        """Return the value as a list. A single value counts as a list of one."""
        value = self.get(key)
        if isinstance(value, list):
            return value
        if value in (None, ""):
            return []
        return [value]

    def strings(self, key: str) -> list[str]:
        """Return the list's strings that are not empty, each on one line."""
        texts = (_as_text(item) for item in self.as_list(key) if isinstance(item, str))
        return [" ".join(text.split()) for text in texts if text]

    def objects(self, key: str) -> "list[JsonObject]":
        return [item for item in self.as_list(key) if isinstance(item, JsonObject)]


def _as_text(value: object, depth: int = 0) -> str:
    """Return a value as prose. A list becomes bullets, and an object becomes `key: text` lines."""
    if isinstance(value, str):
        return _UNENCODABLE.sub("\ufffd", LINE_END.sub("\n", value)).strip()
    if depth > MAX_DEPTH:
        return ""
    if isinstance(value, list):
        texts = (_as_text(item, depth + 1) for item in value)
        return "\n".join(f"- {text}" for text in texts if text)
    if isinstance(value, dict):
        parts = ((_as_text(key), _as_text(part, depth + 1)) for key, part in value.items())
        return "\n".join(f"{key}: {text}" for key, text in parts if text)
    return ""
