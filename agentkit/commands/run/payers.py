"""Say what pays for a run's workers, before the first of them starts."""

from agentkit.core.plan.graph import Graph
from agentkit.engine.project.project import Project
from agentkit.engine.run import task_settings
from agentkit.engine.run.task_settings import TaskSettings
from agentkit.ledger.records import Run
from agentkit.providers.payment.payer import Purchase


def payer_notes(
    project: Project, run: Run, graph: Graph, reviewer: TaskSettings | None
) -> tuple[str, ...]:
    """Return a line for each account, such as "claude: ANTHROPIC_API_KEY pays".

    Raises `UsageError` if a key is to pay and is missing. A cluster's hosts have their own logins.
    """
    if not graph.tasks or run.settings.cluster.address is not None:
        return ()
    notes = []
    for chosen in filter(None, (*_workers_settings(run, graph), reviewer)):
        purchase = Purchase(chosen.launch.model, (project.repo.home,))
        if payer := chosen.account.payer(project, run.settings, purchase):
            notes.append(f"{chosen.account.label}: {payer.description}")
    return tuple(dict.fromkeys(notes))


def _workers_settings(run: Run, graph: Graph) -> list[TaskSettings]:
    """Return settings for each account and model of the workers, including the fallbacks."""
    workers = (worker for task in graph.tasks for worker in task_settings.all_workers(run, task))
    tasks = {(task.provider, task.account, task.model, task.entrant): task for task in workers}
    return [
        task_settings.resolve_settings(run, task, account)
        for task in tasks.values()
        for account in task_settings.candidate_accounts(run, task)
    ]
