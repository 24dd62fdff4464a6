"""`smoke`: one tiny real turn for each provider, as a dispatch in a throwaway repository."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import control, show, wait
from agentkit.commands.run import start
from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.request import RunRequest
from agentkit.core.settings import GateSettings, RunSettings, WorktreeSettings
from agentkit.core.states import FailureClass
from agentkit.engine.project import steering
from agentkit.engine.project.accounts import Account, account_named, known_accounts
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import RunStatus
from agentkit.git import repository
from agentkit.providers import default_provider

_PROMPT = (
    "This only tests the connection. Use no tool and change no file. Reply with exactly this:\n"
    '{"decision": "done", "summary": "ok"}'
)
_EXIT_PATIENCE = 5.0


class Smoked(Struct, frozen=True, kw_only=True):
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
    """The end of what a provider that failed printed."""


def smoke(
    project: Project,
    providers: Sequence[str] = (),
    *,
    account: str | None = None,
    model: str | None = None,
    timeout: float = 120.0,
) -> Iterator[Smoked]:
    """By default, every enabled account of the providers that are on PATH or in the settings."""
    settings, path = project.settings, project.env.get("PATH", "")
    usual = settings.run.provider or default_provider(settings, path)
    names = providers or ([usual] if account and usual else [])
    chosen = [account_named(settings, name, account) for name in names]
    chosen = chosen or [a for a in known_accounts(settings, project.env) if a.settings.enabled]
    if not chosen:
        raise UsageError("no-provider", "no agent CLI is on PATH", "install one")
    for each in chosen:
        asked = RunRequest(
            prompt=_PROMPT,
            provider=each.provider.name,
            account=each.name,
            model=model,
            attempts=1,
            timeout=timeout,
            land=False,
        )
        with tempfile.TemporaryDirectory(
            prefix="agentkit-smoke.", ignore_cleanup_errors=True
        ) as folder:
            try:
                yield _turn(_stand_in(project, each, Path(folder)), each, asked)
            except AgentkitError as error:
                about = {"failure": error.code, "message": error.message, "hint": error.hint}
                yield replace(
                    Smoked(provider=each.provider.name, account=each.name, ok=False), **about
                )


def _stand_in(project: Project, account: Account, folder: Path) -> Project:
    """The user's providers, accounts and environment, without their code, checks or waiting."""
    settings, checkout = project.settings, project.repo.checkout
    own = settings.providers.get(account.provider.name)
    (folder / layout.TEMPLATES).mkdir(parents=True)
    (folder / layout.TEMPLATES / "brief.md").write_text("{{task}}\n")
    for word in (*own.command, *own.acp) if own else ():  # a worker that the repository holds
        if (checkout / word).is_file() and (checkout / word).resolve().is_relative_to(checkout):
            copy = folder / (checkout / word).resolve().relative_to(checkout)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout / word, copy)
    repository.create(folder, project.env, "agentkit", "agentkit@invalid", "Start")
    run = settings.run
    stand_in = Project(folder, project.env)
    stand_in.loaded = project.loaded._replace(
        settings=replace(
            settings,
            run=RunSettings(
                provider=run.provider, model=run.model, effort=run.effort, max_wait="0.001s", warm=0
            ),
            gates=GateSettings(min_files=0),
            worktree=WorktreeSettings(),
        )
    )
    return stand_in


def _turn(project: Project, account: Account, request: RunRequest) -> Smoked:
    ended = _to_its_end(project, request)
    (task,) = ended.tasks
    detail = show.show(project, task.id)
    # A model that answers in its own words has still answered.
    ok = (
        task.ok
        or task.failure is FailureClass.INVALID_REPORT
        or task.reason in ("question", "blocked")
    )
    log = "".join(show.logs(project, task.id)) if task.dispatch and not ok else ""
    return Smoked(
        provider=account.provider.name,
        account=account.name,
        ok=ok,
        model=detail.dispatches[-1].model if detail.dispatches else None,
        tokens=task.tokens,
        seconds=task.elapsed,
        failure=None if ok else task.failure or task.reason,
        message=next(iter(ended.warnings), None) if ok else task.message,
        hint=None if ok else _hint(task.hint),
        log=log[-2000:],
    )


def _to_its_end(project: Project, request: RunRequest) -> RunStatus:
    run = str(start.start(project, request).run)
    try:
        return wait.wait(project, run)
    finally:
        control.cancel(project, run)
        steering.lifeline(project, run).wait(_EXIT_PATIENCE)


def _hint(advice: str | None) -> str | None:
    """The task is gone with its repository, so only the part about the provider holds."""
    first = (advice or "").partition("; then ")[0]
    return first if first and "`agentkit " not in first else None
