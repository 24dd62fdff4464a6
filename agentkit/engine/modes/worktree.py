"""Worktree mode, the default: the worker edits a slot. The other modes override parts of this."""

from agentkit.core import layout
from agentkit.core.report.report import REPORT_SCHEMA, InvalidReport, Report, report_in_message
from agentkit.core.states import Failure
from agentkit.core.units import listed
from agentkit.engine.dispatch import (
    commit_message,
    held_tests,
    ignored_work,
    isolation,
    last_snapshot,
    report_file,
    snapshots,
)
from agentkit.engine.dispatch.held_dependencies import stack_held_dependencies
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.modes.handler import Done, ModeHandler, RunChecks
from agentkit.engine.run import brief
from agentkit.engine.run.race import races
from agentkit.git import trees
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import Dispatch

_REBASED = "Other changes have landed while you waited, and your worktree now includes them."


class WorktreeMode(ModeHandler):
    answer_name = "report"
    repair_instruction = (
        f"Change nothing else. Write the report to {layout.REPORT}, "
        f"as one JSON object of this schema:\n\n{REPORT_SCHEMA}"
    )
    most_repairs = 1
    continues_earlier_work = True
    keeps_whole_summary = False

    def prepare(self, job: Job) -> Place:
        records, workspace = job.records, job.workspace
        if records.dispatch.base is None:
            self._choose_base(records)
        elif records.dispatch.red:
            _move_held_tests_to_tip(records)
        elif _may_catch_up(job):
            _catch_up_with_tip(records)
        has_work = workspace.slot_has_work()
        slot = workspace.claim_slot()
        if records.dispatch.session and slot.worktree.was_moved():
            records.forget_session()  # an agent finds its session by the folder's path
        if has_work:
            snapshots.take_snapshot(records, slot)  # the user may have edited it while it waited
        if not has_work or not slot.worktree.can_be_worked_in() or workspace.was_mirror:
            _fill_slot(job)
        if records.run.mode.is_read_only:
            records.update(given=snapshots.take_snapshot(records, slot).tree)
        return slot

    def note_on_files(self, job: Job) -> str | None:
        if not job.dispatch.was_rebased:
            return None
        return f"{_REBASED} {brief.conflicts_line(job.dispatch.conflicts)}".strip()

    def snapshot(self, job: Job, place: Place) -> None:
        assert isinstance(place, Slot)
        if place.worktree.git_dir():
            snapshots.take_snapshot(job.records, place)

    def collect(self, job: Job, place: Place) -> Failure | None:
        assert isinstance(place, Slot)
        damage = last_snapshot.collect(job.records, place)
        return isolation.inspect_turn(job.records, place) or damage

    def read_answer(self, job: Job, place: Place, text: str) -> Report | None:
        report = report_file.read(job.records, place) or report_in_message(text)
        if (
            report is None
            and job.task_settings.provider.needs_report
            and not job.run.kind.interactive
        ):
            raise InvalidReport(
                "no report was written, or the report is older than the user's last message"
            )
        return report

    def finish(self, job: Job, run_checks: RunChecks) -> Done:
        """Put a spawned child's work on a branch, for its parent to take in."""
        return Done(branch=snapshots.put_on_branch(job.records))

    def _choose_base(self, records: Records) -> None:
        """Record the commit that the worker starts from, which builds on the target's tip."""
        if records.entry.entrant:
            race = records.ledger.dispatch(records.entry.entrant.race)
            assert race.tip is not None
            assert race.base is not None
            tip, base, given_tests = race.tip, race.base, race.given_tests
        else:
            tip = records.context.target.tip()
            base, given_tests = base_on(records, tip)
        conflicts = self._save_first_snapshot(records, tip, base)
        records.update(tip=tip, base=base, conflicts=conflicts, given_tests=given_tests)

    def _save_first_snapshot(self, records: Records, tip: str, base: str) -> tuple[str, ...]:
        """Carry an earlier attempt's work over to `base`, and return the paths that conflict."""
        if not records.dispatch.earlier:
            return ()
        earlier = records.ledger.dispatch(records.dispatch.earlier)
        earlier = snapshots.with_users_commits(records.repo, records.ledger, earlier, tip)
        if not earlier.base or not earlier.snapshot:
            return ()
        tree, conflicts = trees.replay(records.repo, earlier.base, earlier.snapshot, base)
        snapshots.save_snapshot(records, tree, base)
        if conflicts:
            records.update(carried_tree=tree)
        return conflicts


