"""A turn whose worker is the provider's own interface, in a tmux window."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure
from agentkit.files import private_folder, write_atomically
from agentkit.hosts import drain_hook
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.turn import PROVIDER_FILES, Turn
from agentkit.hosts.window.address import Pane, WindowRequest, no_tmux
from agentkit.hosts.window.usage import UsageSource
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Provider, Transcript, TurnEnding, Usage
from agentkit.providers.output.failures import crash_failure
from agentkit.providers.sessions.base import SessionLog
from agentkit.providers.text import Tail

_OPENER = (sys.executable, "-P", "-m", "agentkit.hosts.window.tmux")
_OPENING_SECONDS = 60
_ANSWER_SECONDS = 20
_LEAVING_SECONDS = 10
_TAIL_CHARACTERS = 4000


class WindowTurn(Turn):
    """A turn in a window. `open` creates the window, and `in_window` gives the command."""

    def __init__(self, dispatch_folder: Path, number: int) -> None:
        super().__init__(dispatch_folder, number)
        self._socket = self.watch.folder / PROVIDER_FILES / "socket"
        self._record = self.watch.folder / PROVIDER_FILES / "pane.json"
        self._opened = self.watch.folder / "opened"
        self._closed = self.watch.folder / "closed"
        self._usage_source = self.watch.folder / "usage-source.json"

    def open(self, opening: WindowRequest, cwd: Path, env: Mapping[str, str]) -> None:
        """Create the window, which waits for the turn's command. A new tmux server gets `env`."""
        private_folder(self._socket.parent)
        self._opened.touch(0o600)
        command = (*_program("pane"), str(self._socket), str(cwd))
        request = msgspec.json.encode(replace(opening, folder=str(cwd), command=command))
        try:
            ran = subprocess.run(
                _OPENER, input=request, env=env, capture_output=True, timeout=_OPENING_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise _could_not_open(f"no answer in {_OPENING_SECONDS}s") from None
        if ran.returncode:
            raise _could_not_open(ran.stderr.decode(errors="replace").strip().rpartition("\n")[2])

    def in_window(self, interface: Invocation) -> Invocation:
        """Return the relay that runs `interface` on the terminal of the opened window."""
        return interface.through([*_program("seat"), str(self._socket), str(self._record)])

    def count_usage_in(self, source: UsageSource) -> None:
        """Record where `follow` finds the turn's usage."""
        write_atomically(self._usage_source, msgspec.json.encode(source))

    def follow(
        self, transcript: Transcript, masker: Masker, max_wait: Callable[[], float]
    ) -> Iterator[None]:
        """Follow the turn, and keep the transcript's usage up to date from the session files."""
        log = self._session_log()
        for _ in super().follow(transcript, masker, max_wait):
            if log:
                transcript.usage = log.read()
            yield
        if log:
            transcript.usage = log.read()

    def _session_log(self) -> SessionLog | None:
        try:
            source = msgspec.json.decode(self._usage_source.read_bytes(), type=UsageSource)
        except (OSError, ValueError):
            return None
        return source.log()

    @property
    def pane(self) -> Pane | None:
        """The pane in which the interface is running, if it is running."""
        if not (self._record.exists() and self.watch.alive()):
            return None
        return msgspec.json.decode(self._record.read_bytes(), type=Pane)

    def session_of(self, pane: Pane, env: Mapping[str, str]) -> str | None:
        """Return the name of the pane's session, or None if the window has just closed.

        Raises if the window stays open but tmux cannot find it.
        """
        session, problem = _ask_session(pane, env)
        deadline = time.monotonic() + _LEAVING_SECONDS
        while not session and self.watch.alive():
            if time.monotonic() >= deadline:
                raise AgentkitError(
                    "tmux-failed",
                    f"the window is open, but tmux cannot find it: {problem}",
                    "use `agentkit land` or `agentkit cancel`; "
                    "both work without tmux and keep the changes",
                )
            self.watch.wait(deadline - time.monotonic())
        return session or None

    def close(self) -> None:
        """End the turn as completed. `watch.stop` alone would count as an interruption."""
        self._closed.touch(0o600)
        self.watch.stop()

    @property
    def was_opened(self) -> bool:
        return self._opened.exists()

    @property
    def was_closed(self) -> bool:
        return self._closed.exists()

    def ending(self, transcript: Transcript, timeout: float) -> TurnEnding | None:
        if self.was_closed:
            return TurnEnding("", None)
        return super().ending(transcript, timeout)


class WindowTranscript:
    """What is known of an interactive worker.

    Its output goes to its terminal, so the session id comes from the drain hook.
    """

    warning = None

    def __init__(self, turn: WindowTurn, provider: Provider, action: str) -> None:
        self.action: str | None = action
        self.usage = Usage()
        self.fatal: Failure | None = None
        self._hook_folder = turn.hook_folder
        self._provider = provider
        self._tail = Tail(_TAIL_CHARACTERS)

    @property
    def session(self) -> str | None:
        """The session to resume. An ACP agent's interface would drop the opening prompt then."""
        if isinstance(self._provider, AcpProvider):
            return None
        return drain_hook.session(self._hook_folder)

    def feed(self, line: str) -> str | None:
        """Keep a line without its colour codes, which could hide a secret from the masker."""
        text = strip_controls(line).rstrip()
        if text:
            self._tail.add(text)
        return text or None

    def finish(self, exit_code: int) -> TurnEnding:
        if exit_code == 0:
            return TurnEnding("", None)
        return TurnEnding("", crash_failure(self._provider.name, exit_code, str(self._tail)))


def _ask_session(pane: Pane, env: Mapping[str, str]) -> tuple[str, str]:
    """Return the pane's session name, and the reason in case that is empty.

    This calls tmux directly, because libtmux has no time limit.
    """
    argv = ["tmux", "-S", pane.socket, "display-message", "-p", "-t", pane.id, "#{session_name}"]
    try:
        ran = subprocess.run(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "", f"no answer in {_ANSWER_SECONDS}s"
    except FileNotFoundError:
        raise no_tmux() from None
    return ran.stdout.strip(), ran.stderr.strip() or f"{pane.socket} has no pane {pane.id}"


def _program(name: str) -> tuple[str, ...]:
    """Return the command that runs one of this folder's standalone scripts."""
    return (sys.executable, "-I", "-S", str(Path(__file__).absolute().with_name(f"{name}.py")))


def _could_not_open(cause: str) -> AgentkitError:
    return AgentkitError(
        "tmux-failed", f"tmux could not open a window: {cause}", "check that `tmux new` works"
    )
