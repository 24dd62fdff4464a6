"""Fail an attempt that changed nothing, unless it reported `unchanged`."""

from agentkit.core.states import Failure, FailureClass
from agentkit.engine.gates.candidate import Candidate

_ADVICE = (
    "Do the task. If the task only verifies something or is already done, change nothing and "
    'report `"decision": "unchanged"`.'
)


def judge(candidate: Candidate) -> Failure | None:
    if candidate.inspection.changes or not candidate.settings.gates.min_files:
        return None
    return Failure(FailureClass.NO_CHANGES, "the worker changed nothing", _ADVICE)
