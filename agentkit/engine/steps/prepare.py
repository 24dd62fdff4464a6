"""The first step: a slot with the right files in it, and the words for the next turn."""

from agentkit.core import layout
from agentkit.core.kinds import Mode
from agentkit.core.states import FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import (
    commit_message,
    envelope_files,
    held_tests,
    ignored_work,
    snapshots,
)
from agentkit.engine.dispatch.envelope_files import give_handoff
from agentkit.engine.dispatch.held_parents import on_held_parents
from agentkit.engine.dispatch.outcomes import Failed, failed
from agentkit.engine.job import Job
from agentkit.engine.modes import direct
from agentkit.engine.run import background, brief
from agentkit.git import stash, trees
from agentkit.git.checkout import checkout_files
from agentkit.hosts.slots.place import Checkout, Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.ledger import inbox
from agentkit.ledger.records import Entry, Step

_AGAIN = "You may have been told some of the following before."
_GO_ON = "Your last turn was cut short. Your work is still in the worktree: go on with the task."
_APPLIED = "The earlier diff is applied to your files. A new one must hold only further changes."
_ANSWER_AGAIN = "End this turn with your answer, in the form that the brief gave."


def prepare(job: Job) -> None:
    if overrun := job.records.budget_overrun():
        raise Failed(overrun)
    place: Place
    if isinstance(job.workspace.place, Checkout):
        place = job.workspace.place
        direct.prepare(job)
    else:
        place = filled_slot(job)
    if job.dispatch.turn == 0:
        envelope_files.write_handoff(job.records, place)
    give_handoff(job.records, place)
    if job.records.background.copied:
        with job.repo.steady():
            background.copy_in(job.repo.checkout, place.path, job.records.background)
    _write_prompt(job, place)


def filled_slot(job: Job) -> Slot:
    """A slot with the dispatch's work so far."""
    if job.dispatch.base is None:
        _choose_base(job)
    elif job.dispatch.red:
        _move_tests_to_tip(job)
    pinned = job.workspace.slot_has_work()
    slot = job.workspace.claim_slot()
    if job.dispatch.session and slot.worktree.was_moved():
        job.records.forget_session()  # an agent finds its session by the folder's path
    if pinned:
        snapshots.take_snapshot(job.records, slot)  # the user may have edited it while it waited
    if not pinned or not slot.worktree.can_be_worked_in() or job.workspace.was_mirror:
        _fill(job, slot)
    if job.run.mode.is_read_only:
        job.records.update(given=snapshots.take_snapshot(job.records, slot).tree)
    return slot


def _choose_base(job: Job) -> None:
    """Start on the target's tip. A retry brings the earlier work along, conflicts and all."""
    ledger, tip = job.context.ledger, job.context.target.tip()
    base, given_tests = _base_on(job, tip)
    conflicts: tuple[str, ...] = ()
    if job.run.mode is Mode.REVIEW:
        if job.repo.branch() == job.run.target:  # what the user has not committed is reviewed too
            snapshots.save_snapshot(job.records, checkout_files.files_tree(job.repo), base)
    elif job.dispatch.earlier:
        earlier = ledger.dispatch(job.dispatch.earlier)
        earlier = snapshots.with_users_commits(job.repo, ledger, earlier, tip)
        if earlier.base and earlier.snapshot:
            tree, conflicts = trees.replay(job.repo, earlier.base, earlier.snapshot, base)
            snapshots.save_snapshot(job.records, tree, base)
    job.records.update(tip=tip, base=base, conflicts=conflicts, given_tests=given_tests)


def _move_tests_to_tip(job: Job) -> None:
    """A task that awaited its implementation takes a turn, and needs what has landed since."""
    ledger, tip = job.context.ledger, job.context.target.tip()
    work = job.records.dispatch = snapshots.with_users_commits(job.repo, ledger, job.dispatch, tip)
    assert work.snapshot is not None
    if work.before_last_turn:
        snapshots.set_aside(
            job.records, work.snapshot
        )  # git must keep what the task may go back to
    base, given_tests = _base_on(job, tip)
    tree, conflicts = held_tests.replay(job.records, work, base)
    says = [work.says, brief.conflicts_line(conflicts)]
    with ledger.transaction():
        snapshots.save_snapshot(job.records, tree, base)
        job.records.update(
            tip=tip,
            red=None,
            given_tests=given_tests,
            says="\n\n".join(filter(None, says)) or None,
        )


def _base_on(job: Job, tip: str) -> tuple[str, tuple[str, ...]]:
    """The commit that a worker starts from, and a line for each task whose held tests it has."""
    base = on_held_parents(job.records, tip)
    base, included = held_tests.add_to(job.records, base, held_tests.of_other_tasks(job.records))
    lines = (f"{held.entry.task.id}: {listed(held.paths, 20)}" for held in included)
    return base, tuple(map(job.context.clean, lines))


