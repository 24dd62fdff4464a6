"""The page's static files, and the content security policy that allows only those."""

import base64
import hashlib
import json
import os
from pathlib import Path
from string import Template

from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Page:
    """Serves the static files. They need the token too, so an import map adds it to each URL."""

    def __init__(self, token: str, repository: Path) -> None:
        self._token = token
        # Dashboards that use one port in turn share the browser's storage. This tells them apart.
        self._repository_id = hashlib.sha256(os.fsencode(repository)).hexdigest()[:16]
        self._files = {f"/static/{f.name}": f for f in _FOLDER.iterdir() if f.suffix in _TYPES}
        modules = {path: f"{path}?token={token}" for path in self._files if path.endswith(".js")}
        self._import_map = json.dumps({"imports": modules})
        self._inline_style, self._inline_script = _read("base.css"), _read("reconnect.js")

    @property
    def policy(self) -> str:
        """The value of the Content-Security-Policy header."""
        rules = (
            "default-src 'none'",
            f"script-src 'self' {_hash(self._import_map)} {_hash(self._inline_script)}",
            f"style-src 'self' {_hash(self._inline_style)}",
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

    @property
    def reconnect_html(self) -> str:
        """The page for a browser without the token. It can load no file, so it contains them."""
        template = Template(_read("reconnect.html"))
        return template.substitute(style=self._inline_style, script=self._inline_script)

    def routes(self) -> list[Route]:
        html = Template(_read("index.html")).substitute(
            token=self._token, import_map=self._import_map, repository_id=self._repository_id
        )
        routes = [_static_route("/", html.encode(), "text/html")]
        for path, file in self._files.items():
            routes.append(_static_route(path, file.read_bytes(), _TYPES[file.suffix]))
        return routes


def _read(name: str) -> str:
    return (_FOLDER / name).read_text("utf-8")


def _hash(inline: str) -> str:
    """Return the policy's expression that allows exactly this inline script or style."""
    digest = base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()
    return f"'sha256-{digest}'"


def _static_route(path: str, content: bytes, media_type: str) -> Route:
    return Route(path, lambda _: Response(content, media_type=media_type))
