"""Rebuild a landed task's records from its envelopes and its commit. They are never stored."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec.structs import replace

from agentkit.commands import verify
from agentkit.commands.committed_task import CommittedTask
from agentkit.core.flags.flag import Evidence
from agentkit.core.judge.edits import JudgeEdit, TestsChanged
from agentkit.core.plan.task import Task
from agentkit.core.request import RunRequest
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.scan import SecretScan
from agentkit.core.settings import Settings
from agentkit.core.states import TaskState
from agentkit.core.units import listed
from agentkit.engine.dispatch import race_record
from agentkit.engine.dispatch.change_evidence import EvidenceScan
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.project import Project
from agentkit.engine.run.race.status import RaceStatus
from agentkit.engine.run.task_status import TaskStatus
from agentkit.envelopes.committed import CommittedResult, EnvelopePair
from agentkit.envelopes.model import Extension, Race, Usage
from agentkit.git import commit_log, diffs
from agentkit.git.repository import Repository
from agentkit.ledger.records import CheckResult, Dispatch, Entry, Run

T = TypeVar("T")
_NO_RESULT = CommittedResult(schema="", dispatch_id="")


class CommittedRecords(NamedTuple):
    """What git says of a task, masked. A value that it does not know is None, empty or 0."""

    run: Run
    entry: Entry
    dispatch: Dispatch
    race: Race | None
    """The race that the task's work won."""


def rebuild_records(project: Project, found: CommittedTask) -> CommittedRecords:
    repo, masker = project.repo, worker_masker(project, project.settings)
    record = found.record._replace(
        handoff=_masked(found.record.handoff, masker), result=_masked(found.record.result, masker)
    )
    dispatch = _dispatch(record, " ".join(masker.mask(found.landing.result.task).split()))
    run = Run(
        id=dispatch.run,
        started=0,
        request=RunRequest(checks=tuple(check.command for check in dispatch.checks)),
        settings=Settings(),
        brief="",
        checkout="",
        plan=_masked(found.landing.plan, masker),
        slug="",
        target="",
        base="",
        provider=None,
    )
    task, extension = _task(record, dispatch.task), record.extension
    undeclared = (record.result or _NO_RESULT).undeclared or ()
    entry = Entry(
        run=run.id,
        task=task,
        target="",
        scope="",
        inbox="",
        state=TaskState.LANDED,
        dispatches=(dispatch.id,),
        attempts=dispatch.attempt,
        message=masker.mask("; ".join(_remarks(repo, found))) or None,
        commit=_own_commit(repo, found),
        summary=dispatch.summary,
        paths=tuple(sorted(record.paths)),
        undeclared=undeclared,
        missed_files=bool(task.files and record.paths) and record.paths <= set(undeclared),
        tests_changed=_tests_changed(extension),
        ci_changed=extension.ci_changed.paths if extension.ci_changed else (),
        evidence=_evidence(repo, found, masker),
        unchanged=extension.unchanged,
        tokens=dispatch.tokens,
        estimated=not dispatch.measured,
    )
    return CommittedRecords(run, entry, dispatch, extension.race or None)


def with_race(status: TaskStatus, race: Race) -> TaskStatus:
    """Add what the result envelope says of the race that the task's work won."""
    winner = RaceStatus(winner=race.winner, chosen_by=cast(Any, race.chosen_by), reason=race.reason)
    entrants = [race_record.from_envelope(entrant, status.state) for entrant in race.entrants]
    return replace(status, race=winner, entrants=entrants)


def _masked(value: T, masker: Masker) -> T:
    return msgspec.convert(masker.mask_json(msgspec.to_builtins(value)), type(value))


def _if_a(kind: type[T], value: object) -> T | None:
    return value if isinstance(value, kind) else None


def _task(record: EnvelopePair, task_id: str) -> Task:
    if record.handoff is None or record.handoff.task is None:
        return Task(id=task_id, text="")
    asked = record.handoff.task
    files = tuple(map(str, _if_a(list, asked.files) or ()))
    return Task(id=task_id, text=asked.text or "", files=files)


def _dispatch(record: EnvelopePair, task_id: str) -> Dispatch:
    result = record.result or _NO_RESULT
    usage = result.usage or Usage()
    run_id = _if_a(str, record.handoff and record.handoff.dispatch_run_id)
    checks = [
        CheckResult(command=check.id, exit_code=check.exit_code, seconds=0)
        for check in result.evidence or ()
        if check.exit_code is not None
    ]
    return Dispatch(
        id=record.dispatch,
        run=run_id or "",
        task=task_id,
        attempt=_if_a(int, result.token) or 1,
        provider=record.extension.provider or "",
        model=record.extension.model,
        model_source="",
        effort=None,
        started=0,
        base=_if_a(str, result.base),
        snapshot=_if_a(str, result.commit),
        session=_if_a(str, result.worker_run),
        tokens=usage.tokens or 0,
        measured=usage.basis == "measured",
        summary=result.summary,
        checks=tuple(checks),
    )


def _tests_changed(extension: Extension) -> TestsChanged | None:
    changed = extension.tests_changed
    if not changed:
        return None
    # An envelope may have values that this version does not know. They are only shown.
    return TestsChanged(
        edits=tuple(JudgeEdit(edit.path, cast(Any, edit.change)) for edit in changed.edits),
        check=changed.check or "a check",
        accepted_by=cast(Any, changed.accepted_by),
    )


def _own_commit(repo: Repository, found: CommittedTask) -> str | None:
    """Return the task's commit. A shallow clone's oldest commit only seems to add every file."""
    commit = found.landing.commit
    is_cut_off = commit.id in commit_log.shallow_commits(repo)
    if is_cut_off and found.record.dispatch not in commit.dispatches:
        return None
    return commit.id


def _remarks(repo: Repository, found: CommittedTask) -> Iterator[str]:
    """Yield what is unusual about the landing, such as a squash or a damaged envelope."""
    (verdict,) = verify.rate(repo, [found.claim])
    if verdict.note:
        yield verdict.note
    if found.parent and found.squashed_with:
        tasks = [other.task or other.dispatch for other in found.squashed_with]
        yield f"its commit also has the work of {listed(tasks)}"
    if verdict.rating is verify.Rating.ALTERED:
        yield f"its commit or envelopes were altered: {verdict.differences[0]}"
    if found.other_landings:
        yield f"the task also landed as {listed(found.other_landings)}"


def _evidence(repo: Repository, found: CommittedTask, masker: Masker) -> Evidence:
    """Return the evidence for the flags that the task's part of the commit decides."""
    if found.parent is None:
        return {}
    old, new, unrelated = found.parent, found.claim.commit.id, found.unrelated_paths()
    changes = [change for change in diffs.changes(repo, old, new) if change.path not in unrelated]
    flags = EvidenceScan(repo, old, new, changes)
    secrets = SecretScan(masker, (), diffs.content_reader(repo.objects, changes))
    for hunk in diffs.hunks(repo, old, new):
        if hunk.path not in unrelated:
            flags.add(hunk)
            secrets.add(hunk)
    return flags.finish(masker, has_secret=bool(secrets.found() or secrets.markers()))
