"""Classify a provider's error messages.

The patterns are tested with the real CLIs against a scripted model. A real service may word an
error differently, which gives the class `unknown` and a retry.
"""

import re

from msgspec.structs import replace

from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.states import Failure, FailureClass
from agentkit.providers.output.resets import reset_time
from agentkit.providers.text import one_line

_HOPELESS_AT_ATTEMPT = {FailureClass.AUTH: 2, FailureClass.RATE_LIMIT: 3, FailureClass.NETWORK: 6}
"""The CLIs retry for minutes. One retry may renew a login, two may outlast a burst of requests, and
five a short loss of the connection."""
LONG_WAIT_SECONDS = 5
"""A worker that would wait this long for a rate limit is stopped, to free its slot."""
_CRASH_LINES = 5

_STATUS = r"""\b(?:status(?: code)?|http(?:_status)?|error|code)"?:? ?"""
_BILLING = lazy_regex(
    rf"{_STATUS}402\b|payment required|credit balance|billing[ _](?:error|hard|not_conf)"
    r"|billing details(?!.{0,120}rate-limits)"  # Google says this of its limits per minute too
    r"|insufficient[ _](?:quota|credits?|balance|funds|g1_credits)|usage balance exhausted"
    r"|out of (?:credits|usage|extra usage|budget)|credits (?:are )?(?:depleted|exhausted)"
    r"|spend(?:ing)?[ _-](?:cap|limit)|credit limit|you have no quota"
    r"|upgrade to plus(?! to continue)|usage_not_included|subscription required"
    r"|(?:organi[sz]ation|account|allocation|workspace) (?:has been|is|was) "
    r"(?:disabled|deactivated|suspended)|disabled organi[sz]ation|organi[sz]ation has disabled"
    r"|can.t use your claude subscription|not allowed for this organi[sz]ation"
    r"|seat type doesn.t include|does not have access to claude"
    r"|not licensed to use|access denied by policy|trials? (?:have been temporarily )?paused",
    re.IGNORECASE,
)
"""The account may not be used until somebody pays. This comes with any status, even 429."""
_BILLING_HINT = "add credit to the account, raise its spend limit or change its plan"
_LOGIN_SERVER_IS_DOWN = lazy_regex(r"(?i)authentication is temporarily unavailable")

# The first match decides.
_PATTERNS = {
    FailureClass.OUT_OF_CONTEXT: r"context[ _](?:window|length)|(?:prompt|input) [ia]s too long",
    FailureClass.AUTH: (
        rf"{_STATUS}40[123]\b|unauthori[sz]ed|authentication[ _](?:error|failed)"
        r"|not (?:logged|signed) in"
        r"|(?:invalid|incorrect|missing) (?:x-)?api[ _-]key|(?:log|sign) ?in again|run /login"
        r"|token (?:has |is )?(?:expired|revoked)|missing environment variable"
        r"|no (?:api key|authentication information) found|no models available"
    ),
    FailureClass.RATE_LIMIT: (
        rf"{_STATUS}429\b|too many requests|(?:rate|usage)[ _-]?limit"
        r"|(?:hit|reached) your [\w -]{0,30}limit|exhausted your (?:daily quota|capacity)"
        r"|(?<!disk )quota exceeded"
    ),
    FailureClass.MAX_TURNS: r"maximum number of turns",
    FailureClass.CONFIG: (
        rf"{_STATUS}404\b|error loading config|invalid (?:settings|configuration)"
        r"|unknown option|unexpected argument|cannot be used with root|model_not_found"
        r"|model\b.{0,80}(?:does not exist|not found|not supported)|unsupported[ _]value"
        r"|unknown (?:model|effort)|model\b.{0,80}(?:is not available|does not support)"
    ),
    FailureClass.NETWORK: (
        rf"{_STATUS}5\d\d\b|overloaded|high demand|at capacity|stream disconnected"
        r"|internal server error|bad gateway|gateway time-?out"
        r"|(?:service|temporarily|capacity is) unavailable"
        r"|(?:request|connection|connect|operation|stream) timed out|high load|no response from api"
        r"|connection (?:error|failed|refused|reset|closed|lost|dropped|was closed)"
        r"|(?:unable to|cannot|could not) connect|waiting for network|network is unreachable"
        r"|error sending request|fetch failed|socket hang up|dns error|other side closed"
        r"|\b(?:econn(?:refused|reset)|enotfound|eai_again|e(?:net|host)unreach|etimedout)\b"
    ),
    FailureClass.PERMISSION: r"permission denied|operation not permitted|\beacces\b",
}


def classify_message(text: str, otherwise: FailureClass) -> Failure:
    """Return the failure that a provider's error message describes.

    Never pass what a worker said or what its tools printed: those may mention any error.
    """
    start = text[:4000]
    if _LOGIN_SERVER_IS_DOWN.search(start):
        return failure(FailureClass.NETWORK, text)
    if _BILLING.search(start):
        return billing_failure(text)
    for kind, pattern in _PATTERNS.items():
        if re.search(pattern, start, re.IGNORECASE):
            return failure(kind, text)
    return failure(otherwise, text)


def failure(kind: FailureClass, text: str, retry_at: float | None = None) -> Failure:
    """Return a failure with a one-line message. A rate limit also gets the time when it ends."""
    if kind in (FailureClass.AUTH, FailureClass.RATE_LIMIT) and _BILLING.search(text[:4000]):
        return billing_failure(text, retry_at)
    if kind is not FailureClass.RATE_LIMIT:
        return Failure(kind, one_line(text))
    return Failure(kind, one_line(text), retry_at=retry_at or reset_time(text[:4000]))


def billing_failure(text: str, retry_at: float | None = None) -> Failure:
    """Return the failure of an account that has nothing left to spend.

    If the provider says when that ends, it is a limit like any other.
    """
    retry_at = retry_at or reset_time(text[:4000])
    if retry_at:
        return Failure(FailureClass.RATE_LIMIT, one_line(text), retry_at=retry_at)
    return Failure(FailureClass.AUTH, one_line(text), hint=_BILLING_HINT, is_lasting=True)


def crash_failure(program: str, exit_code: int, output: str) -> Failure:
    """Return the failure for a program that ended with an unexplained error or a signal."""
    if exit_code < 0:
        message = f"{program} was killed by signal {-exit_code}"
    else:
        message = f"{program} exited with {exit_code}"
    if last_line := one_line(output.rstrip().rpartition("\n")[2]):
        message += f": {last_line}"
    return Failure(FailureClass.CRASH, message, output)


def with_last_lines(crash: Failure) -> Failure:
    """Return a crash whose message has the last lines of its output, without stack frames.

    Mask the failure first: a secret of several lines cannot be recognised once they are joined.
    """
    how = crash.message.partition(": ")[0]
    lines = [line for line in crash.output.splitlines() if not re.match(r"\s*$|\s+at ", line)]
    if len(lines) < 2:
        return crash
    return replace(crash, message=f"{how}: {' | '.join(map(one_line, lines[-_CRASH_LINES:]))}")


def is_retry_hopeless(kind: FailureClass, attempt: int, delay_seconds: float) -> bool:
    """Whether to stop a turn instead of letting the CLI retry a request that failed."""
    if kind not in _HOPELESS_AT_ATTEMPT:
        return False
    is_long_wait = kind is not FailureClass.NETWORK and delay_seconds >= LONG_WAIT_SECONDS
    return attempt >= _HOPELESS_AT_ATTEMPT[kind] or is_long_wait
