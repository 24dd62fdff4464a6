"""Have a read-only agent choose among a race's finalists, without knowing who wrote what."""

import random
import re
import string
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.states import TaskState
from agentkit.core.units import counted
from agentkit.engine.dispatch.outcomes import Parked
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.project import masked_diffs
from agentkit.engine.project.accounts import Account
from agentkit.engine.run import brief
from agentkit.engine.run.task_settings import account_of, reviewer_account, reviewer_task
from agentkit.engine.steps import children
from agentkit.ledger.records import Dispatch, Entry, Origin

_LONGEST_DIFFS = 300_000
"""The most characters of all diffs together."""
_LONGEST_REASON = 1000


class Finalist(NamedTuple):
    number: int
    dispatch: Dispatch
    failed_tests: int | None


class Verdict(NamedTuple):
    number: int
    reason: str


def ask(job: Job, drive: children.Drive, finalists: Sequence[Finalist]) -> Verdict | None:
    """Return the judge's choice, or None if no judge is to be had or it gives no answer."""
    records = job.records
    by_letter = _shuffled(records, finalists)
    prompt = _prompt(records, by_letter)
    entry = _existing_judge(records, prompt) or _new_judge(records, prompt, tuple(by_letter))
    if entry is None:
        return None
    judge = children.job_for(records.context, entry)
    records.set_current_action(f"{judge.dispatch.provider} is judging the entrants")
    children.run_reviewer(job, judge, drive)
    if judge.entry.state is TaskState.INTERRUPTED and judge.entry.reason:  # the machine's fault
        raise Parked(TaskState.INTERRUPTED, judge.entry.reason, judge.entry.message)
    winner = by_letter.get(judge.dispatch.winner or "")
    if judge.entry.state is not TaskState.DONE or winner is None:
        why = judge.entry.message or judge.entry.state
        records.warn(f"the race's judge, {judge.dispatch.provider}, made no choice: {why}")
        return None
    return Verdict(winner.number, _with_numbers(judge.dispatch.summary or "", by_letter))


def _shuffled(records: Records, finalists: Sequence[Finalist]) -> dict[str, Finalist]:
    """The race's random id decides the order, so that it is the same after a crash."""
    order = random.Random(records.dispatch.id).sample(finalists, len(finalists))
    return dict(zip(string.ascii_uppercase, order, strict=False))


def _existing_judge(records: Records, prompt: str) -> Entry | None:
    """Return the judge that has this question already. After a crash, it may have answered."""
    for entry in reversed(records.ledger.nested(records.stored_entry())):
        is_ours = entry.origin and entry.origin.dispatch == records.dispatch.id
        is_usable = entry.state.pending or entry.state is TaskState.DONE
        if is_ours and is_usable and entry.task.text == prompt:
            return entry
    return None


def _new_judge(records: Records, prompt: str, letters: tuple[str, ...]) -> Entry | None:
    race = records.dispatch
    assert race.base is not None
    for account, worker in _candidates(records):
        if records.context.availability.obstacle(account) is None:
            task = reviewer_task(records.run, children.next_id(records, "r"), prompt, worker)
            origin = Origin(dispatch=race.id, reviews=race.base, choices=letters)
            return children.create(records, task, origin, account, base=race.base)
    return None


def _candidates(records: Records) -> list[tuple[Account, Dispatch | None]]:
    """Return the reviewer of `[review]`, or else the entrants that can work read-only."""
    reviewer = reviewer_account(records.run)
    if reviewer:
        return [(reviewer, None)]
    entrants = records.ledger.latest_entrants(records.entry)
    entrants.sort(key=lambda entrant: entrant.state is not TaskState.HELD)
    dispatches = filter(None, map(records.ledger.last_dispatch, entrants))
    found = [(account_of(records.run, dispatch), dispatch) for dispatch in dispatches]
    return [(account, worker) for account, worker in found if account.provider.abilities.read_only]


def _prompt(records: Records, by_letter: Mapping[str, Finalist]) -> str:
    """The workers' summaries are left out. They prove nothing, and may name their provider."""
    changes = []
    for letter, finalist in by_letter.items():
        diff = _diff(records, finalist.dispatch, _LONGEST_DIFFS // len(by_letter))
        changes += [f"Change {letter}{_test_result(finalist)}:", brief.fenced(diff.rstrip("\n"))]
    task = records.task
    return brief.built_in_text("race-judge").format(
        id=task.id,
        letters=" or ".join(f'`"{letter}"`' for letter in by_letter),
        task=brief.fenced("\n\n".join((*task.lineage, task.text))),
        changes="\n\n".join(changes),
    )


def _test_result(finalist: Finalist) -> str:
    if finalist.failed_tests is None:
        return ""
    if not finalist.failed_tests:
        return ", which passes the new tests of all changes"
    return f", which fails {counted(finalist.failed_tests, 'test')} that other changes add"


def _diff(records: Records, dispatch: Dispatch, longest: int) -> str:
    """Return the change. If it is too long, return its start and a list of its files."""
    base, snapshot = dispatch.base, dispatch.snapshot
    assert base is not None
    assert snapshot is not None
    masker, without = records.context.masker, layout.bookkeeping_paths(records.run.plan)
    whole = masked_diffs.patch(records.repo, base, snapshot, masker, stat=False, without=without)
    if len(whole) <= longest:
        return whole or "None. The agent reports that the task only verifies, or is already done."
    files = masked_diffs.patch(records.repo, base, snapshot, masker, stat=True, without=without)
    files = files[-longest // 4 :]
    return f"{files}\nThe diff is too long to include. It starts:\n{whole[: longest - len(files)]}"


def _with_numbers(reason: str, by_letter: Mapping[str, Finalist]) -> str:
    """Put the entrants' numbers in place of the judge's letters, or explain those that remain."""
    letters = "".join(by_letter)
    reason = " ".join(reason.split())
    reason = re.sub(
        rf"\b[Cc]hange ([{letters}])\b", lambda m: f"entrant {by_letter[m[1]].number}", reason
    )
    if len(reason) > _LONGEST_REASON:
        reason = reason[:_LONGEST_REASON].rpartition(" ")[0] + " …"
    if re.search(rf"\b[{letters}]\b", reason):
        key = ", ".join(f"{letter} is entrant {each.number}" for letter, each in by_letter.items())
        reason += f" ({key})"
    return reason
