"""Work out a task's flags from its records."""

from agentkit.core.flags.flag import Evidence, Flag, FlagKind, cut_short, flags_from
from agentkit.core.flags.stubs import admissions
from agentkit.core.judge.edits import TestsChanged
from agentkit.core.judge.wording import describe_acceptor
from agentkit.core.kinds import Mode
from agentkit.core.states import GIVEN_UP, TaskState
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run


def flags_of(ledger: Ledger, run: Run, entry: Entry) -> tuple[Flag, ...]:
    """Return a task's flags. Work that was undone has none, nor has a nested task."""
    if not entry.dispatches or entry.is_nested or entry.reason in GIVEN_UP:
        return ()
    assumed = [f"{a.question.question} -> {a.text}" for a in entry.answers if a.is_automatic]
    evidence: Evidence = {FlagKind.ASSUMED_ANSWER: cut_short(assumed)}
    if run.mode is not Mode.REVIEW:  # a reader is meant to be denied tools, and changes nothing
        evidence |= _evidence_of_work(ledger, run, entry)
    return flags_from(evidence)


def has_checks(run: Run, entry: Entry) -> bool:
    return bool(run.checks or entry.task.checks or entry.has_late_checks)


def _evidence_of_work(ledger: Ledger, run: Run, entry: Entry) -> Evidence:
    admitted = [f'the worker says: "{said}"' for said in admissions(entry.summary or "")]
    evidence = entry.evidence | {
        FlagKind.STUB: entry.evidence.get(FlagKind.STUB) or cut_short(admitted),
        FlagKind.TESTS_CHANGED: _test_edits(entry.tests_changed),
        FlagKind.CI_CHANGED: cut_short(entry.ci_changed),
        FlagKind.OUTSIDE_SCOPE: cut_short(entry.undeclared),
        FlagKind.FLAKY_CHECK: _flaky_checks(ledger, run, entry),
        FlagKind.DENIED_TOOL: cut_short(entry.denied_tools),
    }
    if entry.missed_files:
        evidence[FlagKind.MISSED_FILES] = cut_short(entry.task.files)
    if entry.unchanged and entry.failure is None:
        evidence[FlagKind.UNCHANGED] = ("the worker reported that no change was needed",)
    has_passed = entry.state.succeeded or entry.state is TaskState.HELD
    if has_passed and not has_checks(run, entry):
        evidence[FlagKind.UNCHECKED] = ("no check is set",)
    return evidence


def _test_edits(changed: TestsChanged | None) -> tuple[str, ...]:
    if changed is None:
        return ()
    edits = cut_short([str(edit) for edit in changed.edits])
    return (*edits, describe_acceptor(changed.accepted_by))


def _flaky_checks(ledger: Ledger, run: Run, entry: Entry) -> tuple[str, ...]:
    if not run.flaky and not entry.failures:  # the usual case, in which no dispatch need be read
        return ()
    dispatches = filter(None, map(ledger.dispatch_if_known, entry.dispatches))
    return tuple(dict.fromkeys(check for dispatch in dispatches for check in dispatch.flaky))
