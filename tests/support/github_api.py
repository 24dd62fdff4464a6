"""A stand-in for GitHub's API that refuses every request of the real `gh`."""

import json
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import UnixStreamServer
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    body: dict
    headers: dict
    reset_in: int = 3000
    """The seconds until the hourly limit starts again."""


BAD_TOKEN = Reply(401, {"message": "Bad credentials"}, {})
OUTAGE = Reply(502, {"message": "Server Error"}, {})


def limited(status, reset_in):
    """Return the reply for the primary rate limit. GraphQL sends it with the status 200."""
    body = {"message": "API rate limit exceeded for user ID 1."}
    if status == 200:
        body = {"errors": [{"type": "RATE_LIMITED", **body}]}
    return Reply(status, body, {"X-RateLimit-Remaining": "0"}, reset_in)


def too_fast(status, headers):
    """Return the reply for a secondary rate limit."""
    body = {"message": "You have exceeded a secondary rate limit."}
    return Reply(status, body, {"X-RateLimit-Remaining": "4000", **headers})


@contextmanager
def answering(repo, reply):
    """Within this block, the `gh` of `repo` talks to a socket that gives this reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-RateLimit-Reset", str(int(time.time()) + reply.reset_in))
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(reply.body).encode())

    with (
        tempfile.TemporaryDirectory() as folder,  # the test's own is too long for a socket
        UnixStreamServer(f"{folder}/api", Handler) as server,
    ):
        repo.at(repo.home).write(".config/gh/config.yml", f"http_unix_socket: {folder}/api\n")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
