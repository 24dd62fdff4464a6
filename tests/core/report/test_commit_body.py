"""A worker's summary reads the same in a commit's body, and no program acts on it."""

import pytest

from agentkit.core.report.commit_body import commit_body

COMMIT = "0123456789" * 4


@pytest.mark.parametrize(
    "summary",
    [
        "",
        "Added the parser.",
        "Fixed the crash that #12 reports, and implemented UTF-8 input.",
        "Note: rows[skip:] and x[skip_count] are >80 wide.\n\n- one\n  - two\n\nFollow-up: docs",
        "There are no breaking changes for @property or $HOME.",
        "Größe geändert, 解析器を追加。",
    ],
)
def test_an_ordinary_summary_is_unchanged(summary):
    assert commit_body(summary) == summary


@pytest.mark.parametrize(
    ("summary", "body"),
    [
        ("See Agentkit-Dispatch: d-12", "See Agentkit-Dispatch - d-12"),
        ("Co-authored-by: A <a@b.c>", " Co-authored-by - A <a@b.c>"),
        ("Done\u2028signed-off-by : A", "Done\n signed-off-by - A"),
        ("Agent\x1b[1mkit-Task\0: T2", "Agentkit-Task - T2"),
        ("Reviewed-by: A\nChange-Id: I1", " Reviewed-by: A\n Change-Id: I1"),
        (f"This reverts commit {COMMIT}.", f"This reverts the commit {COMMIT}."),
        ('Revert "T1: One"', 'Revert of "T1: One"'),
        ("Fixes #12, #13", "Fixes (#12), #13"),
        ("CLOSES: owner/repo#3.", "CLOSES: (owner/repo#3)."),
        ("resolved\nGH-3", "resolved\n(GH-3)"),
        ("Implements issue AB-1 and #3", "Implements issue AB-1 and (#3)"),
        ("fix https://a.b/o/r/-/issues/3", "fix (https://a.b/o/r/-/issues/3)"),
        ("[skip ci] [CI SKIP] [no ci] [skip-ci]", "(skip ci) (CI SKIP) (no ci) (skip-ci)"),
        ("[skip actions] ***NO_CI*** skip-checks:true", "(skip actions) NO_CI skip-checks -true"),
        ("BREAKING CHANGE: all", '"breaking change": all'),
        ("A BREAKING-CHANGE here", 'A "breaking-change" here'),
        ("* Breaking change in x", '* "breaking change" in x'),
        ("feat(api)!: all", " feat(api)!: all"),
        ("# Title\n---\ndiff --git a/x b/x", " # Title\n ---\n diff --git a/x b/x"),
        ("From: A <a@b.c>", " From: A <a@b.c>"),
        ("a\n# ---- >8 ----\n-- 8< --\n>8----", "a\n # ---- > 8 ----\n-- 8 < --\n> 8----"),
        ("\n a\r\n\n\n\nb\tc\u202e\x07 \n", "a\n\nb   c"),
    ],
)
def test_what_a_program_would_act_on_is_reworded(summary, body):
    assert commit_body(summary) == body


@pytest.mark.parametrize("word", ["#12", "---", "Acked-by: A", "breaking change"])
def test_wrapping_puts_nothing_special_at_the_start_of_a_line(word):
    for length in range(55, 75):
        summary = f"{'x' * length} and {word} too"

        lines = commit_body(summary).splitlines()

        assert " ".join(lines) == summary
        assert not any(line.startswith(word) for line in lines)


def test_a_list_item_is_wrapped_below_its_text_and_a_link_stays_whole():
    link = "https://example.com/" + "a-b" * 30

    assert commit_body(f"- {'word ' * 15}{link}") == f"-{' word' * 14}\n  word\n  {link}"


@pytest.mark.parametrize("piece", ["word ", "x", "a\n", "fix ", "[skip ", "a-", "* "])
def test_a_long_summary_is_cut(piece):
    body = commit_body(piece * 50_000)

    assert len(body) < 2200
    assert body.endswith("…")
