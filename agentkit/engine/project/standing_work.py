"""Tell which landed tasks, of any runs, still stand. The user may have undone them since."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.states import TaskState
from agentkit.engine.project import renamed_targets
from agentkit.engine.project.dropped_commits import gone_from_target, without_result
from agentkit.engine.project.project import Project
from agentkit.ledger.records import Entry, Run


def still_standing(project: Project, entries: Sequence[Entry]) -> list[Entry]:
    """Leave out the tasks that were reverted, or that are on no branch any more."""
    landed: defaultdict[tuple[str, str | None], list[Entry]] = defaultdict(list)
    runs = {name: project.ledger.run_if_known(name) for name in {entry.run for entry in entries}}
    for entry in entries:
        run = runs[entry.run]
        if run and entry.state is TaskState.LANDED:
            landed[run.target, run.branch].append(entry)
    known = {name: run for name, run in runs.items() if run}
    undone = set()
    for (target, started_from), own in landed.items():
        branch = renamed_targets.current_name(project.repo, target)
        if branch:
            undone |= _gone_from(project, branch, own, known)
        if started_from and started_from != target:
            undone |= _undone_after_merge(project, started_from, own, is_only_copy=not branch)
    return [entry for entry in entries if entry.dispatch not in undone]


def _gone_from(
    project: Project, branch: str, entries: list[Entry], runs: dict[str, Run]
) -> set[str | None]:
    """Return the dispatches that have left a branch. Its envelopes are listed once for all runs."""
    suspects: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in without_result(project.repo, f"refs/heads/{branch}", entries):
        suspects[entry.run].append(entry)
    found = set()
    for name, own in suspects.items():
        gone = gone_from_target(project.repo, replace(runs[name], target=branch), own)
        found |= {entry.dispatch for entry in own if entry.task.id in gone}
    return found


def _undone_after_merge(
    project: Project, branch: str, entries: list[Entry], *, is_only_copy: bool
) -> set[str | None]:
    """Return the dispatches that were reverted on the branch that their target is merged into.

    `is_only_copy` means that their target was deleted. Then whatever `branch` lacks is gone.
    """
    tip = project.repo.tip(branch)
    if tip is None:
        return set()
    missing = {entry.dispatch for entry in without_result(project.repo, tip, entries)}
    if is_only_copy or not missing:
        return missing
    options = ("--ignore-missing", "--diff-filter=D", "--no-renames", "--name-only", "--format=")
    since = f"^{entries[0].commit}"
    deleted = project.repo.git("log", *options, tip, since, "--", layout.ENVELOPES).text
    return {dispatch for dispatch in missing if f"/{dispatch}.result.json" in deleted}
