"""The kinds of flag, and the words that every view uses for them.

`./dev docs` copies each kind's docstring to docs/review.md.
"""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from agentkit.core.judge.wording import CHANGED_TESTS

MOST_EVIDENCE = 20


class FlagKind(StrEnum):
    TESTS_CHANGED = "tests-changed"
    """The checks pass only with the task's own edits to the tests."""
    STUB = "stub"
    """The task adds a `TODO`, a `FIXME` or a "not implemented" error, or reports a stub."""
    ASSUMED_ANSWER = "assumed-answer"
    """Nobody answered a question, so `run.on_question` took the worker's recommendation."""
    CI_CHANGED = "ci-changed"
    """The task changes a CI workflow."""
    NEW_DEPENDENCY = "new-dependency"
    """A manifest names a package that it did not name before. A new version does not count."""
    DELETED_FILES = "deleted-files"
    """The task deletes files. A moved file does not count."""
    LARGE_FILES = "large-files"
    """The task adds more than 100 KB to one file."""
    BINARY_FILES = "binary-files"
    """The task adds or changes a binary file."""
    MISSED_FILES = "missed-files"
    """The task has `files:`, and changes none of them."""
    OUTSIDE_SCOPE = "outside-scope"
    """The task has `files:`, and changes other files."""
    FLAKY_CHECK = "flaky-check"
    """A check both passed and failed with the task's work."""
    DENIED_TOOL = "denied-tool"
    """The guard or the agent's own rules denied a tool call."""
    UNCHANGED = "unchanged"
    """The worker reported that no change was needed, and made none."""
    UNCHECKED = "unchecked"
    """The task has no checks."""


_LABELS = {
    FlagKind.TESTS_CHANGED: CHANGED_TESTS,
    FlagKind.STUB: "left a TODO or a stub",
    FlagKind.ASSUMED_ANSWER: "took its own recommendation",
    FlagKind.CI_CHANGED: "changed CI workflows",
    FlagKind.NEW_DEPENDENCY: "added a dependency",
    FlagKind.DELETED_FILES: "deleted files",
    FlagKind.LARGE_FILES: "made a large addition",
    FlagKind.BINARY_FILES: "wrote binary files",
    FlagKind.MISSED_FILES: "changed none of the files that the task lists",
    FlagKind.OUTSIDE_SCOPE: "changed files that the task does not list",
    FlagKind.FLAKY_CHECK: "had a flaky check",
    FlagKind.DENIED_TOOL: "was denied a tool",
    FlagKind.UNCHANGED: "left the code unchanged",
    FlagKind.UNCHECKED: "went unchecked",
}

Evidence = dict[FlagKind, tuple[str, ...]]
"""What was found for each kind of flag. A kind with no evidence is not flagged."""


class Flag(Struct, frozen=True):
    kind: FlagKind
    label: str
    """The kind in words. It completes "the task …"."""
    evidence: tuple[str, ...]


def flags_from(evidence: Evidence) -> tuple[Flag, ...]:
    """Return a flag for each kind that has evidence, the most serious first."""
    kinds = [kind for kind in _LABELS if evidence.get(kind)]
    return tuple(Flag(kind, _LABELS[kind], evidence[kind]) for kind in kinds)


def cut_short(evidence: Sequence[str]) -> tuple[str, ...]:
    """Return at most `MOST_EVIDENCE` items. The last one counts any that are left out."""
    if len(evidence) <= MOST_EVIDENCE:
        return tuple(evidence)
    kept = MOST_EVIDENCE - 1
    return (*evidence[:kept], f"and {len(evidence) - kept:,} more")
