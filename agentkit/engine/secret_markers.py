"""Hold work that marks a secret of its own as allowed, until the user has agreed."""

from agentkit.core.secrets import NewMarker
from agentkit.core.states import FailureClass
from agentkit.core.units import listed
from agentkit.engine.gates import REMOVE_THE_SECRET, Inspection
from agentkit.engine.job import Job
from agentkit.engine.outcomes import SECRET_MARKER, failed, held


def not_the_users(job: Job, inspection: Inspection) -> list[NewMarker]:
    """The change's new markers, except those that the user committed on the task's branch."""
    if not inspection.secret_markers:
        return []
    dispatches = filter(None, map(job.context.ledger.dispatch_if_known, job.entry.dispatches))
    users = {digest for dispatch in dispatches for digest in dispatch.users_markers}
    return [marker for marker in inspection.secret_markers if marker.digest not in users]


def unapproved(job: Job, inspection: Inspection) -> list[NewMarker]:
    """`land` approves only the markers that the user has been told of."""
    approved = job.dispatch.reported_markers if job.entry.approved else ()
    return [marker for marker in not_the_users(job, inspection) if marker.digest not in approved]


def require_approval(job: Job, inspection: Inspection) -> None:
    markers = unapproved(job, inspection)
    if markers:
        job.update(reported_markers=tuple(marker.digest for marker in inspection.secret_markers))
        ref = f"`git show {(job.dispatch.snapshot or '')[:12]}` has the value"
        raise held(SECRET_MARKER, f"{_describe(markers)}; see that it is harmless ({ref})")


def refuse(inspection: Inspection) -> None:
    """For work in the user's checkout. It cannot be held, and their commit would obey a marker."""
    if inspection.secret_markers:
        hint = "the change is in your checkout: remove the secret, or keep it if it is harmless"
        raise failed(
            FailureClass.SECRET, _describe(inspection.secret_markers), REMOVE_THE_SECRET, hint
        )


def _describe(markers: list[NewMarker]) -> str:
    places = [f"{leak.path}:{leak.line} ({leak.rule})" for leak, _ in markers]
    return f"it adds a secret and marks it as allowed, in {listed(places)}"
