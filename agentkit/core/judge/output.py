"""Recognise the two failures of the old judge that say nothing against a task."""

import re

from agentkit.core.lazy_regex import lazy_regex

_NO_TESTS = lazy_regex(
    r"""
      ^=*\ ?(?:no\ tests\ ran|\d+\ deselected)(?:,\ \d+\ warnings?)?\ in\ \d  # pytest
    | ^NO\ TESTS\ RAN                                                      # unittest
    | ^(?:Error:\ )?No\ (?:tests|test\ files)\ found                       # Jest, Vitest, Mocha
    | ^Error:\ no\ test\ specified                                         # `npm init`
    """,
    re.VERBOSE | re.MULTILINE,
)
_NO_SUCH_UNITTEST = lazy_regex(
    r"_FailedTest.*\n-+\nAttributeError: .* has no attribute .*\n+-+\nRan 1 test "
)
_COVERAGE_MISSED = lazy_regex(
    r"(?im)^.*coverage.*(?:not reached|not met|does not meet|less than|below|too low).*$"
)
_TEST_FAILED = lazy_regex(
    r"""
      \b[1-9]\d*\ (?:failed|failing|errors?)\b | \bfail(?:ed)?:?\ +[1-9]
    | ^\W*(?:FAIL|FAILED|not\ ok)\b | \bAssertionError\b | ^Traceback\b | \bpanicked\b
    """,
    re.VERBOSE | re.MULTILINE,
)
_TESTS_PASSED = lazy_regex(r"(?m)\b[1-9]\d* (?:passed|passing)\b|\bfail +0\b|^OK\b")
_SURELY_WHOLE = 7000


def may_be_cut(output: str) -> bool:
    """Whether a check's stored output may have lost its start, and a failed test with it."""
    return len(output) >= _SURELY_WHOLE


def found_no_tests(output: str) -> bool:
    """Whether a runner failed only because it found none of the tests that it was to run."""
    if _NO_SUCH_UNITTEST.search(output):
        return True
    return bool(_NO_TESTS.search(output)) and not _TEST_FAILED.search(output)


def missed_only_coverage(output: str) -> bool:
    """Whether a runner failed only because the tests cover too little."""
    rest, missed = _COVERAGE_MISSED.subn("", output)
    if not missed or _TEST_FAILED.search(rest):
        return False
    return not may_be_cut(output) or bool(_TESTS_PASSED.search(rest))
