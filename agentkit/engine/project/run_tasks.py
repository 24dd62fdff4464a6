"""List the tasks of a run together with those of its child runs, or a task with its children."""

from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run


def entries_with_child_runs(ledger: Ledger, run: Run) -> list[Entry]:
    """Return the tasks of a run and of its child runs. For a repeated id, the later run's wins."""
    entries = (entry for name in (run.id, *run.children) for entry in ledger.entries(name))
    return list({entry.task.id: entry for entry in entries}.values())


def with_nested(ledger: Ledger, entry: Entry) -> list[Entry]:
    """Return a task, followed by all the children, reviewers and entrants below it."""
    entries = [entry]
    for child in (*ledger.nested(entry), *ledger.entrants(entry.entrants)):
        entries += with_nested(ledger, child)
    return entries
