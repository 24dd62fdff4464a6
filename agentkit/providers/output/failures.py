"""Classify a provider's error messages.

The patterns are tested with the real CLIs against a scripted model. A real service may word an
error differently, which gives the class `unknown` and a retry.
"""

import re

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.output.resets import reset_time
from agentkit.providers.text import one_line

_HOPELESS_AT_ATTEMPT = {FailureClass.AUTH: 2, FailureClass.RATE_LIMIT: 3}
"""The CLIs retry for minutes. One retry may renew a login, and two may outlast a burst."""
LONG_WAIT_SECONDS = 5
"""A worker that would wait this long for a rate limit is stopped, to free its slot."""

_STATUS = r"\b(?:status(?: code)?|http|error):? "

# The first match decides: an exhausted credit, say, comes with the status of a rate limit.
_PATTERNS = {
    FailureClass.OUT_OF_CONTEXT: r"context[ _](?:window|length)|(?:prompt|input) [ia]s too long",
    FailureClass.AUTH: (
        rf"{_STATUS}40[123]\b|unauthori[sz]ed|authentication[ _](?:error|failed)"
        r"|not (?:logged|signed) in"
        r"|(?:invalid|incorrect|missing) (?:x-)?api[ _-]key|(?:log|sign) ?in again|run /login"
        r"|token (?:has |is )?(?:expired|revoked)|missing environment variable"
        r"|no (?:api key|authentication information) found|no models available"
        r"|credit balance|insufficient_quota|billing details"
    ),
    FailureClass.RATE_LIMIT: (
        rf"{_STATUS}429\b|too many requests|(?:rate|usage)[ _-]limit|hit your [\w -]{{0,30}}limit"
    ),
    FailureClass.MAX_TURNS: r"maximum number of turns",
    FailureClass.CONFIG: (
        rf"{_STATUS}404\b|error loading config|invalid (?:settings|configuration)"
        r"|unknown option|unexpected argument|cannot be used with root|model_not_found"
        r"|model\b.{0,80}(?:does not exist|not found|not supported)|unsupported[ _]value"
        r"|unknown (?:model|effort)|model\b.{0,80}(?:is not available|does not support)"
    ),
    FailureClass.NETWORK: (
        rf"{_STATUS}5\d\d\b|overloaded|high demand|at capacity|stream disconnected|timed out"
        r"|connection (?:error|failed|refused|reset|closed)|unable to connect"
        r"|error sending request|econn(?:refused|reset)|enotfound|fetch failed"
    ),
    FailureClass.PERMISSION: r"permission denied|operation not permitted|\beacces\b",
}


def classify_message(text: str, otherwise: FailureClass) -> Failure:
    """Return the failure that a provider's error message describes.

    Never pass what a worker said or what its tools printed: those may mention any error.
    """
    start = text[:4000]
    for kind, pattern in _PATTERNS.items():
        if re.search(pattern, start, re.IGNORECASE):
            return failure(kind, text)
    return failure(otherwise, text)


def failure(kind: FailureClass, text: str, retry_at: float | None = None) -> Failure:
    """Return a failure with a one-line message. A rate limit also gets the time when it ends."""
    if kind is not FailureClass.RATE_LIMIT:
        return Failure(kind, one_line(text))
    return Failure(kind, one_line(text), retry_at=retry_at or reset_time(text[:4000]))


def crash_failure(program: str, exit_code: int, output: str) -> Failure:
    """Return the failure for a program that ended with an unexplained error or a signal."""
    if exit_code < 0:
        message = f"{program} was killed by signal {-exit_code}"
    else:
        message = f"{program} exited with {exit_code}"
    if last_line := one_line(output.rstrip().rpartition("\n")[2]):
        message += f": {last_line}"
    return Failure(FailureClass.CRASH, message, output)


def is_retry_hopeless(kind: FailureClass, attempt: int, delay_seconds: float) -> bool:
    """Whether to stop a turn instead of letting the CLI retry a request that failed."""
    if kind not in _HOPELESS_AT_ATTEMPT:
        return False
    return attempt >= _HOPELESS_AT_ATTEMPT[kind] or delay_seconds >= LONG_WAIT_SECONDS
