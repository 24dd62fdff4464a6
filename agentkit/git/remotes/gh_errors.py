"""Turn a failure of `gh` into an error that says what to do."""

import re
import time
from collections.abc import Mapping

from agentkit.core.errors import AgentkitError
from agentkit.core.units import format_duration

LOG_REQUESTS = {"GH_DEBUG": "api"}
"""Makes gh log its requests before its error. Only that log shows when a rate limit ends."""

_EXIT_NEEDS_LOGIN = 4
_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_END_OF_REQUEST = re.compile(r"^\* Request took .*\n", re.MULTILINE)
_GIT_CALL = re.compile(r"^\[\S*git\b.*\]$", re.MULTILINE)
_REPLY_HEADER = re.compile(r"^< ([\w-]+): (\d+)\s*$", re.MULTILINE)
_BAD_TOKEN = re.compile(r"HTTP 401|401 Unauthorized|Bad credentials")
_SECONDARY_LIMIT = re.compile(
    r"secondary rate limit|abuse detection|submitted too quickly|HTTP 429"
)
_PRIMARY_LIMIT = re.compile(r"rate limit (already )?exceeded")


def failure(code: int, stderr: str, env: Mapping[str, str]) -> AgentkitError:
    """Return the error for a `gh` that exited with `code`."""
    if code == _EXIT_NEEDS_LOGIN:
        hint = "run `gh auth login`, or set GH_TOKEN"
        return AgentkitError("gh-login", "gh is not logged in", hint)
    *requests, rest = _END_OF_REQUEST.split(stderr)
    cause = " ".join(_GIT_CALL.sub("", rest).split())
    if _BAD_TOKEN.search(cause):
        message = "GitHub refused gh's token, which is wrong or has expired"
        return AgentkitError("gh-login", message, _login_hint(env))
    headers = {name.lower(): int(value) for name, value in _REPLY_HEADER.findall("".join(requests))}
    if _PRIMARY_LIMIT.search(cause):
        return _rate_limit("rate limit", _stated_wait(headers) or "up to an hour")
    if _SECONDARY_LIMIT.search(cause):
        return _rate_limit("secondary rate limit", _stated_wait(headers) or "at least a minute")
    return AgentkitError(
        "gh-failed", f"gh failed: {cause or f'exit {code}'}", "fix that, and try again"
    )


def _login_hint(env: Mapping[str, str]) -> str:
    """A token in the environment overrides the one that `gh auth login` stores."""
    for name in _TOKEN_VARIABLES:
        if env.get(name):
            return f"set {name} to a valid token, or unset it and run `gh auth login`"
    return "run `gh auth login`"


def _stated_wait(headers: Mapping[str, int]) -> str | None:
    """Return how long GitHub's reply says to wait."""
    if "retry-after" in headers:
        return format_duration(max(headers["retry-after"], 1))
    if headers.get("x-ratelimit-remaining") == 0 and "x-ratelimit-reset" in headers:
        return format_duration(max(headers["x-ratelimit-reset"] - time.time(), 1))
    return None


def _rate_limit(name: str, wait: str) -> AgentkitError:
    return AgentkitError(
        "gh-rate-limit",
        f"GitHub's {name} was reached, and lasts {wait}",
        f"wait {wait}, then run the command again; nothing will be posted twice",
    )
