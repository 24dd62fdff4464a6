"""Resolve how one task runs: its account, model, checks and limits.

The command's flags come first, then the task's own keys, and then the settings. What a race's
lineup says about an entrant comes before all of those.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.kinds import Kind, Mode
from agentkit.core.plan.task import Task
from agentkit.core.race.lineup import agent_of, parse_lineup
from agentkit.core.request import RunRequest
from agentkit.core.settings import ProviderSettings
from agentkit.core.units import parse_duration
from agentkit.engine.project.accounts import Account, account_for_label, account_named
from agentkit.ledger.records import Dispatch, Entry, Run
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch, Provider

_IMPLEMENTER, _REVIEWER = _ROLES = ("implementer", "reviewer")
"""Model names that need no entry under `models`. Without one, the provider picks the model."""


class TaskSettings(NamedTuple):
    """The resolved settings of one task in one run."""

    account: Account
    launch: Launch
    model_source: str
    """What chose the model: race, flag, task, account, provider, run or default."""
    checks: tuple[str, ...]
    attempts: int
    timeout: float

    @property
    def provider(self) -> Provider:
        return self.account.provider


def resolve_settings(run: Run, task: Task, account: Account | None = None) -> TaskSettings:
    """Resolve a task's settings for its own account, or for `account` as a fallback."""
    request, defaults = run.request, run.settings.run
    account = account or own_account(run, task)
    configured = run.settings.providers.get(account.provider.name, ProviderSettings())
    model, model_source = _resolve(run, task, account, "model")
    effort, _ = _resolve(run, task, account, "effort")
    if run.mode is Mode.REVIEW:
        model, checks = model or (_IMPLEMENTER if request.planning else _REVIEWER), run.checks
    else:
        # A task's own checks are added to the run's, so a plan cannot switch a check off.
        model, checks = model or _IMPLEMENTER, (*run.checks, *task.checks)
    if model_source == "default" and model in configured.models:
        model_source = "provider"
    return TaskSettings(
        account=account,
        launch=Launch(
            model=configured.models.get(model, None if model in _ROLES else model),
            effort=effort,
            bypass_sandbox=configured.bypass_sandbox,
            isolate=configured.isolate if request.isolate is None else request.isolate,
            read_only=run.mode.is_read_only,
            answers_in_file=request.planning is not None,
            tools=request.tools,
        ),
        model_source=model_source,
        checks=tuple(dict.fromkeys(checks)),
        attempts=request.attempts or task.attempts or run.kind.attempts or defaults.attempts,
        timeout=request.timeout
        or task.timeout
        or run.kind.timeout
        or parse_duration(defaults.timeout),
    )


def nested_run(run: Run, entry: Entry) -> Run:
    """Return the run as it applies to an entry.

    A child or a reviewer gets a run without its parent's checks, required files and fallbacks.
    An entrant cannot spawn children, whose branches the other entrants could see.
    """
    if entry.entrant:
        return replace(run, id=entry.run, request=replace(run.request, grant=None))
    if entry.origin is None:
        return run
    parent = run.request
    if entry.origin.reviews is None:
        mode, reserve, tools = Mode.WORKTREE, entry.origin.reserve, parent.tools
    else:
        mode, reserve, tools = Mode.REVIEW, run.reserve_tokens, ()
    request = RunRequest(
        tag=parent.tag,
        timeout=parent.timeout,
        reserve_tokens=reserve,
        isolate=parent.isolate,
        tools=tools,
    )
    settings = replace(
        run.settings,
        run=replace(run.settings.run, checks=(), fallback=()),
        gates=replace(run.settings.gates, required=()),
    )
    return replace(run, id=entry.run, request=request, settings=settings, kind=Kind(mode=mode))


def without_enforced_scope(run: Run) -> Run:
    """Return the run with changes outside a task's files only reported, and not refused."""
    gates = replace(run.settings.gates, scope="report")
    return replace(run, settings=replace(run.settings, gates=gates))


def reviewer_task(run: Run, name: str, text: str, reviewed: Dispatch | None = None) -> Task:
    """Return a reviewer's task, with the provider and the model of `[review]` or of the worker."""
    review = run.settings.review
    provider, model = review.provider, review.model
    if reviewed and provider is None:
        provider = reviewed.provider
        roles = run.settings.providers.get(provider, ProviderSettings()).models
        model = model or (_REVIEWER if _REVIEWER in roles else reviewed.model)
    return Task(id=name, text=text, provider=provider, model=model, effort=review.effort)


def reviewer_account(run: Run) -> Account | None:
    """Return the account that reviews work, or None if the settings ask for no review."""
    review = run.settings.review
    if not review.provider:
        return None
    return account_named(run.settings, review.provider, review.account)


