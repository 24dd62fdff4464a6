"""Who is calling. A worker hands out work only through its grant."""

from pathlib import Path

from agentkit.core.errors import AgentkitError
from agentkit.engine.project.project import Project
from agentkit.procs import ancestry
from agentkit.procs.records import MARKER


def refuse_worker(project: Project, what: str) -> None:
    """Only this repository's workers count, so a project's tests may use agentkit elsewhere."""
    dispatches = project.repo.state / "dispatches"
    own = project.env.get("AGENTKIT_DISPATCH")
    is_worker = bool(own and project.ledger.dispatch_if_known(own)) or any(
        Path(watch).is_relative_to(dispatches) for watch in ancestry.inherited(MARKER)
    )
    if is_worker:
        raise AgentkitError(
            "worker-not-allowed",
            f"a worker may not {what}",
            "do the task yourself; with a spawn grant, `agentkit spawn` hands a part of it on",
        )
