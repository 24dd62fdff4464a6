"""Find the labels that set a task aside, such as `(optional)` or a `## Deferred` heading.

A task that is set aside runs only when named. The same words within a sentence do not count.
"""

import re
from functools import lru_cache

from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.plan.task import CANCELLED, STARRED
from agentkit.plans.markdown.outline import Item

TAGS = r"(?:\[[\w ,+/-]{1,40}\]\s*){0,20}"
"""A pattern for the tags that may start a task's title, such as `[P] [US1]`."""

_WORD = r"(?P<word>optional|deferred|postponed|cancell?ed|skipped|out[ -]of[ -]scope)"
_BECAUSE = r"(?<!optional)\**(?: (?:to|until|for now)\b|:| ?[—–]| -| \()"
_REASON = rf"(?:{_BECAUSE}.{{0,200}})?"
_ASIDE = _WORD + _REASON
_BRACKETED = rf"[(\[]\**{_WORD}(?:{_BECAUSE}[^)\]]{{0,200}})?\**[)\]]"
_END = r"\W{0,9}$"
_LABEL = r"(?:(?:phase|stage|milestone|wave) [\w.]{1,9}|[\d.]{1,9})?"
_TITLE_PATTERNS = (
    lazy_regex(rf"^{TAGS}\**{_BRACKETED}", re.I),
    lazy_regex(rf"{_BRACKETED}{_END}", re.I),
    lazy_regex(rf"(?:[—–⏸❌🚫]\ufe0f?| --?|~~) ?\**{_ASIDE}{_END}", re.I),
    lazy_regex(rf"^{TAGS}\**(?P<word>DEFERRED|POSTPONED|CANCELL?ED|SKIPPED)\**:"),
)
_STRIKETHROUGH = lazy_regex(r"~~.*~~(?: ?[(—–-].*)?$")
_HEADING = lazy_regex(
    rf"\W{{0,9}}{_LABEL}\W{{0,9}}{_WORD}"
    rf"(?: (?:tasks|items|work|(?:user )?stories))?{_REASON}{_END}",
    re.I,
)
_STATUS = lazy_regex(rf"^[ \t*-]{{0,9}}Status\**:[^\w\n]{{0,9}}{_ASIDE}{_END}", re.I | re.M)


def aside_of(item: Item, title: str, text: str) -> str | None:
    """Return why the task is set aside, by its own text or by a heading above it, or None."""
    if item.starred:
        return STARRED
    if reason := _in_title(title):
        return reason
    if status := _STATUS.search(text):
        return _reason(status)
    for heading in reversed(item.headings):
        if reason := _in_heading(heading.title):
            return reason
    return None


def _in_title(title: str) -> str | None:
    for pattern in _TITLE_PATTERNS:
        if label := pattern.search(title):
            return _reason(label)
    return CANCELLED if _STRIKETHROUGH.match(title) else None


@lru_cache(maxsize=64)
def _in_heading(title: str) -> str | None:
    if label := _HEADING.match(title):
        return _reason(label)
    return _in_title(title)


def _reason(label: re.Match[str]) -> str:
    return label["word"].lower().replace("canceled", CANCELLED)