def own_account(run: Run, task: Task) -> Account:
    """Return the account that a task uses unless it must fall back on another."""
    provider = _provider_name(run, task)
    is_default = provider == _default_provider(run, task)
    account = (run.request.account or task.account) if is_default else None
    return account_named(run.settings, provider, account)


def lineup_of(run: Run, task: Task, *, is_retry: bool = False) -> tuple[str, ...]:
    """Return the entrants of an attempt at a task. There are none if no race is asked for."""
    if not run.mode.lands or run.kind.interactive:
        return ()
    if run.request.race:
        return parse_lineup(run.request.race, "--race")
    is_overridden = run.request.provider and any(task.race)  # as the task's `provider:` is
    if task.race and not is_overridden:
        return task.race
    if is_retry and not run.request.apart:  # MCP's `dispatch` promises one worker
        return parse_lineup(run.settings.run.race_on_retry)
    return ()


def workers_for(task: Task, lineup: Iterable[str]) -> list[Task]:
    """Return the task as each entrant gets it, or the task itself if the lineup is empty."""
    return [replace(task, entrant=entrant) for entrant in lineup] or [task]


def first_workers(run: Run, task: Task) -> list[Task]:
    """Return the task as each worker of its first attempt gets it."""
    return workers_for(task, lineup_of(run, task))


def all_workers(run: Run, task: Task) -> list[Task]:
    """Like `first_workers`, for the retries too. Workers that are alike are listed once."""
    on_retry = workers_for(task, lineup_of(run, task, is_retry=True))
    workers = (*first_workers(run, task), *on_retry)
    return list({worker.entrant: worker for worker in workers}.values())


def candidate_accounts(run: Run, task: Task) -> list[Account]:
    """Return the accounts that may do a task: its own, and then the enabled fallbacks."""
    others = (account_for_label(run.settings, label) for label in run.settings.run.fallback)
    ranked = (own_account(run, task), *(other for other in others if other.settings.enabled))
    return list({account.label: account for account in ranked}.values())


def accounts_of(run: Run, tasks: Sequence[Task], *, with_fallback: bool) -> list[Account]:
    """Return the accounts that the tasks' workers and the run's reviewer would use, each once."""
    if not tasks:
        return []
    accounts: list[Account] = []
    for worker in (worker for task in tasks for worker in all_workers(run, task)):
        candidates = candidate_accounts(run, worker)
        accounts += candidates if with_fallback else candidates[:1]
    reviewer = reviewer_account(run)
    if reviewer:
        accounts.append(reviewer)
    return list({account.label: account for account in accounts}.values())


def account_of(run: Run, dispatch: Dispatch) -> Account:
    """Return the account that a dispatch started with, even if the default has changed since."""
    account = account_named(run.settings, dispatch.provider, dispatch.account)
    return account if dispatch.account else Account(account.provider)


def _default_provider(run: Run, task: Task) -> str | None:
    """Return the provider that the task has without a race."""
    return run.request.provider or task.provider or run.provider


def _provider_name(run: Run, task: Task) -> str:
    name = agent_of(task.entrant).provider or _default_provider(run, task)
    if name:
        return name
    raise UsageError(
        "no-provider",
        f"no agent CLI is on PATH (looked for {', '.join(BUILT_IN)})",
        "install one, or add your own program under [providers.NAME] in .agentkit.toml",
    )


def _resolve(run: Run, task: Task, account: Account, key: str) -> tuple[str | None, str]:
    """Return the value of `key`, which is `model` or `effort`, and the name of its source.

    A value that was given for one provider does not apply to another, unless it is a role or a name
    in that provider's `models`.
    """
    name = account.provider.name
    configured = run.settings.providers.get(name, ProviderSettings())
    entrant = agent_of(task.entrant)
    if key == "model" and entrant.model and entrant.provider == name:
        return entrant.model, "race"
    is_own = name == _default_provider(run, task)
    sources = (
        ("flag", run.request, is_own),
        ("task", task, is_own),
        ("account", account.settings, True),
        ("provider", configured, True),
        ("run", run.settings.run, name == run.provider),
    )
    for source, holder, applies in sources:
        value: str | None = getattr(holder, key)
        if value is not None and (applies or value in configured.models or value in _ROLES):
            if not configured.models.get(value, value).strip():
                raise UsageError(f"invalid-{key}", f"the {source} gives an empty {key}")
            return value, source
    return None, "default"


def first_command(run: Run, chosen: TaskSettings) -> list[str]:
    """Return the command line of a task's first turn. Raises what the provider would refuse."""
    if run.kind.interactive:
        return chosen.provider.interface(chosen.launch, layout.BRIEF)
    return chosen.provider.argv(chosen.launch)
