"""The dashboard's POST routes. Each makes one call of the API, as the commands do."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentkit import api
from agentkit.dash.replies import reply

_MAX_BODY_BYTES = 512 * 1024
"""Room for the longest message, however it is escaped."""


class _Body(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = ""
    """A task, or for some actions a run. Only `cancel-all` needs none."""
    text: str = ""
    question: str | None = None
    entrant: int | None = None
    seen: dict[str, float | None] = {}
    """The tasks that the user saw, each with its `ended`, which changes with every turn."""


_Action = Callable[["api.Project", _Body], object]


def _land(project: "api.Project", body: _Body) -> object:
    """Land a run's held tasks, unless it has one that the user has not seen."""
    status = api.run_status(project, body.name)
    held = {f"{status.run}:{task.id}" for task in status.tasks if task.state == "held"}
    if body.seen and not held <= body.seen.keys():
        message = "another task has been held since the page named them"
        raise api.AgentkitError("work-changed", message, "look at it first")
    return api.land(project, body.name)


def _land_entrant(project: "api.Project", body: _Body) -> object:
    if body.entrant is None:
        raise api.UsageError("usage", "no entrant was given", 'add its number, as in "entrant": 2')
    return api.land(project, body.name, entrant=body.entrant)


_ACTIONS: dict[str, _Action] = {
    "answer": lambda project, body: api.answer(project, body.name, body.text, body.question),
    "send": lambda project, body: api.send(project, body.name, body.text),
    "pause": lambda project, body: api.pause(project, body.name),
    "resume": lambda project, body: api.resume(project, body.name),
    "cancel": lambda project, body: api.cancel(project, body.name),
    "cancel-all": lambda project, _: api.cancel_all(project),
    "restart": lambda project, body: api.restart(project, body.name),
    "land": _land,
    "land-entrant": _land_entrant,
    "discard": lambda project, body: api.discard(project, body.name),
    "accept": lambda project, body: api.accept(project, body.name),
    "redo": lambda project, body: api.redo(project, body.name, body.text),
    "revert": lambda project, body: api.take_back(project, body.name),
}


def routes(project: "api.Project") -> list[Route]:
    return [
        Route(f"/api/{name}", partial(_respond, project, action), methods=["POST"])
        for name, action in _ACTIONS.items()
    ]


async def _respond(served: "api.Project", action: _Action, request: Request) -> Response:
    body = await _read_body(request)

    def act() -> Response:
        project = api.Project(served.cwd, served.env)  # with the settings as they are now
        with closing(project):
            _require_unchanged(project, body.seen)
            return reply(action(project, body), api.run_masker(project, body.name or None))

    return await _in_own_thread(act)


def _require_unchanged(project: "api.Project", seen: dict[str, float | None]) -> None:
    """Refuse an action that would accept new work, or answer a new question."""
    for name, ended in seen.items():
        task = api.show(project, name)
        if task.ended != ended:
            message = f"{task.id} has changed since it was shown"
            raise api.AgentkitError("work-changed", message, "look at it again first")


async def _read_body(request: Request) -> _Body:
    data = bytearray()
    async for part in request.stream():
        data += part
        if len(data) > _MAX_BODY_BYTES:
            raise api.UsageError("message-too-large", "the request is over the limit of 512 KB")
    try:
        return msgspec.json.decode(data, type=_Body)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        hint = 'send JSON such as {"name": "A.1", "text": "…"}'
        raise api.UsageError("usage", f"the request cannot be read: {error}", hint) from None


async def _in_own_thread(act: Callable[[], Response]) -> Response:
    """Run an action in a new daemon thread.

    `cancel` waits for a supervisor, which may be stuck. That must not block the threads that serve
    the page, or Ctrl-C.
    """
    outcome: Future[Response] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(act())
        except Exception as error:  # noqa: BLE001 (it is raised again in the request's task)
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)
