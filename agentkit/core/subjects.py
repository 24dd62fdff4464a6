"""Build the subject of a task's commit, from the user's template or from common conventions."""

import re
import textwrap

from agentkit.core.errors import UsageError, did_you_mean

DEFAULT = "{id}: {title}"
_PLACEHOLDER_NAMES = ("id", "title", "phase", "slug")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_MAX_SUBJECT_LENGTH = 500
_USUAL_WIDTH, _NARROW_WIDTH = 72, 50
_LEADING_LABELS = re.compile(r"^(?:\s*\[[^\]]{0,20}\])*[\s:–—-]*")
_CONVENTIONAL_TYPES = {
    "fix": r"^(?:fix|correct|repair)\b",
    "test": r"^(?:\S+\s+){0,3}tests?\b",
    "docs": r"^(?:\S+\s+){0,3}(?:docs?|document\w*|readme\S*)\b",
    "refactor": r"^(?:refactor|move|rename|extract)\b",
}


def validate_template(subject: str | None) -> None:
    """Raise `UsageError` if `[commit] subject` is empty or has an unknown placeholder."""
    if subject is None:
        return
    if not subject.strip():
        raise UsageError("invalid-setting", "[commit] subject is empty", f'use "{DEFAULT}"')
    for name in _PLACEHOLDER.findall(subject):
        if name not in _PLACEHOLDER_NAMES:
            hint = (
                did_you_mean(name, _PLACEHOLDER_NAMES)
                or f"use any of {', '.join(_PLACEHOLDER_NAMES)}"
            )
            raise UsageError("invalid-setting", f"[commit] subject: unknown {{{name}}}", hint)


def fill_template(template: str, values: dict[str, str]) -> str:
    """Return the template with each `{name}` replaced by its value."""
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)


def one_line(subject: str) -> str:
    """Return the subject as a single line of limited length."""
    return " ".join(subject.split())[:_MAX_SUBJECT_LENGTH]


def candidate_subjects(task_id: str, title: str, *, is_unchanged: bool) -> list[str]:
    """Return the subjects to offer a commit-msg hook, best first.

    Every task gets the same forms in the same order.
    """
    words = _LEADING_LABELS.sub("", re.sub(r"`|\*\*", "", title)).strip(" .") or "complete the task"
    first, gap, rest = words.partition(" ")
    lower = f"{first.lower()}{gap}{rest}"
    upper = words[0].upper() + words[1:]
    kind = "chore" if is_unchanged else _conventional_type(words)
    return [
        fill_template(DEFAULT, {"id": task_id, "title": title}),
        _fit_subject(f"{kind}: ", lower, f" ({task_id})"),
        _fit_subject(f"{kind}({task_id.lower()}): ", lower),
        _fit_subject(f"{kind}: ", upper),
        _fit_subject("feat: ", lower.lower(), width=_NARROW_WIDTH),
        _fit_subject("", upper, width=_NARROW_WIDTH),
        f"chore: complete task {task_id.lower()}",
    ]


def _conventional_type(words: str) -> str:
    """Return the Conventional Commits type that a task's title suggests."""
    for kind, pattern in _CONVENTIONAL_TYPES.items():
        if re.search(pattern, words, re.IGNORECASE):
            return kind
    return "feat"


def _fit_subject(prefix: str, words: str, suffix: str = "", width: int = _USUAL_WIDTH) -> str:
    """Join the parts, cutting `words` at a space so that the subject fits the width."""
    room = max(width - len(prefix) - len(suffix), 10)
    first_line = textwrap.wrap(words, room, break_on_hyphens=False)[0]
    return prefix + first_line.rstrip(" .,:;-—") + suffix
