"""The subjects that a task's commit may have: the user's template, or the common conventions."""

import re
import textwrap

from agentkit.core.errors import UsageError, did_you_mean

DEFAULT = "{id}: {title}"
_NAMES = ("id", "title", "phase", "slug")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LONGEST_SUBJECT = 500
_USUAL_WIDTH, _NARROW_WIDTH = 72, 50
_LEADING_LABELS = re.compile(r"^(?:\s*\[[^\]]{0,20}\])*[\s:–—-]*")
_TYPES = {
    "fix": r"^(?:fix|correct|repair)\b",
    "test": r"^(?:\S+\s+){0,3}tests?\b",
    "docs": r"^(?:\S+\s+){0,3}(?:docs?|document\w*|readme\S*)\b",
    "refactor": r"^(?:refactor|move|rename|extract)\b",
}


def require_template(subject: str | None) -> None:
    if subject is None:
        return
    if not subject.strip():
        raise UsageError("invalid-setting", "[commit] subject is empty", f'use "{DEFAULT}"')
    for name in _PLACEHOLDER.findall(subject):
        if name not in _NAMES:
            hint = did_you_mean(name, _NAMES) or f"use any of {', '.join(_NAMES)}"
            raise UsageError("invalid-setting", f"[commit] subject: unknown {{{name}}}", hint)


def filled(template: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)


def one_line(subject: str) -> str:
    return " ".join(subject.split())[:_LONGEST_SUBJECT]


def usual_forms(task_id: str, title: str, *, is_unchanged: bool) -> list[str]:
    """Subjects to offer a commit-msg hook, best first. The list has the same forms for any task."""
    words = _LEADING_LABELS.sub("", re.sub(r"`|\*\*", "", title)).strip(" .") or "complete the task"
    first, gap, rest = words.partition(" ")
    lower = f"{first.lower()}{gap}{rest}"
    upper = words[0].upper() + words[1:]
    kind = "chore" if is_unchanged else _conventional_type(words)
    return [
        filled(DEFAULT, {"id": task_id, "title": title}),
        _fitted(f"{kind}: ", lower, f" ({task_id})"),
        _fitted(f"{kind}({task_id.lower()}): ", lower),
        _fitted(f"{kind}: ", upper),
        _fitted("feat: ", lower.lower(), width=_NARROW_WIDTH),
        _fitted("", upper, width=_NARROW_WIDTH),
        f"chore: complete task {task_id.lower()}",
    ]


def _conventional_type(words: str) -> str:
    for kind, pattern in _TYPES.items():
        if re.search(pattern, words, re.IGNORECASE):
            return kind
    return "feat"


def _fitted(before: str, words: str, after: str = "", width: int = _USUAL_WIDTH) -> str:
    """Cut the words at a space, so that the whole subject fits the width."""
    room = max(width - len(before) - len(after), 10)
    first_line = textwrap.wrap(words, room, break_on_hyphens=False)[0]
    return before + first_line.rstrip(" .,:;-—") + after
