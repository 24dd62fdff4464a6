"""Keep tasks with their target branch when the user renames it."""

import re

from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project
from agentkit.git.repository import Repository
from agentkit.ledger import transitions
from agentkit.ledger.records import Run

_RENAME = re.compile(r"^(\S+)@\{\d+\} Branch: renamed refs/heads/(\S+) to ", re.MULTILINE)


def update_runs(project: Project) -> dict[str, Run]:
    """Update the runs with unfinished tasks whose target branch has been renamed.

    A live run cannot be updated. Return those runs, by the new name of their target.
    """
    ledger, repo = project.ledger, project.repo
    missing = [target for target in ledger.unfinished_targets() if not repo.tip(target)]
    if not missing:
        return {}
    new_names = _new_names(repo)
    live = {}
    for old in new_names.keys() & missing:
        with ledger.transaction():
            owners = {entry.run for entry in ledger.unfinished() if entry.target == old}
            for run in filter(None, map(ledger.run_if_known, sorted(owners))):
                if run_control.is_live(project, run):
                    live[new_names[old]] = run
                else:
                    transitions.rename_target(ledger, run, new_names[old])
    return live


def current_name(repo: Repository, branch: str) -> str | None:
    """Return the name that a branch has now, or None if it was deleted."""
    return branch if repo.tip(branch) else _new_names(repo).get(branch)


def _new_names(repo: Repository) -> dict[str, str]:
    """Map each earlier name of a branch to its current name. Git keeps the reflog on a rename."""
    search = ("--walk-reflogs", "--grep-reflog=^Branch: renamed ", "--format=%gD %gs")
    log = repo.git("log", *search, "--branches", "--").text
    return {old: new.removeprefix("refs/heads/") for new, old in reversed(_RENAME.findall(log))}
