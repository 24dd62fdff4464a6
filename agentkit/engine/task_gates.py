"""Apply the gates to one task's work, with the minimums that hold for that task."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core.settings import GateSettings
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine import gates, held_tests, unchanged
from agentkit.engine.job import Job
from agentkit.engine.outcomes import Failed, WaitsForHeldTests


def gated_own_change(
    job: Job, parent: str, tree: str, edits: dict[str, str], added: Sequence[str]
) -> gates.Inspection:
    """Gate the change that would land. Edits to held tests are gated too, as part of the whole."""
    base, snapshot = job.dispatch.base, job.dispatch.snapshot
    assert base is not None
    assert snapshot is not None
    if edits or added:
        gated(job, base, snapshot)
    inspection = gated(job, parent, tree, is_part=bool(edits), added=added)
    unlanded = [e.task.id for e in held_tests.receivers(job) if not e.state.succeeded]
    unlanded = list(dict.fromkeys((*edits.values(), *unlanded)))
    if unlanded and not inspection.changes:
        message = f"it only edits the tests of {listed(unlanded)}, and lands after those"
        raise WaitsForHeldTests(Failure(FailureClass.NO_CHANGES, message))
    return inspection


def gated(
    job: Job, parent: str, tree: str, *, is_part: bool = False, added: Sequence[str] = ()
) -> gates.Inspection:
    """Run the gates on a change.

    With `is_part`, the whole work has met the minimums already. `added` has the paths that agentkit
    itself put into the change, which are never outside the task's files.
    """
    settings, masker, task = job.run.settings, job.context.masker, job.task
    if task.files:
        task = replace(task, files=(*task.files, *added))
    inspection = gates.inspect(job.repo, parent, tree, task, settings, masker)
    is_part = is_part or _may_have_landed_elsewhere(job)
    is_unchanged = job.dispatch.unchanged and not inspection.changes and not is_part
    job.update_entry(
        unchanged=False,
        paths=tuple(masker.mask(change.path) for change in inspection.changes[:1000]),
        undeclared=tuple(map(masker.mask, inspection.undeclared)),
    )
    limits = settings.gates
    if is_unchanged:
        unchanged.require_evidence(job, tree)
        limits = _as_requested(job)
    elif is_part:
        limits = replace(limits, min_files=0, min_lines=0, required=())
    if failure := gates.first_failure(inspection, limits):
        raise Failed(failure)
    if is_unchanged:
        job.update_entry(unchanged=True)
    return inspection


def _may_have_landed_elsewhere(job: Job) -> bool:
    """Whether some of the task's work may have gone into the commit of another task."""
    has_held_tests = job.dispatch.red and held_tests.changed_paths(job, job.dispatch)
    return bool(has_held_tests or held_tests.receivers(job))


def _as_requested(job: Job) -> GateSettings:
    """The gates for an unchanged task: of the minimums, only those that this run was asked for."""
    request = job.run.request
    return replace(
        job.run.settings.gates,
        min_files=request.min_files or 0,
        min_lines=request.min_lines or 0,
        required=(*job.run.kind.required, *request.required),
    )