def _fill(job: Job, slot: Slot) -> None:
    ledger = job.context.ledger
    if job.dispatch.branch:
        job.records.dispatch = snapshots.with_users_commits(
            job.repo, ledger, job.dispatch, job.context.target.tip()
        )
    assert job.dispatch.base is not None
    job.workspace.reset_slot(job.dispatch.base)
    if commit_message.needs_trial(job.workspace):
        commit_message.run_trial(job.workspace, slot, job.dispatch.base)
        job.workspace.reset_slot(
            job.dispatch.base
        )  # what the hooks left behind is not the worker's work
    if job.dispatch.snapshot:
        slot.worktree.lay(job.dispatch.snapshot)
    slot.declare(snapshots.declared_files(job.records))
    ignored_work.restore(job.records, slot)


def _write_prompt(job: Job, place: Place) -> None:
    """A session belongs to its folder: in another slot the worker starts afresh."""
    dispatch = job.dispatch
    messages = job.records.inbox.messages()
    unread = [message for message in messages if message.number not in dispatch.told]
    says = dispatch.says
    is_repeat = bool(says and dispatch.history[-1:] == (says,)) or any(m.delivered for m in unread)
    history = (
        (*dispatch.history, says) if says and dispatch.history[-1:] != (says,) else dispatch.history
    )
    was_cut_short = dispatch.turn > 0 and (is_repeat or not (says or unread))
    opening = f"{_GO_ON} {_AGAIN if is_repeat else ''}".strip() if was_cut_short else None
    resumes = job.runner.can_resume(place)
    applied = _APPLIED if _has_applied_patch(job) else None
    if resumes:
        job.runner.before_resume(place)
        parts = [opening, says, unread and inbox.wording(unread), applied, _reminder(job)]
    else:
        parts = [
            _brief(job, (*history, _GO_ON) if was_cut_short else history),
            messages and inbox.wording(messages),
            applied,
        ]
    Turn(job.records.folder, dispatch.turn + 1).write_prompt(
        "\n\n".join(str(p) for p in parts if p)
    )
    job.records.inbox.mark_delivered(
        [message.number for message in unread if not message.delivered]
    )
    fresh = {} if resumes else {"session": None, "session_tokens": 0, "session_cost": None}
    job.records.update(
        step=Step.WORK,
        turn=dispatch.turn + 1,
        slot=place.name,
        history=history,
        stash=stash.pin(job.repo),
        config=place.worktree.config_digest() if isinstance(place, Slot) else None,
        **fresh,
    )


def _has_applied_patch(job: Job) -> bool:
    base, given = job.dispatch.base, job.dispatch.given
    return (
        job.run.mode is Mode.PATCH and base is not None and given != trees.tree_of(job.repo, base)
    )


def _reminder(job: Job) -> str | None:
    if brief.writes_report(job.run):
        return f"When you end this turn, write your report to {layout.REPORT} anew."
    return _ANSWER_AGAIN if job.run.mode.is_read_only else None


def _brief(job: Job, history: tuple[str, ...]) -> str:
    context, dispatch = job.context, job.dispatch
    story = brief.Story(
        background=job.records.background,
        dependencies=_dependencies(job),
        landed=list(context.history.landed),
        answers=list(context.history.answers),
        failure=job.entry.failures[-1] if job.entry.failures and dispatch.earlier else None,
        carried=bool(dispatch.earlier and dispatch.snapshot) and job.run.mode is not Mode.REVIEW,
        conflicts=dispatch.conflicts,
        history=history,
        held_tests=dispatch.given_tests,
        subject_request=commit_message.request_for_subject(job.records),
    )
    text = brief.render(job.run, job.task, job.terms.checks, story)
    if len(text.encode(errors="replace")) > brief.LIMIT:
        raise failed(
            FailureClass.SETUP, "the brief is over its limit of 2 MB", hint="split the task"
        )
    return text


def _dependencies(job: Job) -> list[Entry]:
    """Those that it names, from whichever run; else the latest tasks of earlier phases."""
    ledger, task = job.context.ledger, job.task
    named = (ledger.entry_with_summary(job.run.plan, name) for name in task.depends_on)
    stated = [entry for entry in named if entry]
    if task.own_order:
        return stated
    earlier = [
        e
        for e in (*job.context.history.landed, *job.records.held_parents)
        if e.task.phase != task.phase
    ]
    return stated + [entry for entry in earlier[-10:] if entry.task.id not in task.depends_on]
