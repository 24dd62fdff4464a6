"""Parse and validate a worker's report, which says how its task ended.

Models write reports, so obvious slips are accepted. A report that contradicts itself is refused.
The error goes back to the worker, so it says how to fix the report.
"""

import json
import re
from collections import deque
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.report.findings import Finding, Verdict, read_findings, read_verdict
from agentkit.core.text import decode

MAX_REPORT_BYTES = 64 * 1024

REPORT_SCHEMA = (
    '{"type":"object","required":["decision","summary"],"properties":{'
    '"decision":{"enum":["done","unchanged","ask","blocked"]},'
    '"summary":{"type":"string","minLength":1},'
    '"questions":{"description":"exactly when the decision is ask","type":"array","minItems":1,'
    '"items":{"type":"object","required":["question"],"properties":{'
    '"question":{"type":"string"},"id":{"type":"string"},"context":{"type":"string"},'
    '"options":{"type":"array","items":{"type":"string"}},"recommended":{"type":"string"}}}},'
    '"blocked_reason":{"description":"exactly when the decision is blocked","type":"string"},'
    '"expect_fail":{"type":"boolean"},"manual":{"type":"boolean"},"subject":{"type":"string"}}}'
)

Decision = Literal["done", "unchanged", "ask", "blocked"]


class Question(Struct, frozen=True):
    id: str
    question: str
    context: str | None = None
    options: tuple[str, ...] = ()
    recommended: str | None = None


class Report(Struct, frozen=True):
    decision: Decision
    summary: str
    questions: tuple[Question, ...] = ()
    blocked_reason: str | None = None
    findings: tuple[Finding, ...] = ()
    verdict: Verdict | None = None
    winner: str | None = None
    """The change that a race's judge chooses."""
    expect_fail: bool = False
    """The worker wrote tests that fail until a later task implements the code."""
    manual: bool = False
    """The worker is blocked because the task is a verification that a person must do."""
    subject: str | None = None
    """The commit subject that the worker proposes."""
    artifacts: tuple[str, ...] = ()
    """What the worker lists as its results, such as files or links."""
    story_complete_reason: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.decision in ("done", "unchanged")


class InvalidReport(Exception):
    """The report cannot be used. The message is written for the worker."""


class _WrittenQuestion(Struct):
    question: str
    id: str | int | None = None
    context: str | None = None
    options: list[str] | None = None
    recommended: str | None = None


class _WrittenReport(Struct):
    """A report before validation, including the keys that hq-lane-envelope.v1 adds."""

    decision: str
    summary: str
    questions: list[_WrittenQuestion | str] | None = None
    blocked_reason: str | None = None
    findings: Any = None
    verdict: Any = None
    winner: Any = None
    expect_fail: Any = None
    manual: Any = None
    subject: Any = None
    artifacts: Any = None
    schema_version: Literal["hq-lane-envelope.v1"] | None = None
    story_status: Literal["queued", "in_progress", "review", "done"] | None = None
    story_complete: bool | None = None
    story_complete_reason: str | None = None


_DECISIONS: dict[str, Decision] = {
    "done": "done",
    "complete": "done",
    "completed": "done",
    "finished": "done",
    "success": "done",
    "unchanged": "unchanged",
    "no_change": "unchanged",
    "no_changes": "unchanged",
    "already_done": "unchanged",
    "ask": "ask",
    "asking": "ask",
    "question": "ask",
    "needs_input": "ask",
    "blocked": "blocked",
}
_DECISION_KEY = re.compile(r"""["']decision["']\s{0,99}:\s{0,99}["'](\w{0,20})""")
_SUMMARY_KEY = re.compile(r"""["']summary["']\s{0,99}:""")
_MAX_DECISION_KEYS = 20
_MAX_OPENING_BRACES = 100
"""These two limits keep the search of a message linear, whatever the message holds."""


