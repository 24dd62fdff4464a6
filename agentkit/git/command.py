"""Running git: with a time limit, no terminal, no hooks, and nothing inherited by accident."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from agentkit.core.errors import AgentkitError

TIME_LIMIT = 1800.0
CHUNK = 1 << 16

_REDIRECTS = frozenset(
    f"GIT_{name}"
    for name in (
        "ALTERNATE_OBJECT_DIRECTORIES",
        "COMMON_DIR",
        "DIFF_OPTS",
        "DIR",
        "GLOB_PATHSPECS",
        "ICASE_PATHSPECS",
        "IMPLICIT_WORK_TREE",
        "INDEX_FILE",
        "NAMESPACE",
        "NOGLOB_PATHSPECS",
        "OBJECT_DIRECTORY",
        "PREFIX",
        "WORK_TREE",
    )
)
_FIXED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
}
_NO_SPACE = ("No space left on device", "Out of diskspace", "quota exceeded")
_HOOK_EVENTS = ("post-checkout", "post-index-change", "post-merge", "reference-transaction")
"""Those that agentkit's calls can fire. A hook in git's settings ignores `core.hooksPath`."""
_QUIET = (
    f"core.hooksPath={os.devnull}",
    *(f"hook.{event}.enabled=false" for event in _HOOK_EVENTS),
    "gc.auto=0",
    "maintenance.auto=false",
)


class GitError(AgentkitError):
    """Git failed where it was expected to work."""


class Reply(NamedTuple):
    code: int
    out: bytes
    error: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.out).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.out).split("\0")[:-1]


class Git(NamedTuple):
    cwd: Path
    env: Mapping[str, str]
    options: tuple[str, ...] = ()

    @classmethod
    def at(cls, cwd: Path, env: Mapping[str, str]) -> "Git":
        own = {name: value for name, value in env.items() if name not in _REDIRECTS}
        return cls(cwd, own | _FIXED)

    def configured(self, *settings: str) -> "Git":
        options = [part for setting in settings for part in ("-c", setting)]
        return self._replace(options=(*self.options, *options))

    def quiet(self) -> "Git":
        """Without the repository's hooks and housekeeping, which a worker may have changed."""
        return self.configured(*_QUIET)

    def on(self, git_dir: Path, work_tree: Path) -> "Git":
        """Name both ends, so that git cannot wander up into the user's checkout."""
        options = (*self.options, f"--git-dir={git_dir}", f"--work-tree={work_tree}")
        return Git(work_tree, self.env, options)

    def with_env(self, **variables: str) -> "Git":
        return self._replace(env={**self.env, **variables})

    def with_index(self, index: Path) -> "Git":
        return self.with_env(GIT_INDEX_FILE=str(index))

    def __call__(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] | None = (0,)) -> Reply:
        """Run git. An exit code outside `ok` raises; with `ok=None`, none does.

        A git that was killed always raises: its silence must not be taken for an answer.
        """
        return self._run(args, stdin, ok, subprocess.PIPE)

    @contextmanager
    def output(self, *args: str, stdin: bytes = b"") -> Iterator[IO[bytes]]:
        """Output of any size, as a file that has no name."""
        with tempfile.TemporaryFile() as file:
            self._run(args, stdin, (0,), file.fileno())
            file.seek(0)
            yield file

    def _run(
        self, args: tuple[str, ...], stdin: bytes, ok: tuple[int, ...] | None, stdout: int
    ) -> Reply:
        with self.start(args, stdout) as process:
            out, error = _exchange(process, stdin, args[0])
        reply = Reply(process.returncode, out, error.decode(errors="replace").strip())
        if reply.code < 0 or (ok is not None and reply.code not in ok):
            raise failure(args[0], reply)
        return reply

    def start(
        self, args: tuple[str, ...], stdout: int, pass_fds: tuple[int, ...] = ()
    ) -> "subprocess.Popen[bytes]":
        try:
            # Its own session: no terminal to prompt on, and Ctrl-C cannot cut a write short.
            return subprocess.Popen(
                ["git", *self.options, *args],
                cwd=self.cwd,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=subprocess.PIPE,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if error.filename == "git":
                raise GitError("no-git", "git is not on PATH", "install git 2.39+") from None
            raise GitError("no-folder", f"{self.cwd} does not exist") from None


def ready(
    process: "subprocess.Popen[bytes]", poll: "select.poll", command: str, deadline: float
) -> list[int]:
    """The pipes to attend to. Past the deadline, git is ended."""
    left = deadline - time.monotonic()
    if left > 0 and (events := poll.poll(left * 1000)):
        return [descriptor for descriptor, _ in events]
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    raise GitError("git-timeout", f"git {command} did not end in time")


def _exchange(process: "subprocess.Popen[bytes]", stdin: bytes, command: str) -> list[bytes]:
    """Like `communicate`, which under a time limit would look for the exit between sleeps."""
    assert process.stdin
    heard = {pipe.fileno(): bytearray() for pipe in (process.stdout, process.stderr) if pipe}
    open_pipes, poll, unsent = set(heard), select.poll(), memoryview(stdin)
    for descriptor in heard:
        poll.register(descriptor, select.POLLIN)
    os.set_blocking(process.stdin.fileno(), False)
    poll.register(process.stdin, select.POLLOUT)
    deadline = time.monotonic() + TIME_LIMIT
    while open_pipes:
        for descriptor in ready(process, poll, command, deadline):
            if descriptor not in heard:
                unsent = _send(descriptor, unsent)
                if not unsent:
                    poll.unregister(descriptor)
                    process.stdin.close()
            elif more := os.read(descriptor, CHUNK):
                heard[descriptor] += more
            else:
                poll.unregister(descriptor)
                open_pipes.remove(descriptor)
    return [bytes(heard[p.fileno()]) if p else b"" for p in (process.stdout, process.stderr)]


def _send(pipe: int, data: memoryview) -> memoryview:
    """What is left to send."""
    try:
        return data[os.write(pipe, data) :]
    except BlockingIOError:
        return data
    except BrokenPipeError:  # its exit code tells why
        return data[:0]


def failure(command: str, reply: Reply) -> GitError:
    if reply.code < 0:
        return GitError("git-killed", f"git {command} was killed by signal {-reply.code}")
    cause = " ".join(reply.error.split())[:400] or f"exit {reply.code}"
    if any(sign in reply.error for sign in _NO_SPACE):
        return disk_full(command)
    if "git-lfs" in cause and "not found" in cause:
        return GitError("no-git-lfs", "this repository needs git-lfs", "install git-lfs")
    return GitError("git-failed", f"git {command} failed: {cause}")


def disk_full(command: str) -> GitError:
    return GitError("disk-full", f"the disk is full (git {command})", "free some space")


def terminated(items: list[str]) -> bytes:
    """Input for a command that was given `-z --stdin`."""
    return os.fsencode("".join(f"{item}\0" for item in items))
