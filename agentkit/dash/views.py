"""What can be read from the dashboard."""

import hashlib
import threading
from collections.abc import Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentkit import api
from agentkit.core.unprintable import spelled_out
from agentkit.dash.replies import reply

_DIFF_CHARACTERS = 1_000_000


class Views:
    def __init__(self, project: "api.Project") -> None:
        self._project = project
        self._openings = 0
        self._lock = threading.Lock()

    def routes(self) -> list[Route]:
        return [
            Route(api.FEED_PATH, self._status),
            Route("/api/run", self._run),
            Route("/api/runs", self._runs),
            Route("/api/task", self._of_task(_task)),
            Route("/api/brief", self._of_task(api.briefs)),
            Route("/api/log", self._of_task(api.log_ends)),
            Route("/api/diff", self._diff),
            Route("/api/envelopes", self._of_task(api.envelopes)),
        ]

    def _current(self) -> "api.Project":
        """A dashboard may outlive the ledger that it opened."""
        with self._lock:
            try:
                self._project.ledger.store.require_in_place()
            except api.AgentkitError:
                self._project = api.Project(self._project.cwd, self._project.env)
                self._openings += 1
            return self._project

    def _status(self, request: Request) -> Response:
        project = self._current()
        name = request.query_params.get("run") if request.state.is_owner else None
        standing = api.status(project, name)
        fields = msgspec.structs.asdict(api.feed(standing))
        if request.state.is_owner:
            fields |= msgspec.structs.asdict(standing)
        return reply(fields, api.run_masker(project, standing.run))

    def _run(self, request: Request) -> Response:
        """The page asks several times a second. While nothing happens, that costs little."""
        project, name = self._current(), request.query_params.get("run")
        stamp = f"{self._openings}-{api.survey_stamp(project, name)}"

        def drawn() -> Response:
            survey = api.survey(project, name)
            return reply(survey, api.run_masker(project, survey.status.run))

        return _unless_known(request, stamp.encode(), drawn)

    def _runs(self, _: Request) -> Response:
        project = self._current()
        return reply(api.past_runs(project), api.run_masker(project))

    def _diff(self, request: Request) -> Response:
        """A diff may be huge, so it is made only when the commits that it is between are new."""
        project, name = self._current(), _task_name(request)
        detail = api.show(project, name)
        ends = [name, detail.commit, *((d.base, d.snapshot) for d in detail.dispatches)]

        def drawn() -> Response:
            patch = api.diff(project, name)
            start = {
                "text": spelled_out(patch[:_DIFF_CHARACTERS]),
                "cut": len(patch) > _DIFF_CHARACTERS,
            }
            return reply(start, api.run_masker(project, name))

        return _unless_known(request, repr(ends).encode(), drawn)

    def _of_task(self, read: Callable[["api.Project", str], object]) -> Callable[..., Response]:
        def view(request: Request) -> Response:
            project, name = self._current(), _task_name(request)
            response = reply(read(project, name), api.run_masker(project, name))
            return _unless_known(request, bytes(response.body), lambda: response)

        return view


def _task_name(request: Request) -> str:
    if name := request.query_params.get("task"):
        return name
    raise api.UsageError("usage", "say which task", "add task=ID to the address")


def _unless_known(request: Request, stamp: bytes, respond: Callable[[], Response]) -> Response:
    tag = f'"{hashlib.sha256(stamp).hexdigest()}"'
    is_known = request.headers.get("if-none-match") == tag
    response = Response(status_code=304) if is_known else respond()
    response.headers["ETag"] = tag
    return response


def _task(project: "api.Project", name: str) -> object:
    detail = msgspec.structs.asdict(api.show(project, name))
    return {**detail, "verdicts": api.possible_verdicts(project, name)}
