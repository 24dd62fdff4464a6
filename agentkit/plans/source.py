"""A plan file's text, the limits on it, and the way to report what is wrong in it."""

import codecs
import re

from agentkit.core.errors import UsageError
from agentkit.core.plan.edges import MAX_DEPENDENCIES

MAX_BYTES = 20 * 1024 * 1024
MAX_TASKS = 50_000
MAX_DEPTH = 32

_MARKS = (  # UTF-32's mark begins with UTF-16's, so it is tried first
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LINE_END = re.compile(r"(\r\n|\r|\n)")


class Source:
    """Decoded so that it can be encoded again with every other byte as it was."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._warnings: list[tuple[int, str]] = []
        self.unread_ids: dict[str, int] = {}
        """For each id on a line that looks like a task but is not read as one, that line."""
        if len(data) > MAX_BYTES:
            raise self.past_limit(None, "is larger than the limit of 20 MB")
        self._mark, self._encoding = next(
            (pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8")
        )
        self.text = self._decode(data[len(self._mark) :])
        self._pieces = _LINE_END.split(self.text)
        self.lines = self._pieces[::2]

    def replaced(self, line: int, start: int, end: int, text: str) -> bytes:
        """The file with a part of one line changed. Lines count from 1, columns from 0."""
        pieces, old = self._pieces.copy(), self.lines[line - 1]
        pieces[2 * (line - 1)] = old[:start] + text + old[end:]
        return self._mark + "".join(pieces).encode(self._encoding)

    def warn(self, line: int | None, message: str) -> None:
        self._warnings.append((line or 0, f"{self.where(line)}: {message}"))

    def warnings(self) -> tuple[str, ...]:
        return tuple(message for _, message in sorted(self._warnings))

    def where(self, line: int | None) -> str:
        return f"{self.path}:{line}" if line else self.path

    def error(self, code: str, line: int | None, message: str, hint: str | None) -> UsageError:
        return UsageError(code, f"{self.where(line)}: {message}", hint)

    def past_limit(self, line: int | None, excess: str) -> UsageError:
        return self.error("plan-too-large", line, f"the plan {excess}", "split it into several")

    def check_count(self, tasks: int) -> None:
        if tasks > MAX_TASKS:
            raise self.past_limit(None, f"has more than the limit of {MAX_TASKS:,} tasks")

    def check_dependencies(self, count: int) -> None:
        if count > MAX_DEPENDENCIES:
            excess = f"states more than the limit of {MAX_DEPENDENCIES:,} dependencies"
            raise self.past_limit(None, excess)

    def _decode(self, data: bytes) -> str:
        """Without a mark, only UTF-8: a guess at a code page could garble what a worker is told."""
        hint = "save the plan as UTF-8"
        try:
            text = data.decode(self._encoding)
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(self._encoding).count("\n") + 1
            message = f"byte 0x{data[error.start]:02x} is not valid {self._encoding.upper()}"
            raise self.error("plan-encoding", line, message, hint) from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            message = "a NUL byte: this is binary, or UTF-16 without a byte-order mark"
            raise self.error("plan-encoding", line, message, hint)
        return text
