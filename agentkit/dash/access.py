"""Who gets in. Every request passes here before it is routed, and every response on its way out."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentkit import api
from agentkit.dash.replies import refusal

# Any port, since a tunnel has its own. It is the name that a page rebinding its DNS cannot fake.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Door:
    """Sets no cookie: a browser would send it to every other port of this machine too."""

    def __init__(self, app: ASGIApp, token: str, bridge: "api.Bridge", policy: str) -> None:
        self._app = app
        self._token = token
        self._bridge = bridge
        self._headers = {**_HEADERS, "Content-Security-Policy": policy}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        respond = self._objection(Request(scope)) or self._app
        await respond(scope, receive, send_guarded)

    def _objection(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "wrong-host", "this server is only for 127.0.0.1 and localhost")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return refusal(403, "wrong-origin", "other sites may not use this server")
        offered = _offered(request)
        request.state.is_owner = hmac.compare_digest(offered.encode(), self._token.encode())
        if request.state.is_owner:
            return None
        is_feed = (request.method, request.scope["path"]) == ("GET", api.FEED_PATH)
        if is_feed and self._bridge.admit(offered):
            return None
        hint = "open the address that `agentkit dash` printed; each start has a new token"
        response = refusal(401, "wrong-token", "the token is missing or wrong", hint)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _offered(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    return value.strip() if scheme.lower() == "bearer" else request.query_params.get("token", "")
