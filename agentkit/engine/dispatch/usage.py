"""What a turn is doing and what it has used, as the ledger is told."""

import time
from contextlib import suppress

from agentkit.core.errors import AgentkitError
from agentkit.core.units import duration
from agentkit.engine.dispatch.job import Job
from agentkit.hosts.turn import Turn
from agentkit.hosts.window.turn import WindowTurn
from agentkit.providers.base import Ending, Transcript

_UNFLAGGED = {"reason": None, "message": None}


def show_progress(job: Job, turn: Turn, transcript: Transcript, silence: float) -> None:
    tokens = transcript.usage.tokens
    is_silent = time.time() - (turn.watch.last_output or turn.prompt.stat().st_mtime) > silence
    is_silent &= not isinstance(turn, WindowTurn)
    if job.shown == (shown := (transcript.action, tokens, is_silent)):
        return
    job.shown = shown
    job.context.budget.record(job.task.id, job.entry.tokens + tokens)
    action = transcript.action and " ".join(job.context.clean(transcript.action).split())[:200]
    message = f"its worker has printed nothing for over {duration(silence)}"
    flag = {"reason": "silent", "message": message} if is_silent else _UNFLAGGED
    with suppress(AgentkitError):  # on a full disk, the worker must still be followed
        job.update_entry(action=action, live_tokens=tokens, **flag)


def account(job: Job, turn: Turn, transcript: Transcript, ending: Ending | None) -> None:
    dispatch, usage = job.dispatch, transcript.usage
    tokens = usage.tokens
    if not usage.measured and transcript.session:  # a model was at work, and did not say how much
        tokens = (turn.prompt.stat().st_size + len(ending.text if ending else "")) // 4
    job.update(
        session=transcript.session or dispatch.session,
        idle_since=turn.watch.last_output,
        tokens=dispatch.tokens + tokens,
        session_tokens=dispatch.session_tokens + usage.tokens,
        cost=_plus(dispatch.cost, usage.cost),
        session_cost=_plus(dispatch.session_cost, usage.cost),
        measured=usage.measured and (dispatch.measured or not dispatch.tokens),
    )
    entry = job.entry
    job.update_entry(
        tokens=entry.tokens + tokens,
        estimated=entry.estimated or bool(tokens and not usage.measured),
        cost=_plus(entry.cost, usage.cost),
        live_tokens=0,
        action=None,
        **_UNFLAGGED,
    )
    job.context.budget.record(job.task.id, job.entry.tokens)


def _plus(total: float | None, more: float | None) -> float | None:
    return total if more is None else (total or 0) + more
