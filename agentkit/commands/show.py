"""Looking at one task: its story, its log and its diff."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.escapes import plain
from agentkit.core.states import AWAITS_IMPLEMENTATION, FailureClass
from agentkit.engine.project import masked_diffs, steering
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.dropped import gone_from_target
from agentkit.engine.project.lookup import Found, Names, find_task
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import TaskStatus, task_status
from agentkit.hosts.turn import SHOWN, Turn
from agentkit.ledger.records import Answer, CheckResult, Dispatch, Entry, Step
from agentkit.procs.log import LogReader

_REFRESH = 0.2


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
    stale: bool
    failure: FailureClass | None
    message: str | None
    output: str | None
    folder: str
    """Its private folder, with the briefs and the raw, unmasked logs."""


class MessageDetail(Struct, frozen=True):
    number: int
    text: str
    state: Literal["queued", "delivered"]
    sent: float
    delivered: float | None


class TaskDetail(TaskStatus, frozen=True, kw_only=True):
    run: str
    plan: str | None
    text: str
    paused: bool
    changes: tuple[str, ...]
    messages: list[MessageDetail]
    answers: tuple[Answer, ...]
    dispatches: list[DispatchDetail]


def show(project: Project, name: str) -> TaskDetail:
    run, entry, _ = find_task(project, name)
    gone = gone_from_target(project.repo, run, [entry]).get(entry.task.id)
    standing = task_status(
        project, run, entry, steering.is_live(project, run), gone, Names(project)
    )
    return TaskDetail(
        **{field: getattr(standing, field) for field in standing.__struct_fields__},
        run=run.id,
        plan=run.plan,
        text=entry.task.text,
        paused=entry.orders.paused,
        changes=entry.paths,
        messages=[
            MessageDetail(
                m.number, m.text, "delivered" if m.delivered else "queued", m.sent, m.delivered
            )
            for m in project.inbox(entry).messages()
        ],
        answers=entry.answers,
        dispatches=[_detail(project, entry, d) for d in entry.dispatches],
    )


def _detail(project: Project, entry: Entry, dispatch_id: str) -> DispatchDetail:
    dispatch = project.ledger.dispatch(dispatch_id)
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
        stale=dispatch.stale,
        failure=failure.kind if failure else None,
        message=failure.message if failure else None,
        output=failure.output if failure else None,
        folder=str(project.dispatch_folder(dispatch.id)),
    )


def diff(project: Project, name: str, *, stat: bool = False) -> str:
    """What landed, envelopes and tick aside; or else the work as of its last snapshot."""
    found = find_task(project, name)
    dispatch = _started(found)
    if dispatch.snapshot is None and dispatch.earlier:  # a retry that has yet to save anything
        dispatch = project.ledger.dispatch(dispatch.earlier)
    if dispatch.commit and project.repo.commit(dispatch.commit):
        old, new = f"{dispatch.commit}^", dispatch.commit
    elif dispatch.base and dispatch.snapshot:
        old, new = dispatch.base, dispatch.snapshot
        if not project.repo.commit(new):
            message = f"git no longer has the commits of {found.entry.task.id}"
            raise AgentkitError("work-gone", message, "look for landed work with `git log`")
    else:
        return ""
    masker, without = worker_masker(project, found.run.settings), layout.bookkeeping(found.run.plan)
    return masked_diffs.patch(project.repo, old, new, masker, stat=stat, without=without)


def logs(project: Project, name: str, *, follow: bool = False) -> Iterator[str]:
    """The masked log of each turn of a dispatch. With `follow`, until the task comes to rest."""
    ledger = project.ledger
    found = find_task(project, name)
    if not follow:
        _started(found)
    is_one_dispatch = found.dispatch is not None and found.dispatch.id != found.entry.dispatch
    first = found.entry.dispatches.index(found.dispatch.id) if found.dispatch else 0
    masker = project.masker(found.run.settings)
    readers: dict[Path, LogReader] = {}
    while True:
        live = steering.is_live(project, ledger.run(found.run.id))
        entry = ledger.entry(found.run.id, found.entry.task.id)
        chosen = entry.dispatches[first : first + 1 if is_one_dispatch else None]
        for dispatch in map(ledger.dispatch, chosen):
            for number in range(1, dispatch.turn + 1):
                folder = Turn(project.dispatch_folder(dispatch.id), number).folder
                if folder not in readers and readers:
                    yield f"--- attempt {dispatch.attempt}, turn {number} ---\n"
                reader = readers.setdefault(folder, LogReader(folder, SHOWN))
                for line in reader.read(final=dispatch.step is not Step.WORK):
                    yield plain(masker.mask(line.decode(errors="replace")))
        if not (follow and live and entry.state.pending) or is_one_dispatch:
            return
        steering.lifeline(project, found.run.id).wait(_REFRESH)


def _started(found: Found) -> Dispatch:
    if found.dispatch is None:
        task = found.entry.task.id
        message = f"{task} is {found.entry.state}; no worker has had it"
        raise AgentkitError("not-started", message, f"`agentkit show {task}` says why")
    return found.dispatch
