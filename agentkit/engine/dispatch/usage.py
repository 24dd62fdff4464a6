"""Record what a turn is doing, what it was denied, and the tokens and money that it has used."""

from contextlib import suppress

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.units import format_duration
from agentkit.engine.dispatch.records import Records
from agentkit.hosts.turn import Turn
from agentkit.hosts.window.turn import WindowTurn
from agentkit.providers.base import Transcript, TurnEnding, Usage
from agentkit.providers.output.events import MAX_DENIED, EventTranscript

_BYTES_PER_TOKEN = 4
_MAX_CALL_LENGTH = 200


class Progress:
    """Writes a running turn's action and usage to the ledger, whenever they change."""

    def __init__(self, records: Records, turn: Turn, silence_limit: float | None) -> None:
        self._records = records
        self._turn = turn
        self._silence_limit = silence_limit
        self._last_written: tuple[str | None, Usage, str | None] = (None, Usage(), None)

    def update(self, transcript: Transcript) -> None:
        records, usage = self._records, transcript.usage
        silence = self._silence_message()
        progress = (transcript.action, usage, silence)
        if progress == self._last_written:
            return
        self._last_written = progress
        live = {"live_tokens": usage.tokens, "live_cost": usage.cost or 0}
        records.context.budget.record(replace(records.entry, **live))
        action = transcript.action
        if action:
            action = _masked_line(records, action)
        reason = "silent" if silence else None
        with suppress(AgentkitError):  # on a full disk, the worker must still be followed
            records.update_entry(action=action, reason=reason, message=silence, **live)

    def _silence_message(self) -> str | None:
        if self._silence_limit is None:
            return None
        if self._turn.watch.silence() <= self._silence_limit:
            return None
        return f"the worker has printed nothing for over {format_duration(self._silence_limit)}"


def record_turn(
    records: Records, turn: Turn, transcript: Transcript, ending: TurnEnding | None
) -> None:
    """Add an ended turn's tokens and cost to the dispatch, the task and the run's budget."""
    dispatch, usage = records.dispatch, transcript.usage
    tokens = usage.tokens
    if not usage.measured and transcript.session:  # a model ran, and did not report its tokens
        answer = ending.text if ending else ""
        tokens = (turn.prompt.stat().st_size + len(answer)) // _BYTES_PER_TOKEN
    end = turn.watch.exit()
    records.update(
        seconds=dispatch.seconds + (end.seconds if end else 0),
        session=transcript.session or dispatch.session,
        idle_since=turn.watch.last_output,
        tokens=dispatch.tokens + tokens,
        session_tokens=dispatch.session_tokens + usage.tokens,
        cost=_add_cost(dispatch.cost, usage.cost),
        session_cost=_add_cost(dispatch.session_cost, usage.cost),
        measured=usage.measured and (dispatch.measured or not dispatch.tokens),
    )
    entry = records.entry
    records.update_entry(
        tokens=entry.tokens + tokens,
        estimated=entry.estimated or (tokens > 0 and not usage.measured),
        cost=_add_cost(entry.cost, usage.cost),
        denied_tools=_denied_so_far(records, transcript),
        live_tokens=0,
        live_cost=0,
        action=None,
        reason=None,
        message=None,
    )
    records.context.budget.record(records.entry)
    is_complete = ending and not ending.failure and not isinstance(turn, WindowTurn)
    if is_complete and tokens and usage.cost is None:
        records.context.budget.record_missing_cost(dispatch.provider)


def _denied_so_far(records: Records, transcript: Transcript) -> tuple[str, ...]:
    calls = list(records.entry.denied_tools)
    if isinstance(transcript, EventTranscript):
        calls += [_masked_line(records, call) for call in transcript.denied]
    return tuple(dict.fromkeys(calls))[-MAX_DENIED:]


def _masked_line(records: Records, call: str) -> str:
    return " ".join(records.context.clean(call).split())[:_MAX_CALL_LENGTH]


def _add_cost(total: float | None, more: float | None) -> float | None:
    """Add two costs, where None means that the provider reported none."""
    if more is None:
        return total
    return (total or 0) + more
