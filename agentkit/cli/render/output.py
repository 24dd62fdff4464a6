"""Print text and JSON. Secrets are masked, and escape sequences in the text are removed."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from agentkit import api
from agentkit.core.errors import AgentkitError
from agentkit.core.escapes import strip_controls

if TYPE_CHECKING:
    from agentkit.core.secrets.masker import Masker


Span = str | tuple[str, str]
"""Text, or text and its colour."""

_ANSI_CODES = {
    "bold": 1,
    "dim": 2,
    "red": 31,
    "green": 32,
    "yellow": 33,
    "blue": 34,
    "magenta": 35,
    "cyan": 36,
}


class Output:
    """The command's stdout and stderr, and the project whose secrets are masked in them."""

    def __init__(self) -> None:
        self.json = False
        self._project: api.Project | None = None
        self._masker: Masker | None = None
        self._warned: set[str] = set()

    def project(self) -> "api.Project":
        """Open the repository that the command works in. Its secrets are masked from then on."""
        if self._project is None:
            self._project, self._masker = api.Project(), None
        return self._project

    def use_project(self, project: "api.Project") -> None:
        """Work in this repository, instead of the one in the current folder."""
        self._project, self._masker = project, None

    def project_if_any(self) -> "api.Project | None":
        """Like `project`, but return None outside a repository."""
        try:
            return self.project()
        except AgentkitError as error:
            if error.code == "old-git":  # there is a repository, whose secrets would be missed
                raise
            return None

    @property
    def masker(self) -> "Masker":
        """The project's masker, or without a project, one for the secrets in the environment."""
        if self._masker is None and self._project is not None:
            with suppress(AgentkitError, OSError):  # broken settings must not hide their error
                self._masker = self._project.masker()
        if self._masker is None:
            # Imported here: `--help` and completion mask nothing.
            from agentkit.core.secrets.known import secret_values_in_env
            from agentkit.core.secrets.masker import Masker

            self._masker = Masker(secret_values_in_env(os.environ))
        return self._masker

    @property
    def is_terminal(self) -> bool:
        return not self.json and _is_terminal(sys.stdout)

    @property
    def is_interactive(self) -> bool:
        """Whether a person can be asked: both stdout and stdin are a terminal."""
        return self.is_terminal and sys.stdin.isatty()

    def safe(self, text: str) -> str:
        """Return the text with secrets masked and escape sequences removed."""
        return strip_controls(self.masker.mask(text)).encode(errors="replace").decode()

    def one_line(self, text: str) -> str:
        """Like `safe`, but on one line, so that the text cannot fake a line of agentkit's."""
        return " ".join(self.safe(text).split())

    def line(self, *spans: Span, to: TextIO | None = None) -> None:
        """Print the spans as one masked line, in colour on a terminal."""
        stream = to or sys.stdout
        coloured = _is_terminal(stream) and not os.environ.get("NO_COLOR")
        parts = []
        for span in spans:
            text, colour = (span, "") if isinstance(span, str) else span
            text = self.safe(text)
            if coloured and colour:
                text = f"\x1b[{_ANSI_CODES[colour]}m{text}\x1b[0m"
            parts.append(text)
        self.write("".join(parts).rstrip(" ") + "\n", stream)

    def write(self, text: str, to: TextIO | None = None) -> None:
        """Print text as it is. The caller must have masked it."""
        stream = to or sys.stdout
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "replace").decode(encoding))
        stream.flush()

    def object(self, value: Any) -> None:
        """Print a value as one masked line of JSON."""
        self.write(json.dumps(self.masker.mask_json(msgspec.to_builtins(value))) + "\n")

    def warn(self, warnings: Iterable[str]) -> None:
        """Print the warnings that this command has not printed yet."""
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.line(("warning: ", "yellow"), warning, to=sys.stderr)

    def error(self, error: AgentkitError) -> None:
        if self.json:
            self.object(
                {"error": {"code": error.code, "message": error.message, "hint": error.hint}}
            )
            return
        self.line(("error: ", "red"), error.message, to=sys.stderr)
        if error.hint:
            self.line(("hint: ", "cyan"), error.hint, to=sys.stderr)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


out = Output()
