"""`smoke`: run one tiny real turn with each provider, in a throwaway repository."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import cancel, logs, show, wait
from agentkit.commands.run import start
from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.request import RunRequest
from agentkit.core.settings import GateSettings, RunSettings, WorktreeSettings
from agentkit.core.states import FailureClass
from agentkit.engine.project import run_control
from agentkit.engine.project.accounts import Account, account_named, known_accounts
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import RunStatus
from agentkit.git import repository
from agentkit.providers import default_provider
from agentkit.providers.calling_session import without_session

_PROMPT = (
    "This only tests the connection. Use no tool and change no file. Reply with exactly this:\n"
    '{"decision": "done", "summary": "ok"}'
)
_EXIT_WAIT_SECONDS = 5.0


class Smoked(Struct, frozen=True, kw_only=True):
    """The result of `smoke` for one account."""

    provider: str
    account: str | None
    ok: bool
    model: str | None = None
    tokens: int = 0
    seconds: float | None = None
    failure: str | None = None
    message: str | None = None
    hint: str | None = None
    log: str = ""
    """The end of the provider's log, if the turn failed."""


def smoke(
    project: Project,
    providers: Sequence[str] = (),
    *,
    account: str | None = None,
    model: str | None = None,
    timeout: float = 120.0,
) -> Iterator[Smoked]:
    """Test each account with one small real turn, and yield its result.

    By default, try every enabled account of the providers that are on PATH or in the settings.
    """
    for each in _accounts_to_try(project, providers, account):
        request = RunRequest(
            prompt=_PROMPT,
            provider=each.provider.name,
            account=each.name,
            model=model,
            attempts=1,
            timeout=timeout,
            land=False,
        )
        with TemporaryDirectory(prefix="agentkit-smoke.", ignore_cleanup_errors=True) as folder:
            try:
                yield _try_account(_scratch_project(project, each, Path(folder)), each, request)
            except AgentkitError as error:
                yield Smoked(
                    provider=each.provider.name,
                    account=each.name,
                    ok=False,
                    failure=error.code,
                    message=error.message,
                    hint=error.hint,
                )


def _accounts_to_try(
    project: Project, providers: Sequence[str], account: str | None
) -> list[Account]:
    settings = project.settings
    usual = settings.run.provider or default_provider(settings, project.env.get("PATH", ""))
    if not providers and account and usual:
        providers = [usual]
    if providers:
        return [account_named(settings, name, account) for name in providers]
    enabled = [each for each in known_accounts(settings, project.env) if each.settings.enabled]
    if not enabled:
        raise UsageError("no-provider", "no agent CLI is on PATH", "install an agent CLI")
    return enabled


def _scratch_project(project: Project, account: Account, folder: Path) -> Project:
    """Create a repository with the user's providers, accounts and environment.

    It has none of the user's code or checks, and does not wait for rate limits.
    """
    settings, checkout = project.settings, project.repo.checkout
    own = settings.providers.get(account.provider.name)
    (folder / layout.TEMPLATES).mkdir(parents=True)
    (folder / layout.TEMPLATES / "brief.md").write_text("{{task}}\n")
    words = (*own.command, *own.acp) if own else ()
    for word in words:  # the provider's command may run a script from the user's repository
        file = checkout / word
        if file.is_file() and file.resolve().is_relative_to(checkout):
            copy = folder / file.resolve().relative_to(checkout)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    repository.create(folder, project.env, "agentkit", "agentkit@invalid", "Start")
    run = settings.run
    scratch = Project(folder, without_session(project.env))
    scratch.loaded = project.loaded._replace(
        settings=replace(
            settings,
            run=RunSettings(
                provider=run.provider, model=run.model, effort=run.effort, max_wait="0.001s", warm=0
            ),
            gates=GateSettings(min_files=0),
            worktree=WorktreeSettings(),
        )
    )
    return scratch


def _try_account(project: Project, account: Account, request: RunRequest) -> Smoked:
    ended = _run_to_end(project, request)
    (task,) = ended.tasks
    detail = show.show(project, task.id)
    # A model that answers in its own words has still answered.
    ok = (
        task.ok
        or task.failure is FailureClass.INVALID_REPORT
        or task.reason in ("question", "blocked")
    )
    result = Smoked(
        provider=account.provider.name,
        account=account.name,
        ok=ok,
        model=detail.dispatches[-1].model if detail.dispatches else None,
        tokens=task.tokens,
        seconds=task.elapsed,
    )
    if ok:
        return replace(result, message=next(iter(ended.warnings), None))
    log = "".join(logs.logs(project, task.id)) if task.dispatch else ""
    return replace(
        result,
        failure=task.failure or task.reason,
        message=task.message,
        hint=_provider_hint(task.hint),
        log=log[-2000:],
    )


def _run_to_end(project: Project, request: RunRequest) -> RunStatus:
    run = str(start.start(project, request).run)
    try:
        return wait.wait(project, run)
    finally:
        cancel.cancel(project, run)
        run_control.lifeline(project, run).wait(_EXIT_WAIT_SECONDS)


def _provider_hint(advice: str | None) -> str | None:
    """Return the part of a hint that is about the provider. The task itself is deleted."""
    first = (advice or "").partition("; then ")[0]
    if "`agentkit " in first:
        return None
    return first or None
