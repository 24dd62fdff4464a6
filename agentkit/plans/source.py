"""The text of a plan file, the limits on its size, and the warnings and errors found in it."""

import re
import shlex
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property

from agentkit.core.errors import UsageError
from agentkit.core.plan.edges import MAX_DEPENDENCIES
from agentkit.core.plan.task import Task
from agentkit.core.text import decode, encode_like, error_line

MAX_BYTES = 20 * 1024 * 1024
MAX_TASKS = 50_000
MAX_DEPTH = 32

NOT_A_PLAN = "not-a-plan"

_LINE_END = re.compile(r"(\r\n|\r|\n)")


class Source:
    """A decoded plan file. An edit keeps the encoding, the line ends and every other byte."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._warnings: list[tuple[int, str]] = []
        self.unread_ids: dict[str, int] = {}
        """The line of each id that is on a line that looks like a task but is not read as one."""
        if len(data) > MAX_BYTES:
            raise self.size_error()
        self._data = data
        self.text = self._decode()
        self._lines_and_ends = _LINE_END.split(self.text)
        self.lines = self._lines_and_ends[::2]

    def encode(self, text: str) -> bytes:
        """Encode an edited text in the way that this file is encoded."""
        return encode_like(text, self._data)

    def with_lines(self, changed: Mapping[int, str]) -> str:
        """Return the text with some lines replaced. Lines count from 1."""
        pieces = self._lines_and_ends.copy()
        for number, line in changed.items():
            pieces[2 * (number - 1)] = line
        return "".join(pieces)

    def line_at(self, offset: int) -> int:
        """Return the number of the line that has this offset of the text."""
        return bisect_right(self._line_ends, offset) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.end() for match in _LINE_END.finditer(self.text)]

    def location(self, line: int | None) -> str:
        return f"{self.path}:{line}" if line else self.path

    def warn(self, line: int | None, message: str) -> None:
        self._warnings.append((line or 0, f"{self.location(line)}: {message}"))

    def warn_about(self, task: Task, message: str) -> None:
        self.warn(task.line, message)

    def warnings(self) -> tuple[str, ...]:
        """Return the warnings so far, sorted by line."""
        return tuple(message for _, message in sorted(self._warnings))

    def error(self, code: str, line: int | None, message: str, hint: str | None) -> UsageError:
        """Return an error whose message starts with the file and the line."""
        return UsageError(code, f"{self.location(line)}: {message}", hint)

    def unknown_format_error(self, hint: str) -> UsageError:
        return self.error("unknown-plan-format", None, "not a plan in any known format", hint)

    def not_a_plan_error(self, line: int | None, reason: str) -> UsageError:
        hint = (
            f"`agentkit plan --prompt-file {shlex.quote(self.path)}` has an agent write a plan "
            "from it; or start each task's line like `- [ ] T1 Add the parser`"
        )
        return self.error(NOT_A_PLAN, line, f"this is not a list of tasks: {reason}", hint)

    def size_error(self) -> UsageError:
        return self._limit_error(None, "is larger than the limit of 20 MB")

    def depth_error(self, line: int | None) -> UsageError:
        return self._limit_error(line, f"is nested deeper than the limit of {MAX_DEPTH} levels")

    def check_task_count(self, count: int) -> None:
        if count > MAX_TASKS:
            raise self._limit_error(None, f"has more than the limit of {MAX_TASKS:,} tasks")

    def check_dependency_count(self, count: int) -> None:
        if count > MAX_DEPENDENCIES:
            excess = f"has more than the limit of {MAX_DEPENDENCIES:,} dependencies"
            raise self._limit_error(None, excess)

    def _limit_error(self, line: int | None, excess: str) -> UsageError:
        return self.error(
            "plan-too-large", line, f"the plan {excess}", "split it into smaller plans"
        )

    def _decode(self) -> str:
        """Decode Unicode only. A wrong guess at a code page would garble a worker's task."""
        hint = "save the plan as UTF-8"
        try:
            text = decode(self._data)
        except UnicodeDecodeError as error:
            byte = error.object[error.start]
            message = f"byte 0x{byte:02x} is not valid {error.encoding.upper()}"
            raise self.error("plan-encoding", error_line(error), message, hint) from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            message = "found a NUL byte: the file is binary, or UTF-16 without a byte-order mark"
            raise self.error("plan-encoding", line, message, hint)
        return text
