"""One command of a shell script, as far as it can be known without running the script."""

from collections.abc import Mapping

UNKNOWN = "\0"
"""Stands for any part of a word or a path that only running the script would reveal."""


class Command:
    """A program with its arguments, redirections and environment, all expanded."""

    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self.program = ""
        self.called_as = ""
        """The program with its folder, as the script spells it."""
        self.arguments: list[str] = []
        self.writes: list[str] = []
        """The files that its output is redirected to."""
        self.stdin = ""
        """The text of its here-document or here-string."""
        self.variables: Mapping[str, str] = {}
        self.piped_from: Command | None = None
        """The command whose output this one reads."""
