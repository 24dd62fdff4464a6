"""`show`: everything about one task: its status, attempts, messages and answers."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from agentkit.commands.committed_task import CommittedTask, find_local_or_committed
from agentkit.core.errors import AgentkitError
from agentkit.core.flags.flag import FlagKind
from agentkit.core.states import AWAITS_IMPLEMENTATION, FailureClass
from agentkit.engine.project import run_control
from agentkit.engine.project.dropped_commits import gone_from_target, reverted_commit
from agentkit.engine.project.lookup import FoundTask, TaskNames
from agentkit.engine.project.project import Project
from agentkit.engine.run.task_status import TaskStatus, task_status
from agentkit.ledger.records import Answer, CheckResult, Dispatch, Entry, Run


class OldJudgeDetail(Struct, frozen=True, kw_only=True):
    """How a check failed on an attempt's code, with the tests as the target has them."""

    message: str
    output: str
    reviewer: str | None
    """The provider of the reviewer that approved the attempt's edits, if one did."""
    reason: str | None
    """Why the reviewer approved them."""


class DispatchDetail(Struct, frozen=True, kw_only=True):
    id: str
    attempt: int
    provider: str
    account: str | None
    model: str | None
    model_source: str
    effort: str | None
    session: str | None
    slot: str | None
    turns: int
    tokens: int
    basis: str
    cost: float | None
    base: str | None
    snapshot: str | None
    checks: tuple[CheckResult, ...]
    old_judge: OldJudgeDetail | None
    stale: bool
    failure: FailureClass | None
    message: str | None
    output: str | None
    folder: str
    """The dispatch's private folder, with the briefs and the raw, unmasked logs.

    It is empty for an attempt that is known only from its envelopes.
    """


class MessageDetail(Struct, frozen=True):
    number: int
    text: str
    state: Literal["queued", "delivered"]
    sent: float
    delivered: float | None


class TaskDetail(TaskStatus, frozen=True, kw_only=True):
    run: str
    plan: str | None
    target: str | None
    text: str
    changes: tuple[str, ...]
    messages: list[MessageDetail]
    answers: tuple[Answer, ...]
    dispatches: list[DispatchDetail]


def show(project: Project, name: str) -> TaskDetail:
    """Return a task's details. Those of a task that landed elsewhere are read from git."""
    found = find_local_or_committed(project, name)
    if isinstance(found, CommittedTask):
        return _committed_detail(project, found)
    return local_detail(project, found)


def local_detail(project: Project, found: FoundTask) -> TaskDetail:
    """Return the details of a task in the ledger."""
    run, entry, _ = found
    gone = gone_from_target(project.repo, run, [entry]).get(entry.task.id)
    status = task_status(
        project, run, entry, run_control.is_live(project, run), gone, TaskNames(project)
    )
    dispatches = [
        _dispatch_detail(entry, dispatch, str(project.dispatch_folder(dispatch.id)))
        for dispatch in map(project.ledger.dispatch, entry.dispatches)
        if not dispatch.lineup  # its entrants stand for it
    ]
    return _detail(status, run, entry, _messages(project, entry), dispatches)


def _committed_detail(project: Project, found: CommittedTask) -> TaskDetail:
    from agentkit.commands.committed_records import rebuild_records, with_race  # slow to import

    run, entry, dispatch, race = rebuild_records(project, found)
    gone = reverted_commit(found.claim.commit.id) if found.is_reverted else None
    status = task_status(project, run, entry, False, gone, TaskNames(project))
    flags = status.flags
    if found.record.result is None:  # nothing says whether there were checks
        flags = tuple(flag for flag in flags if flag.kind is not FlagKind.UNCHECKED)
    status = replace(status, flags=flags, hint=None)  # a hint would name a run that is not here
    if race:
        status = with_race(status, race)
    return _detail(status, run, entry, [], [_dispatch_detail(entry, dispatch, folder="")])


def _detail(
    status: TaskStatus,
    run: Run,
    entry: Entry,
    messages: list[MessageDetail],
    dispatches: list[DispatchDetail],
) -> TaskDetail:
    return TaskDetail(
        **asdict(status),
        run=run.id,
        plan=run.plan,
        target=run.target or None,
        text=entry.task.text,
        changes=entry.paths,
        messages=messages,
        answers=entry.answers,
        dispatches=dispatches,
    )


def _messages(project: Project, entry: Entry) -> list[MessageDetail]:
    return [
        MessageDetail(
            number=message.number,
            text=message.text,
            state="delivered" if message.delivered else "queued",
            sent=message.sent,
            delivered=message.delivered,
        )
        for message in project.inbox(entry).messages()
    ]


def _dispatch_detail(entry: Entry, dispatch: Dispatch, folder: str) -> DispatchDetail:
    failure = dispatch.failure
    if entry.reason == AWAITS_IMPLEMENTATION:
        failure = failure or dispatch.red
    return DispatchDetail(
        id=dispatch.id,
        attempt=dispatch.attempt,
        provider=dispatch.provider,
        account=dispatch.account,
        model=dispatch.model,
        model_source=dispatch.model_source,
        effort=dispatch.effort,
        session=dispatch.session,
        slot=dispatch.slot,
        turns=dispatch.turn,
        tokens=dispatch.tokens,
        basis="measured" if dispatch.measured else "estimated",
        cost=dispatch.cost,
        base=dispatch.base,
        snapshot=dispatch.snapshot,
        checks=dispatch.checks,
        old_judge=_old_judge_detail(dispatch),
        stale=dispatch.stale,
        failure=failure.kind if failure else None,
        message=failure.message if failure else None,
        output=failure.output if failure else None,
        folder=folder,
    )


def _old_judge_detail(dispatch: Dispatch) -> OldJudgeDetail | None:
    found = dispatch.current_old_judge
    if found is None:
        return None
    return OldJudgeDetail(
        message=found.failure.message,
        output=found.failure.output,
        reviewer=found.review.provider if found.review else None,
        reason=found.review.summary if found.review else None,
    )


def started_dispatch(found: FoundTask) -> Dispatch:
    """Return the dispatch that was found. Raises if no worker has had the task."""
    if found.dispatch is None:
        task = found.entry.task.id
        message = f"{task} is {found.entry.state}; no worker has had it"
        raise AgentkitError("not-started", message, f"`agentkit show {task}` says why")
    return found.dispatch
