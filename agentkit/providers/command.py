"""Any program as a worker: `[providers.NAME] command = [...]`."""

import re
from collections.abc import Mapping
from pathlib import Path

from agentkit.core.report.report import MAX_REPORT_BYTES
from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import Abilities, Compaction, Ending, Launch, Transcript, Usage
from agentkit.providers.failures import crash, failure
from agentkit.providers.options import matching, refuse_tools
from agentkit.providers.resets import reset_time
from agentkit.providers.text import Tail, one_line


class Command:
    own_variables: tuple[str, ...] = ()
    abilities = Abilities()
    needs_report = False
    home_variable: str | None = None
    tested_version: str | None = None
    hook = None

    def __init__(self, name: str, command: tuple[str, ...]) -> None:
        self.name = name
        self.program = command[0]
        self._command = command

    def login_file(self, env: Mapping[str, str]) -> Path | None:
        return None

    def credentials(self, env: Mapping[str, str]) -> set[str]:
        return matching(env, self.own_variables)

    def argv(self, launch: Launch) -> list[str]:
        refuse_tools(launch, self.name)
        return list(self._command)

    def interface(self, launch: Launch, brief: str) -> list[str]:
        """The brief is on stdin as ever. The keyboard is /dev/tty."""
        return ["sh", "-c", 'exec "$@" <"$0"', brief, *self.argv(launch)]

    def compaction(self, launch: Launch) -> Compaction | None:
        return None

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return _Transcript(self.name)


# The worker's talk and its program's errors arrive mixed. So a line counts as an error only if
# it starts as one, and the phrase is not the subject of a longer sentence.
_LABEL = r"(?i)[\W_]{0,4}(?:\[?(?:[\w.-]{1,30}:|(?:api )?error\]?:?) ){0,3}"
_PHRASE_ENDS = r"(?=\s*(?:$|[^\w\s])| for | try again| resets)"
_LIMIT = (
    r"(?:you(?:['’]ve| have) (?:hit|reached|exceeded) your [\w -]{0,30}limit"
    r"|(?:claude (?:ai )?|api )?(?:usage|rate|session|weekly|daily|\d+-hour)[ -]limit "
    r"(?:reached|exceeded|hit)|(?:http )?(?:429:? )?too many requests|rate[ _]limit(?:ed|_error)"
    rf"|quota exceeded|(?:(?<=error: )|http )429){_PHRASE_ENDS}"
)
_LOGIN = (
    r"(?:(?:invalid|incorrect|missing) api key(?: provided)?|(?:you are )?not logged in"
    r"|authentication[ _](?:failed|error|required)|(?:http )?401:? unauthorized|login required"
    rf"|please (?:run /login|log ?in)|(?:(?<=error: )|http )401){_PHRASE_ENDS}"
)
_NOT_THE_PROVIDER = r"(?i)\W*(?:assertionerror|failed|fail|ok|pass|passed|test\w*):"
_ADVICE = r"(?i)\W*(?:$|(?:please )?(?:try again|upgrade|wait)|(?:your limit will )?reset)"
_LAST_LINES = 5


class _Transcript:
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

    def finish(self, exit_code: int) -> Ending:
        text = str(self._tail)
        lines = [line for line in text.splitlines() if line.strip()][-_LAST_LINES:]
        last = [one_line(re.sub(r"\x1b\[[\d;]*m", "", line)) for line in reversed(lines)]
        if exit_code == 0:
            limited = last and _is_only_a_limit(last[0])
            return Ending(text, failure(FailureClass.RATE_LIMIT, last[0]) if limited else None)
        return Ending(text, _refusal(last) or crash(self._name, exit_code, text))


def _is_only_a_limit(line: str) -> bool:
    """Strict enough to overrule exit 0: the line says that, when it ends, and nothing else."""
    found = re.match(rf"(?i)(?:■ )?(?:(?:api )?error: )?{_LIMIT}", line)
    return bool(found and (re.match(_ADVICE, line[found.end() :]) or reset_time(line)))


def _refusal(latest_first: list[str]) -> Failure | None:
    for index, line in enumerate(latest_first):
        if re.match(_NOT_THE_PROVIDER, line):
            continue
        if re.match(_LABEL + _LIMIT, line):
            with_what_follows = " ".join(latest_first[index::-1])
            return failure(FailureClass.RATE_LIMIT, line, reset_time(with_what_follows))
        if re.match(_LABEL + _LOGIN, line):
            return failure(FailureClass.AUTH, line)
    return None
