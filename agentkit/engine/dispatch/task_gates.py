"""Apply the gates to one task's work, with the minimums that hold for that task."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core.paths import PathSet
from agentkit.core.settings import GateSettings
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import gates, held_tests, unchanged
from agentkit.engine.dispatch.job import Job
from agentkit.engine.dispatch.outcomes import Failed, WaitsForHeldTests
from agentkit.git import diffs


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
    missed_files = not is_part and _has_missed_its_files(job, inspection)
    job.update_entry(
        unchanged=False,
        missed_files=missed_files,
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
    if missed_files and not job.terms.checks:
        raise Failed(_unconfirmed_work(job))
    if is_unchanged:
        job.update_entry(unchanged=True)
    return inspection


def _has_missed_its_files(job: Job, inspection: gates.Inspection) -> bool:
    """Whether the task names its files, and its worker changed only other ones."""
    declared = PathSet(job.task.files)
    if not declared or not inspection.changes or any(p in declared for p in inspection.touched):
        return False
    # The merge hides an edit that the target has got from elsewhere meanwhile.
    base, snapshot = job.dispatch.base, job.dispatch.snapshot
    own = diffs.changes(job.repo, base, snapshot, renames=False) if base and snapshot else ()
    return not any(change.path in declared for change in own)


def _unconfirmed_work(job: Job) -> Failure:
    return Failure(
        FailureClass.GATE,
        f"it changed none of its files ({listed(job.task.files)}), and no check is set that "
        "could show the task to be done",
        "Make the change in the task's own files.",
        hint="if `agentkit diff {task}` is right, correct the task's files or give it a `check:`",
    )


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
