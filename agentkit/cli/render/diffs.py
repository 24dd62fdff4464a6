"""Print a diff in colour."""

from collections.abc import Iterable

from agentkit.cli.render.output import out

_COLOUR_BY_FIRST_CHARACTER = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def print_diff(lines: Iterable[str]) -> None:
    for line in lines:
        out.line((line, _COLOUR_BY_FIRST_CHARACTER.get(line[:1], "")))
