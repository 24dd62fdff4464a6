"""Apply the gates to one task's work, with the minimums that hold for that task."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core.paths import PathSet
from agentkit.core.settings import GateSettings
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import gates, held_tests, unchanged
from agentkit.engine.dispatch.outcomes import Failed, WaitsForHeldTests, held
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs
from agentkit.git.hooks import hook_install


def gated_own_change(
    records: Records, parent: str, tree: str, edits: dict[str, str], added: Sequence[str]
) -> gates.Inspection:
    """Gate the change that would land. Edits to held tests are gated too, as part of the whole."""
    base, snapshot = records.base_and_snapshot()
    if edits or added:
        gated(records, base, snapshot)
    inspection = gated(records, parent, tree, is_part=bool(edits), added=added)
    unlanded = [e.task.id for e in held_tests.receivers(records) if not e.state.succeeded]
    unlanded = list(dict.fromkeys((*edits.values(), *unlanded)))
    if unlanded and not inspection.changes:
        message = f"it only edits the tests of {listed(unlanded)}, and lands after those"
        raise WaitsForHeldTests(Failure(FailureClass.NO_CHANGES, message))
    return inspection


def gated(
    records: Records, parent: str, tree: str, *, is_part: bool = False, added: Sequence[str] = ()
) -> gates.Inspection:
    """Run the gates on a change.

    With `is_part`, the whole work has met the minimums already. `added` has the paths that agentkit
    itself put into the change, which are never outside the task's files.
    """
    settings, masker, task = records.run.settings, records.context.masker, records.task
    if task.files:
        task = replace(task, files=(*task.files, *added))
    inspection = gates.inspect(records.repo, parent, tree, task, settings, masker)
    is_part = is_part or _may_have_landed_elsewhere(records)
    is_unchanged = records.dispatch.unchanged and not inspection.changes and not is_part
    missed_files = not is_part and _has_missed_its_files(records, inspection)
    records.update_entry(
        unchanged=False,
        missed_files=missed_files,
        paths=tuple(masker.mask(change.path) for change in inspection.changes[:1000]),
        undeclared=tuple(map(masker.mask, inspection.undeclared)),
    )
    limits = settings.gates
    if is_unchanged:
        unchanged.require_evidence(records, tree)
        limits = _as_requested(records)
    elif is_part:
        limits = replace(limits, min_files=0, min_lines=0, required=())
    if failure := gates.first_failure(inspection, limits):
        raise Failed(failure)
    if missed_files and not records.terms.checks:
        raise Failed(_unconfirmed_work(records))
    if is_unchanged:
        records.update_entry(unchanged=True)
    return inspection


def _has_missed_its_files(records: Records, inspection: gates.Inspection) -> bool:
    """Whether the task names its files, and its worker changed only other ones."""
    declared = PathSet(records.task.files)
    if not declared or not inspection.changes or any(p in declared for p in inspection.touched):
        return False
    # The merge hides an edit that the target has got from elsewhere meanwhile.
    base, snapshot = records.dispatch.base, records.dispatch.snapshot
    own = diffs.changes(records.repo, base, snapshot, renames=False) if base and snapshot else ()
    return not any(change.path in declared for change in own)


def _unconfirmed_work(records: Records) -> Failure:
    return Failure(
        FailureClass.GATE,
        f"it changed none of its files ({listed(records.task.files)}), and no check is set that "
        "could show the task to be done",
        "Make the change in the task's own files.",
        hint="if `agentkit diff {task}` is right, correct the task's files or give it a `check:`",
    )


def _may_have_landed_elsewhere(records: Records) -> bool:
    """Whether some of the task's work may have gone into the commit of another task."""
    has_held_tests = records.dispatch.red and held_tests.changed_paths(records, records.dispatch)
    return bool(has_held_tests or held_tests.receivers(records))


def _as_requested(records: Records) -> GateSettings:
    """The gates for an unchanged task: of the minimums, only those that this run was asked for."""
    request = records.run.request
    return replace(
        records.run.settings.gates,
        min_files=request.min_files or 0,
        min_lines=request.min_lines or 0,
        required=(*records.run.kind.required, *request.required),
    )


def require_hooks_untouched(records: Records, inspection: gates.Inspection) -> None:
    """Once landed, a changed hook runs with the user's rights at their next commit."""
    touched = list(filter(hook_install.hook_settings(records.repo), inspection.touched))
    if touched and not records.entry.approved:
        raise held("hook-change", f"it changes git hooks ({listed(touched)}); read its diff")
    if not records.entry.approved and not records.context.hooks.are_unchanged():
        raise held("hook-change", "your git hooks changed during the run; see that they are yours")
