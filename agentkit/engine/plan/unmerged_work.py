"""Warn of open tasks that have landed on another local branch, as after `run --onto night`."""

import shlex
from collections.abc import Sequence

from agentkit.core.plan.task import Task
from agentkit.core.units import listed
from agentkit.engine.plan.done_elsewhere import done_since_fork
from agentkit.engine.project.project import Project
from agentkit.engine.project.renamed_targets import current_name
from agentkit.engine.project.unmerged_branches import MOST_BRANCHES


def unmerged_work_warnings(
    project: Project, path: str, tasks: Sequence[Task], tip: str, tag: str | None
) -> tuple[str, ...]:
    """Return a warning for each branch on which some of `tasks` are done, though not in `tip`."""
    warnings = []
    targets = project.ledger.targets_with_landings(path, MOST_BRANCHES)
    for branch in dict.fromkeys(current_name(project.repo, name) or name for name in targets):
        their_tip = project.repo.tip(branch)
        if their_tip is None:
            continue
        keys = done_since_fork(project.repo, tasks, path, tip, their_tip, tag)
        if keys:
            names = listed([task.id for task in tasks if task.key in keys])
            quoted = shlex.quote(branch)
            warnings.append(
                f"{names} already landed on {branch}, which is not merged; to use that work, run "
                f"`git merge {quoted}`, or continue there with `--onto {quoted}`"
            )
    return tuple(warnings)
