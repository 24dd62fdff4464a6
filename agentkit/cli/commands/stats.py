"""`agentkit stats`: compare the providers and models that have worked in this repository."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out
from agentkit.core.race.lineup import agent_name
from agentkit.core.units import format_dollars, format_duration

_HEADINGS = ("provider", "attempts", "landed first time", "races won", "time", "cost", "total")
_LEGEND = "Time is the median, and cost the mean, of an attempt. Total is the cost of all attempts."


def stats(json: Json = False) -> None:
    """Show how each provider and model has done here.

    For each one, it prints how often its work landed at the first attempt, how many races it won,
    its time and its cost.

    Example: agentkit stats
    """
    found = api.stats(out.project())
    if json:
        out.object({"providers": found})
        return
    if not found:
        out.line("No worker has run here yet.")
        return
    rows = [_HEADINGS, *map(_cells, found)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        out.line((text.rstrip(), "bold" if row is _HEADINGS else ""))
    out.line((_LEGEND, "dim"))


def _cells(row: api.ProviderStats) -> tuple[str, ...]:
    return (
        out.one_line(agent_name(row.provider, row.model)),
        f"{row.attempts:,}",
        _share(row.landed_first, row.first_attempts),
        _share(row.races_won, row.races),
        "-" if row.median_seconds is None else format_duration(row.median_seconds),
        "-" if row.mean_cost is None else format_dollars(row.mean_cost),
        "-" if row.cost is None else format_dollars(row.cost),
    )


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else "-"
