"""What a review found. Models word this freely, so no shape of it makes a report unusable."""

import json
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Verdict = Literal["approve", "object"]

_APPROVALS = ("approve", "approved", "accept", "accepted", "pass", "lgtm")
_OBJECTIONS = ("object", "objection", "reject", "rejected", "fail", "request_changes")
_TEXT_KEYS = ("title", "text", "message", "finding", "issue", "description", "detail")


class Finding(Struct, frozen=True):
    text: str
    path: str | None = None
    line: int | None = None
    severity: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.path and self.line) if part)
        return " ".join(
            filter(None, (self.severity and f"[{self.severity}]", place and f"{place}:", self.text))
        )


def read_findings(written: object) -> tuple[Finding, ...]:
    items = written if isinstance(written, list) else [written]
    findings = (_finding(item) for item in items if item)
    return tuple(finding for finding in findings if finding.text)


def read_verdict(written: object) -> Verdict | None:
    """None for anything that is not plainly one or the other."""
    word = _text(written).lower().rstrip(".").replace(" ", "_").replace("-", "_")
    return "approve" if word in _APPROVALS else "object" if word in _OBJECTIONS else None


def _finding(item: object) -> Finding:
    if not isinstance(item, Mapping):
        return Finding(_text(item) if isinstance(item, str) else json.dumps(item))
    text = ": ".join(filter(None, (_text(item.get(key)) for key in _TEXT_KEYS)))
    line = str(item.get("line"))
    return Finding(
        text or json.dumps(item, ensure_ascii=False),
        _text(item.get("path")) or _text(item.get("file")) or None,
        int(line) if line.isascii() and line.isdecimal() and len(line) < 10 else None,
        _text(item.get("severity")) or None,
    )


def _text(value: object) -> str:
    return value.replace("\0", "").strip() if isinstance(value, str) else ""
