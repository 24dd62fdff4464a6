"""Fail a change that adds conflict markers, except in the paths of `[gates] allow_markers`."""

from agentkit.core.paths import gitignore_matcher
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.gates.candidate import Candidate


def judge(candidate: Candidate) -> Failure | None:
    is_allowed = gitignore_matcher(candidate.settings.gates.allow_markers)
    conflicts = candidate.inspection.conflicts
    places = [f"{path}:{line}" for path, line in conflicts.items() if not is_allowed(path)]
    if not places:
        return None
    hint = (
        "to remove them yourself, commit on the task's branch and run `agentkit land {task}`; "
        "if they belong there, list the file in `gates.allow_markers`"
    )
    return Failure(FailureClass.GATE, f"conflict markers in {listed(places)}", hint=hint)
