"""Find the names of the failing tests in a test runner's output.

To support another runner, add a `_Format` to `_FORMATS`. A pattern must not match a test that
passed, was skipped or was expected to fail: it is better to name no test than the wrong one.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agentkit.core.escapes import strip_controls
from agentkit.core.judge.output import may_be_cut
from agentkit.core.lazy_regex import lazy_regex

_LONGEST_NAME = 120
_LONGEST_LINE = 500
"""Lines are cut to this length, and no pattern spans many lines, so the time is linear."""


def _pattern(text: str) -> re.Pattern[str]:
    return lazy_regex(text, re.MULTILINE)


def _matched_name(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group)


def _unittest_name(match: re.Match[str]) -> str:
    """Python 3.10 prints `test (module.Class)`, and later versions `test (module.Class.test)`."""
    test, owner = match.groups()
    if "._FailedTest" in owner:  # a module that could not be imported
        return test
    return owner if owner.endswith(f".{test}") else f"{owner}.{test}"


def _mocha_name(match: re.Match[str]) -> str:
    return " > ".join(line.strip() for line in match[1].split("\n"))


def _tap_name(match: re.Match[str]) -> str:
    return match[1].replace("\\#", "#")


class _Format(NamedTuple):
    """How one runner reports its failing tests."""

    test: re.Pattern[str]
    """Matches one failing test."""
    name: Callable[[re.Match[str]], str] = _matched_name
    headings: re.Pattern[str] | None = None
    """Splits the output into sections. Tests count only after a heading whose group 1 matched."""
    signature: re.Pattern[str] | None = None
    """Must be in the output too, where `test` alone could match another program's text."""

    def names_in(self, text: str) -> list[str]:
        """Return each failing test's name once, in the order of the output."""
        if self.signature and not self.signature.search(text):
            return []
        matches = (match for part in self._sections(text) for match in self.test.finditer(part))
        return list(dict.fromkeys(map(self.name, matches)))

    def _sections(self, text: str) -> Iterator[str]:
        if self.headings is None:
            yield text
            return
        _, *parts = self.headings.split(text)
        for failure_heading, section in zip(parts[::2], parts[1::2], strict=True):
            if failure_heading:
                yield section


_PYTEST = _Format(
    _pattern(
        r"^(?:FAILED|ERROR|SUBFAILED[(\[].*?[)\]]) "
        r"(?:(\S[^:\n]*\.\w+::[^\s\[]+(?:\[.*?\])?)(?:@\S+)?|(\S+\.py))(?: - |$)"
    )
)
_PYTEST_TRACEBACKS = _Format(
    _pattern(r"^_+ (?!_ )(?:ERROR collecting |ERROR at \w+ of )?(.+?) _+$"),
    headings=_pattern(r"^=+ (?:(FAILURES|ERRORS)|.+) =+$"),
)
_UNITTEST = _Format(
    _pattern(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\w.]+) \(([\w.]+)\)"), _unittest_name
)
_NODE_SPEC = _Format(_pattern(r"^✖ (.+?) \([\d.]+ms\)$"))
_JEST = _Format(
    _pattern(
        r"^ ?FAIL .*?(?<= )(\S+)(?: \([^(\n]*\))?\n  ● Test suite failed to run$"
        r"|^  ● (?!Console$|Test suite failed to run$)(\S.*)"
    ),
    signature=_pattern(r"^Test Suites: +\d+ failed"),
)
_VITEST = _Format(_pattern(r"^ ?FAIL  ++(?:(.+ > .+)|.+ \[ (\S+) \])$"))
_MOCHA = _Format(
    _pattern(r"^  \d+\) ((?:.++\n {7} *+){0,9}?.+):$"),
    _mocha_name,
    signature=_pattern(r"^ +(?:\d+ failing$|at )"),
)
_GO = _Format(_pattern(r"^(?: *--- FAIL:|=== FAIL: \S+) (\S+) \("))
_NEXTEST = _Format(
    _pattern(
        r"^ *(?:TRY \d+ )?(?:FAIL|LEAK-FAIL|SIG[A-Z]+|ABORT|TIMEOUT|TMT) \[ *[\d.]+s\] "
        r"(?:\([^)\n]*\) )?(.+)"
    )
)
_CARGO = _Format(
    _pattern(r"^    (\S.*)"),
    headings=_pattern(r"^(?:(failures):$|---- |test result: )"),
    signature=_pattern(r"^test result: FAILED"),
)
_RSPEC = _Format(_pattern(r"^rspec (\S+ # .+)"))
_MINITEST = _Format(
    _pattern(r"^ *(?:\d+\) )?(?:Failure|Error):\n([^\s#][^#\n]*#.+?)(?: \[[^\[\n]+\])?:$")
)
_PHPUNIT = _Format(
    _pattern(r"^\d+\) ([\w\\]+::\w+(?: with data set (?:#\d+|\"[^\"\n]*\"))?)"),
    headings=_pattern(r"^(?:There (?:was|were) \d+ (?:(failure|error)s?|.+)|\d+ tests? .+):$"),
)
_MAVEN = _Format(
    _pattern(r"^\[ERROR\] +([\w$>]+(?:\.[\w$]+)+)"),
    headings=_pattern(r"^\[\w+\] (?:(Failures|Errors):$|Flakes:$|Tests run: )"),
)
_GRADLE = _Format(_pattern(r"^(?=\w.* > )(.+) FAILED$"))
_DOTNET = _Format(
    _pattern(r"^ +Failed (\S.*?) \[[<\d][\d ms]*s\]$|^failed (\S.*?) \(\d[\d ms]*s\)$")
)
_CTEST = _Format(
    _pattern(r"^[ \t]+\d+ - (.+?) \([A-Z][^()\n]*\)"),
    headings=_pattern(r"^The following tests (?:(FAILED)|did not run):$"),
)
_TAP = _Format(
    _pattern(
        r"^ *not ok \d+ (?:- )?+(?!.*(?<!\\)# *(?i:todo|skip)\b)(.+?)(?: # time=\S+| in \d+ms)?$"
        r"(?!(?:\n .*){1,5}failureType: 'subtestsFailed')"  # Node's line for a whole suite
    ),
    _tap_name,
)
_PROVE = _Format(_pattern(r"^ *# +Failed test '(.+)'$"))
_SCRIPTS = _Format(_pattern(r"^FAIL(?:ED)?: (\S+\.(?:sh|test|py))$"))

