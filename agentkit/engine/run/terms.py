"""The terms of one task in one run: flags first, then the task's own keys, then the settings."""

from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.kinds import Kind, Mode
from agentkit.core.plan.task import Task
from agentkit.core.request import RunRequest
from agentkit.core.settings import ProviderSettings
from agentkit.core.units import seconds
from agentkit.engine.project.accounts import Account, account_named, labelled
from agentkit.ledger.records import Dispatch, Entry, Run
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch, Provider

_IMPLEMENTER, _REVIEWER = _ROLES = ("implementer", "reviewer")
"""Logical names that need no entry: without one they mean the provider's own choice."""


class Terms(NamedTuple):
    account: Account
    launch: Launch
    model_source: str
    """flag, task, account, provider, run or default."""
    checks: tuple[str, ...]
    attempts: int
    timeout: float

    @property
    def provider(self) -> Provider:
        return self.account.provider


def terms(run: Run, task: Task, account: Account | None = None) -> Terms:
    """With the task's own account, or one that stands in for it."""
    asked, usual = run.request, run.settings.run
    account = account or own_account(run, task)
    own = run.settings.providers.get(account.provider.name, ProviderSettings())
    model, source = _first(run, task, account, "model")
    effort, _ = _first(run, task, account, "effort")
    model = model or (_REVIEWER if run.mode is Mode.REVIEW else _IMPLEMENTER)
    own_checks = () if run.mode is Mode.REVIEW else task.checks
    return Terms(
        account=account,
        launch=Launch(
            model=own.models.get(model, None if model in _ROLES else model),
            effort=effort,
            bypass_sandbox=own.bypass_sandbox,
            isolate=own.isolate if asked.isolate is None else asked.isolate,
            read_only=run.mode.is_read_only,
            tools=asked.tools,
        ),
        model_source="provider" if source == "default" and model in own.models else source,
        # A task's own checks are added to the run's: a plan cannot switch a check off.
        checks=tuple(dict.fromkeys((*run.checks, *own_checks))),
        attempts=asked.attempts or task.attempts or run.kind.attempts or usual.attempts,
        timeout=asked.timeout or task.timeout or run.kind.timeout or seconds(usual.timeout),
    )


def nested_run(run: Run, entry: Entry) -> Run:
    """The run as a child or a reviewer has it: not held to what was asked of its parent."""
    if entry.origin is None:
        return run
    asked, settings = run.request, run.settings
    is_review = entry.origin.reviews is not None
    request = RunRequest(
        tag=asked.tag,
        timeout=asked.timeout,
        reserve_tokens=asked.reserve_tokens if is_review else entry.origin.reserve,
        isolate=asked.isolate,
        tools=() if is_review else asked.tools,
    )
    settings = replace(
        settings,
        run=replace(settings.run, checks=(), fallback=()),
        gates=replace(settings.gates, required=()),
    )
    kind = Kind(mode=Mode.REVIEW if is_review else Mode.WORKTREE)
    return replace(run, id=entry.run, request=request, settings=settings, kind=kind)


def without_enforced_scope(run: Run) -> Run:
    gates = replace(run.settings.gates, scope="report")
    return replace(run, settings=replace(run.settings, gates=gates))


def reviewer_task(run: Run, name: str, text: str) -> Task:
    review = run.settings.review
    return Task(
        id=name, text=text, provider=review.provider, model=review.model, effort=review.effort
    )


def reviewer_account(run: Run) -> Account | None:
    review = run.settings.review
    return account_named(run.settings, review.provider, review.account) if review.provider else None


def own_account(run: Run, task: Task) -> Account:
    return account_named(
        run.settings, _provider_name(run, task), run.request.account or task.account
    )


def candidates(run: Run, task: Task) -> list[Account]:
    """Who may do a task, best first."""
    others = (labelled(run.settings, label) for label in run.settings.run.fallback)
    ranked = (own_account(run, task), *(other for other in others if other.settings.enabled))
    return list({account.label: account for account in ranked}.values())


def account_of(run: Run, dispatch: Dispatch) -> Account:
    """A session stays with its account, whatever the default has become."""
    account = account_named(run.settings, dispatch.provider, dispatch.account)
    return account if dispatch.account else Account(account.provider)


def _provider_name(run: Run, task: Task) -> str:
    if name := run.request.provider or task.provider or run.provider:
        return name
    raise UsageError(
        "no-provider",
        f"no agent CLI is on PATH (looked for {', '.join(BUILT_IN)})",
        "install one, or name your own program under [providers.NAME] in .agentkit.toml",
    )


def _first(run: Run, task: Task, account: Account, key: str) -> tuple[str | None, str]:
    """The model or the effort, and its source. A value is meant for one provider only."""
    name = account.provider.name
    own = run.settings.providers.get(name, ProviderSettings())
    is_own = name == _provider_name(run, task)
    sources = (
        ("flag", run.request, is_own),
        ("task", task, is_own),
        ("account", account.settings, True),
        ("provider", own, True),
        ("run", run.settings.run, name == run.provider),
    )
    for source, holder, applies in sources:
        value: str | None = getattr(holder, key)
        if value is not None and (applies or value in own.models or value in _ROLES):
            if not own.models.get(value, value).strip():
                raise UsageError(f"invalid-{key}", f"the {key} that the {source} gives is empty")
            return value, source
    return None, "default"
