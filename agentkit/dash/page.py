"""The page's static files, and the content security policy that allows only those."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template

from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Page:
    """Serves the static files. They need the token too, so an import map adds it to each URL."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._files = {f"/static/{f.name}": f for f in _FOLDER.iterdir() if f.suffix in _TYPES}
        modules = {path: f"{path}?token={token}" for path in self._files if path.endswith(".js")}
        self._import_map = json.dumps({"imports": modules})

    @property
    def policy(self) -> str:
        """The value of the Content-Security-Policy header."""
        digest = base64.b64encode(hashlib.sha256(self._import_map.encode()).digest()).decode()
        rules = (
            "default-src 'none'",
            f"script-src 'self' 'sha256-{digest}'",
            "style-src 'self'",
            "img-src 'self'",
            "connect-src 'self'",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
            # With these two, the browser itself refuses to make markup of a string.
            "require-trusted-types-for 'script'",
            "trusted-types 'none'",
        )
        return "; ".join(rules)

    def routes(self) -> list[Route]:
        template = Template((_FOLDER / "index.html").read_text("utf-8"))
        html = template.substitute(token=self._token, import_map=self._import_map)
        routes = [_static_route("/", html.encode(), "text/html")]
        for path, file in self._files.items():
            routes.append(_static_route(path, file.read_bytes(), _TYPES[file.suffix]))
        return routes


def _static_route(path: str, content: bytes, media_type: str) -> Route:
    return Route(path, lambda _: Response(content, media_type=media_type))
