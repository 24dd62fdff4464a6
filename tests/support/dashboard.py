"""A real `agentkit dash` for `repo`, and a real Chromium to look at it with."""

import json
import os
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from tests.support.repo import PROJECT

CHROMIUM = PROJECT / ".tools/browser/chromium"
ASKS = (
    '{"decision": "ask", "summary": "Stuck.", "questions": [{"question": "Which store?", '
    '"options": ["SQLite", "PostgreSQL"], "recommended": "SQLite"}]}'
)


class Reply(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


class Dashboard:
    """A running `agentkit dash`. The `repo` fixture ends its process."""

    def __init__(self, repo):
        self.process = repo.spawn("dash", "--port", "0")
        self.url = json.loads(self.process.stdout.readline())["url"]
        parts = urlsplit(self.url)
        self.port, (self.token,) = parts.port, parse_qs(parts.query)["token"]

    def request(self, method, path, body=None, *, token=..., **headers):
        """Send a request. It has the page's token, unless `token` is another one or None."""
        token = self.token if token is ... else token
        if token is not None:
            path += f"{'&' if '?' in path else '?'}token={token}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, dict(response.headers), response.read().decode())

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, action, **order):
        return self.request("POST", f"/api/{action}", json.dumps(order))


def has_browser():
    """`./dev` installs Playwright with the browser, so nothing imports it before a test runs."""
    return CHROMIUM.exists() and find_spec("playwright") is not None


def expect(actual):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=90_000)
    return sync_api.expect(actual)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        options = {"executable_path": CHROMIUM, "args": ["--disable-gpu"], "env": dict(os.environ)}
        with closing(playwright.chromium.launch(**options)) as browser:
            yield browser
