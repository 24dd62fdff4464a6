"""Tell a Trellis channel that a dispatch has started or ended, from a background thread.

A message is the event's name, an empty line, and the metadata as JSON. The metadata has the names
of executor-adapter's.
"""

import json
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from agentkit.commands import export
from agentkit.commands.assign import Assignment, task_folder
from agentkit.commands.export import DispatchReport
from agentkit.core.errors import AgentkitError
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.project import Project
from agentkit.hosts.turn import Turn
from agentkit.providers.environment import scrub_environment

_NAME_VARIABLES = ("TRELLIS_CHANNEL", "TRELLIS_CHANNEL_NAME")
_SCHEMA = "pi-adapter.dispatch.v1"
_TIME_LIMIT = 10.0
_MOST_FILES = 100
_FROM_REPORT = (
    *("worker_id", "executor", "execution_mode", "ok", "status", "result_class", "status_reason"),
    *("validation_scope", "exit_code", "changed_file_count", "apply_command"),
    *("report_file", "patch_file", "log_file"),
)


class Channel:
    """Posts the start and the end of a run to a Trellis channel.

    If neither `name` nor the environment names a channel, nothing is sent. `run` is None for an
    assignment that could not be started.
    """

    def __init__(
        self,
        project: Project,
        run: str | None,
        name: str | None,
        assignment: Assignment | None = None,
    ) -> None:
        self._project = project
        self._run = run
        self._name = name or _name_from(project.env)
        self._assignment = assignment or Assignment(purpose="custom")
        self._sender = ThreadPoolExecutor(1)  # one thread keeps the messages in order
        if run and self._name:
            export.note_channel(project, run)

    def started(self) -> None:
        """Post `dispatch_start`. It has the worker's id and files once an attempt has begun."""
        if not (self._name and self._run):
            return
        ledger = self._project.ledger
        details: dict[str, Any] = {"scope": self._assignment.scope, "started_at": _now()}
        mode = ledger.run(self._run).mode
        dispatch = ledger.last_dispatch(ledger.entries(self._run)[0])
        if dispatch:
            folder = self._project.dispatch_folder(dispatch.id)
            details |= {
                "worker_id": dispatch.id,
                "executor": dispatch.provider,
                "model": dispatch.model,
                "execution_mode": mode,
                "prompt_file": str(Turn(folder, 1).prompt),
                "log_file": str(folder / export.LOG),
                "report_file": str(folder / export.REPORT),
                "patch_file": str(folder / export.PATCH) if mode.lands else None,
            }
        self._post("dispatch_start", details)

    def ended(self, report: DispatchReport | None) -> None:
        """Post the result. `report` is None if there is none."""
        if report is None:
            self._post_last("dispatch_failed", {"ok": False, "status": "failed"})
            return
        details = {name: getattr(report, name) for name in _FROM_REPORT}
        details |= {"changed_files": report.changed_files[:_MOST_FILES], **_outcome(report)}
        if report.status == "spawn_error":
            self._post_last("spawn_error", details | {"error": report.status_reason})
        else:
            self._post_last("dispatch_done" if report.ok else "dispatch_failed", details)

    def not_started(self, error: AgentkitError) -> None:
        """Post `spawn_error` for an assignment that no worker has had."""
        details = {"worker_id": None, "ok": False, "status": "spawn_error", "report_file": None}
        self._post_last("spawn_error", details | {"error": error.message})

    def _post_last(self, event: str, details: Mapping[str, Any]) -> None:
        self._post(event, {**details, "finished_at": _now()})
        self._sender.shutdown(wait=False)

    def _post(self, event: str, details: Mapping[str, Any]) -> None:
        if self._name:
            self._sender.submit(self._send, self._name, event, details)

    def _send(self, name: str, event: str, details: Mapping[str, Any]) -> None:
        project = Project(self._project.cwd, self._project.env)  # the caller may close its own
        metadata = {
            "schema": _SCHEMA,
            "event": event,
            "run": self._run,
            "mode": self._assignment.purpose,
            "task": task_folder(project, self._assignment),
            **details,
        }
        masked = worker_masker(project, project.settings).mask_json(metadata)
        text = f"agentkit: {event}\n\n{json.dumps(masked, indent=2)}\n"
        problem = self._try_to_send(name, text)
        if problem and self._run:
            project.ledger.warn(self._run, f"cannot post to the Trellis channel: {problem}")

    def _try_to_send(self, name: str, text: str) -> str | None:
        """Run `trellis channel send`. Return what went wrong, or None."""
        if name.startswith("-"):
            return "the channel's name starts with `-`"
        try:
            code = subprocess.run(
                ["trellis", "channel", "send", name, "--as", "agentkit", "--stdin"],
                input=text.encode(),
                cwd=self._project.repo.checkout,
                env=scrub_environment(self._project.env, None, ()),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_TIME_LIMIT,
            ).returncode
        except subprocess.TimeoutExpired:
            return f"trellis did not finish within {_TIME_LIMIT:.0f} s"
        except OSError as error:
            return f"trellis could not be run ({error.strerror})"
        return f"trellis exited with {code}" if code else None


def _outcome(report: DispatchReport) -> dict[str, Any]:
    """Return how the worker's process and the validation ended."""
    validation, failures = "skipped", []
    if report.status == "validation_failed":
        validation = "failed"
        failures = [{"rule": report.failure, "detail": report.status_reason}]
    elif report.validation_scope.startswith(export.VALIDATION_PASSED):
        validation = "passed"
    killed = report.status in ("timeout", "killed")
    return {"killed": killed, "validation": validation, "validation_failures": failures}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _name_from(env: Mapping[str, str]) -> str | None:
    for variable in _NAME_VARIABLES:
        if env.get(variable):
            return env[variable]
    return None
