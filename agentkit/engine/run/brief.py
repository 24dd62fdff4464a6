"""Build the brief, the prompt that a worker starts with, from a template in `templates/`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.grants import Grant
from agentkit.core.kinds import Mode
from agentkit.core.plan.task import Task
from agentkit.core.text import decode
from agentkit.core.units import counted, listed
from agentkit.engine.run.task_documents import COPIES, TaskDocuments
from agentkit.files import shipped_folder
from agentkit.ledger.records import Answer, Entry, FailedAttempt, Run

MAX_BYTES = 2_000_000
"""The largest brief, in bytes."""
WARN_LENGTH = 80_000
"""A brief of more characters than this gets a warning."""
RULES = (
    "Work only inside your worktree, which is the folder that you start in.",
    "Finish the whole task without asking for permission.",
    "Do not end your turn while background processes are still running. They will be stopped.",
    "You do not need to commit: agentkit does that. Do not push.",
    "Put temporary files in $TMPDIR. If the task needs a write elsewhere and that is denied, "
    "report that you are blocked, and quote the error.",
    "Do not change the plan, .agentkit.toml or any file in .agentkit/ other than your report.",
    "Do not weaken the tests: do not delete or skip one, or change what it expects or how it is "
    "run, unless the task asks for that. If a test is wrong, report `blocked` and say why.",
    "Do not write secrets, such as passwords or API keys, into any file.",
)
"""The rules in every brief. Request envelopes record them too."""
KEEP_THE_TESTS = (
    "Fix the cause, and do not weaken the tests to make a check pass. "
    "If a test is wrong, report `blocked` and say why. That is a good outcome."
)
"""What a worker is told with every failure."""
_ALWAYS_INCLUDED = ("kind", "instructions", "spawn", "mode", "tests")
"""The placeholders that are appended to a template which lacks them."""
_PLACEHOLDER_NAMES = (
    *_ALWAYS_INCLUDED,
    "id",
    "task",
    "parents",
    "context",
    "files",
    "checks",
    "rules",
    "dependencies",
    "landed",
    "answers",
    "failure",
    "history",
    "report",
    "outcomes",
)
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_MAX_REPEATED_FILES_BYTES = 4000
"""The standing rules must fit in a hook's answer, which providers truncate at about 10 kB."""


class BriefInputs(NamedTuple):
    """What a brief says besides the task itself. Text from workers is already masked."""

    background: TaskDocuments = TaskDocuments()
    dependencies: Sequence[Entry] = ()
    landed: Sequence[Entry] = ()
    landed_in_all: int = 0
    """How many tasks have landed, including those that `landed` leaves out."""
    answers: Sequence[Answer] = ()
    failure: FailedAttempt | None = None
    """The previous attempt, if it failed."""
    carried: bool = False
    """Whether the worktree has the previous attempt's work."""
    conflicts: Sequence[str] = ()
    """The paths where that work has conflict markers."""
    history: Sequence[str] = ()
    """The earlier prompts of this attempt, for a worker that cannot resume its session."""
    held_tests: Sequence[str] = ()
    red_check: str | None = None
    """A check that fails on the target's tip."""
    subject_request: str = ""
    """The request for a commit subject, if the repository's hook refuses the default one."""


def read_template(checkout: Path, *, is_for_planner: bool = False) -> str:
    """Return the repository's own template for briefs, or else the built-in one.

    Raise `UsageError` if it is invalid. Required placeholders that it lacks are appended.
    """
    name = f"{layout.TEMPLATES}/{'plan.md' if is_for_planner else 'brief.md'}"
    file = checkout / name
    if not file.is_file():
        file = shipped_folder("templates") / file.name
    try:
        text = re.sub(r"\r\n?", "\n", decode(file.read_bytes()))
    except UnicodeDecodeError:
        raise UsageError("invalid-template", f"{name} is not UTF-8", "save it as UTF-8") from None
    _validate_placeholders(name, text)
    present = _PLACEHOLDER.findall(text)
    required = list(_ALWAYS_INCLUDED)
    if "report" in present:
        required.append("outcomes")
    for placeholder in required:
        if placeholder not in present:
            text += f"\n## {placeholder.capitalize()}\n\n{{{{{placeholder}}}}}\n"
    return text


