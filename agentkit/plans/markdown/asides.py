"""Words by which a Markdown plan sets a task aside. The same words in a sentence do not."""

import re
from functools import lru_cache

from agentkit.core.plan.task import CANCELLED, STARRED, Task
from agentkit.plans.markdown.outline import Item

_WORD = r"(?P<word>optional|deferred|postponed|cancell?ed|skipped|out[ -]of[ -]scope)"
_BECAUSE = r"(?<!optional)\**(?: (?:to|until|for now)\b|:| ?[—–]| -| \()"
_REASON = rf"(?:{_BECAUSE}.{{0,200}})?"
_ASIDE = _WORD + _REASON
_BRACKETED = rf"[(\[]\**{_WORD}(?:{_BECAUSE}[^)\]]{{0,200}})?\**[)\]]"
_END = r"\W{0,9}$"
_TAGS = r"(?:\[[\w ,+/-]{1,40}\]\s*){0,20}"
_LABEL = r"(?:(?:phase|stage|milestone|wave) [\w.]{1,9}|[\d.]{1,9})?"
_IN_TITLE = (
    re.compile(rf"^{_TAGS}\**{_BRACKETED}", re.I),
    re.compile(rf"{_BRACKETED}{_END}", re.I),
    re.compile(rf"(?:[—–⏸❌🚫]\ufe0f?| --?|~~) ?\**{_ASIDE}{_END}", re.I),
    re.compile(rf"^{_TAGS}\**(?P<word>DEFERRED|POSTPONED|CANCELL?ED|SKIPPED)\**:"),
)
_STRUCK = re.compile(r"~~.*~~(?: ?[(—–-].*)?$")
_HEADING = re.compile(
    rf"\W{{0,9}}{_LABEL}\W{{0,9}}{_WORD}"
    rf"(?: (?:tasks|items|work|(?:user )?stories))?{_REASON}{_END}",
    re.I,
)
_STATUS = re.compile(rf"^[ \t*-]{{0,9}}Status\**:[^\w\n]{{0,9}}{_ASIDE}{_END}", re.I | re.M)


def aside_of(item: Item, task: Task) -> str | None:
    """Why the task runs only when named, by its own words or by a heading above it."""
    if item.starred:
        return STARRED
    own = _in_title(task.title) or _word(_STATUS.search(task.text))
    above = (_in_heading(heading.title) for heading in reversed(item.headings))
    return own or next(filter(None, above), None)


def _in_title(title: str) -> str | None:
    found = next(filter(None, (pattern.search(title) for pattern in _IN_TITLE)), None)
    return _word(found) or (CANCELLED if _STRUCK.match(title) else None)


@lru_cache(maxsize=64)
def _in_heading(title: str) -> str | None:
    return _word(_HEADING.match(title)) or _in_title(title)


def _word(found: re.Match[str] | None) -> str | None:
    return found["word"].lower().replace("canceled", CANCELLED) if found else None
