"""Describe a task's changes to what judges it: the tests and the CI workflows."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.judge.wording import CHANGED_TESTS, describe_acceptor
from agentkit.core.states import TESTS_CHANGED
from agentkit.core.units import listed

_PATHS_IN_DETAIL = 50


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


def print_in_detail(task: api.TaskDetail) -> None:
    """Print the task's marks in full, with the output of the check that failed."""
    if changed := task.tests_changed:
        out.line(
            ("tests    ", "yellow"), f"{CHANGED_TESTS}; {describe_acceptor(changed.accepted_by)}"
        )
        _print_field("edits", listed([str(edit) for edit in changed.edits], _PATHS_IN_DETAIL))
        _print_field("check", f"`{changed.check}` fails without these edits")
        old_judge = task.dispatches[-1].old_judge if task.dispatches else None
        if old_judge and old_judge.reviewer:
            _print_field("reason", f"{old_judge.reason} ({old_judge.reviewer})")
        if old_judge:
            for line in out.safe(old_judge.output).splitlines():
                out.line("  | ", line)
    if task.ci_changed:
        paths = out.one_line(listed(task.ci_changed, _PATHS_IN_DETAIL))
        out.line(("ci       ", "yellow"), f"changed CI workflows: {paths}")


def _print_field(name: str, text: str) -> None:
    out.line((f"  {name:7}", "dim"), out.one_line(text))
