"""A head start for the supervisor. This module is imported first of all, so it stays light."""

from agentkit.procs import standby

DAEMON = "agentkit.engine.supervisor.daemon"


def expect_run() -> None:
    """Load a supervisor now, on another core, for a `start` that is about to follow."""
    standby.prepare(DAEMON)
