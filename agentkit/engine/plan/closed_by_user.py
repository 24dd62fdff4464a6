"""Find unfinished tasks that the user has since ticked or removed, or that have landed otherwise.

Only a live run follows the plan. So the record of a task that failed last night still says so,
after the user has done the task by hand.
"""

from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Plan
from agentkit.core.states import TaskState
from agentkit.git.repository import Repository
from agentkit.ledger.records import Entry, Run


class ClosedTasks:
    """Reads each plan at most once."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._is_done: dict[tuple[str | None, ...], dict[str, bool] | None] = {}

    def includes(self, run: Run, entry: Entry) -> bool:
        """Whether the plan no longer asks for the task. Held work outlasts its task's removal."""
        if run.plan is None:
            return False
        key = (run.plan, run.request.tag, run.target, run.branch)
        if key not in self._is_done:
            plan = self._read(run, run.plan)
            self._is_done[key] = {task.key: task.done for task in plan.tasks} if plan else None
        is_done = self._is_done[key]
        if is_done is None:
            return False
        if entry.task.key not in is_done:
            return entry.state is not TaskState.HELD
        return is_done[entry.task.key] and not run.redoes

    def _read(self, run: Run, path: str) -> Plan | None:
        """Return the run's plan as it is now, or None if it cannot be read."""
        # Not at the top: `status` starts faster without them, and most tasks have landed.
        from agentkit import plans
        from agentkit.engine.plan import committed_plan
        from agentkit.engine.plan.plan_state import with_done_marked

        repo, tag = self._repo, run.request.tag
        head, tip = repo.objects.resolve("HEAD"), repo.tip(run.target)
        try:
            if tip is None or repo.branch() in (run.branch, run.target):
                plan = plans.read_plan(repo.checkout, path, tag=tag)
                return with_done_marked(repo, plan, tip or head, head, tag)
            committed = committed_plan.read(repo, tip, path, tag)
            return committed and with_done_marked(repo, committed, tip, tip, tag)
        except (AgentkitError, OSError):
            return None
