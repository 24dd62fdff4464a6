"""Refuse a request whose values make no sense, whatever the repository holds."""

import math

from agentkit.core.errors import UsageError
from agentkit.core.race.lineup import parse_lineup
from agentkit.core.request import RunRequest
from agentkit.core.settings import MAX_DOLLARS

WHAT_TO_RUN_HINT = "name tasks, or give --all, --prompt or --prompt-file"


def validate_request(request: RunRequest) -> None:
    _validate_what_to_run(request)
    _validate_numbers(request)
    _refuse_blank_values(request)
    parse_lineup(request.race, "--race")


def _validate_what_to_run(request: RunRequest) -> None:
    ways = [bool(request.tasks), request.all, request.prompt is not None]
    if ways.count(True) > 1:
        hint = "quote the glob of --each" if request.each else WHAT_TO_RUN_HINT
        raise UsageError("usage", "task ids, --all and a prompt cannot be combined", hint)
    if request.prompt is not None and not request.prompt.strip():
        raise UsageError("empty-prompt", "the prompt is empty", "describe the task")
    if request.title is None:
        return
    if request.prompt is None:
        hint = "a task of the plan has its title there"
        raise UsageError("usage", "--title needs --prompt or --prompt-file", hint)
    if len(request.title.strip().splitlines()) > 1:
        raise UsageError("usage", "--title must be one line", "put the rest in the prompt")


def _validate_numbers(request: RunRequest) -> None:
    numbers = {
        "jobs": request.jobs,
        "attempts": request.attempts,
        "timeout": request.timeout,
        "reserve-tokens": request.reserve_tokens,
        "budget-tokens": request.budget_tokens,
        "budget-usd": request.budget_usd,
    }
    for name, number in {**numbers, "startup-timeout": request.startup_timeout}.items():
        if isinstance(number, float) and not math.isfinite(number):
            raise UsageError("usage", f"--{name} must be a finite number")
    for name, number in numbers.items():
        if number is not None and number <= 0:
            raise UsageError("usage", f"--{name} must be more than 0")
    if (request.budget_usd or 0) > MAX_DOLLARS:
        raise UsageError("usage", f"--budget-usd must be at most {MAX_DOLLARS:,}")


def _refuse_blank_values(request: RunRequest) -> None:
    """A blank value usually comes from a shell variable that is not set."""
    values = [
        ("title", request.title),
        ("provider", request.provider),
        ("model", request.model),
        ("effort", request.effort),
        ("account", request.account),
        ("idempotency-key", request.idempotency_key),
        ("notify", request.notify),
        ("plan", request.plan),
        ("tag", request.tag),
        ("kind", request.kind),
        ("from", request.start_from),
        *(("check", check) for check in request.checks),
        *(("context", path) for path in request.context),
    ]
    for name, value in values:
        if value is not None and not value.strip():
            raise UsageError("usage", f"--{name} is empty", "give it a value, or leave it out")
