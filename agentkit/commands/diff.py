"""`diff`: a task's change, as a masked patch."""

from agentkit.commands import verify
from agentkit.commands.committed_task import CommittedTask, find_local_or_committed
from agentkit.commands.show import started_dispatch
from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.units import listed
from agentkit.engine.project import masked_diffs
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import FoundTask, find_entrant
from agentkit.engine.project.project import Project
from agentkit.envelopes.committed import EnvelopeName
from agentkit.git import commit_log


def diff(project: Project, name: str, *, stat: bool = False, entrant: int | None = None) -> str:
    """Return a task's change as a masked patch: what landed, or else its latest snapshot.

    The envelopes and the tick in the plan are left out. With `entrant`, it is the change of that
    entrant of the task's race.
    """
    if entrant is not None:
        return _local_diff(project, find_entrant(project, name, entrant), stat)
    found = find_local_or_committed(project, name)
    if isinstance(found, CommittedTask):
        return _committed_diff(project, found, stat)
    return _local_diff(project, found, stat)


def _local_diff(project: Project, found: FoundTask, stat: bool) -> str:
    if found.entry.is_racing and found.dispatch and found.dispatch.lineup:
        task = found.entry.task.id
        hint = f"`agentkit diff {task} --entrant 1` shows the first entrant's change"
        raise AgentkitError("no-winner", f"the race for {task} has no winner yet", hint)
    dispatch = started_dispatch(found)
    if dispatch.lineup:  # the chosen entrant's attempt has taken the place of the race
        dispatch = project.ledger.last_dispatch(found.entry) or dispatch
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


def _committed_diff(project: Project, found: CommittedTask, stat: bool) -> str:
    """Return the task's part of its commit. A first line names any files that tasks share."""
    repo, commit = project.repo, found.claim.commit.id
    if found.parent is None:
        why = verify.why_no_parent(is_shallow=commit in commit_log.shallow_commits(repo))
        message = f"cannot show the changes of {found.landing.result.task}: {why}"
        raise AgentkitError("no-parent", message)
    masker, unrelated = worker_masker(project, project.settings), found.unrelated_paths()
    without = [layout.ENVELOPES, *(path for path in unrelated if not EnvelopeName.of(path))]
    patch = masked_diffs.patch(repo, found.parent, commit, masker, stat=stat, without=without)
    shown = {change.path for change in found.claim.work} - unrelated
    shared = sorted({path for other in found.squashed_with for path in other.paths & shown})
    if not shared:
        return patch
    names = " ".join(masker.mask(listed(shared)).split())
    return f"# This includes what other tasks in the same commit changed in {names}\n{patch}"
