"""Run git with a time limit, no terminal and a controlled environment."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from agentkit.core.errors import AgentkitError

TIME_LIMIT = 1800.0
"""In seconds, for one git command or one reply of a batch."""

_REDIRECTING_VARIABLES = frozenset(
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
"""Inherited variables that would point git at other files, or change what its arguments mean."""
_FIXED_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
}
_DISK_FULL_MESSAGES = ("No space left on device", "Out of diskspace", "quota exceeded")
_HOOK_EVENTS = ("post-checkout", "post-index-change", "post-merge", "reference-transaction")
"""The hooks that agentkit's commands can fire. A hook in git's config ignores `core.hooksPath`."""
_QUIET_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    *(f"hook.{event}.enabled=false" for event in _HOOK_EVENTS),
    "gc.auto=0",
    "maintenance.auto=false",
)


class GitError(AgentkitError):
    """Git failed where it was expected to work."""


class Process(subprocess.Popen[bytes]):
    """A running git, in a process group of its own."""

    def wait(self, timeout: float | None = None) -> int:
        """Wait for the exit, ignoring `timeout`.

        `communicate` calls this once git has closed its output, so git is already exiting. With a
        timeout, `Popen` would poll between sleeps, which makes a short command 30% slower.
        """
        return super().wait()

    def terminate_group(self) -> None:
        """Terminate git and its children, such as filters and hooks."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGTERM)


class Reply(NamedTuple):
    """The exit code, standard output and standard error of a git command."""

    code: int
    out: bytes
    error: str

    @property
    def text(self) -> str:
        """The output as text, without its final newline."""
        return os.fsdecode(self.out).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The NUL-terminated fields that a command prints with `-z`."""
        return os.fsdecode(self.out).split("\0")[:-1]


class Git(NamedTuple):
    """A folder, an environment and global options for git. Call it to run a command."""

    cwd: Path
    env: Mapping[str, str]
    options: tuple[str, ...] = ()

    @classmethod
    def at(cls, cwd: Path, env: Mapping[str, str]) -> "Git":
        """Return a git for the repository at `cwd`, whichever repository `env` points to."""
        kept = {name: value for name, value in env.items() if name not in _REDIRECTING_VARIABLES}
        return cls(cwd, kept | _FIXED_VARIABLES)

    def configured(self, *settings: str) -> "Git":
        """Return a copy with these `key=value` settings."""
        options = [part for setting in settings for part in ("-c", setting)]
        return self._replace(options=(*self.options, *options))

    def quiet(self) -> "Git":
        """Return a copy that runs no hooks or maintenance, which a worker may have changed."""
        return self.configured(*_QUIET_SETTINGS)

    def on(self, git_dir: Path, work_tree: Path) -> "Git":
        """Return a copy bound to a git dir and a worktree.

        Git then cannot search the parent folders and find the user's checkout.
        """
        options = (*self.options, f"--git-dir={git_dir}", f"--work-tree={work_tree}")
        return Git(work_tree, self.env, options)

    def with_env(self, **variables: str) -> "Git":
        return self._replace(env={**self.env, **variables})

    def with_cwd(self, cwd: Path) -> "Git":
        return self._replace(cwd=cwd)

    def with_globs(self) -> "Git":
        """Return a copy that reads globs and `:(magic)` in paths. By default, paths are literal."""
        return self.with_env(GIT_LITERAL_PATHSPECS="0")

    def with_index(self, index: Path) -> "Git":
        return self.with_env(GIT_INDEX_FILE=str(index))

    def __call__(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] | None = (0,)) -> Reply:
        """Run git, and raise `GitError` if its exit code is not in `ok`. `ok=None` allows any.

        A git that was killed always raises, so that its empty output is not taken for an answer.
        """
        return self._run(args, stdin, ok, subprocess.PIPE)

    @contextmanager
    def output(self, *args: str, stdin: bytes = b"") -> Iterator[IO[bytes]]:
        """Run git, and yield its output as a temporary file. Use this if the output may be huge."""
        with tempfile.TemporaryFile() as file:
            self._run(args, stdin, (0,), file.fileno())
            file.seek(0)
            yield file

    def _run(
        self, args: tuple[str, ...], stdin: bytes, ok: tuple[int, ...] | None, stdout: int
    ) -> Reply:
        with self.start(args, stdout) as process:
            try:
                out, error = process.communicate(stdin, TIME_LIMIT)
            except subprocess.TimeoutExpired:
                # Do not read the rest: a hook's detached child may keep the pipes open forever.
                process.terminate_group()
                raise timed_out(args[0]) from None
        reply = Reply(process.returncode, out or b"", error.decode(errors="replace").strip())
        if reply.code < 0 or (ok is not None and reply.code not in ok):
            raise failure(args[0], reply)
        return reply

    def start(self, args: tuple[str, ...], stdout: int, pass_fds: tuple[int, ...] = ()) -> Process:
        """Start git with pipes for its input and its errors."""
        try:
            # In a new session, git has no terminal to prompt on, and Ctrl-C cannot abort a write.
            return Process(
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


def failure(command: str, reply: Reply) -> GitError:
    """Return the error for a failed command, with a specific code if the cause is known."""
    if reply.code < 0:
        return GitError("git-killed", f"git {command} was killed by signal {-reply.code}")
    cause = " ".join(reply.error.split())[:400] or f"exit {reply.code}"
    if any(sign in reply.error for sign in _DISK_FULL_MESSAGES):
        return disk_full(command)
    if "git-lfs" in cause and "not found" in cause:
        return GitError("no-git-lfs", "this repository needs git-lfs", "install git-lfs")
    return GitError("git-failed", f"git {command} failed: {cause}")


def timed_out(command: str) -> GitError:
    return GitError("git-timeout", f"git {command} timed out")


def disk_full(command: str) -> GitError:
    return GitError("disk-full", f"the disk is full (git {command})", "free some space")


def quote(text: str) -> str:
    """Quote text for a config file, or for a list of alternate object folders."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def nul_terminated(items: list[str]) -> bytes:
    """Encode items as NUL-terminated input for a command that takes `-z --stdin`."""
    return os.fsencode("".join(f"{item}\0" for item in items))
