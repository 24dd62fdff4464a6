"""Describe a task's changes to the tests and to the CI workflows."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.judge.wording import CHANGED_TESTS, describe_acceptor
from agentkit.core.states import TESTS_CHANGED
from agentkit.core.units import listed


def summary_lines(task: api.TaskStatus) -> list[str]:
    """Return one line for each of the task's marks."""
    lines = []
    changed = task.tests_changed
    if changed and task.reason != TESTS_CHANGED:  # the message of that hold names the edits
        edits = listed([str(edit) for edit in changed.edits])
        lines.append(f"{CHANGED_TESTS}: {edits}; {describe_acceptor(changed.accepted_by)}")
    if task.ci_changed:
        lines.append(f"changed CI workflows: {listed(task.ci_changed)}")
    return [out.one_line(line) for line in lines]
