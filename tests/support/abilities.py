"""Generate the table of abilities in docs/providers.md. Run this module to update that page."""

import re
from pathlib import Path

from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch

PAGE = Path(__file__).resolve().parents[2] / "docs" / "providers.md"


def table():
    columns = [_column(provider) for provider in BUILT_IN.values()]
    rows = [["", *(f"`{name}`" for name in BUILT_IN)], ["---"] * (len(columns) + 1)]
    for label in columns[0]:
        rows.append([label, *(_cell(column[label]) for column in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _column(provider):
    """Return the provider's value for each row, by the row's label."""
    can = provider.abilities
    return {
        "Tested version": provider.tested_version,
        "Home": f"`{provider.home_variable}`",
        "Resumes a session": can.resume,
        "Messages during a turn": can.messages,
        "Guard": can.guard,
        "Kept from stopping early": provider.hook is not None,
        "Tokens": can.tokens,
        "Tokens during a turn": can.live_tokens,
        "Cost": can.cost,
        "`--model`": can.model,
        "`--effort`": ", ".join(provider.effort_levels),
        "`isolate`": can.isolate,
        "Compaction": provider.compaction(Launch(session="earlier")) is not None,
        "Read-only modes": can.read_only,
        "A list of tools": can.tools,
    }


def _cell(value):
    if value is True:
        return "yes"
    return value or "no"


if __name__ == "__main__":
    PAGE.write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: table(), PAGE.read_text(), count=1))
