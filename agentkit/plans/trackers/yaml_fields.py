"""Read the top-level keys of a YAML file or of front matter, and edit one value in place.

Each key is parsed on its own, when it is asked for. Trackers and models often write invalid YAML in
keys that do not matter here, such as `reporter: @ann`. Every scalar is text, so `09` stays "09".
"""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from agentkit.plans import conflicts
from agentkit.plans.source import Source
from agentkit.plans.trackers.json_object import LINE_END

if TYPE_CHECKING:
    import yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*(?=[\r\n])(.*?[\r\n])---[ \t]*(?=[\r\n]|\Z)", re.DOTALL)
_KEY = re.compile(r"(?:\A|(?<=[\r\n]))([A-Za-z_][\w-]*)[ \t]*:(?=\s|\Z)")
_PLAIN = re.compile(r"\w[\w .-]*")


class Value(NamedTuple):
    """A YAML value that knows where it is in the file. A missing value has no node."""

    node: yaml.Node | None
    offset: int
    """The offset in the file's text at which the node's own marks start."""

    @property
    def start(self) -> int:
        assert self.node is not None
        return self.offset + int(self.node.start_mark.index)

    @property
    def end(self) -> int:
        assert self.node is not None
        return self.offset + int(self.node.end_mark.index)

    def text(self) -> str:
        """Return a scalar's text, or "" for anything else."""
        value = self._content("scalar")
        return "" if value in (None, "null", "~") else str(value).strip()

    def items(self) -> list[Value]:
        """Return a list's items. A single value counts as a list of one."""
        if nodes := self._content("sequence"):
            return [Value(node, self.offset) for node in nodes]
        return [self] if self.text() or self.members() else []

    def texts(self) -> list[str]:
        return [item.text() for item in self.items() if item.text()]

    def members(self) -> dict[str, Value]:
        """Return a mapping's values by their keys, or nothing for anything else."""
        offset, pairs = self.offset, self._content("mapping") or []
        return {Value(key, offset).text(): Value(node, offset) for key, node in pairs}

    def _content(self, kind: str) -> Any:
        """Return what the node holds, or None if it is of another kind."""
        return self.node.value if self.node and getattr(self.node, "id", "") == kind else None

    def replaced_in(self, text: str, new: str) -> str:
        """Return the file's text with this scalar replaced. Its quotes are kept."""
        old = text[self.start : self.end]
        if old.startswith("'"):
            new = "'" + new.replace("'", "''") + "'"
        elif old.startswith('"') or not _PLAIN.fullmatch(new):
            new = json.dumps(new, ensure_ascii=False)
        gap = "" if old else " "
        return text[: self.start] + gap + new + text[self.end :]


class YamlFields:
    def __init__(self, source: Source, start: int, end: int) -> None:
        self._source = source
        keys = list(_KEY.finditer(source.text, start, end))
        ends = [key.start() for key in keys[1:]] + [end]
        self._spans = {key[1]: (key.start(), ends[index]) for index, key in enumerate(keys)}

    def __contains__(self, key: str) -> bool:
        return key in self._spans

    def get(self, key: str) -> Value:
        """Return a key's value. Raise `UsageError` if it is not valid YAML."""
        import yaml  # slow to import, and most plans have no YAML

        if key not in self._spans:
            return Value(None, 0)
        start, end = self._spans[key]
        block = self._source.text[start:end]
        conflicts.refuse_markers(self._source)
        try:
            return Value(_compose(block), start).members().get(key, Value(None, 0))
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            line = self._source.line_at(start + (mark.index if mark else 0))
            message = f"the value of {key} is not valid YAML"
            if problem := getattr(error, "problem", None):
                message += f": {problem}"
            hint = "indent with spaces, and put text that has a colon in double quotes"
            raise self._source.error("invalid-yaml", line, message, hint) from None

    def prose(self, key: str) -> str:
        """Return a value that is only shown, such as a title. It may have an unquoted colon."""
        written = " ".join(self.written(key).split())
        if written.startswith(("'", '"', ">", "|")):
            return self.get(key).text()
        return written

    def written(self, key: str) -> str:
        """Return a value as the file has it, without parsing it."""
        start, end = self._spans.get(key, (0, 0))
        return LINE_END.sub("\n", self._source.text[start:end].partition(":")[2]).strip("\n")


def whole_file(source: Source) -> YamlFields:
    return YamlFields(source, 0, len(source.text))


def front_matter(source: Source) -> tuple[YamlFields, str]:
    """Return the fields between the `---` lines at the top, if any, and the text below them."""
    match = _FRONT_MATTER.match(source.text)
    start, end = match.span(1) if match else (0, 0)
    body = source.text[match.end() :] if match else source.text
    return YamlFields(source, start, end), LINE_END.sub("\n", body).strip()


@lru_cache(maxsize=8192)
def _compose(block: str) -> yaml.Node | None:
    """The cache spares a run from parsing every task's file again after each tick."""
    import yaml

    return yaml.compose(block, Loader=yaml.BaseLoader)
