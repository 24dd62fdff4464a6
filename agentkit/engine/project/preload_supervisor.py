"""Start loading a supervisor before it is needed. This module is imported first: keep it light."""

from agentkit.procs import standby

SUPERVISOR_MODULE = "agentkit.engine.supervisor.daemon"


def expect_run() -> None:
    """Start a supervisor process now, so that its imports overlap with the `start` that follows."""
    standby.prepare(SUPERVISOR_MODULE)
