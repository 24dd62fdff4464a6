"""One command of a shell script, as far as it can be known without running the script."""

from collections.abc import Mapping

UNKNOWN = "\0"
"""Stands in a word, or in a folder's name, for whatever only running the script would tell."""


class Command:
    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self.program = ""
        self.arguments: list[str] = []
        self.writes: list[str] = []
        """The targets of its redirections."""
        self.stdin = ""
        self.variables: Mapping[str, str] = {}
        self.piped: Command | None = None
        """The command whose output it reads."""
