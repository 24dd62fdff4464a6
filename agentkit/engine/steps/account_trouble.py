"""Decide what follows a turn that its account cut short: a limit, an outage or a refused login."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.states import OUTAGE, Failure, FailureClass, TaskState
from agentkit.core.units import format_duration, parse_duration
from agentkit.engine.dispatch.outcomes import Failed, Parked
from agentkit.engine.dispatch.records import Records
from agentkit.engine.run.account_availability import LOGIN_RENEWAL_SECONDS, back_off
from agentkit.engine.run.task_settings import candidate_accounts
from agentkit.ledger.records import Step

_MOST_LONE_OUTAGES = 3


class Pause(NamedTuple):
    """A wait before the same dispatch takes its next turn. The task keeps its slot."""

    seconds: float
    why: str


def pause_after(records: Records, failure: Failure, turn_began: float) -> Pause:
    """Return the pause before a failed turn is taken again, at no cost of an attempt.

    Raises `Parked` if the task is to wait for an account, and `Failed` if waiting would not help.
    """
    availability, account = records.context.availability, records.task_settings.account
    if failure.kind is FailureClass.AUTH and not failure.is_lasting:
        if not availability.forgive_refusal(account, turn_began):
            raise Failed(failure)
        pause = Pause(LOGIN_RENEWAL_SECONDS, failure.message)
    elif failure.kind is FailureClass.NETWORK and _fails_alone(records):
        pause = _back_off_alone(records, failure)
    elif failure.kind in (FailureClass.NETWORK, FailureClass.RATE_LIMIT):
        pause = _wait_for_an_account(records, failure, turn_began)
    else:
        raise Failed(failure)
    records.update(step=Step.PREPARE)
    return pause


def has_account_to_wait_for(records: Records) -> bool:
    """Whether the task's account, or a fallback, can take a turn now or within `max_wait`."""
    accounts = [records.task_settings.account]
    if not records.entry.origin:
        accounts += candidate_accounts(records.run, records.task)
    return any(map(records.context.availability.is_worth_waiting_for, accounts))


def _fails_alone(records: Records) -> bool:
    """Whether this task keeps failing on an account that serves other tasks."""
    account, since = records.task_settings.account, records.dispatch.limited_since
    return records.context.availability.blame_task(account, records.task.id, since)


def _back_off_alone(records: Records, failure: Failure) -> Pause:
    """Back off without the account. In the end, fail the attempt: a new session may do better."""
    count = records.dispatch.lone_outages + 1
    if count >= _MOST_LONE_OUTAGES:
        message = f"this task's requests keep failing, while others succeed: {failure.message}"
        raise Failed(replace(failure, message=message))
    records.update(lone_outages=count)
    return Pause(back_off(count), failure.message)


def _wait_for_an_account(records: Records, failure: Failure, turn_began: float) -> Pause:
    """Cool the account down, and put the task back in line, where a fallback may take it."""
    availability, account = records.context.availability, records.task_settings.account
    is_outage = failure.kind is FailureClass.NETWORK
    availability.cool_down(account, failure, turn_began)
    if records.entry.origin and records.entry.origin.choices:  # a race can do without its judge
        raise Failed(failure)
    if not has_account_to_wait_for(records):
        what = "the outage" if is_outage else "the rate limit"
        max_wait = format_duration(parse_duration(records.run.settings.run.max_wait))
        message = f"{what} lasts longer than [run] max_wait ({max_wait}): {failure.message}"
        raise Failed(replace(failure, message=message, is_lasting=True))
    records.update(limited_since=time.time(), lone_outages=0)
    if is_outage and records.entry.origin:  # a child or a reviewer has no line to go back to
        obstacle = availability.obstacle(account)
        until = obstacle.until if obstacle else None
        return Pause((until or 0) - time.time(), failure.message)
    records.update(step=Step.PREPARE)
    raise Parked(TaskState.WAITING, OUTAGE if is_outage else "rate-limit", failure.message)
