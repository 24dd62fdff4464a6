"""Fail a change to none of the task's files, unless a check can show that the task is done."""

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.gates.candidate import Candidate


def judge(candidate: Candidate) -> Failure | None:
    if not candidate.missed_files or candidate.has_checks or candidate.task.has_estimated_files:
        return None
    return Failure(
        FailureClass.GATE,
        f"the worker changed none of the task's files ({listed(candidate.task.files)}), and there "
        "is no check to confirm that the task is done",
        "Make the change in the task's own files.",
        hint="if `agentkit diff {task}` looks right, correct the task's `files:` or give the task "
        "a `check:`",
    )
