"""`run --parent`: join a run to an orchestrating run, which has no worker of its own."""

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.core.request import RunRequest
from agentkit.core.states import TaskState
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Run

_INHERITED_OPTIONS = (
    *("plan", "tag", "parallel", "again", "onto", "land", "mode", "notify", "grant"),
    *("provider", "account", "model", "effort", "tools", "isolate", "cluster", "allow_local"),
    *("checks", "race", "attempts", "timeout", "reserve_tokens", "embed", "instructions"),
    *("forbidden", "required", "min_files", "min_lines"),
)


def _find_parent(project: Project, name: str) -> Run:
    run = find_run(project, name)
    hint = "start a parent run with `agentkit run --kind orchestrate`"
    if run.kind.worker:
        message = f"--parent: the kind of {run.id} is {run.kind.name}, not orchestrate"
        raise UsageError("not-a-parent", message, hint)
    if run.orders.stop is TaskState.CANCELLED:
        raise UsageError("run-cancelled", f"--parent: {run.id} was cancelled", hint)
    return run


def with_parent_options(project: Project, request: RunRequest) -> RunRequest:
    """Fill in the options that the request leaves at their defaults from its parent run, if any."""
    if request.parent is None:
        return request
    parent, defaults = _find_parent(project, request.parent), RunRequest()
    unset = (
        name for name in _INHERITED_OPTIONS if getattr(request, name) == getattr(defaults, name)
    )
    request = replace(request, **{name: getattr(parent.request, name) for name in unset})
    goal = parent.request.prompt and f"The larger job, for context only:\n\n{parent.request.prompt}"
    onto = request.onto or None
    if onto is None and request.mode is not Mode.DIRECT:
        onto = parent.target
    return replace(request, parent=parent.id, onto=onto, instructions=request.instructions or goal)


def add_child(ledger: Ledger, parent: str, child: str) -> None:
    with ledger.transaction():
        children = ledger.run(parent).children
        ledger.update_run(parent, children=tuple(dict.fromkeys((*children, child))))
