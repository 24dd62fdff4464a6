"""End a turn whose CLI stays after its result, or waits in silence for a model that is gone."""

import time

from agentkit.core.report.report import InvalidReport, report_in_message
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import format_duration, parse_duration
from agentkit.engine.dispatch import report_file
from agentkit.engine.dispatch.records import Records
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.providers.base import Transcript
from agentkit.providers.output.events import EventTranscript

_GRACE_SECONDS = 5.0
_SHORTEST_MODEL_WAIT = 60.0
_LONGEST_MODEL_WAIT = 600.0


class IdleWorker:
    """Watches one turn. Both waits use the monotonic clock, which stops while a laptop sleeps."""

    def __init__(self, records: Records, place: Place, turn: Turn, transcript: Transcript) -> None:
        self._records = records
        self._place = place
        self._turn = turn
        self._transcript = transcript
        self._state: tuple[bool, float | None] | None = None
        self._since = 0.0

    @property
    def has_result(self) -> bool:
        """Whether the CLI has printed its result, so that the turn is about to end anyway."""
        return isinstance(self._transcript, EventTranscript) and self._transcript.has_result

    def end_if_due(self) -> float | None:
        """End the turn if it has idled for too long. Else return the seconds until that, if any."""
        events = self._transcript
        if not isinstance(events, EventTranscript):
            return None
        # Output after the result, such as a server's log, does not prolong the turn.
        state = (events.has_result, None if events.has_result else self._turn.watch.last_output)
        if state != self._state:
            self._state, self._since = state, time.monotonic()
        if events.has_result:
            limit = self._grace(events.finish_lingering().text, events.may_continue)
        elif events.awaits_model_silently:
            half_of_turn = self._records.task_settings.timeout / 2
            limit = min(max(half_of_turn, _SHORTEST_MODEL_WAIT), _LONGEST_MODEL_WAIT)
        else:
            return None
        left = self._since + limit - time.monotonic()
        if left > 0:
            return left
        if events.has_result:
            self._turn.end_after_result()
        else:
            message = f"the model has not answered for {format_duration(limit)}"
            events.fatal = Failure(FailureClass.NETWORK, message)
            self._turn.watch.stop()
        return None

    def _grace(self, final_text: str, may_continue: bool) -> float:
        """Return how long the CLI may stay. Without a report, the worker may await its command."""
        if may_continue and not self._has_report(final_text):
            return max(parse_duration(self._records.run.settings.run.silence), _GRACE_SECONDS)
        return _GRACE_SECONDS

    def _has_report(self, final_text: str) -> bool:
        if report_file.current_content(self._records, self._place):
            return True
        try:
            return report_in_message(final_text) is not None
        except InvalidReport:
            return True
