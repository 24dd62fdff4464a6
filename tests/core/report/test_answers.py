"""Reading a diff, findings and a verdict out of a worker's final message."""

import pytest

from agentkit.core.report.final_message import extract_diff, extract_prose
from agentkit.core.report.findings import Finding, read_findings, read_verdict
from agentkit.core.report.hunks import StrayLine, recount_hunks


@pytest.mark.parametrize(
    ("message", "diff", "prose"),
    [
        ("Done.\n```diff\n--- a\n+++ b\n```\nBye.", "--- a\n+++ b\n", "Done.\nBye."),
        ("````\ndiff --git a b\n ```\n+x\n````", "diff --git a b\n ```\n+x\n", ""),
        ("Here:\n--- a\n+++ b\n+x", "--- a\n+++ b\n+x\n", "Here:"),
        ("```patch\n-a\n```\nand\n```diff\n-b\n```", "-a\n-b\n", "and"),
        ("Run\n```sh\nmake\n```\n--- and so on", None, "Run\nmake\n--- and so on"),
    ],
)
def test_diff_is_told_from_the_words_around_it(message, diff, prose):
    assert (extract_diff(message), extract_prose(message)) == (diff, prose)


def test_findings_and_verdicts_are_read_in_any_shape():
    written = ["plain", {"title": "T", "message": "M", "file": "a", "line": "7"}, None, {"x": 1}]

    assert read_findings(written) == (
        Finding("plain"),
        Finding("T: M", "a", 7),
        Finding('{"x": 1}'),
    )
    assert [read_verdict(v) for v in ("Approved.", "request-changes", "approve, if", True)] == [
        "approve",
        "object",
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        (b"@@ -0,0 +1,2 @@\n+a\n+b\n+c\n", b"@@ -0,0 +1,3 @@\n+a\n+b\n+c\n"),
        (b"@@ -1,9 +1,9 @@ f()\n a\n\n-b\n+c\n", b"@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n"),
        (b"@@ -1 +1 @@\n-a\n+b\n\n\nDone.\n", b"@@ -1,1 +1,1 @@\n-a\n+b\n\n\nDone.\n"),
        (b"@@ -1,2 +1,2 @@\n-a\n+b\n\n", b"@@ -1,2 +1,2 @@\n-a\n+b\n\n"),
        (
            b"@@ -1 +1 @@\n--- a\n+b\n\\ No newline\n",
            b"@@ -1,1 +1,1 @@\n--- a\n+b\n\\ No newline\n",
        ),
    ],
)
def test_hunks_are_recounted_in_every_file(written, mended):
    header = b"--- a/f\n+++ b/f\n"

    assert recount_hunks((header + written) * 2) == (header + mended) * 2


def test_change_outside_any_hunk_is_an_error_and_not_dropped():
    with pytest.raises(StrayLine, match="line 6"):
        recount_hunks(b"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\nlost its space\n+b\n")
