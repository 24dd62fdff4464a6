"""What a worker is told: the brief's template, and what goes into it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.grants import Grant
from agentkit.core.kinds import Mode
from agentkit.core.plan.task import Task
from agentkit.core.units import listed
from agentkit.engine.run.background import COPIES, Background
from agentkit.files import shipped
from agentkit.ledger.records import Answer, Attempt, Entry, Run

LIMIT = 2_000_000
LONG = 80_000
RULES = (
    "Work only inside your worktree, the folder that you start in.",
    "You need not ask leave to finish what is listed: carry it through.",
    "Do not end your turn with work still running in the background. It will be stopped.",
    "You need not commit; agentkit does. Do not push, stash, switch branch or change git's config.",
    "Leave the plan, .agentkit.toml and .agentkit/ alone, but for your report.",
    "Write no secret into a file.",
)
_ALWAYS_TOLD = ("kind", "instructions", "spawn", "mode", "tests")
"""Added at the end of a template that has no place for them."""
_NAMES = (
    *_ALWAYS_TOLD,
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
_LATEST_LANDED = 30


class Story(NamedTuple):
    """What goes with a task, and what has happened so far. Workers' words are masked already."""

    background: Background = Background()
    dependencies: Sequence[Entry] = ()
    landed: Sequence[Entry] = ()
    answers: Sequence[Answer] = ()
    failure: Attempt | None = None
    carried: bool = False
    conflicts: Sequence[str] = ()
    history: Sequence[str] = ()
    held_tests: Sequence[str] = ()
    subject_request: str = ""


def template(checkout: Path) -> str:
    """The repository's own template if it has one, or else agentkit's."""
    name = f"{layout.TEMPLATES}/brief.md"
    file = checkout / name if (checkout / name).is_file() else shipped("templates") / "brief.md"
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("invalid-template", f"{name} is not UTF-8", "save it as UTF-8") from None
    for match in _PLACEHOLDER.finditer(text):
        if match[1] not in _NAMES:
            line = text.count("\n", 0, match.start()) + 1
            hint = did_you_mean(match[1], _NAMES) or f"use one of {', '.join(_NAMES)}"
            raise UsageError("invalid-template", f"{name}:{line}: unknown {match[0]}", hint)
    if "task" not in _PLACEHOLDER.findall(text):
        raise UsageError("invalid-template", f"{name} has no {{{{task}}}}", "add it")
    present = _PLACEHOLDER.findall(text)
    wanted = (*_ALWAYS_TOLD, "outcomes") if "report" in present else _ALWAYS_TOLD
    missing = (name for name in wanted if name not in present)
    return text + "".join(f"\n## {name.capitalize()}\n\n{{{{{name}}}}}\n" for name in missing)


def render(run: Run, task: Task, checks: Sequence[str], story: Story) -> str:
    """Fill the template in one pass. A `## ` section whose values are all empty is left out."""
    is_review = run.mode is Mode.REVIEW
    values = {
        "id": task.id,
        "task": task.text,
        "parents": "\n\n".join(task.lineage),
        "context": _background(story.background),
        "kind": run.kind.guidance,
        "instructions": (run.request.instructions or "").strip(),
        "spawn": _spawning(run.request.grant),
        "mode": "" if run.mode is Mode.WORKTREE else part(f"modes/{run.mode}"),
        "files": "" if is_review else files_line(run, task),
        "checks": "" if is_review else "\n".join(fenced(check) for check in checks),
        "rules": _bullets(RULES),
        "dependencies": _bullets([_told(entry, entry.summary) for entry in story.dependencies]),
        "landed": _landed(story.landed),
        "answers": _bullets([f"{a.question.question}\n  Answer: {a.text}" for a in story.answers]),
        "failure": _failure(story),
        "history": "\n\n".join(story.history),
        "tests": _held_tests(story.held_tests),
        "outcomes": _outcomes(run, story) if writes_report(run) else "",
        "report": layout.REPORT if writes_report(run) else "",
    }
    sections = []
    for section in re.split(r"(?m)^(?=## )", run.brief):
        names = _PLACEHOLDER.findall(section)
        if not names or any(values[name] for name in names):
            sections.append(_PLACEHOLDER.sub(lambda match: values[match[1]], section))
    return "".join(sections)


def writes_report(run: Run) -> bool:
    """A read-only worker can write no file, and in a window it is the user who ends the work."""
    return not (run.mode.is_read_only or run.kind.interactive)


def files_line(run: Run, task: Task) -> str:
    gates = run.settings.gates
    parts = ["Any file that the task calls for."]
    if task.files:
        outside = "fails the task" if gates.scope == "enforce" else "is reported to the user"
        parts = [f"Files: {', '.join(task.files)}. A change outside them {outside}."]
    if gates.forbidden:
        parts.append(f"Never change: {', '.join(gates.forbidden)}.")
    if gates.required:
        parts.append(f"You must change: {', '.join(gates.required)}.")
    return " ".join(parts)


def conflicts_line(paths: Sequence[str]) -> str:
    return f"Resolve the conflicts, and their markers, in: {', '.join(paths)}" if paths else ""


def part(name: str) -> str:
    return (shipped("templates") / f"{name}.md").read_text(encoding="utf-8").strip()


def _spawning(grant: Grant | None) -> str:
    if grant is None or not grant.allows_children:
        return ""
    return part("spawn").format(children=grant.children, tokens=grant.tokens)


def _outcomes(run: Run, story: Story) -> str:
    expect_fail = part("expect-fail") if run.mode.lands else ""
    return f"{part('outcomes')}\n{expect_fail}\n\n{story.subject_request}".rstrip()


def _held_tests(lines: Sequence[str]) -> str:
    return part("held-tests").format(tests=_bullets(lines)) if lines else ""


def _background(background: Background) -> str:
    parts = [f"`{d.path}`:\n\n{fenced((d.text or '').rstrip())}" for d in background.inlined]
    lists = {
        "Read these:": [document.path for document in background.named]
        + [f"{COPIES}/{document.path}" for document in background.copied],
        "The plan names these, but they are missing:": background.missing,
        "Left out, as ignored, outside the repository or no plain file:": background.refused,
    }
    return "\n\n".join(
        parts + [f"{head}\n{_bullets(paths)}" for head, paths in lists.items() if paths]
    )


def _landed(entries: Sequence[Entry]) -> str:
    lines = [
        _told(entry, "unchanged" if entry.unchanged else listed(entry.paths, 10))
        for entry in entries[-_LATEST_LANDED:]
    ]
    earlier = len(entries) - len(lines)
    return _bullets([f"{earlier} earlier tasks (see git log)", *lines] if earlier else lines)


def _failure(story: Story) -> str:
    parts = []
    if attempt := story.failure:
        failure = attempt.failure
        parts.append(f"Attempt {attempt.number} did not land ({failure.kind}): {failure.message}")
        parts += [fenced(failure.output)] if failure.output else []
    if story.carried:
        parts.append("Its work is in your worktree, uncommitted, on the target's present tip.")
    if story.conflicts:
        parts.append(conflicts_line(story.conflicts))
    return "\n\n".join(parts)


def _told(entry: Entry, detail: str | None) -> str:
    head = f"{entry.task.id}: {entry.task.title[:200]}"
    return f"{head}\n  {detail[:2000]}" if detail else head


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