_FORMATS = (
    _PYTEST,
    _UNITTEST,
    _NODE_SPEC,
    _JEST,
    _VITEST,
    _GO,
    _NEXTEST,
    _CARGO,
    _RSPEC,
    _MINITEST,
    _PHPUNIT,
    _MAVEN,
    _GRADLE,
    _DOTNET,
    _CTEST,
    _MOCHA,
    _TAP,
    _PROVE,
    _SCRIPTS,
)

_SUMMARY = re.compile(
    r"""
      ^=+\ short\ test\ summary\ info\ =+$  # pytest
    | ^✖\ failing\ tests:$                  # Node
    | ^Summary\ of\ all\ failing\ tests$    # Jest
    | ^\ *\d+\ failing$                     # Mocha
    | ^\ *Summary\ \[\ *[\d.]+s\]           # nextest
    | ^Failed\ examples:$                   # RSpec
    | ^\[INFO\]\ Results:$                  # Maven
    | ^The\ following\ tests\ FAILED:$      # CTest
    """,
    re.VERBOSE | re.MULTILINE,
)
"""Starts a runner's final list of failures. Earlier text may be a test's own output, or a retry."""
_PACKAGE_PREFIX = re.compile(r"^[@\w][@\w./-]*[: ]test[\w:-]*: ?")
"""What Turborepo and `pnpm -r` put before each line."""


def describe(output: str) -> str | None:
    """Return the first failing test and how many more there are, or None if no test is named.

    The output must be masked already, since a name that is cut could show half of a secret.
    """
    names, is_complete = _read_names(output)
    if not names:
        return None
    first, more = _shortened(names[0]), len(names) - 1
    if not more:
        return first
    if is_complete:
        return f"{first} and {more:,} more"
    return f"{first} and at least {more:,} more"


def count(output: str) -> int:
    """Return how many failing tests the output names."""
    names, _ = _read_names(output)
    return len(names)


def _read_names(output: str) -> tuple[list[str], bool]:
    """Return the names of the failing tests, and whether those are surely all."""
    is_cut = may_be_cut(output)
    text = _normalised(output.partition("\n")[2] if is_cut else output)
    summaries = [match.start() for match in _SUMMARY.finditer(text)]
    in_summary = _failing_tests(text[summaries[-1] :]) if summaries else []
    # pytest's `-r` may leave failures out of the summary, or print no summary at all.
    names = in_summary or _PYTEST_TRACEBACKS.names_in(text)
    if not (names or summaries):  # last, since a test may itself print a line like `FAILED x`
        names = _failing_tests(text)
    return names, bool(in_summary) or not is_cut


def _normalised(output: str) -> str:
    lines = (line[:_LONGEST_LINE] for line in strip_controls(output).split("\n"))
    return "\n".join(_PACKAGE_PREFIX.sub("", line).rstrip() for line in lines)


def _failing_tests(text: str) -> list[str]:
    """Return the names that the first matching format finds."""
    for runner in _FORMATS:
        names = runner.names_in(text)
        if names:
            return _without_parents(names) if runner is _GO else names
    return []


def _without_parents(names: list[str]) -> list[str]:
    """Leave out `TestA` if `TestA/case` is listed, since Go reports both."""
    parents = {name.rpartition("/")[0] for name in names}
    return [name for name in names if name not in parents]


def _shortened(name: str) -> str:
    """Cut a long name in the middle, so that it keeps both its file and its test."""
    name = " ".join(name.split())
    if len(name) <= _LONGEST_NAME:
        return name
    half = _LONGEST_NAME // 2
    return f"{name[: half - 1]}…{name[-half:]}"
