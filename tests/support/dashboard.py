"""A real `agentkit dash` for `repo`, and requests to it."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import psutil

from tests.support.repo import until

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

    def __init__(self, repo, port=0):
        self.process = repo.spawn("dash", "--port", str(port))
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


def make_stuck(repo, started):
    """Suspend the supervisor of a detached run, and make its last heartbeat an old one."""
    supervisor = psutil.Process(started["supervisor_pid"])
    supervisor.suspend()
    until(lambda: supervisor.status() == psutil.STATUS_STOPPED)
    os.utime(repo.path / ".git/agentkit/runs" / started["run"] / "heartbeat", (0, 0))
