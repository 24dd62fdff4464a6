"""Fail a change that adds a secret, or the plaintext of a file that git-crypt should encrypt."""

from agentkit.core.states import Failure, FailureClass
from agentkit.engine.dispatch.inspection import REMOVE_THE_SECRET, describe_leaks
from agentkit.engine.gates.candidate import Candidate
from agentkit.git import sealing


def judge(candidate: Candidate) -> Failure | None:
    leaks = candidate.inspection.leaks
    if not leaks:
        return None
    message = f"a new secret in {describe_leaks(leaks)}"
    if leaks[0].rule == sealing.RULE:
        return Failure(FailureClass.SECRET, message, sealing.ADVICE, sealing.HINT)
    return Failure(FailureClass.SECRET, message, REMOVE_THE_SECRET)
