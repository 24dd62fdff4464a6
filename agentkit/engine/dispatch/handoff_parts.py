"""The parts of a handoff that are known before its task starts."""

from agentkit.core.plan.task import Task
from agentkit.core.secrets.masker import Masker
from agentkit.engine.run import brief
from agentkit.envelopes import bound, model
from agentkit.ledger.records import Run


def handoff_task(task: Task) -> model.HandoffTask:
    return model.HandoffTask(
        id=task.id,
        phase=task.phase,
        owner=task.owner,
        text=task.text,
        files=task.files,
        depends_on=task.depends_on,
    )


def handoff_constraints(run: Run, task: Task) -> tuple[str, ...]:
    return (*brief.RULES, brief.files_line(run, task))


def require_handoff_fits(run: Run, task: Task, masker: Masker) -> None:
    """Refuse a task whose files and dependencies are too long. They cannot move to a sidecar."""
    if sum(map(len, (*task.files, *task.depends_on, *run.settings.gates.forbidden))) > 1000:
        spare = ("x" * 1500,)  # for the keys that only a real dispatch has
        constraints = (*handoff_constraints(run, task), *spare)
        document = model.Handoff(
            dispatch_id="d-0", task=handoff_task(task), constraints=constraints
        )
        bound.render("handoff", document, masker)
