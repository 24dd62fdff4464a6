"""Refuse to start or resume a run whose agent CLI is too old."""

from collections.abc import Sequence

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Task
from agentkit.engine.project.cli_versions import VersionCheck
from agentkit.engine.project.project import Project
from agentkit.engine.run.task_settings import accounts_of
from agentkit.ledger.records import Run


def require_recent_providers(
    project: Project, run: Run, tasks: Sequence[Task], *, may_write: bool = True
) -> tuple[str, ...]:
    """Raise if the CLI of a task or of the reviewer is too old. Return warnings about fallbacks.

    A cluster's programs are on its hosts, so they are not compared.
    """
    if run.settings.cluster.address is not None:
        return ()
    providers = [account.provider for account in accounts_of(run, tasks, with_fallback=True)]
    found = VersionCheck(project, run.settings, may_write=may_write).find_outdated(providers)
    if not found:
        return ()
    for account in accounts_of(run, tasks, with_fallback=False):
        if old := found.get(account.provider.name):
            raise UsageError("provider-outdated", old.message, old.hint)
    return tuple(f"a fallback is skipped: {old.message}; {old.hint}" for old in found.values())
