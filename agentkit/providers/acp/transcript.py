"""Parse the events that a bridge prints during a turn."""

import re

import msgspec

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.acp.wire import Event
from agentkit.providers.base import Usage
from agentkit.providers.output.events import EventTranscript
from agentkit.providers.output.failures import classify_message, crash_failure, failure

_DECODER = msgspec.json.Decoder(Event)
_AUTH_REQUIRED = -32000
_STOP_REASONS = {
    "max_tokens": (FailureClass.OUT_OF_CONTEXT, "ran out of tokens"),
    "max_turn_requests": (FailureClass.MAX_TURNS, "reached its limit of model requests"),
    "refusal": (FailureClass.UNKNOWN, "refused to continue"),
    "cancelled": (FailureClass.UNKNOWN, "cancelled its turn"),
}
_ERROR_PATTERNS = {
    FailureClass.OUT_OF_CONTEXT: r"ContextOverflow|exceeds the maximum number of tokens",
    FailureClass.AUTH: r"API key not valid|API_KEY_INVALID|ProviderAuthError",
    FailureClass.RATE_LIMIT: r"RESOURCE_EXHAUSTED|(?i:resource has been exhausted)",
}


class AcpTranscript(EventTranscript[Event]):
    def __init__(self, program: str, spent: Usage) -> None:
        super().__init__(program, _DECODER, spent)
        self.prompt_unread = False
        """Whether the agent never got the prompt, through no fault of its own."""
        self.session_lost = False
        """Whether the reason is that the agent does not have the session."""
        self._failed_requests: list[Failure] = []
        self._tokens_may_repeat = False
        self._cost_before: float | None = None

    def _read(self, event: Event) -> str | None:
        match event.kind:
            case "session":
                self.session = event.text
                self._tokens_may_repeat, self._cost_before = event.tokens is None, event.cost
            case "said":
                self._text = event.text
                return self._record_action(event.text)
            case "did":
                self._failed_requests.clear()
                return self._record_action(event.text)
            case "denied":
                self._record_denial(event.text)
                return f"denied: {event.text}"
            case "thought" | "stderr":
                return self._read_diagnostic(event)
            case "usage":
                self._count(event)
            case "unknown":
                return self._skip_unknown(event.text)
            case "lost" | "gone":
                self.prompt_unread = True
                self.session_lost = event.kind == "lost"
            case _:
                self._error = self._failure_from(event)
                self._completed = self._error is None
                return self._error.message if self._error else None
        return None

    def _read_diagnostic(self, event: Event) -> str | None:
        """Return the text to log for a thought or a line of stderr.

        ACP cannot report a failed model request, so a subclass may look for one here.
        """
        return event.text if event.kind == "stderr" else None

    def _record_failed_request(self, error: Failure, limit: int) -> None:
        """Set `fatal` after `limit` failed requests with no tool call between them."""
        if error.kind is FailureClass.UNKNOWN and self._failed_requests:
            earlier = self._failed_requests[-1]
            if earlier.kind is FailureClass.OUT_OF_CONTEXT:  # compacting did not help
                error = earlier
            else:  # an agent retries only what it expects to pass
                error = msgspec.structs.replace(error, kind=FailureClass.NETWORK)
        self._failed_requests.append(error)
        if len(self._failed_requests) >= limit:
            self.fatal = error

    def _count(self, event: Event) -> None:
        """Count usage. In a reopened session, an agent counts on from its total, or from zero."""
        if event.tokens is not None:
            tokens = event.tokens
            if self._tokens_may_repeat and tokens > self._spent.tokens:
                tokens -= self._spent.tokens
            self._tokens_may_repeat = self._tokens_may_repeat and not event.tokens
            self.usage += Usage(tokens, measured=True)
        if event.cost is not None:
            if self._cost_before is None:
                spent = self._spent.cost or 0
                self._cost_before = spent if round(event.cost - spent, 6) >= 0 else 0
            cost = max(event.cost - self._cost_before, 0)
            self.usage = msgspec.structs.replace(self.usage, cost=cost)

    def _failure_from(self, event: Event) -> Failure | None:
        match event.kind:
            case "end" if event.text in _STOP_REASONS:
                kind, how = _STOP_REASONS[event.text]
                return self.fatal or Failure(kind, f"{self._program} {how}")
            case "error":
                error = classify_error(event.text, event.code)
                if error.kind is FailureClass.UNKNOWN and self._failed_requests:
                    return self._failed_requests[-1]
                return error
            case "unfit":
                return failure(FailureClass.CONFIG, f"{self._program}: {event.text}")
            case "unstarted":
                return failure(FailureClass.SPAWN, f"{self._program} could not start: {event.text}")
            case "died":
                return self._failure_from_death(event)
        return None

    def _failure_from_death(self, event: Event) -> Failure:
        """Classify a death by stderr, unless a session began: then stderr is mostly about tools."""
        last = classify_message(event.text.rpartition("\n")[2], FailureClass.CRASH)
        if self.session is None and last.kind is not FailureClass.CRASH:
            return msgspec.structs.replace(last, output=event.text)
        return crash_failure(self._program, event.code, event.text)


def classify_error(text: str, code: int = 0) -> Failure:
    """Classify an agent's error. `code` is an ACP error code, an HTTP status, or 0."""
    for kind, pattern in _ERROR_PATTERNS.items():
        if re.search(pattern, text[:4000]):
            return failure(kind, text)
    if code == _AUTH_REQUIRED:
        return classify_message(text, FailureClass.AUTH)
    if code >= 400:
        text = f"status {code}: {text}"
    return classify_message(text, FailureClass.UNKNOWN)