def _dict_without_conflicts(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Build a JSON object, and refuse a key that is repeated with another value."""
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise InvalidReport(f"the key {key[:40]!r} appears twice, with different values")
    return found


_JSON = json.JSONDecoder(strict=False, object_pairs_hook=_dict_without_conflicts)


def parse_report(data: bytes) -> Report:
    """Parse the content of a report file. Raises `InvalidReport`.

    The caller should read one byte more than `MAX_REPORT_BYTES`, so that a longer file is refused.
    """
    _refuse_oversize(len(data))
    text = _decode_report(data).strip()
    if text.startswith("```"):
        text = re.sub(r"\A`+\w*", "", text).rstrip("`").strip()
    if not text:
        raise InvalidReport("the report is empty")
    try:
        return _validate_report(_JSON.decode(text))
    except (ValueError, RecursionError) as error:
        raise InvalidReport(f"the report is not valid JSON: {error}") from None


def report_in_message(text: str) -> Report | None:
    """Return the last report in a final message, or None if there is none. Raises `InvalidReport`.

    The message may also hold prose, code and other JSON.
    """
    for key in reversed(deque(_DECISION_KEY.finditer(text), _MAX_DECISION_KEYS)):
        start = max(0, key.start() - MAX_REPORT_BYTES)
        nearby = text[start : key.start() + MAX_REPORT_BYTES]
        is_known_decision = _normalize_word(key[1]) in _DECISIONS
        try:
            found = _object_around(nearby, key.start() - start)
        except (ValueError, RecursionError) as error:
            if is_known_decision or _SUMMARY_KEY.search(nearby):
                raise InvalidReport(
                    f"the report is not valid JSON of at most 64 KiB: {error}"
                ) from None
            continue
        if found and (is_known_decision or "summary" in found):
            return _validate_report(found)
    return None


def _object_around(text: str, position: int) -> dict[str, object] | None:
    """Return the outermost JSON object that spans `position` and has a `decision` key.

    Return None if the position is in prose. Raise ValueError if it seems to be in invalid JSON.
    """
    problem: ValueError | None = None
    openings = [match.start() for match in re.finditer(r"""\{(?=\s*["'])""", text[: position + 1])]
    for start in openings[-_MAX_OPENING_BRACES:]:
        try:
            found, length = _JSON.raw_decode(text[start:])
        except ValueError as error:
            problem = error
            continue
        if start + length > position and "decision" in found:
            _refuse_oversize(len(text[start : start + length].encode(errors="replace")))
            return dict(found)
    if problem:
        raise problem
    return None


def _refuse_oversize(size: int) -> None:
    if size > MAX_REPORT_BYTES:
        raise InvalidReport("the report is larger than 64 KiB")


def _decode_report(data: bytes) -> str:
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        raise InvalidReport(f"the report is not UTF-8 text (byte {error.start})") from None


def _validate_report(document: object) -> Report:
    try:
        # Half of a surrogate pair is valid JSON, but could never be stored or printed.
        encoded = json.dumps(document, ensure_ascii=False).encode(errors="replace")
        written = msgspec.json.decode(encoded, type=_WrittenReport)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidReport(f"the report does not match the schema: {error}") from None
    decision = _DECISIONS.get(_normalize_word(written.decision))
    if decision is None:
        choices = "done, ask or blocked, or unchanged if no change was needed"
        raise InvalidReport(f"`decision` is {written.decision[:40]!r}: use {choices}")
    summary = _clean_text(written.summary)
    if summary is None:
        raise InvalidReport("`summary` is empty")
    questions = _validate_questions(written.questions or [])
    if bool(questions) != (decision == "ask"):
        raise InvalidReport("give `questions` when the decision is ask, and only then")
    reason = _clean_text(written.blocked_reason)
    if bool(reason) != (decision == "blocked"):
        raise InvalidReport("give `blocked_reason` when the decision is blocked, and only then")
    report = Report(
        decision,
        summary,
        questions,
        reason,
        artifacts=_read_artifacts(written.artifacts),
        story_complete_reason=_clean_text(written.story_complete_reason),
    )
    missing = _why_story_is_incomplete(written)
    if missing and report.is_finished:
        return replace(report, decision="blocked", blocked_reason=missing)
    return replace(
        report,
        findings=read_findings(written.findings),
        verdict=read_verdict(written.verdict),
        winner=_read_winner(written.winner),
        expect_fail=_is_true(written.expect_fail),
        manual=decision == "blocked" and _is_true(written.manual),
        subject=_clean_text(written.subject),
    )


def _read_artifacts(written: object) -> tuple[str, ...]:
    """Return each artifact as text. The format leaves their shape open, so an object stays JSON."""
    items = written if isinstance(written, list) else [written]
    texts = []
    for item in filter(None, items):
        text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
        texts.append(_clean_text(text))
    return tuple(text for text in texts if text)


def _read_winner(written: object) -> str | None:
    """Return the letter in `B`, `b.` or `Change B`, or None if there is not exactly one."""
    match = re.fullmatch(r"(?i)\W*(?:change\W*)?([a-z])\W*", _clean_text(written) or "")
    return match[1].upper() if match else None


def _is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes")


def _validate_questions(written: list[_WrittenQuestion | str]) -> tuple[Question, ...]:
    """Return the questions. One without an id gets an unused id of the form `q1`."""
    asked = [_WrittenQuestion(item) if isinstance(item, str) else item for item in written]
    given_ids = ["" if item.id is None else str(item.id).strip() for item in asked]
    taken = set(given_ids) - {""}
    if len(taken) < len(given_ids) - given_ids.count(""):
        raise InvalidReport("two questions have the same `id`")
    questions = []
    id_number = 0
    for number, (item, question_id) in enumerate(zip(asked, given_ids, strict=True), 1):
        text = _clean_text(item.question)
        if not text:
            raise InvalidReport(f"question {number} is empty")
        if not question_id:
            id_number = max(number, id_number + 1)
            while f"q{id_number}" in taken:
                id_number += 1
            question_id = f"q{id_number}"
        question = Question(
            id=question_id,
            question=text,
            context=_clean_text(item.context),
            options=tuple(item.options or ()),
            recommended=_clean_text(item.recommended),
        )
        questions.append(question)
    return tuple(questions)


def _why_story_is_incomplete(written: _WrittenReport) -> str | None:
    """Return why an hq story is incomplete, or None if it is complete or there is no story."""
    reason = _clean_text(written.story_complete_reason)
    if written.story_complete is None:
        if written.story_status in ("queued", "in_progress"):
            return reason or f"the story's status is {written.story_status}"
        return None
    if reason is None:
        raise InvalidReport("`story_complete` needs a `story_complete_reason`")
    if written.story_complete and written.story_status != "done":
        raise InvalidReport("`story_complete` can be true only when `story_status` is done")
    return None if written.story_complete else reason


def _normalize_word(text: str) -> str:
    return re.sub(r"[ -]", "_", text.strip().rstrip(".").lower())


def _clean_text(value: object) -> str | None:
    """Return a string without outer spaces and NULs, or None if there is no such text.

    Neither a commit message nor a command line can hold a NUL.
    """
    if not isinstance(value, str):
        return None
    return value.replace("\0", "").strip() or None
