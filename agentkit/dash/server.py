"""Building the dashboard's application, and serving it on loopback."""

import errno
import gc
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp

from agentkit import api
from agentkit.core.errors import to_user_error
from agentkit.dash import actions
from agentkit.dash.access import AccessControl
from agentkit.dash.page import Page
from agentkit.dash.replies import is_navigation, refusal
from agentkit.dash.views import Views

_SHUTDOWN_SECONDS = 2
"""How long the requests in progress may take to finish after Ctrl-C."""


def serve(project: "api.Project", port: int, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. `announce` gets the page's URL once the port is listening."""
    gc.set_threshold(700)  # Python's default. The command line raises it, for short commands.
    token = secrets.token_urlsafe(32)
    config = uvicorn.Config(
        _application(project, token),
        log_config=None,
        log_level="critical",  # its lines would hold the token, and text that is not masked
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    with _listener(port) as listener, suppress(KeyboardInterrupt):
        port = listener.getsockname()[1]
        with api.Bridge(project).serving(port):
            announce(f"http://{api.LOOPBACK}:{port}/?token={token}")
            uvicorn.Server(config).run([listener])


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server((api.LOOPBACK, port))
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        cause = "is in use" if error.errno == errno.EADDRINUSE else "needs more privileges"
        hint = "choose another port with --port; --port 0 picks a free one"
        raise api.AgentkitError("port-unavailable", f"port {port} {cause}", hint) from None


def _application(project: "api.Project", token: str) -> ASGIApp:
    page = Page(token, project.repo.common)
    masker = api.run_masker(project)

    def explain(request: Request, error: Exception) -> Response:
        if not request.state.is_owner:  # a cause may name a path
            return refusal(503, "unavailable", "the status cannot be read", "see `agentkit status`")
        if isinstance(error, HTTPException) and is_navigation(request):
            return RedirectResponse(f"/?token={token}")
        if isinstance(error, HTTPException):
            code = error.detail.lower().replace(" ", "-")
            return refusal(error.status_code, code, error.detail.lower())
        known = to_user_error(error)
        return refusal(_http_status(error), known.code, known.message, known.hint, masker)

    app = Starlette(
        routes=[*page.routes(), *Views(project).routes(), *actions.routes(project)],
        exception_handlers=dict.fromkeys((HTTPException, api.AgentkitError, Exception), explain),
    )
    app.router.redirect_slashes = False
    return AccessControl(app, token, api.Bridge(project), page)


def _http_status(error: Exception) -> int:
    if isinstance(error, api.UsageError):
        return 400
    if isinstance(error, api.AgentkitError):
        return 409
    return 500
