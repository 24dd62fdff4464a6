"""Access control: every request is checked here, and every response gets its security headers."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentkit import api
from agentkit.dash.page import Page
from agentkit.dash.replies import is_navigation, refusal

# Any port is allowed, since a tunnel has its own. Checking the name is what stops DNS rebinding.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class AccessControl:
    """ASGI middleware that requires the token, a loopback host and the same origin.

    It sets no cookie, because a browser would send that to every other port of this machine.
    """

    def __init__(self, app: ASGIApp, token: str, bridge: "api.Bridge", page: Page) -> None:
        self._app = app
        self._token = token
        self._bridge = bridge
        self._headers = {**_HEADERS, "Content-Security-Policy": page.policy}
        self._reconnect_html = page.reconnect_html

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        respond = self._refusal_for(Request(scope)) or self._app
        await respond(scope, receive, send_with_headers)

    def _refusal_for(self, request: Request) -> Response | None:
        """Return the response that refuses a request, or None to let the request through.

        The dashboard's token gives full access. A bridge's token gives only the status feed.
        """
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "wrong-host", "use 127.0.0.1 or localhost to reach this server")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return refusal(403, "wrong-origin", "other sites may not use this server")
        offered = _offered_token(request)
        request.state.is_owner = hmac.compare_digest(offered.encode(), self._token.encode())
        if request.state.is_owner:
            return None
        is_feed = (request.method, request.scope["path"]) == ("GET", api.FEED_PATH)
        if is_feed and self._bridge.admit(offered):
            return None
        if is_navigation(request):
            return HTMLResponse(self._reconnect_html, 401, {"WWW-Authenticate": "Bearer"})
        hint = "open the address that `agentkit dash` printed; the token changes at each start"
        response = refusal(401, "wrong-token", "the token is missing or wrong", hint)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _offered_token(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    return request.query_params.get("token", "")
