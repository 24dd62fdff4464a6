"""What a tool can use during one call: its project, progress reports and the masker."""

import itertools
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from anyio import from_thread
from mcp.server.session import ServerSession

from agentkit import api
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.known import secret_values_in_env
from agentkit.core.secrets.masker import Masker
from agentkit.mcp.tool import Arguments

_HEARTBEAT_SECONDS = 10.0
"""The longest time between progress reports. Several clients give up after a silent minute."""


class ServerState:
    """The state that all calls to one server share."""

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.env = env
        self.folders: dict[str, Path] = {}
        """Where each run and dispatch was started, so that its id is enough to find it."""


class Call:
    """One call of a tool. Each call runs in its own thread."""

    def __init__(self, server: ServerState, session: ServerSession) -> None:
        self._server = server
        self._session = session
        self._steps = itertools.count(1)
        self.masker = Masker(secret_values_in_env(server.env))

    def project(self, args: Arguments, subject: str | None = None) -> api.Project:
        """Open the repository that the call is about, and mask its secrets from here on.

        `subject` is an id, or a path with an id in it. Without `working_directory`, it selects
        the repository in which this server has seen that id.
        """
        folder = self._folder(args.working_directory, subject)
        if not os.path.isdir(folder):
            hint = "give working_directory as the full path of the repository"
            raise UsageError("not-a-repository", f"there is no folder {folder}", hint)
        project = api.Project(folder, self._server.env)
        with suppress(AgentkitError, OSError):  # broken settings must not hide their error
            self.masker = api.run_masker(project)
        return project

    def _folder(self, working_directory: str | None, subject: str | None) -> Path:
        if working_directory:
            return self._server.cwd / os.path.expanduser(working_directory)
        for part in Path(subject or "").parts:
            if part in self._server.folders:
                return self._server.folders[part]
        return self._server.cwd

    def refuse_worker(self, tool: str) -> None:
        """Raise if a worker started this server.

        The test uses the server's own folder, because a call may name any repository.
        """
        try:
            own = api.Project(self._server.cwd, self._server.env)
        except UsageError:
            return
        api.refuse_worker(own, f"call {tool}")

    def remember(self, project: api.Project, *ids: str | None) -> None:
        """Record the project of these runs or dispatches, for later calls that name them."""
        self._server.folders.update(dict.fromkeys(filter(None, ids), project.cwd))

    def follow(
        self,
        project: api.Project,
        run: str,
        until: Callable[[api.RunStatus], bool] = lambda status: False,
    ) -> api.RunStatus:
        """Report progress until the run has no supervisor, or `until` says so.

        Raises the event loop's cancellation if the client cancels the call, or goes away.
        """
        last_line = ""
        last_time = 0.0
        for _ in api.follow(project, run, project.ledger.last_event_seq()):
            from_thread.check_cancelled()
            status = api.status(project, run)
            line = _summary(status)
            if line != last_line or time.monotonic() - last_time > _HEARTBEAT_SECONDS:
                last_line = line
                last_time = time.monotonic()
                self.progress(line)
            if until(status):
                break
        status = api.status(project, run)
        self.remember(project, *(task.dispatch for task in status.tasks))
        return status

    def progress(self, message: str) -> None:
        """Send a progress report. Its number counts the reports, since it must always grow."""
        safe = strip_controls(self.masker.mask(message)).encode(errors="replace").decode()
        from_thread.run(self._session.report_progress, next(self._steps), None, safe[:500])


def _summary(status: api.RunStatus) -> str:
    """Describe a run and its active tasks in one line."""
    shown = [task for task in status.tasks if task.state.active or len(status.tasks) == 1]
    ended = [task for task in status.tasks if not task.state.pending]
    parts = [f"{status.run}: {len(ended)} of {len(status.tasks)} ended"]
    for task in shown[:8]:
        part = f"{task.id} {task.state}"
        detail = task.action or task.message
        if detail:
            part += f": {detail}"
        parts.append(part)
    return "; ".join(parts)
