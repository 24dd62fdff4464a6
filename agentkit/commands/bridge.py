"""`bridge`: the status feed, and the token that lets other tools read it."""

import hmac
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.core.errors import AgentkitError
from agentkit.core.states import RunState, TaskState
from agentkit.engine.project.heartbeat import Health
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import RunStatus
from agentkit.files import locked, private_folder, write_atomically
from agentkit.ledger.records import Baseline
from agentkit.procs.lifeline import Lifeline

LOOPBACK = "127.0.0.1"
FEED_PATH = "/api/status"

_FEED_VERSION = 1
_TIMEOUT_SECONDS = 10.0


class Feed(Struct, frozen=True, kw_only=True):
    """A run's counts and states. No field may hold text from a user or a worker, even a task id."""

    version: int
    run: str | None
    state: RunState
    live: bool
    health: Health | None
    baseline: Baseline | None
    elapsed: float
    total: int
    counts: dict[TaskState, int]
    questions: int
    tokens: int


class BridgeStatus(Struct, frozen=True, kw_only=True):
    enabled: bool
    last_read: float | None
    url: str | None
    """The feed's URL, if a dashboard is running."""


def feed(standing: RunStatus) -> Feed:
    """Reduce a run's status to the counts and states that the status feed shows."""
    counts = Counter(task.state for task in standing.tasks)
    return Feed(
        version=_FEED_VERSION,
        run=standing.run,
        state=standing.state,
        live=standing.live,
        health=standing.health,
        baseline=standing.baseline,
        elapsed=standing.elapsed,
        total=len(standing.tasks),
        counts={state: counts[state] for state in TaskState},
        questions=sum(len(task.questions) for task in standing.tasks),
        tokens=sum(task.tokens for task in standing.tasks),
    )


class Bridge:
    """Controls access to the status feed, which is off by default.

    A running dashboard sees a change at its next request.
    """

    def __init__(self, project: Project) -> None:
        self._state = project.repo.state
        self._token = self._state / "bridge" / "token"
        self._last_read = self._state / "bridge" / "last-read"
        self._lock = self._state / "locks" / "bridge"
        self._dashboards = self._state / "dashboards"

    def enable(self) -> str:
        """Turn the feed on and return its token, which stays the same until it is turned off."""
        with locked(self._lock):
            if token := self._read_token():
                return token
            token = secrets.token_urlsafe(32)
            private_folder(self._token.parent)
            self._last_read.unlink(missing_ok=True)
            write_atomically(self._token, token.encode())
            return token

    def disable(self) -> None:
        self._token.unlink(missing_ok=True)

    def status(self) -> BridgeStatus:
        port = self._dashboard_port()
        return BridgeStatus(
            enabled=self._read_token() is not None,
            last_read=_modification_time(self._last_read),
            url=f"http://{LOOPBACK}:{port}{FEED_PATH}" if port else None,
        )

    def admit(self, offered: str) -> bool:
        """Return whether `offered` is the bridge's token. If it is, record the time of the read."""
        token = self._read_token()
        if token is None or not hmac.compare_digest(offered.encode(), token.encode()):
            return False
        with suppress(OSError):  # a full disk is no reason to withhold the feed
            self._last_read.touch(0o600)
        return True

    def health(self) -> Feed:
        """Fetch the feed from the running dashboard, as another tool would."""
        token, port = self._read_token(), self._dashboard_port()
        if token is None:
            hint = "turn it on with `agentkit bridge enable`"
            raise AgentkitError("bridge-disabled", "the status feed is off", hint)
        if port is None:
            raise AgentkitError("no-dashboard", "no dashboard is running", "start `agentkit dash`")
        return _fetch_feed(port, token)

    @contextmanager
    def serving(self, port: int) -> Iterator[None]:
        """Record that a dashboard listens on `port`, for the duration of the block.

        The record is a lifeline, which ends with its process even if that is killed. So the token
        is never sent to another program that gets the port later.
        """
        path = private_folder(self._dashboards) / str(port)
        held = Lifeline(path).hold()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            os.close(held)

    def _dashboard_port(self) -> int | None:
        named = (path for path in self._dashboards.glob("*") if path.name.isdecimal())
        return min((int(path.name) for path in named if Lifeline(path).alive()), default=None)

    def _read_token(self) -> str | None:
        """Return the token, or None if its file is missing, damaged or unreadable."""
        try:
            data = self._token.read_bytes().strip()
        except OSError:
            return None
        return data.decode() if re.fullmatch(rb"[\w-]{43}", data) else None


def _modification_time(path: Path) -> float | None:
    try:
        return round(path.stat().st_mtime, 3)
    except FileNotFoundError:
        return None


def _fetch_feed(port: int, token: str) -> Feed:
    from http.client import HTTPConnection, HTTPException  # slow to import

    # Not urllib, which would send the token through a proxy if one is set.
    connection = HTTPConnection(LOOPBACK, port, timeout=_TIMEOUT_SECONDS)
    try:
        connection.request("GET", FEED_PATH, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        if response.status == 200:
            return msgspec.json.decode(response.read(), type=Feed)
        cause = f"{response.status} {response.reason}"
    except (OSError, HTTPException, msgspec.MsgspecError) as error:
        cause = str(error)
    finally:
        connection.close()
    raise AgentkitError(
        "dashboard-unhealthy",
        f"the dashboard on port {port} did not return the status feed: {cause}",
        "restart `agentkit dash`",
    )
