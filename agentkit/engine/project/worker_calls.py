"""Refuse commands that a worker calls. A worker may delegate only with `agentkit spawn`."""

from pathlib import Path

from agentkit.core.errors import AgentkitError
from agentkit.engine.project.project import Project
from agentkit.procs import ancestry
from agentkit.procs.records import MARKER


def refuse_worker(project: Project, what: str) -> None:
    """Raise if this process belongs to a worker. `what` completes "a worker may not …".

    Only this repository's workers count, so a project's tests can use agentkit in other
    repositories.
    """
    dispatches = project.repo.state / "dispatches"
    dispatch_id = project.env.get("AGENTKIT_DISPATCH")
    has_worker_env = dispatch_id and project.ledger.dispatch_if_known(dispatch_id)
    is_worker = has_worker_env or any(
        Path(watch).is_relative_to(dispatches) for watch in ancestry.inherited_values(MARKER)
    )
    if is_worker:
        raise AgentkitError(
            "worker-not-allowed",
            f"a worker may not {what}",
            "do the task yourself; if your brief allows it, use `agentkit spawn` to delegate a "
            "part",
        )
