"""The base class for parsing the output of a CLI that prints one JSON event per line."""

import json
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import msgspec

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import TurnEnding, Usage
from agentkit.providers.output.failures import classify_message, crash_failure
from agentkit.providers.text import Tail, one_line

Event = TypeVar("Event")

MAX_DENIED = 20
"""How many denied tool calls are kept: the latest ones."""
_MAX_OPEN_CALLS = 256
_MAX_UNKNOWN_KINDS = 10


class _AnyEvent(msgspec.Struct):
    type: str


_ANY_EVENT = msgspec.json.Decoder(_AnyEvent)


class EventTranscript(ABC, Generic[Event]):
    """A `Transcript` for a stream of JSON events.

    A subclass implements `_read`, which keeps `_text` (the final message), `_error` and
    `_completed` up to date. `finish` decides from those how the turn ended. It also sets
    `has_result`, so that a CLI that does not exit can be stopped.

    The decoder rejects every event that the subclass does not read. Such an event causes a warning,
    unless `_is_ignored` expects it.
    """

    def __init__(self, program: str, decoder: msgspec.json.Decoder[Event], spent: Usage) -> None:
        self.session: str | None = None
        self.action: str | None = None
        self.usage = Usage()
        self.fatal: Failure | None = None
        self.has_result = False
        """Whether the CLI has printed its result, good or bad, and the worker has not gone on."""
        self.may_continue = False
        """Whether a background task is running, whose end would make the worker continue."""
        self.awaits_model_silently = False
        """Whether a request is under way that the CLI would retry without printing anything."""
        self.denied: list[str] = []
        """The tool calls that the CLI or the guard refused, each in one line."""
        self._calls: dict[str, str] = {}
        self._program = program
        self._decoder = decoder
        self._spent = spent
        self._text = ""
        self._error: Failure | None = None
        self._completed = False
        self._stderr = Tail(4000)
        self._unknown_kinds: list[str] = []

    @property
    def warning(self) -> str | None:
        if not self._unknown_kinds:
            return None
        kinds = ", ".join(sorted(self._unknown_kinds))
        return (
            f"{self._program} sent unknown events, which agentkit skipped ({kinds}); "
            "if token counts or errors look wrong, update agentkit"
        )

    @abstractmethod
    def _read(self, event: Event) -> str | None:
        """Update the state from one event, and return the event's text for the log."""

    def _is_ignored(self, kind: str) -> bool:
        """Whether this kind of event is expected, and safe to skip without a warning."""
        return False

    def feed(self, line: str) -> str | None:
        line = line.rstrip()
        if not line.startswith('{"'):
            if line:
                self._stderr.add(line)
            return line or None
        try:
            event = _decode(self._decoder, line)
        except msgspec.ValidationError:
            kind = _kind_of(line)
            if not kind or self._is_ignored(kind):
                return None
            return self._skip_unknown(kind)
        except (ValueError, RecursionError):
            return f"[an unreadable event of {len(line):,} characters]"
        return self._read(event) or None

    def finish(self, exit_code: int) -> TurnEnding:
        return TurnEnding(self._text, self._failure(exit_code))

    def finish_lingering(self) -> TurnEnding:
        """Return how the turn ended according to its result, for a CLI that had to be stopped."""
        return self.finish(0 if self._completed else 1)

    def _failure(self, exit_code: int) -> Failure | None:
        if self._completed and exit_code == 0:
            return None
        if reported := self._error or self.fatal:
            return reported
        stderr = str(self._stderr)
        if exit_code == 0:
            if self._text:
                return None
            return Failure(FailureClass.UNKNOWN, f"{self._program} ended with no answer", stderr)
        # After the worker's first action, stderr is mostly about its tools, not about the provider.
        if exit_code > 0 and self.action is None:
            for line in reversed(stderr.splitlines()):
                error = classify_message(line, FailureClass.CRASH)
                if error.kind is not FailureClass.CRASH and not line.lower().startswith("warn"):
                    return msgspec.structs.replace(error, output=stderr)
        return crash_failure(self._program, exit_code, stderr)

    def _skip_unknown(self, kind: str) -> str | None:
        """Remember an unknown kind of event. Return a line for the log the first time."""
        kind = one_line(kind)
        if kind in self._unknown_kinds or len(self._unknown_kinds) == _MAX_UNKNOWN_KINDS:
            return None
        self._unknown_kinds.append(kind)
        return f"[skipped an event of an unknown kind or shape: {kind}]"

    def _record_action(self, text: str) -> str:
        """Set `action` to the first line of `text`, and return `text` for the log."""
        self.action = one_line(text) or self.action
        return text

    def _remember_call(self, call_id: str, text: str) -> str:
        """Keep a tool call's description until its result arrives. Return it for the log."""
        self._calls[call_id] = one_line(text)
        if len(self._calls) > _MAX_OPEN_CALLS:
            del self._calls[next(iter(self._calls))]
        return text

    def _record_denial(self, text: str) -> None:
        """Add the first line of a tool call's description to `denied`."""
        call = one_line(text)
        if call and call not in self.denied:
            self.denied = [*self.denied, call][-MAX_DENIED:]

    def _record_denial_of(self, call_id: str) -> None:
        self._record_denial(self._calls.get(call_id, ""))


def _decode(decoder: msgspec.json.Decoder[Event], line: str) -> Event:
    try:
        return decoder.decode(line)
    except msgspec.ValidationError:
        raise
    except ValueError:  # JavaScript cuts strings inside surrogate pairs, which msgspec refuses
        valid_json = json.dumps(json.loads(line), ensure_ascii=False)
        return decoder.decode(valid_json.encode(errors="replace"))


def _kind_of(line: str) -> str | None:
    """Return the event's type. None if the line is no event, such as a JSON log line on stderr."""
    try:
        return _decode(_ANY_EVENT, line).type
    except (ValueError, RecursionError):
        return None
