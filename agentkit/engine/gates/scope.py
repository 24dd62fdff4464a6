"""With `[gates] scope = "enforce"`, fail a change outside the task's files."""

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.gates.candidate import Candidate


def judge(candidate: Candidate) -> Failure | None:
    if candidate.settings.gates.scope != "enforce":
        return None
    inspection = candidate.inspection
    outside = sorted(set(inspection.undeclared) & set(inspection.touched))
    if not outside:
        return None
    return Failure(FailureClass.GATE, f"changes outside the task's files: {listed(outside)}")
