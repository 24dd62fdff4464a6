"""The dashboard's GET routes."""

import hashlib
import threading
from collections.abc import Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentkit import api
from agentkit.core.unprintable import escape_unprintable
from agentkit.dash.replies import reply

_MAX_DIFF_CHARACTERS = 1_000_000


class Views:
    def __init__(self, project: "api.Project") -> None:
        self._project = project
        self._times_reopened = 0
        self._lock = threading.Lock()

    def routes(self) -> list[Route]:
        return [
            Route(api.FEED_PATH, self._status),
            Route("/api/run", self._run),
            Route("/api/runs", self._runs),
            Route("/api/task", self._task_view(_task)),
            Route("/api/brief", self._task_view(api.briefs)),
            Route("/api/log", self._task_view(api.log_ends)),
            Route("/api/diff", self._diff),
            Route("/api/envelopes", self._task_view(api.envelopes)),
        ]

    def _open_project(self) -> "api.Project":
        """Return the project, opened again if its ledger has been replaced or deleted."""
        with self._lock:
            try:
                self._project.ledger.store.require_in_place()
            except api.AgentkitError:
                self._project = api.Project(self._project.cwd, self._project.env)
                self._times_reopened += 1
            return self._project

    def _status(self, request: Request) -> Response:
        """Serve the status feed. The owner also gets the full status, and may choose the run."""
        project = self._open_project()
        name = request.query_params.get("run") if request.state.is_owner else None
        status = api.status(project, name)
        fields = msgspec.structs.asdict(api.feed(status))
        if request.state.is_owner:
            fields |= msgspec.structs.asdict(status)
        return reply(fields, api.run_masker(project, status.run))

    def _run(self, request: Request) -> Response:
        """Serve a run's survey. The page polls this often, so an unchanged run gets a cheap 304."""
        project = self._open_project()
        name = request.query_params.get("run")
        stamp = f"{self._times_reopened}-{api.survey_stamp(project, name)}"

        def respond() -> Response:
            survey = api.survey(project, name)
            return reply(survey, api.run_masker(project, survey.status.run))

        return _with_etag(request, stamp.encode(), respond)

    def _runs(self, _: Request) -> Response:
        project = self._open_project()
        return reply(api.past_runs(project), api.run_masker(project))

    def _diff(self, request: Request) -> Response:
        """Serve a task's diff. It may be huge, so it is computed only when its commits change."""
        project, name = self._open_project(), _task_name(request)
        detail = api.show(project, name)
        commits = [name, detail.commit, *((d.base, d.snapshot) for d in detail.dispatches)]

        def respond() -> Response:
            patch = api.diff(project, name)
            shown = {
                "text": escape_unprintable(patch[:_MAX_DIFF_CHARACTERS]),
                "cut": len(patch) > _MAX_DIFF_CHARACTERS,
            }
            return reply(shown, api.run_masker(project, name))

        return _with_etag(request, repr(commits).encode(), respond)

    def _task_view(self, read: Callable[["api.Project", str], object]) -> Callable[..., Response]:
        """Return a view that serves what `read` returns for the requested task."""

        def view(request: Request) -> Response:
            project, name = self._open_project(), _task_name(request)
            response = reply(read(project, name), api.run_masker(project, name))
            return _with_etag(request, bytes(response.body), lambda: response)

        return view


def _task_name(request: Request) -> str:
    name = request.query_params.get("task")
    if not name:
        raise api.UsageError("usage", "no task was given", "add task=ID to the address")
    return name


def _with_etag(request: Request, stamp: bytes, respond: Callable[[], Response]) -> Response:
    """Return 304 if the client has the response for `stamp`, or else call `respond`."""
    tag = f'"{hashlib.sha256(stamp).hexdigest()}"'
    is_known = request.headers.get("if-none-match") == tag
    response = Response(status_code=304) if is_known else respond()
    response.headers["ETag"] = tag
    return response


def _task(project: "api.Project", name: str) -> object:
    detail = msgspec.structs.asdict(api.show(project, name))
    return {**detail, "verdicts": api.possible_verdicts(project, name)}
