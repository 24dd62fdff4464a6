"""Run the user's `gh` program."""

import subprocess
from typing import TypeVar

import msgspec

from agentkit.core.errors import AgentkitError
from agentkit.git.remotes import gh_errors
from agentkit.git.repository import Repository

_TIME_LIMIT = 120
_VARIABLES_THAT_ALTER_OUTPUT = ("CLICOLOR_FORCE", "DEBUG", "GH_FORCE_TTY")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}

T = TypeVar("T")


def run(repo: Repository, *args: str, stdin: bytes = b"") -> str:
    inherited = repo.plain_git.env
    env = {
        name: value for name, value in inherited.items() if name not in _VARIABLES_THAT_ALTER_OUTPUT
    }
    try:
        done = subprocess.run(
            ["gh", *args],
            cwd=repo.checkout,
            env=env | _UNATTENDED | gh_errors.LOG_REQUESTS,
            input=stdin,
            capture_output=True,
            timeout=_TIME_LIMIT,
        )
    except FileNotFoundError:
        hint = "install the GitHub CLI, then run `gh auth login`"
        raise AgentkitError("no-gh", "gh is not on PATH", hint) from None
    except subprocess.TimeoutExpired:
        hint = "try again; nothing will be posted twice"
        raise AgentkitError("gh-timeout", "gh did not answer in time", hint) from None
    if done.returncode:
        raise gh_errors.failure(done.returncode, done.stderr.decode(errors="replace"), env)
    return done.stdout.decode(errors="replace")


def run_for_json(repo: Repository, shape: type[T], *args: str) -> T:
    try:
        return msgspec.json.decode(run(repo, *args), type=shape)
    except msgspec.DecodeError as error:
        raise unreadable_reply(str(error)) from None


def unreadable_reply(cause: str) -> AgentkitError:
    return AgentkitError("gh-failed", f"gh's reply cannot be read: {cause}", "update gh")
