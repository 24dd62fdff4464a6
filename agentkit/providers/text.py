"""Shorten a worker's output for display.

The caller masks the text afterwards, and cannot recognise half of a secret. So text is cut only
between words or lines.
"""

import json
from collections import deque
from collections.abc import Mapping

_LINE_LENGTH = 500
_MAIN_ARGUMENTS = (
    "file_path",
    "notebook_path",
    "target_file",
    "pattern",
    "path",
    "url",
    "query",
    "description",
)


def one_line(text: str) -> str:
    """Return the first line that is not blank, shortened and with single spaces."""
    line = text.lstrip().partition("\n")[0]
    if len(line) > _LINE_LENGTH:
        line = line[:_LINE_LENGTH].rpartition(" ")[0] + " …"
    return " ".join(line.split())


def tool_call(name: str, arguments: Mapping[str, object]) -> str:
    """Describe a tool call by its command, or by the tool's name and main argument."""
    if "command" in arguments and "path" not in arguments:
        return f"$ {arguments['command']}"
    main = next((arguments[key] for key in _MAIN_ARGUMENTS if key in arguments), None)
    return f"{name} {main or json.dumps(arguments, ensure_ascii=False)}"


class Tail:
    """Keeps the last lines that fit in `size` characters. The very last line is always kept."""

    def __init__(self, size: int) -> None:
        self._lines: deque[str] = deque()
        self._room = size

    def add(self, line: str) -> None:
        self._lines.append(line)
        self._room -= len(line) + 1
        while self._room < 0 and len(self._lines) > 1:
            self._room += len(self._lines.popleft()) + 1

    def __str__(self) -> str:
        return "\n".join(self._lines).strip()
