"""Read the report file that a worker writes in its worktree."""

from agentkit.core import layout
from agentkit.core.report.report import MAX_REPORT_BYTES, Report, parse_report
from agentkit.engine.dispatch.records import Records
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place


def read(records: Records, place: Place) -> Report | None:
    """Return the current report, or None if there is none. Raises `InvalidReport`."""
    content = current_content(records, place)
    return parse_report(content) if content else None


def current_content(records: Records, place: Place) -> bytes:
    """Return the file's bytes, unless it was written before the user's last message arrived."""
    last_message = max((message.delivered or 0 for message in records.inbox.messages()), default=0)
    return content(place, written_since=last_message)


def content(place: Place, written_since: float = 0) -> bytes:
    return supplies.read_regular_file(
        place.path / layout.REPORT, MAX_REPORT_BYTES + 1, written_since
    )