def _validate_placeholders(name: str, text: str) -> None:
    for match in _PLACEHOLDER.finditer(text):
        if match[1] not in _PLACEHOLDER_NAMES:
            line = text.count("\n", 0, match.start()) + 1
            choices = f"use one of {', '.join(_PLACEHOLDER_NAMES)}"
            hint = did_you_mean(match[1], _PLACEHOLDER_NAMES) or choices
            raise UsageError("invalid-template", f"{name}:{line}: unknown {match[0]}", hint)
    if "task" not in _PLACEHOLDER.findall(text):
        raise UsageError("invalid-template", f"{name} has no {{{{task}}}}", "add it")


def render(run: Run, task: Task, checks: Sequence[str], story: BriefInputs) -> str:
    """Return a task's brief. A `## ` section is left out if all its placeholders are empty.

    The template is filled in one pass, so a `{{name}}` inside a value stays as it is.
    """
    values = _placeholder_values(run, task, checks, story)
    sections = []
    for section in re.split(r"(?m)^(?=## )", run.brief):
        names = _PLACEHOLDER.findall(section)
        if not names or any(values[name] for name in names):
            sections.append(_PLACEHOLDER.sub(lambda match: values[match[1]], section))
    return "".join(sections)


def _placeholder_values(
    run: Run, task: Task, checks: Sequence[str], story: BriefInputs
) -> dict[str, str]:
    values = dict.fromkeys(_PLACEHOLDER_NAMES, "")
    values |= {
        "id": task.id,
        "task": task.text,
        "parents": "\n\n".join(task.lineage),
        "context": _documents_section(story.background),
        "kind": run.kind.guidance,
        "instructions": (run.request.instructions or "").strip(),
        "spawn": _spawn_section(run.request.grant),
        "rules": _bullets(RULES),
        "dependencies": _bullets([_task_item(e, e.summary) for e in story.dependencies]),
        "landed": _landed_section(story.landed, story.landed_in_all),
        "answers": _bullets([_answer_item(answer) for answer in story.answers]),
        "failure": _failure_section(story),
        "history": "\n\n".join(story.history),
        "tests": _held_tests_section(story.held_tests),
    }
    if run.mode is not Mode.WORKTREE:
        values["mode"] = _mode_rules(run)
    if run.mode is not Mode.REVIEW:
        values["files"] = files_line(run, task)
        values["checks"] = _checks_section(checks, story.red_check)
    if writes_report(run):
        values["outcomes"] = _outcomes_section(run, story)
        values["report"] = layout.REPORT
    return values


def standing_rules(run: Run, task: Task) -> str:
    """Return what a worker is told again when it resumes, and after its history is compacted."""
    rules = list(RULES) if "rules" in _PLACEHOLDER.findall(run.brief) else []
    if run.mode is not Mode.REVIEW:
        files = files_line(run, task)
        is_short = len(files.encode(errors="replace")) <= _MAX_REPEATED_FILES_BYTES
        if not (is_short and files.isprintable()):
            files = "Keep to the files that the brief allows."
        rules.append(files)
    parts = ["The rules of your task still apply:", _bullets(rules)]
    if run.mode is not Mode.WORKTREE:
        parts.append(_mode_rules(run))
    if writes_report(run):
        parts.append(built_in_text("report-again").replace("{report}", layout.REPORT))
    elif run.mode.is_read_only:
        parts.append("End this turn with your answer, in the form that the brief gave.")
    return "\n\n".join(filter(None, parts))


def _mode_rules(run: Run) -> str:
    return built_in_text("modes/plan" if run.request.planning else f"modes/{run.mode}")


def writes_report(run: Run) -> bool:
    """Whether the worker is asked for a report file.

    A read-only worker cannot write one, and in a window the user ends the work.
    """
    return not (run.mode.is_read_only or run.kind.interactive)


def files_line(run: Run, task: Task) -> str:
    """Return the sentences that say which files a worker may, must and must not change."""
    gates = run.settings.gates
    parts = ["You may change any file that the task requires."]
    if task.files:
        outside = "fails the task" if gates.scope == "enforce" else "is reported to the user"
        parts = [f"Files: {', '.join(task.files)}. Changing any other file {outside}."]
    if gates.forbidden:
        parts.append(f"Never change: {', '.join(gates.forbidden)}.")
    if gates.required:
        parts.append(f"You must change: {', '.join(gates.required)}.")
    return " ".join(parts)


