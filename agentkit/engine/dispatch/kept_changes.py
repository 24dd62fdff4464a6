"""Telling a worker that the checks ran without its changes under `keep`."""

from collections.abc import Sequence

from agentkit.core.units import listed
from agentkit.engine.dispatch.records import Records
from agentkit.files import write_atomically
from agentkit.hosts.shell import CommandResult

_FILE = "kept_changes.txt"


def note(records: Records, paths: Sequence[str]) -> None:
    """Record which kept paths the worker has changed, for `explain` and as an event."""
    if not paths:
        return
    message = records.context.clean(
        f"Changes under `keep` are undone before the checks: {listed(list(paths))}. "
        "A fresh clone would not have them. Add each dependency to the project's manifest and "
        "lock file, and do not edit installed files."
    )
    write_atomically(records.folder / _FILE, message.encode(errors="replace"))
    records.record_event("keep", "undone", message)


def explain(records: Records, ran: CommandResult) -> CommandResult:
    """Add the note to the output of a check that failed."""
    file = records.folder / _FILE
    if not ran.code or not file.exists():
        return ran
    message = file.read_text(encoding="utf-8")
    return ran._replace(output=f"{ran.output}\n\nagentkit: {message}".lstrip())
