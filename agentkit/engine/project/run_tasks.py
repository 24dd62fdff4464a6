"""The tasks that a run stands for: its own, or those of the runs that it is the parent of."""

from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run


def gathered_entries(ledger: Ledger, run: Run) -> list[Entry]:
    """As in its status, a later run's task replaces an earlier one's of the same id."""
    entries = (entry for name in (run.id, *run.children) for entry in ledger.entries(name))
    return list({entry.task.id: entry for entry in entries}.values())


def with_nested(ledger: Ledger, entry: Entry) -> list[Entry]:
    """A task, and all the children and reviewers below it."""
    below = (each for child in ledger.nested(entry) for each in with_nested(ledger, child))
    return [entry, *below]
