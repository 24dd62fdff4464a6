"""Apply the gates to one task's work, with the minimums that hold for that task."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from agentkit.core.ci_files import ci_files
from agentkit.core.paths import PathSet
from agentkit.core.settings import GateSettings
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import held_tests, unchanged
from agentkit.engine.dispatch.inspection import Inspection, inspect_change
from agentkit.engine.dispatch.outcomes import Failed, Parked, WaitsForHeldTests
from agentkit.engine.dispatch.records import Records
from agentkit.engine.gates.candidate import Candidate, Gate
from agentkit.engine.gates.table import GATES, LANDING_GATES

_MOST_PATHS_RECORDED = 1000


def gate_snapshot(records: Records) -> Inspection:
    """Run the gates on the work as the worker left it. Raises at the first objection."""
    return _gate(records, *records.base_and_snapshot()).inspection


def gate_landing(
    records: Records, parent: str, tree: str, edits: dict[str, str], added: Sequence[str]
) -> Inspection:
    """Run all gates on the change from `parent` to `tree`. Raises at the first objection.

    `edits` are the task's edits to held tests. They are not in `tree`, so they are gated as part of
    the snapshot. `added` are the paths that agentkit itself has put into `tree`.
    """
    if edits or added:
        gate_snapshot(records)
    candidate = _gate(records, parent, tree, is_partial=bool(edits), added=added)
    if not candidate.inspection.changes:
        _wait_for_edited_tests(records, edits)
    _require_pass(candidate, LANDING_GATES)
    return candidate.inspection


def _gate(
    records: Records, parent: str, tree: str, *, is_partial: bool = False, added: Sequence[str] = ()
) -> Candidate:
    """Inspect a change, record its paths, and run `GATES` on it.

    A partial change need not meet the minimums, because the whole work has met them already.
    """
    settings, masker, task = records.run.settings, records.context.masker, records.task
    widened = replace(task, files=(*task.files, *added)) if task.files else task
    inspection = inspect_change(records.repo, parent, tree, widened, settings, masker)
    is_partial = is_partial or _may_have_landed_elsewhere(records)
    is_unchanged = records.dispatch.unchanged and not inspection.changes and not is_partial
    missed_files = not is_partial and _has_missed_its_files(records, inspection)
    changes = inspection.changes[:_MOST_PATHS_RECORDED]
    workflows = ci_files(inspection.touched)[:_MOST_PATHS_RECORDED]
    records.update_entry(
        unchanged=False,
        missed_files=missed_files,
        paths=tuple(masker.mask(change.path) for change in changes),
        undeclared=tuple(masker.mask(path) for path in inspection.undeclared),
        ci_changed=tuple(masker.mask(path) for path in workflows),
        evidence=inspection.evidence,
    )
    limits = settings.gates
    if is_unchanged:
        unchanged.require_evidence(records, tree)
        limits = _requested_minimums(records)
    elif is_partial:
        limits = replace(limits, min_files=0, min_lines=0, required=())
    candidate = Candidate(
        inspection=inspection,
        task=task,
        settings=replace(settings, gates=limits),
        approved=records.entry.approved,
        has_checks=bool(records.task_settings.checks),
        missed_files=missed_files,
        repo=records.repo,
        hooks=records.context.hooks,
    )
    _require_pass(candidate, GATES)
    if is_unchanged:
        records.update_entry(unchanged=True)
    return candidate


def _require_pass(candidate: Candidate, gates: Iterable[Gate]) -> None:
    for gate in gates:
        objection = gate(candidate)
        if isinstance(objection, Failure):
            raise Failed(objection)
        if objection is not None and not candidate.approved:
            raise Parked.from_resting_state(objection)


def _wait_for_edited_tests(records: Records, edits: dict[str, str]) -> None:
    """Raise if a task with no change of its own has edited held tests that have yet to land."""
    receivers = held_tests.tasks_given_edits(records)
    unlanded = [entry.task.id for entry in receivers if not entry.state.succeeded]
    owners = list(dict.fromkeys((*edits.values(), *unlanded)))
    if owners:
        message = (
            f"the task only edits the tests of {listed(owners)}, so it cannot land before those "
            "tests do"
        )
        raise WaitsForHeldTests(Failure(FailureClass.NO_CHANGES, message))


def _has_missed_its_files(records: Records, inspection: Inspection) -> bool:
    """Whether the task names its files, and its worker changed only other ones."""
    declared = PathSet(records.task.files)
    if not declared or not inspection.changes:
        return False
    if any(path in declared for path in inspection.touched):
        return False
    # The merge hides an edit that the target has got from elsewhere meanwhile.
    own_paths = held_tests.changed_paths(records, records.dispatch)
    return not any(path in declared for path in own_paths)


def _may_have_landed_elsewhere(records: Records) -> bool:
    """Whether some of the task's work may have gone into the commit of another task."""
    if records.dispatch.red and held_tests.changed_paths(records, records.dispatch):
        return True
    return bool(held_tests.tasks_given_edits(records))


def _requested_minimums(records: Records) -> GateSettings:
    """Return the limits for an unchanged task: only the minimums of this run's flags and kind."""
    run = records.run
    return replace(
        run.settings.gates,
        min_files=run.request.min_files or 0,
        min_lines=run.request.min_lines or 0,
        required=(*run.kind.required, *run.request.required),
    )
