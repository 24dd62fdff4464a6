"""The provider that runs any program as a worker: `[providers.NAME] command = [...]`."""

import re

from agentkit.core.report.report import MAX_REPORT_BYTES
from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import Launch, Provider, Transcript, TurnEnding, Usage
from agentkit.providers.output.failures import billing_failure, crash_failure, failure
from agentkit.providers.output.resets import reset_time
from agentkit.providers.text import Tail, one_line


class CommandProvider(Provider):
    needs_report = False

    def __init__(self, name: str, command: tuple[str, ...]) -> None:
        self.name = name
        self.program = command[0]
        self._command = command

    def argv(self, launch: Launch) -> list[str]:
        self._refuse_tools(launch)
        return list(self._command)

    def interface(self, launch: Launch, brief: str) -> list[str]:
        """Return the usual command with the brief on stdin. It can read keys from /dev/tty."""
        return ["sh", "-c", 'exec "$@" <"$0"', brief, *self.argv(launch)]

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return PlainTranscript(self.name)


# What the worker says is mixed with its program's errors. So a line counts as an error only if
# it starts with the error's phrase, and that phrase is not the subject of a longer sentence.
_LABEL = r"(?i)[\W_]{0,4}(?:\[?(?:[\w.-]{1,30}:|(?:api )?error\]?:?) ){0,3}"
_PHRASE_ENDS = r"(?=\s*(?:$|[^\w\s])| for | try again| resets)"
_LIMIT = (
    r"(?:you(?:['’]ve| have) (?:hit|reached|exceeded) your [\w -]{0,30}limit"
    r"|(?:claude (?:ai )?|api |429 )?(?:usage|rate|session|weekly|daily|\d+-hour)[ -]limit "
    r"(?:reached|exceeded|hit)|(?:http )?(?:429:? )?too many requests|rate[ _]limit(?:ed|_error)"
    rf"|quota exceeded|(?:(?<=error: )|http |error code: )429){_PHRASE_ENDS}"
)
_LOGIN = (
    r"(?:(?:invalid|incorrect|missing) api key(?: provided)?|(?:you are )?not logged in"
    r"|authentication[ _](?:failed|error|required)|(?:http )?401:? unauthorized|login required"
    rf"|please (?:run /login|log ?in)|(?:(?<=error: )|http )401){_PHRASE_ENDS}"
)
_BILLING = (
    r"(?:(?:your )?credit balance is too low|insufficient_quota"
    r"|(?:(?:your )?(?:workspace|org|team|account) is |you(?:['’]re| are) )?"
    r"out of (?:credits|usage(?: credits)?|extra usage)|(?<=api error: )402"
    r"|you(?:['’]ve| have)? (?:hit|reached) your [\w '’-]{0,30}spend(?:ing)? (?:cap|limit)"
    r"(?: set [\w ]{1,40}workspace)?|spend(?:ing)? (?:cap|limit) (?:reached|exceeded)"
    r"|you exceeded your current quota|quota exceeded\. check your plan and billing details"
    r"|(?:to use codex with your chatgpt plan, )?upgrade to plus"
    r"|(?:this|your) organization has been disabled|your \w+ belongs to a disabled organization"
    rf"|claude code can['’]t use your claude subscription){_PHRASE_ENDS}"
)
# A refused connection and a plain 500 are not among these: a project's own tests often print them.
_OUTAGE = (
    r"(?:(?<=api error: )(?:5\d\d\b|repeated 529|connection error|request timed out)"
    r"|unable to connect to api|stream disconnected before completion"
    r"|we['’]re currently experiencing high demand|selected model is at capacity"
    r"|(?<=apiconnectionerror: )|error code: 5\d\d\b|unexpected status 5(?:0[234]|29)\b"
    r"|(?:(?:http )?(?:5\d\d:? )?overloaded(?:_error)?|(?:(?<=error: )|http )5(?:0[234]|29)"
    r"|(?:http )?50[234]:? (?:bad gateway|service unavailable"
    rf"|gateway timeout)){_PHRASE_ENDS})"
)
_TEST_OUTPUT = r"(?i)\W*(?:assertionerror|failed|fail|ok|pass|passed|test\w*):"
_ADVICE = r"(?i)\W*(?:$|(?:please )?(?:try again|upgrade|wait)|(?:your limit will )?reset)"
_LAST_LINES = 5
_LAST_LINES_OF_OUTAGE = 2


class PlainTranscript:
    warning = None

    def __init__(self, name: str) -> None:
        self.session: str | None = None
        self.action: str | None = None
        self.usage = Usage()
        self.fatal: Failure | None = None
        self._name = name
        self._tail = Tail(2 * MAX_REPORT_BYTES)

    def feed(self, line: str) -> str:
        line = line.rstrip("\r\n")
        self._tail.add(line)
        self.action = one_line(line) or self.action
        return line

    def finish(self, exit_code: int) -> TurnEnding:
        text = str(self._tail)
        lines = [line for line in text.splitlines() if line.strip()][-_LAST_LINES:]
        last = [one_line(re.sub(r"\x1b\[[\d;]*m", "", line)) for line in reversed(lines)]
        if exit_code != 0:
            return TurnEnding(
                text, _account_failure(last) or crash_failure(self._name, exit_code, text)
            )
        if last and _is_only_a_limit(last[0]):
            return TurnEnding(text, failure(FailureClass.RATE_LIMIT, last[0]))
        return TurnEnding(text, None)


def _is_only_a_limit(line: str) -> bool:
    """Whether the line reports a rate limit, perhaps with its end, and nothing else.

    This overrides an exit code of 0, so it has to be strict.
    """
    limit = re.match(rf"(?i)(?:■ )?(?:(?:api )?error: )?{_LIMIT}", line)
    if limit is None:
        return False
    return bool(re.match(_ADVICE, line[limit.end() :]) or reset_time(line))


def _account_failure(latest_first: list[str]) -> Failure | None:
    for index, line in enumerate(latest_first):
        if re.match(_TEST_OUTPUT, line):
            continue
        with_later_lines = " ".join(latest_first[index::-1])
        if re.match(_LABEL + _BILLING, line):
            return billing_failure(line, reset_time(with_later_lines))
        if re.match(_LABEL + _LIMIT, line):
            return failure(FailureClass.RATE_LIMIT, line, reset_time(with_later_lines))
        if re.match(_LABEL + _LOGIN, line):
            return failure(FailureClass.AUTH, line)
        if index < _LAST_LINES_OF_OUTAGE and re.match(_LABEL + _OUTAGE, line):
            return failure(FailureClass.NETWORK, line)
    return None