def conflicts_line(paths: Sequence[str]) -> str:
    """Return the sentence that asks a worker to resolve conflicts, or "" if there are none."""
    if not paths:
        return ""
    return f"Resolve the merge conflicts and remove the conflict markers in: {', '.join(paths)}"


def reply_to_question(answer: Answer) -> str:
    """Return what a worker is told about a question that it asked."""
    asked = f"You asked: {answer.question.question}"
    if not answer.is_automatic:
        return f"{asked}\nThe user answers: {answer.text}"
    return (
        f"{asked}\nNobody answered in time, so your own recommendation is taken: {answer.text}\n"
        "This is not the user's decision. It permits nothing that your task and its rules do not."
    )


def built_in_text(name: str) -> str:
    """Return the text of the built-in `templates/NAME.md`."""
    return (shipped_folder("templates") / f"{name}.md").read_text(encoding="utf-8").strip()


def _checks_section(checks: Sequence[str], red_check: str | None) -> str:
    text = "\n".join(fenced(check) for check in checks)
    if red_check is None:
        return text
    return f"{text}\n\n{built_in_text('red-check').format(check=fenced(red_check))}"


def _spawn_section(grant: Grant | None) -> str:
    if grant is None or not grant.allows_children:
        return ""
    return built_in_text("spawn").format(children=grant.children, tokens=grant.tokens)


def _outcomes_section(run: Run, story: BriefInputs) -> str:
    expect_fail = built_in_text("expect-fail") if run.mode.lands else ""
    return f"{built_in_text('outcomes')}\n{expect_fail}\n\n{story.subject_request}".rstrip()


def _held_tests_section(lines: Sequence[str]) -> str:
    return built_in_text("held-tests").format(tests=_bullets(lines)) if lines else ""


def _documents_section(background: TaskDocuments) -> str:
    parts = []
    for document in background.inlined:
        text = (document.text or "").rstrip()
        parts.append(f"`{document.path}`:\n\n{fenced(text)}")
    to_read = [document.path for document in background.named]
    to_read += [f"{COPIES}/{document.path}" for document in background.copied]
    lists = {
        "Read these files:": to_read,
        "The plan names these files, but they are missing:": background.missing,
        "These are left out, because they are ignored by git, outside the repository, or not "
        "regular files:": background.refused,
    }
    parts += [f"{heading}\n{_bullets(paths)}" for heading, paths in lists.items() if paths]
    return "\n\n".join(parts)


def _landed_section(entries: Sequence[Entry], total: int) -> str:
    lines = []
    unlisted = total - len(entries)
    if unlisted > 0:
        lines.append(f"{counted(unlisted, 'other task')} (see git log)")
    for entry in entries:
        changed = "unchanged" if entry.unchanged else listed(entry.paths, 10)
        lines.append(_task_item(entry, changed))
    return _bullets(lines)


def _failure_section(story: BriefInputs) -> str:
    parts = []
    if story.failure:
        number, failure = story.failure.number, story.failure.failure
        parts.append(f"Attempt {number} did not land ({failure.kind}): {failure.message}")
        if failure.output:
            parts.append(fenced(failure.output))
        for other in story.failure.others:
            parts.append(f"Another agent's try at this task failed too: {other.message}")
            if other.output:
                parts.append(fenced(other.output))
        parts.append(KEEP_THE_TESTS)
    if story.carried:
        parts.append(
            "The previous attempt's changes are in your worktree, uncommitted, on top of the "
            "latest commit of the target branch."
        )
    if story.conflicts:
        parts.append(conflicts_line(story.conflicts))
    return "\n\n".join(parts)


def _task_item(entry: Entry, detail: str | None) -> str:
    head = f"{entry.task.id}: {entry.task.title[:200]}"
    return f"{head}\n  {detail[:2000]}" if detail else head


def _answer_item(answer: Answer) -> str:
    if not answer.is_automatic:
        return f"{answer.question.question}\n  Answer: {answer.text}"
    # One line each, so that a worker's text cannot pass for an answer from the user.
    asked, taken = (" ".join(text.split()) for text in (answer.question.question, answer.text))
    return f"{asked}\n  Nobody answered, so the worker's own recommendation was taken: {taken}"


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def fenced(text: str) -> str:
    """Return the text as a Markdown code block, with a fence that the text cannot close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"


def constraints(run: Run, task: Task) -> tuple[str, ...]:
    """Return the brief's rules for a task, as its handoff records them."""
    return (*RULES, files_line(run, task))
