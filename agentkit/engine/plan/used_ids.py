"""Find the ids that a new task must not take.

A task is known by its plan's path and its id. With an id that has landed, a new task would count as
done. With the id of unfinished work, it would continue that work.
"""

from agentkit.engine.plan.plan_state import landing_tip
from agentkit.engine.project.landed_tasks import landed_tasks
from agentkit.engine.project.project import Project


def used_ids(project: Project, path: str) -> dict[str, str]:
    """Return the id of each task at this path that has had a worker, by the task's key."""
    tip = landing_tip(project)
    landed = landed_tasks(project.repo, tip) if tip else []
    used = {found.key: found.task for found in landed if found.plan == path}
    for entry in project.ledger.unfinished():
        if entry.scope == path and entry.has_own_work:
            used[entry.task.key] = entry.task.id
    return used
