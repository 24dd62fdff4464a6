"""Choose the runner for a dispatch. No step knows which one it has."""

from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.runners import window
from agentkit.engine.runners.acp import AcpRunner
from agentkit.engine.runners.local import LocalRunner
from agentkit.engine.runners.runner import Runner
from agentkit.hosts.window.turn import WindowTurn
from agentkit.ledger.records import Run
from agentkit.providers.acp.agent import AcpProvider


def is_remote(run: Run) -> bool:
    """Whether the run's turns and checks run on other machines."""
    return run.settings.cluster.address is not None


def for_dispatch(workspace: Workspace) -> Runner:
    """Return the runner for a dispatch's checks, and for its turns that have no window."""
    records = workspace.records
    if is_remote(records.run):
        # Imported here because Dask is optional, and slow to load.
        from agentkit.engine.runners.cluster import ClusterRunner

        return ClusterRunner(workspace)
    provider = records.task_settings.provider
    if isinstance(provider, AcpProvider):
        return AcpRunner(workspace, provider)
    return LocalRunner(workspace)


def for_turn(workspace: Workspace, usual: Runner) -> Runner:
    """Return the runner for the current turn. `attach` can put any one turn in a window."""
    records = workspace.records
    turn = window.current_turn(records.folder, records.run, records.dispatch)
    if isinstance(turn, WindowTurn):
        return window.WindowRunner(workspace, turn)
    return usual
