"""The dashboard's GET routes."""

import hashlib
import threading
from collections.abc import Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentkit import api
from agentkit.dash.diffs import split_patch
from agentkit.dash.replies import reply


class Views:
    def __init__(self, project: "api.Project") -> None:
        self._project = project
        self._times_reopened = 0
        self._lock = threading.Lock()

    def routes(self) -> list[Route]:
        return [
            Route(api.FEED_PATH, self._status),
            Route("/api/overview", self._overview),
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
        if not request.state.is_owner:
            latest = api.run_status(project)
            return reply(api.feed(latest), api.run_masker(project, latest.run))
        status = api.status(project, request.query_params.get("run"))
        fields = msgspec.structs.asdict(api.feed(status)) | msgspec.structs.asdict(status)
        return reply(fields, api.run_masker(project, status.run))

    def _overview(self, request: Request) -> Response:
        project = self._open_project()
        return self._if_changed(
            request, lambda: reply(api.overview(project), api.run_masker(project))
        )

    def _run(self, request: Request) -> Response:
        project = self._open_project()

        def respond() -> Response:
            survey = api.survey(project, request.query_params.get("run"))
            return reply(survey, api.run_masker(project, survey.status.run))

        return self._if_changed(request, respond)

    def _runs(self, request: Request) -> Response:
        project = self._open_project()
        return self._if_changed(
            request, lambda: reply(api.past_runs(project), api.run_masker(project))
        )

    def _if_changed(self, request: Request, respond: Callable[[], Response]) -> Response:
        """Call `respond`, or return a cheap 304 if nothing has happened since the page's poll."""
        stamp = f"{self._times_reopened}-{api.survey_stamp(self._project)}"
        return _with_etag(request, stamp.encode(), respond)

    def _diff(self, request: Request) -> Response:
        """Serve the diff of a task, or of one of its entrants.

        It may be huge, so it is computed only when its commits change.
        """
        project, name = self._open_project(), _task_name(request)
        detail = api.show(project, name)
        if "entrant" in request.query_params:
            entrant = _entrant_numbered(detail, request.query_params["entrant"])
            detail = _work_of(project, detail, entrant)
            name = f"{detail.run}:{detail.id}"
        version = _diff_version(detail)
        edits = detail.tests_changed.edits if detail.tests_changed else ()
        test_paths = [edit.path for edit in edits]

        def respond() -> Response:
            is_undecided = _is_undecided(detail)
            patch = api.diff(project, name) if detail.dispatches and not is_undecided else ""
            files = split_patch(patch, test_paths)
            shown = {"version": version, "files": files, "is_undecided": is_undecided}
            return reply(shown, api.run_masker(project, name))

        return _with_etag(request, repr((name, version, test_paths)).encode(), respond)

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


def _diff_version(detail: "api.TaskDetail") -> str:
    """Return a string that changes whenever the task's diff may."""
    commits = [detail.commit, *((each.base, each.snapshot) for each in detail.dispatches)]
    return hashlib.sha256(repr((commits, _is_undecided(detail))).encode()).hexdigest()[:12]


def _is_undecided(detail: "api.TaskDetail") -> bool:
    """Whether the task's latest attempt is a race in which no entrant has been chosen."""
    return bool(detail.entrants) and all(each.id != detail.dispatch for each in detail.dispatches)


def _entrant_numbered(detail: "api.TaskDetail", number: str) -> "api.EntrantStatus":
    for entrant in detail.entrants:
        if str(entrant.number) == number:
            return entrant
    raise api.UsageError("unknown-entrant", f"{detail.id} has no entrant {number}")


def _work_of(
    project: "api.Project", task: "api.TaskDetail", entrant: "api.EntrantStatus"
) -> "api.TaskDetail":
    """Return the details of what landing an entrant would land.

    For the winner that is the task's work, which includes any attempt since the race.
    """
    if entrant.won:
        return task
    if entrant.id is None:
        message = f"only the winner's work is in git, and {task.id} did not run in this clone"
        raise api.AgentkitError("work-gone", message)
    return api.show(project, entrant.id)


def _entrant(
    project: "api.Project", task: "api.TaskDetail", entrant: "api.EntrantStatus"
) -> object:
    if entrant.id is None and not entrant.won:
        return entrant
    work = _work_of(project, task, entrant)
    return {
        **msgspec.structs.asdict(entrant),
        "message": work.message if entrant.won else entrant.message,
        "summary": work.summary,
        "output": work.dispatches[-1].output if work.dispatches else None,
        "basis": work.basis,
        "version": _diff_version(work),
    }


def _task(project: "api.Project", name: str) -> object:
    detail = api.show(project, name)
    return {
        **msgspec.structs.asdict(detail),
        "verdicts": api.possible_verdicts(project, name),
        "version": _diff_version(detail),
        "entrants": [_entrant(project, detail, entrant) for entrant in detail.entrants],
        "is_undecided": _is_undecided(detail),
    }
