"""Building JSON responses. All JSON that the dashboard serves is masked here."""

import json
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.masker import Masker


def reply(value: object, masker: Masker, status: int = 200) -> Response:
    shown = _plain(masker.mask_json(msgspec.to_builtins(value)))
    body = json.dumps(shown, separators=(",", ":"))
    return Response(body, status, media_type="application/json")


def refusal(
    status: int, code: str, message: str, hint: str | None = None, masker: Masker | None = None
) -> Response:
    error = {"code": code, "message": message, "hint": hint}
    return reply({"error": error}, masker or Masker(), status)


def is_navigation(request: Request) -> bool:
    """Whether a browser will show the response to a person, who has no use for JSON."""
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def _plain(value: Any) -> Any:
    """Remove terminal codes and bidirectional marks from every string in a JSON value."""
    if isinstance(value, str):
        return strip_controls(value)
    if isinstance(value, list):
        return [_plain(element) for element in value]
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    return value
