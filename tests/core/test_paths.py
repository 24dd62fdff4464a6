"""Path patterns: what they match, and when they overlap."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.core.paths import Claims, PathSet, gitignore_matcher, overlap

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)
NAMES = ["a", "ab", "a.md", "[ab]"]
GLOBS = ["*", "**", "a*", "*.md", "?b", "{a,ab}", "[!b]"]
patterns = st.lists(st.sampled_from(NAMES + GLOBS), min_size=1, max_size=3).map("/".join)
PATHS = [f"{a}/{b}/{c}" for a in NAMES for b in NAMES for c in NAMES]


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("src", "src/a/b.py", "src2/b.py"),
        ("./src/", "src/b.py", "lib/src/b.py"),
        ("*.md", "README.md", "docs/a.md"),
        ("src/*", "src/a/b.py", "src"),
        ("src/**/*.py", "src/b.py", "src/a/b.md"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/id/page.tsx"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/[id]/page.css"),
        ("src/*.{ts,tsx}", "src/a.tsx", "src/a.js"),
    ],
)
def test_what_a_pattern_covers(pattern, inside, outside):
    assert inside in PathSet([pattern])
    assert outside not in PathSet([pattern])


def test_a_dot_covers_everything_and_no_pattern_covers_nothing():
    assert "a/b" in PathSet(["."])
    assert "a/b" not in PathSet([])


def test_a_pattern_with_countless_choices_is_widened_not_expanded():
    assert "src/" + "a" * 40 in PathSet(["src/" + "{a,b}" * 40])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("src/", "src/a.py", True),
        ("docs/*.md", "docs/api*", True),
        ("**/*.py", "src/", True),
        ("README.md", "readme.md", True),
        ("docs/*.md", "docs/*.png", False),
        ("src/a/*", "src/b/*", False),
        ("src/**", "docs/**", False),
        ("src/a", "src/ab", False),
    ],
)
def test_overlap(a, b, expected):
    assert overlap([a], [b]) is overlap([b], [a]) is expected


@quick
@given(patterns, patterns)
def test_patterns_that_share_a_path_always_overlap(a, b):
    one, other = PathSet([a]), PathSet([b])
    if any(path in one and path in other for path in PATHS):
        assert overlap([a], [b])


@quick
@given(st.lists(patterns, min_size=1, max_size=4), patterns)
def test_the_index_finds_a_rival_exactly_when_there_is_one(held, wanted):
    claims = Claims()
    for number, pattern in enumerate(held):
        claims.add(str(number), [pattern])
    claims.remove("0")

    assert (claims.find_conflict([wanted]) is not None) == overlap(held[1:], [wanted])


def test_ignore_style_reads_patterns_as_git_does():
    ignored = gitignore_matcher(["migrations/", "*.lock", "!keep.lock", "/top"])

    assert all(map(ignored, ["db/migrations/1.sql", "a/b.lock", "top"]))
    assert not any(map(ignored, ["keep.lock", "a/top"]))
    assert not gitignore_matcher([])("anything")


def test_a_bad_ignore_pattern_is_named():
    with pytest.raises(UsageError, match="'!'"):
        gitignore_matcher(["fine", "!"])


def test_a_later_star_outranks_an_earlier_exception():
    assert gitignore_matcher(["!*.lock", "*", "vendor/"])("vendor/ours/a.lock")
