"""Print the parts of one task's details that `show` and `review` share."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.render import entrants, summary
from agentkit.cli.render.output import Span, out
from agentkit.core.flags.flag import FlagKind
from agentkit.core.judge.wording import CHANGED_TESTS, describe_acceptor
from agentkit.core.states import TESTS_CHANGED
from agentkit.core.units import format_duration, listed

_LABEL_WIDTH = 9
_PATHS_SHOWN = 50
_LONGEST_ARTIFACT = 500
_FLAGS_WITH_OWN_FIELDS = (FlagKind.TESTS_CHANGED, FlagKind.DENIED_TOOL)


def heading(task: api.TaskStatus) -> tuple[Span, ...]:
    state = (f"{summary.state_label(task)}  ", summary.COLOURS[task.state])
    return (f"{task.id}  ", "bold"), state, out.one_line(task.title)


def print_field(label: str, text: str | None, colour: str = "dim") -> None:
    """Print text beside a label. Every line is indented, so a worker cannot fake a label."""
    for line in out.safe(text or "").splitlines():
        out.line((f"{label:{_LABEL_WIDTH}}", colour), line)
        label = ""


def print_outcome(task: api.TaskDetail) -> None:
    """Print why the task is in its state, what the user can do, and what the worker reported."""
    print_field("now", task.action)
    if not task.questions:
        print_field("reason", summary.explanation(task.failure, task.message))
    for question in task.questions:
        print_field("question", "\n".join(summary.question_lines(question)))
    print_field("commit", task.commit)
    print_field("next", _without_show(task.hint or ""), "cyan")
    print_field("summary", task.summary)
    if task.story_complete_reason != task.message:
        print_field("story", task.story_complete_reason)
    for artifact in task.artifacts[:_PATHS_SHOWN]:
        print_field("artifact", artifact[:_LONGEST_ARTIFACT])
    if task.mode == "review":
        print_field("findings", "\n".join(f"- {finding}" for finding in task.findings))
    print_field("denied", "\n".join(task.denied_tools), "yellow")
    print_field("race", "\n".join(entrants.lines(task)))
    print_field("children", "\n".join(summary.child_lines(task)))
    for remark in summary.remarks(task):
        print_field("note", remark)


def print_checks(attempt: api.DispatchDetail) -> None:
    for check in attempt.checks:
        verdict = ("failed ", "red") if check.exit_code else ("passed ", "green")
        seconds = (f" ({format_duration(check.seconds)})", "dim")
        out.line((f"{'check':{_LABEL_WIDTH}}", "dim"), verdict, check.command, seconds)


def print_output(text: str | None) -> None:
    """Print a check's or a worker's output, with a bar before each line."""
    label = "output"
    for line in out.safe(text or "").splitlines():
        out.line((f"{label:{_LABEL_WIDTH}}| ", "dim"), line)
        label = ""


def print_marks(task: api.TaskDetail) -> None:
    """Print the task's flags, with all their evidence."""
    _print_changed_tests(task)
    for flag in task.flags:
        if flag.kind in _FLAGS_WITH_OWN_FIELDS:
            continue
        evidence = [out.one_line(text) for text in flag.evidence]
        separator = " " if len(evidence) == 1 else "\n  "
        print_field("flag", separator.join([f"{flag.label}:", *evidence]), "yellow")


def _print_changed_tests(task: api.TaskDetail) -> None:
    """Print what the task's reason does not already say about its edits to the tests."""
    changed = task.tests_changed
    if changed is None:
        return
    edits = [str(edit) for edit in changed.edits]
    is_the_reason = task.reason == TESTS_CHANGED
    if not is_the_reason:
        print_field("tests", f"{CHANGED_TESTS}; {describe_acceptor(changed.accepted_by)}", "yellow")
    if not (is_the_reason and all(edit in (task.message or "") for edit in edits)):
        print_field("edits", out.one_line(listed(edits, _PATHS_SHOWN)))
    old_tests = task.dispatches[-1].old_judge if task.dispatches else None
    if old_tests and old_tests.reviewer:
        print_field("reviewer", out.one_line(f"{old_tests.reason} ({old_tests.reviewer})"))
    check = out.one_line(changed.check)
    print_field("check", f"failed {check} (without the edits to the tests)")
    if old_tests:
        print_output(old_tests.output)


def _without_show(hint: str) -> str:
    """Remove the advice to run `agentkit show`, since the output that it points to is here."""
    steps = [step for step in hint.split("; ") if "`agentkit show " not in step]
    shorter = "; ".join(steps)
    return hint if shorter == hint else shorter.removeprefix("then ")
