"""Read a review's findings and verdict.

Models write these in many shapes, so no shape makes a report invalid.
"""

import json
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Verdict = Literal["approve", "object"]

_APPROVALS = ("approve", "approved", "accept", "accepted", "pass", "lgtm")
_OBJECTIONS = ("object", "objection", "reject", "rejected", "fail", "request_changes")
_TEXT_KEYS = ("title", "text", "message", "finding", "issue", "description", "detail")


# One problem that a reviewer found. A docstring here would become part of an MCP tool's schema.
class Finding(Struct, frozen=True):
    text: str
    path: str | None = None
    line: int | None = None
    severity: str | None = None

    def __str__(self) -> str:
        parts = []
        if self.severity:
            parts.append(f"[{self.severity}]")
        if self.path and self.line:
            parts.append(f"{self.path}:{self.line}:")
        elif self.path:
            parts.append(f"{self.path}:")
        if self.text:
            parts.append(self.text)
        return " ".join(parts)


def read_findings(written: object) -> tuple[Finding, ...]:
    """Return the findings in a report's `findings`, which may be any JSON value."""
    items = written if isinstance(written, list) else [written]
    findings = (_read_finding(item) for item in items if item)
    return tuple(finding for finding in findings if finding.text)


def read_verdict(written: object) -> Verdict | None:
    """Return a report's verdict, or None if it is not clearly an approval or an objection."""
    word = _clean_text(written).lower().rstrip(".").replace(" ", "_").replace("-", "_")
    if word in _APPROVALS:
        return "approve"
    if word in _OBJECTIONS:
        return "object"
    return None


def _read_finding(item: object) -> Finding:
    if isinstance(item, str):
        return Finding(_clean_text(item))
    if not isinstance(item, Mapping):
        return Finding(json.dumps(item))
    texts = [_clean_text(item.get(key)) for key in _TEXT_KEYS]
    return Finding(
        text=": ".join(filter(None, texts)) or json.dumps(item, ensure_ascii=False),
        path=_clean_text(item.get("path")) or _clean_text(item.get("file")) or None,
        line=_line_number(item.get("line")),
        severity=_clean_text(item.get("severity")) or None,
    )


def _line_number(value: object) -> int | None:
    digits = str(value)
    if digits.isascii() and digits.isdecimal() and len(digits) < 10:
        return int(digits)
    return None


def _clean_text(value: object) -> str:
    """Return a string without NULs and outer spaces, or "" for any other value."""
    if isinstance(value, str):
        return value.replace("\0", "").strip()
    return ""
