"""Fail a change to agentkit's own files, or to a path in `[gates] forbidden`."""

from agentkit.core import layout
from agentkit.core.paths import gitignore_matcher
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.gates.candidate import Candidate


def judge(candidate: Candidate) -> Failure | None:
    is_forbidden = gitignore_matcher(candidate.settings.gates.forbidden)
    touched = candidate.inspection.touched
    paths = [path for path in touched if layout.is_agentkit_path(path) or is_forbidden(path)]
    if not paths:
        return None
    return Failure(FailureClass.GATE, f"a forbidden path was changed: {listed(paths)}")
