"""Tell a Trellis channel that a dispatch has started or ended, from a background thread."""

import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from agentkit.commands.export import DispatchReport, ResultClass
from agentkit.core.units import listed
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.project import Project
from agentkit.providers.environment import scrub_environment

_NAME_VARIABLES = ("TRELLIS_CHANNEL", "TRELLIS_CHANNEL_NAME")
_TIME_LIMIT = 10.0


class Channel:
    """Posts the start and the end of a run to a Trellis channel.

    If neither `name` nor the environment names a channel, nothing is sent.
    """

    def __init__(self, project: Project, run: str, name: str | None) -> None:
        self._project = project
        self._run = run
        self._name = name or _name_from(project.env)
        self._sender = ThreadPoolExecutor(1)  # one thread keeps the messages in order

    def started(self) -> None:
        self._post("dispatch_start")

    def ended(self, report: DispatchReport | None) -> None:
        """Post the result. `report` is None if the dispatch was cut short."""
        if report is None:
            self._post("dispatch_failed")
        else:
            result = report.result_class
            is_done = result is ResultClass.COMPLETED or (result and result.is_ready)
            self._post(
                "dispatch_done" if is_done else "dispatch_failed",
                f"worker_id: {report.worker_id}",
                f"result_class: {result}",
                f"changed_files: {listed(report.changed_files, 20)}",
            )
        self._sender.shutdown(wait=False)

    def _post(self, event: str, *details: str) -> None:
        if self._name:
            lines = (f"agentkit: {event}", f"run: {self._run}", *details, "")
            self._sender.submit(self._send, self._name, "\n".join(lines))

    def _send(self, name: str, text: str) -> None:
        masked = worker_masker(self._project, self._project.settings).mask(text)
        if problem := self._try_to_send(name, masked):
            self._project.ledger.warn(self._run, f"cannot post to the Trellis channel: {problem}")

    def _try_to_send(self, name: str, text: str) -> str | None:
        """Run `trellis channel send`. Return what went wrong, or None."""
        if name.startswith("-"):
            return "the channel's name starts with `-`"
        try:
            code = subprocess.run(
                ["trellis", "channel", "send", name, "--as", "agentkit", "--stdin"],
                input=text.encode(errors="replace"),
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


def _name_from(env: Mapping[str, str]) -> str | None:
    for variable in _NAME_VARIABLES:
        if env.get(variable):
            return env[variable]
    return None
