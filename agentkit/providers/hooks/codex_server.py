"""Ask Codex's app server which hooks it loads, and whether it trusts them."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct, field

from agentkit import __version__
from agentkit.core.errors import AgentkitError
from agentkit.files import remove_tree
from agentkit.providers.text import one_line

_TIMEOUT_SECONDS = 30
_CREATED_AT_START = ("installation_id", "skills", "tmp", ".tmp")
"""What Codex creates in its home at every start, if it is missing."""


class ListedHook(Struct, rename="camel"):
    key: str
    source: str = field(name="sourcePath")
    current_hash: str
    trust_status: str
    command: str | None = None


class Listing(Struct):
    hooks: list[ListedHook]
    warnings: list[str] = []


class _Result(Struct):
    data: list[Listing] = []


class _Error(Struct):
    message: str = ""


class _Reply(Struct):
    id: int | str | None = None
    result: _Result | None = None
    error: _Error | None = None


@contextmanager
def hook_lister(home: Path, env: Mapping[str, str]) -> Iterator[Callable[[], Listing]]:
    """Start the app server, and yield a function that lists the hooks.

    If Codex has never run in this home, the files that the server creates there are deleted
    afterwards.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="agentkit-codex-"))
        env = dict(env)
        if env.get("CODEX_HOME"):
            env["CODEX_HOME"] = str(home)
        if not any((home / name).exists() for name in ("installation_id", "sessions")):
            env["CODEX_SQLITE_HOME"] = folder
            for name in _CREATED_AT_START:
                if not os.path.lexists(home / name):
                    stack.callback(remove_tree, home / name)
        server = _Server(folder, env, stack.enter_context(tempfile.TemporaryFile()))
        stack.callback(server.close)
        server.call("initialize", {"clientInfo": {"name": "agentkit", "version": __version__}})

        def list_hooks() -> Listing:
            listings = server.call("hooks/list", {"cwds": [folder]}).data
            return listings[0] if listings else Listing([])

        yield list_hooks


class _Server:
    def __init__(self, cwd: str, env: Mapping[str, str], stderr: IO[bytes]) -> None:
        try:
            self._process = subprocess.Popen(
                ["codex", "app-server"],
                bufsize=0,
                cwd=cwd,
                env={"PATH": "", **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise _failed(f"codex cannot be started: {error.strerror}") from error
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._stderr = stderr
        self._buffer = b""
        self._calls = 0
        self._deadline = time.monotonic() + _TIMEOUT_SECONDS

    def call(self, method: str, params: object) -> _Result:
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params}
        with suppress(BrokenPipeError):  # the read below reports why the server ended
            self._requests.write(msgspec.json.encode(request) + b"\n")
        while True:
            try:
                reply = msgspec.json.decode(self._read_line(), type=_Reply)
            except msgspec.ValidationError as error:
                raise _failed(f"its reply to {method} cannot be read: {error}") from error
            except ValueError:  # not JSON: output of a wrapper script
                continue
            if reply.id == self._calls and reply.error:
                raise _failed(f"it refused {method}: {one_line(reply.error.message)}")
            if reply.id == self._calls:
                return reply.result or _Result()

    def close(self) -> None:
        self._requests.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._replies.close()

    def _read_line(self) -> bytes:
        while b"\n" not in self._buffer:
            remaining = self._deadline - time.monotonic()
            if remaining <= 0 or not select.select([self._replies], [], [], remaining)[0]:
                raise _failed(f"it did not reply within {_TIMEOUT_SECONDS}s")
            more = self._replies.read(65536)
            if not more:
                self._stderr.seek(0)
                last = self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
                detail = f": {one_line(last)}" if last else ""
                raise _failed(f"`codex app-server` ended{detail}")
            self._buffer += more
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line


def _failed(why: str) -> AgentkitError:
    hint = "install or update Codex, then run `agentkit hooks install`"
    return AgentkitError(
        "hook-untrusted", f"could not ask Codex whether it trusts the drain hook: {why}", hint
    )