def base_on(records: Records, tip: str) -> tuple[str, tuple[str, ...]]:
    """Return the tip with held work and held tests added, and a brief's lines about those tests."""
    return with_held_tests(records, stack_held_dependencies(records, tip))


def with_held_tests(records: Records, onto: str) -> tuple[str, tuple[str, ...]]:
    """Like `base_on`, for a commit that has the held work already."""
    base, included = held_tests.stack_on_commit(records, onto, held_tests.other_held_tasks(records))
    lines = (f"{held.entry.task.id}: {listed(held.paths, 20)}" for held in included)
    return base, tuple(records.context.clean(line) for line in lines)


def _move_held_tests_to_tip(records: Records) -> None:
    """Rebase a task whose tests were held, so that its next turn has what has landed since."""
    tip = records.context.target.tip()
    snapshots.take_users_commits(records, tip)
    work = records.dispatch
    assert work.snapshot is not None
    if work.before_last_turn:
        snapshots.set_aside(records, work.snapshot)  # git must keep what the task may go back to
    base, given_tests = base_on(records, tip)
    tree, conflicts = held_tests.replay(records, work, base)
    says = "\n\n".join(part for part in (work.says, brief.conflicts_line(conflicts)) if part)
    with records.ledger.transaction():
        snapshots.save_snapshot(records, tree, base)
        records.update(tip=tip, red=None, given_tests=given_tests, says=says or None)


def _may_catch_up(job: Job) -> bool:
    """Whether the task has waited for its account, and its work can move to a newer tip.

    A race's entrants keep their common base.
    """
    dispatch = job.dispatch
    if dispatch.limited_since is None or job.entry.entrant:
        return False
    if not job.records.lands or job.run.mode.is_read_only:
        return False
    return not job.workspace.slot_has_work()


def _catch_up_with_tip(records: Records) -> None:
    """Rebase the work so far, so that what has landed meanwhile costs no turn for a conflict."""
    tip = records.context.target.tip()
    if tip == records.dispatch.tip:
        return
    snapshots.take_users_commits(records, tip)
    work = _work_to_rebase(records)
    if work is None:
        return
    assert work.base is not None
    base, given_tests = base_on(records, tip)
    tree, conflicts = trees.replay(records.repo, work.base, work.snapshot or work.base, base)
    if not all(_has_markers(records, tree, path) for path in conflicts):
        return  # the merge has only one side of that file, such as a binary one
    with records.ledger.transaction():
        snapshots.save_snapshot(records, tree, base)
        records.update(tip=tip, conflicts=conflicts, given_tests=given_tests, was_rebased=True)
        records.update(carried_tree=tree if work.id == records.dispatch.earlier else None)


def _has_markers(records: Records, tree: str, path: str) -> bool:
    file = trees.read_file(records.repo, tree, path)
    return file is not None and b"<<<<<<< " in file.content


def _work_to_rebase(records: Records) -> Dispatch | None:
    """Return a dispatch that has the work without conflict markers, which a rebase would nest.

    If the worker has not touched the conflicts of an earlier attempt, that attempt has the work.
    """
    dispatch = records.dispatch
    if not dispatch.conflicts:
        return dispatch
    if not dispatch.earlier or not dispatch.snapshot:
        return None
    is_untouched = trees.tree_of(records.repo, dispatch.snapshot) == dispatch.carried_tree
    return records.ledger.dispatch(dispatch.earlier) if is_untouched else None


def _fill_slot(job: Job) -> None:
    """Reset the slot to the base, and write the work so far into it."""
    records, workspace = job.records, job.workspace
    if records.dispatch.branch:
        snapshots.take_users_commits(records, records.context.target.tip())
    base = records.dispatch.base
    assert base is not None
    slot = workspace.reset_slot(base)
    if commit_message.needs_trial(workspace):
        commit_message.run_trial(workspace, slot, base)
        workspace.reset_slot(base)  # what the hooks left behind is not the worker's work
    if records.dispatch.snapshot:
        slot.worktree.apply_files(records.dispatch.snapshot)
    if records.entry.entrant:
        frozen = races.frozen_repository(records.context.project, records.entry.entrant.race)
        slot.worktree.require_private().limit_to(frozen, records.dispatch.snapshot)
    slot.declare(snapshots.declared_files(records))
    ignored_work.restore(records, slot)
