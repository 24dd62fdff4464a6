"""`status`: what needs the user in the whole repository, and the state of one run.

`./dev docs` copies each docstring of `Status` to docs/reference.md.
"""

from msgspec.structs import asdict, replace

from agentkit.commands.attention import AttentionItem, Rest, attention
from agentkit.engine.project.project import Project
from agentkit.engine.project.unmerged_branches import UnmergedBranch
from agentkit.engine.run import status as run_status
from agentkit.ledger.ledger import DamagedRecord


class Status(run_status.RunStatus, frozen=True, kw_only=True):
    attention: list[AttentionItem]
    """The tasks of all runs that need you, the most urgent first."""
    rest: Rest
    """Counts of the other tasks: `landed` (not accepted yet), `in_progress` and `not_started`.

    `older` counts the landings past the [limit](#limits), which may have flags.
    """
    unmerged: list[UnmergedBranch]
    """Each `branch` with landed `tasks` that yours (`into`) lacks, and the `command` to merge."""


def status(project: Project, name: str | None = None) -> Status:
    """Return the status of the named run or the latest, with what needs the user in all runs."""
    run = run_status.status(project, name)
    needed, warnings = project.retry_if_ledger_lost(lambda: attention(project))
    damaged = (DamagedRecord(record).message for record in project.ledger.damaged)
    run = replace(run, warnings=tuple(dict.fromkeys((*run.warnings, *warnings, *damaged))))
    return Status(**asdict(run), attention=needed.items, rest=needed.rest, unmerged=needed.unmerged)
