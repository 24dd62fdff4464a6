"""The words that every view uses for a task that changed what the tests expect."""

CHANGED_TESTS = "changed what the tests expect"

_ACCEPTORS = {
    "plan": "allowed by the task's `tests: change`",
    "reviewer": "approved by a reviewer",
    "user": "accepted by the user",
}


def describe_acceptor(accepted_by: str | None) -> str:
    """Say who let the edits land. An envelope may have a value that this version does not know."""
    if accepted_by is None:
        return "not accepted"
    return _ACCEPTORS.get(accepted_by, "accepted")
