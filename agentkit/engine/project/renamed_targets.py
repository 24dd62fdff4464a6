"""Keep tasks with their target branch when the user renames it."""

import re

from agentkit.engine.project import steering
from agentkit.engine.project.project import Project
from agentkit.git.repository import Repository
from agentkit.ledger import transitions
from agentkit.ledger.records import Run

_RENAME = re.compile(r"^(\S+)@\{\d+\} Branch: renamed refs/heads/(\S+) to ", re.MULTILINE)


def follow(project: Project) -> dict[str, Run]:
    """Give the runs with unfinished tasks the present name of their target.

    A live run cannot take a new name. Those are returned, by the name that their target has now.
    """
    ledger, repo = project.ledger, project.repo
    missing = [target for target in ledger.unfinished_targets() if not repo.tip(target)]
    new_names = _new_names(repo) if missing else {}
    live = {}
    for old in new_names.keys() & missing:
        with ledger.transaction():
            owners = {entry.run for entry in ledger.unfinished() if entry.target == old}
            for run in filter(None, map(ledger.run_if_known, sorted(owners))):
                if steering.is_live(project, run):
                    live[new_names[old]] = run
                else:
                    transitions.rename_target(ledger, run, new_names[old])
    return live


def _new_names(repo: Repository) -> dict[str, str]:
    """For each earlier name of a branch, its present one. Git moves a reflog with its branch."""
    search = ("--walk-reflogs", "--grep-reflog=^Branch: renamed ", "--format=%gD %gs")
    log = repo.git("log", *search, "--branches", "--").text
    return {old: new.removeprefix("refs/heads/") for new, old in reversed(_RENAME.findall(log))}
