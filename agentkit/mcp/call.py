"""One call of a tool, as the tool sees it from its own thread."""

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
from agentkit.core.escapes import plain
from agentkit.core.secrets.known import secret_values
from agentkit.core.secrets.masker import Masker
from agentkit.mcp.tool import Arguments

_HEARTBEAT = 10.0
"""Several clients give up on a call that has shown no progress for a minute."""


class Surroundings:
    """What the calls to one server share."""

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.env = env
        self.folders: dict[str, Path] = {}
        """Where each run and dispatch was started, so that its id is enough to find it."""


class Call:
    def __init__(self, surroundings: Surroundings, session: ServerSession) -> None:
        self._surroundings = surroundings
        self._session = session
        self._steps = itertools.count(1)
        self.masker = Masker(secret_values(surroundings.env))

    def project(self, asked: Arguments, subject: str | None = None) -> api.Project:
        """The repository that the call is about. Its secrets are masked from here on."""
        around = self._surroundings
        folder = around.cwd / os.path.expanduser(asked.working_directory or "")
        if subject and not asked.working_directory:
            known = (around.folders.get(part) for part in Path(subject).parts)
            folder = next(filter(None, known), folder)
        if not os.path.isdir(folder):
            hint = "give working_directory as the full path of the repository"
            raise UsageError("not-a-repository", f"there is no folder {folder}", hint)
        project = api.Project(folder, around.env)
        with suppress(AgentkitError, OSError):  # broken settings must not hide their error
            self.masker = api.run_masker(project)
        return project

    def refuse_worker(self, tool: str) -> None:
        """A worker's server starts in its worktree, whichever repository a call then names."""
        try:
            own = api.Project(self._surroundings.cwd, self._surroundings.env)
        except UsageError:
            return
        api.refuse_worker(own, f"call {tool}")

    def remember(self, project: api.Project, *ids: str | None) -> None:
        self._surroundings.folders.update(dict.fromkeys(filter(None, ids), project.cwd))

    def follow(
        self,
        project: api.Project,
        run: str,
        until: Callable[[api.RunStatus], bool] = lambda status: False,
    ) -> api.RunStatus:
        """Report progress until the run has no supervisor, or `until` says so.

        Raises the event loop's cancellation if the client cancels the call, or goes away.
        """
        said, when = "", 0.0
        for _ in api.follow(project, run, project.ledger.last_event()):
            from_thread.check_cancelled()
            status = api.status(project, run)
            line = _in_a_line(status)
            if line != said or time.monotonic() - when > _HEARTBEAT:
                said, when = line, time.monotonic()
                self.progress(line)
            if until(status):
                break
        status = api.status(project, run)
        self.remember(project, *(task.dispatch for task in status.tasks))
        return status

    def progress(self, message: str) -> None:
        """The protocol wants a number that only grows, so it counts the messages."""
        safe = plain(self.masker.mask(message)).encode(errors="replace").decode()
        from_thread.run(self._session.report_progress, next(self._steps), None, safe[:500])


def _in_a_line(status: api.RunStatus) -> str:
    shown = status.tasks if len(status.tasks) == 1 else [t for t in status.tasks if t.state.active]
    resting = sum(not task.state.pending for task in status.tasks)
    parts = [f"{status.run}: {resting} of {len(status.tasks)} ended"]
    for task in shown[:8]:
        detail = task.action or task.message
        parts.append(f"{task.id} {task.state}" + (f": {detail}" if detail else ""))
    return "; ".join(parts)
