"""Reading a worker's report, from its file or from a final message."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.report.report import (
    REPORT_SCHEMA,
    InvalidReport,
    Question,
    Report,
    parse_report,
    report_in_message,
)

DONE = '{"decision": "done", "summary": "Añadido"}'
HQ = {"schema_version": "hq-lane-envelope.v1", "artifacts": []}


def parse_fields(**fields):
    return parse_report(json.dumps({"decision": "done", "summary": "s"} | fields).encode())


@pytest.mark.parametrize(
    "data",
    [
        DONE.encode(),
        DONE.encode("utf-8-sig"),
        DONE.encode("utf-16"),
        DONE.encode("utf-16-be"),
        f"```json\r\n{DONE}\r\n```\r\n".encode(),
        DONE.replace("done", " Complete").encode(),
        DONE.replace("}", ', "questions": [], "blocked_reason": null, "files": 2}').encode(),
    ],
)
def test_obvious_variants_are_accepted(data):
    assert parse_report(data) == Report("done", "Añadido")


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b" \n", "empty"),
        (b"done", "not valid JSON"),
        (b"[" * 60_000, "not valid JSON"),
        (b"[]", "Expected `object`"),
        (DONE.encode("latin-1"), "not UTF-8"),
        (DONE.encode() + b" " * 65_536, "64 KiB"),
        (DONE.replace("}", ', "decision": "blocked"}').encode(), "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_refused_with_the_reason(data, problem):
    with pytest.raises(InvalidReport, match=problem):
        parse_report(data)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"decision": "maybe"}, "use done, ask or blocked"),
        ({"summary": " "}, "`summary` is empty"),
        ({"summary": 3}, r"\$.summary"),
        ({"decision": "ask"}, "`questions`"),
        ({"questions": ["Why?"]}, "`questions`"),
        ({"decision": "ask", "questions": [{"question": ""}]}, "question 1 is empty"),
        ({"decision": "ask", "questions": [{"id": "a", "question": "?"}] * 2}, "same `id`"),
        ({"decision": "blocked"}, "`blocked_reason`"),
        ({"blocked_reason": "no database"}, "`blocked_reason`"),
        (HQ | {"story_complete": True, "story_status": "done"}, "story_complete_reason"),
        (HQ | {"story_complete": True, "story_complete_reason": "r"}, "only when `story_status`"),
    ],
)
def test_report_that_contradicts_itself_is_refused(fields, problem):
    with pytest.raises(InvalidReport, match=problem):
        parse_fields(**fields)


def test_questions_get_ids_that_are_not_taken():
    questions = ["A?", {"id": "q1", "question": "B?", "options": ["x"]}, {"question": "C?"}]

    assert parse_fields(decision="ask", questions=questions).questions == (
        Question("q2", "A?"),
        Question("q1", "B?", options=("x",)),
        Question("q3", "C?"),
    )


def test_only_a_complete_story_is_done():
    story = HQ | {"story_complete_reason": "why"}

    assert parse_fields(**story, story_status="done", story_complete=True) == Report(
        "done", "s", story_complete_reason="why"
    )
    assert (
        parse_fields(**story, story_status="review", story_complete=False).blocked_reason == "why"
    )
    assert parse_fields(**HQ, story_status="in_progress").decision == "blocked"


def test_nul_and_half_an_emoji_can_be_stored():
    assert parse_fields(summary="ok \ud83d\0").summary.encode() == b"ok ?"


@pytest.mark.parametrize(
    "message",
    [
        DONE,
        f'A stray {{ and a " come first.\n```json\n{DONE}\n```\nThen {{"other": 1}}.',
        f'{{"decision": "blocked", "summary": "a draft"}} but on reflection {DONE}',
        f'{DONE} The hook now prints {{"decision": "block", "reason": "x"}}.',
        '{"files": [{"path": "a"}], "summary": "Añadido", "decision": "done"}',
        '{"decision": "done", "summary": "Añadido", "notes": [{"decision": "done"}]}',
    ],
)
def test_report_is_found_in_a_message(message):
    assert report_in_message(message) == Report("done", "Añadido")


def test_report_may_quote_another():
    summary = "It now prints {'decision': 'ask'}"
    message = json.dumps({"decision": "done", "summary": summary})

    assert report_in_message(message).summary == summary


@pytest.mark.parametrize(
    "message", ["", "All done.", '{"status": "ok"}', 'I wrote "decision": "done".', REPORT_SCHEMA]
)
def test_message_without_a_report(message):
    assert report_in_message(message) is None


@pytest.mark.parametrize(
    "message",
    [
        DONE[:-1],
        DONE.replace('"', "'"),
        DONE.replace("done", "perhaps"),
        DONE.replace("Añadido", "x" * 70_000),
        '{"decision": "done"}',
        f'{DONE} No, wait: {{"decision": "blocked", "summary": ',
    ],
    ids=range(6),
)
def test_broken_report_in_a_message_is_refused(message):
    with pytest.raises(InvalidReport):
        report_in_message(message)


@pytest.mark.parametrize("piece", ["{", '{"a":', '{"decision":"x"', '"decision":"x" '])
def test_huge_message_does_not_hang(piece):
    assert report_in_message(piece * 200_000) is None


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.text(), st.text(st.characters(codec="utf-8", min_codepoint=1)).filter(str.strip), st.text()
)
def test_any_prose_may_surround_a_report(before, summary, after):
    document = {"decision": "done", "summary": summary}
    jsonschema.validate(document, json.loads(REPORT_SCHEMA))

    assert report_in_message(before + json.dumps(document) + after).summary == summary.strip()
