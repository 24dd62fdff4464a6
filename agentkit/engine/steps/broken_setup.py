"""Tell a `setup` that was broken already from one that the worker's change has broken."""

from collections.abc import Callable
from typing import TypeVar

from agentkit.core.states import FailureClass
from agentkit.engine.dispatch.outcomes import Failed, failed
from agentkit.engine.job import Job

T = TypeVar("T")


def run_with_setup_diagnosis(job: Job, parent: str, check: Callable[[], T]) -> T:
    """Run `check`, which sets a slot up with the worker's change on top of `parent`.

    If `setup` fails twice with the change and passes without it in between, the task fails as it
    would by a check. The worker then gets the output and its next attempt.
    """
    try:
        return check()
    except Failed as outcome:
        if outcome.failure.kind is not FailureClass.SETUP:
            raise
    _run_setup_on(job, parent)
    try:
        return check()  # the first failure may have been temporary, such as a registry's outage
    except Failed as outcome:
        failure = outcome.failure
        if failure.kind is not FailureClass.SETUP:
            raise
        command = job.run.settings.worktree.setup
        message = f"{failure.message}: `{command}` fails with this change, and passes without it"
        hint = "`agentkit show {task}` shows the output"
        raise failed(FailureClass.CHECK, message, failure.output, hint) from None


def _run_setup_on(job: Job, commit: str) -> None:
    slot = job.workspace.reset_slot(commit)
    if job.workspace.is_mirror:  # the other machine runs `setup` before any command
        job.runner.check(slot, "baseline", "true")
