"""Fail a change that is smaller than `[gates] min_files` or `min_lines`."""

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import counted
from agentkit.engine.gates.candidate import Candidate


def judge(candidate: Candidate) -> Failure | None:
    inspection, limits = candidate.inspection, candidate.settings.gates
    for unit, changed, minimum in (
        ("file", len(inspection.changes), limits.min_files),
        ("line", inspection.lines, limits.min_lines),
    ):
        if changed < minimum:
            message = f"only {counted(changed, unit)} changed; [gates] min_{unit}s is {minimum}"
            return Failure(FailureClass.GATE, message)
    return None
