"""What a tool can use during one call: its project, its masker, and what the client has done."""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from agentkit import api
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.secrets.known import secret_values_in_env
from agentkit.core.secrets.masker import Masker
from agentkit.mcp.tool import Arguments
from agentkit.mcp.wording import Wording
from agentkit.providers.calling_session import environment_of_mcp_call

_TIMEOUT = re.compile(r"time[ds]?[ _-]?(?:out|limit)|deadline|expired|-32001", re.I)


class ServerState:
    """The state that all calls to one server share."""

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.env = env
        self.folders: dict[str, Path] = {}
        """Where each run and dispatch was started, so that its id is enough to find it."""
        self.has_client = True


class Call:
    """One call of a tool. Each call runs in its own thread."""

    def __init__(self, server: ServerState, reword: Wording, meta: Mapping[str, object]) -> None:
        self.server = server
        self._meta = meta
        self.reword = reword
        self.received = time.time()
        self.masker = Masker(secret_values_in_env(server.env))
        self.opened: api.Project | None = None
        """The project that the call is about, once the tool has opened it."""
        self.progress: str | None = None
        """The line that the server sends in its progress reports."""
        self._cancelled = threading.Event()
        self.has_timed_out = False
        """Whether it has stopped waiting only because the call took too long."""

    @property
    def is_cancelled(self) -> bool:
        """Whether the client has stopped waiting, for any reason. It then gets no reply."""
        return self._cancelled.is_set()

    def await_cancel(self, until: float) -> bool:
        """Return whether the client cancels the call by this time."""
        return self._cancelled.wait(max(until - time.time(), 0))

    def cancel(self, reason: object) -> None:
        """Take note of the client's cancellation. It is the user's, unless it says "timeout"."""
        if not self.is_cancelled:
            self.has_timed_out = bool(_TIMEOUT.search(str(reason)))
            self._cancelled.set()

    def project(self, args: Arguments, subject: str | None = None) -> api.Project:
        """Open the repository that the call is about, and mask its secrets from here on.

        `subject` is an id, or a path with an id in it. Without `working_directory`, it selects
        the repository in which this server has seen that id.
        """
        folder = self._folder(args.working_directory, subject)
        if not os.path.isdir(folder):
            hint = "give working_directory as the full path of the repository"
            raise UsageError("not-a-repository", f"there is no folder {folder}", hint)
        env = environment_of_mcp_call(self.server.env, self._meta)
        project = self.opened = api.Project(folder, env)
        with suppress(AgentkitError, OSError):  # broken settings must not hide their error
            self.masker = api.run_masker(project)
        return project

    def _folder(self, working_directory: str | None, subject: str | None) -> Path:
        if working_directory:
            return self.server.cwd / os.path.expanduser(working_directory)
        for part in Path(subject or "").parts:
            if part in self.server.folders:
                return self.server.folders[part]
        return self.server.cwd

    def close(self) -> None:
        if self.opened:
            self.opened.close()

    def refuse_worker(self, tool: str) -> None:
        """Raise if a worker started this server.

        The test uses the server's own folder, because a call may name any repository.
        """
        try:
            own = api.Project(self.server.cwd, self.server.env)
        except UsageError:
            return
        api.refuse_worker(own, f"call {tool}")

    def remember(self, project: api.Project, *ids: str | None) -> None:
        """Record the project of these runs or dispatches, for later calls that name them."""
        self.server.folders.update(dict.fromkeys(filter(None, ids), project.cwd))

    def follow(
        self, project: api.Project, run: str, until: Callable[[api.RunStatus], bool]
    ) -> api.RunStatus:
        """Report progress until the run has no supervisor, or `until` says so."""
        for _ in api.follow(project, run, project.ledger.last_event_seq()):
            status = api.run_status(project, run)
            self.progress = _summary(status)
            if until(status):
                break
        status = api.run_status(project, run)
        self.remember(project, *(task.dispatch for task in status.tasks))
        return status

    def printable(self, result: object) -> Any:
        """Return a result as masked JSON, whose advice names arguments instead of flags.

        Bytes of a file name that are not UTF-8 are replaced.
        """
        text = json.dumps(self.masker.mask_json(msgspec.to_builtins(result)), ensure_ascii=False)
        shown = json.loads(text.encode(errors="replace"))
        if isinstance(shown, dict):
            self.reword.apply_to_advice(shown)
        return shown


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
