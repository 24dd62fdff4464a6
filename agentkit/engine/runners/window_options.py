"""Refuse a tmux window that could not be opened."""

import shutil
from collections.abc import Mapping

from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.hosts.window.address import no_tmux, require_session_name
from agentkit.ledger.records import Run


def validate_request(run: Run, env: Mapping[str, str]) -> None:
    """Refuse a run whose options for windows cannot work."""
    if run.request.tmux_session is not None:
        require_session_name(run.request.tmux_session)
    if run.kind.interactive:
        require_window_possible(run, env)


def require_window_possible(run: Run, env: Mapping[str, str]) -> None:
    if run.mode is not Mode.WORKTREE:
        message = f"a task with --mode {run.mode} cannot open a tmux window"
        raise UsageError("not-interactive", message, "use --mode worktree")
    if run.settings.cluster.address:
        message = "a tmux window cannot be opened on a cluster host"
        raise UsageError("not-interactive", message, "run the task with --cluster none")
    if not shutil.which("tmux", path=env.get("PATH", "")):
        raise no_tmux()
