"""`diff`: a task's change, as a masked patch."""

from agentkit.commands.show import started_dispatch
from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.engine.project import masked_diffs
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_task
from agentkit.engine.project.project import Project


def diff(project: Project, name: str, *, stat: bool = False) -> str:
    """Return a task's change as a masked patch: what landed, or else its latest snapshot.

    The envelopes and the tick in the plan are left out.
    """
    found = find_task(project, name)
    dispatch = started_dispatch(found)
    if dispatch.snapshot is None and dispatch.earlier:  # a retry that has yet to save anything
        dispatch = project.ledger.dispatch(dispatch.earlier)
    if dispatch.commit and project.repo.commit(dispatch.commit):
        old, new = f"{dispatch.commit}^", dispatch.commit
    elif dispatch.base and dispatch.snapshot:
        old, new = dispatch.base, dispatch.snapshot
        if not project.repo.commit(new):
            message = f"git no longer has the commits of {found.entry.task.id}"
            raise AgentkitError("work-gone", message, "look for landed work with `git log`")
    else:
        return ""
    masker, without = (
        worker_masker(project, found.run.settings),
        layout.bookkeeping_paths(found.run.plan),
    )
    return masked_diffs.patch(project.repo, old, new, masker, stat=stat, without=without)
