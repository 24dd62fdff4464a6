"""Hold work that marks a secret of its own as allowed, until the user has agreed."""

from agentkit.core.secrets.scan import Marker
from agentkit.core.states import SECRET_MARKER, FailureClass
from agentkit.engine.dispatch.inspection import REMOVE_THE_SECRET, Inspection, describe_leaks
from agentkit.engine.dispatch.outcomes import failed, held
from agentkit.engine.dispatch.records import Records


def added_by_workers(records: Records, inspection: Inspection) -> list[Marker]:
    """Return the new markers, except those that the user committed on the task's branch."""
    if not inspection.secret_markers:
        return []
    dispatches = filter(None, map(records.ledger.dispatch_if_known, records.entry.dispatches))
    users = {digest for dispatch in dispatches for digest in dispatch.users_markers}
    return [marker for marker in inspection.secret_markers if marker.digest not in users]


def unapproved(records: Records, inspection: Inspection) -> list[Marker]:
    approved = records.dispatch.approved_markers
    return [
        marker for marker in added_by_workers(records, inspection) if marker.digest not in approved
    ]


def require_approval(records: Records, inspection: Inspection) -> None:
    """Hold the task if it has a marker that the user has not approved."""
    markers = unapproved(records, inspection)
    if markers:
        records.update(
            reported_markers=tuple(marker.digest for marker in inspection.secret_markers)
        )
        command = f"git show {(records.dispatch.snapshot or '')[:12]}"
        message = f"{_describe(markers)}; check with `{command}` whether the value is harmless"
        raise held(SECRET_MARKER, message)


def require_none(inspection: Inspection) -> None:
    """Fail work in the user's checkout that has a marker.

    Such work cannot be held, and the user's next commit would obey the marker.
    """
    if inspection.secret_markers:
        hint = "the change is in your checkout: remove the secret, or keep it if it is harmless"
        message = _describe(inspection.secret_markers)
        raise failed(FailureClass.SECRET, message, REMOVE_THE_SECRET, hint)


def _describe(markers: list[Marker]) -> str:
    places = describe_leaks(marker.leak for marker in markers)
    return f"the change adds a secret that the worker marked as allowed, in {places}"
