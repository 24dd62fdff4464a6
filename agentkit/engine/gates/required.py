"""Fail a change that leaves a path in `[gates] required` as it was."""

from agentkit.core.paths import gitignore_matcher
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.gates.candidate import Candidate


def judge(candidate: Candidate) -> Failure | None:
    touched = candidate.inspection.touched
    missing = []
    for pattern in candidate.settings.gates.required:
        matches = gitignore_matcher([pattern])
        if not any(matches(path) for path in touched):
            missing.append(pattern)
    if not missing:
        return None
    return Failure(FailureClass.GATE, f"a required path was not changed: {listed(missing)}")
