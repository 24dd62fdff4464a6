"""`agentkit gc`: delete old logs, unused worktrees and temporary folders."""

from collections import Counter
from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out
from agentkit.core.units import counted, format_size, parse_duration

_NOUNS = {"logs": "log", "slot": "unused worktree", "temporary": "temporary folder"}


def gc(
    older_than: Annotated[
        str, Option(metavar="TIME", help="Remove only what is older than this, such as 12h or 2d.")
    ] = "7d",
    dry_run: Annotated[
        bool, Option("--dry-run", help="List what would be removed or stopped, and do neither.")
    ] = False,
    json: Json = False,
) -> None:
    """Remove old logs, unused worktrees and temporary folders.

    Work that has not landed is kept: only `agentkit discard` deletes it. A worker whose run has
    died is stopped, whatever its age, and `agentkit resume` continues its task.

    Example: agentkit gc --older-than 2d --dry-run
    """
    age = 0 if older_than == "0" else parse_duration(older_than, "--older-than")
    swept = api.gc(out.project(), age, dry_run=dry_run)
    if json:
        out.object(swept)
        return
    for orphan in swept.stopped:
        owner = f"{orphan.task} ({orphan.dispatch})" if orphan.task else orphan.dispatch
        pids = ", ".join(map(str, orphan.pids))
        verb = "Would stop" if dry_run else "Stopped"
        out.line(f"{verb} the orphaned processes of {owner}: pid {pids}.")
    for line in swept.saved:
        out.line(line)
    if not swept.removed:
        out.line("Nothing to remove.")
        return
    if dry_run:
        for removal in swept.removed:
            out.line((f"{format_size(removal.bytes):>9}  ", "dim"), removal.path)
    kinds = Counter(removal.kind for removal in swept.removed)
    what = ", ".join(counted(number, _NOUNS[kind]) for kind, number in kinds.items())
    verb = "Would free" if dry_run else "Freed"
    out.line(f"{verb} {format_size(swept.bytes_freed)}: {what}.")
