"""Keep a planner from changing a plan that a live run follows."""

from agentkit.core.errors import AgentkitError
from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project


def refuse_if_followed(project: Project, path: str) -> None:
    """Raise if a run would start the planner's tasks and checks before the user has read them."""
    checkout = project.repo.to_stored_path(project.repo.checkout)
    for run in run_control.live_runs(project):
        if (run.plan, run.checkout) == (path, checkout):
            raise AgentkitError(
                "already-running",
                f"{run.id} is running {path}, and would start new tasks before you have read them",
                f"wait for it with `agentkit wait {run.id}`, or stop it with `agentkit cancel`",
            )
