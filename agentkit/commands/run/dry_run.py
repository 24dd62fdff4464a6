"""`run --dry-run`: work out what a run would do, and write nothing."""

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands.run.proposal import propose
from agentkit.core.race.lineup import agent_name
from agentkit.core.request import RunRequest
from agentkit.engine.project.project import Project
from agentkit.engine.run import brief, ownership, task_documents
from agentkit.engine.run.task_settings import first_command, first_workers, resolve_settings


class TaskPreview(Struct, frozen=True):
    id: str
    title: str
    provider: str
    argv: list[str]
    checks: tuple[str, ...]
    brief: str
    changes_tests: bool = False
    entrants: tuple[str, ...] = ()
    """In a race, each entrant's provider and model. `provider` and `argv` are the first one's."""


class Preview(Struct, frozen=True):
    plan: str | None
    target: str
    order: list[str]
    tasks: list[TaskPreview]
    done: list[str]
    warnings: tuple[str, ...]
    dry_run: bool = True
    notes: tuple[str, ...] = ()
    """For each account, which login or key would pay."""


def preview(project: Project, request: RunRequest) -> Preview:
    """Return what a run would do, without starting it: each task's order, command and brief."""
    proposal = propose(project, request)
    run, tasks, graph, *_ = proposal
    previews, warnings = [], run.warnings
    ledger, paths = project.ledger, ownership.plan_paths(project, run)
    for task in graph.order():
        if task.ambiguity:
            warnings += (f"{task.id} would not run: {task.ambiguity}",)
            continue
        orders = ownership.orders_in_new_run(
            run, task, ownership.current_record(ledger, run, paths, task)
        )
        if orders.is_halted:
            order = "cancelled" if orders.cancelled else "paused"
            warnings += (f"{task.id} would not run: you {order} it; name it to run it",)
            continue
        if orders.holds_work and run.lands:
            warnings += (f"{task.id} would not land: an earlier --no-land still applies to it",)
        workers = [resolve_settings(run, worker) for worker in first_workers(run, task)]
        chosen = workers[0]
        story = brief.BriefInputs(
            task_documents.collect_documents(project.repo, run, task, run.base)
        )
        text = brief.render(run, task, chosen.checks, story)
        argv = first_command(run, chosen)
        provider = chosen.provider.name
        shown = TaskPreview(
            task.id, task.title, provider, argv, chosen.checks, text, task.changes_tests
        )
        if len(workers) > 1:
            names = (agent_name(each.provider.name, each.launch.model) for each in workers)
            shown = replace(shown, entrants=tuple(names))
        previews.append(shown)
    done = [task.id for task in tasks if task.done]
    ids = [task.id for task in previews]
    return Preview(run.plan, run.target, ids, previews, done, warnings, notes=proposal.payers)
