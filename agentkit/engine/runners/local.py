"""Starting a turn: its command, its environment and its hooks."""

import time

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.states import FailureClass
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.job import Job
from agentkit.engine.run import brief
from agentkit.engine.runners import acp, window
from agentkit.hosts import drain_hook
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.hosts.window.turn import WindowTurn
from agentkit.providers.acp.agent import Acp


def launch(job: Job, place: Place, turn: Turn) -> None:
    # The user has been back since the run began, and may have done more work.
    is_reply = bool(job.entry.answers or job.records.inbox.messages())
    job.context.user_work.before_turn(again=is_reply)
    if job.remote and not isinstance(turn, WindowTurn):
        job.remote.launch(turn)
    elif job.stop.is_set():
        return
    else:
        _launch_here(job, place, turn)
    if job.entry.started is None:  # a nested task shows only from here on
        job.records.update_entry(started=time.time())


def _launch_here(job: Job, place: Place, turn: Turn) -> None:
    provider, dispatch = job.terms.provider, job.dispatch
    launch = replace(job.records.launch_options(), folder=str(turn.folder))
    env = job.workspace.worker_environment(place) | _hook_variables(job, place, turn)
    try:
        argv = provider.argv(launch)
    except AgentkitError as error:
        raise failed(FailureClass.SPAWN, error.message, hint=error.hint) from error
    if isinstance(turn, WindowTurn):
        argv = window.open_window(job, place, turn)
    elif isinstance(provider, Acp):
        argv = acp.turn_command(job, place, provider, env)
    turn.start(argv, place.path, env, window.time_limit(job, turn), job.workspace.ports.fileno())
    job.records.note(
        "turn", "started", f"turn {dispatch.turn} of {provider.name} in slot {place.name}"
    )


def _hook_variables(job: Job, place: Place, turn: Turn) -> dict[str, str]:
    provider, gates = job.terms.provider, job.run.settings.gates
    if provider.hook is None and not provider.abilities.guard:
        return {}
    return drain_hook.arm(
        turn.hook_folder,
        provider=provider.name,
        inbox=job.context.project.inbox_folder(job.entry),
        worktree=place.path,
        protected=(layout.SETTINGS, layout.HOME, *layout.bookkeeping(job.run.plan)),
        forbidden=gates.forbidden,
        only=job.task.files if gates.scope == "enforce" and job.task.files else None,
        needs_report=provider.needs_report
        and brief.writes_report(job.run)
        and not isinstance(turn, WindowTurn),
        is_checkout=not isinstance(place, Slot),
        checkouts=(job.repo.checkout, job.repo.home),
    )


def notice_skipped_hook(job: Job, turn: Turn) -> None:
    provider = job.terms.provider
    if (
        provider.hook
        and job.run.settings.hooks.install
        and not drain_hook.hook_ran(turn.hook_folder)
    ):
        job.records.update(hook_skipped=True)
        job.context.warn(
            f"{provider.name} did not run agentkit's hook: there is no guard, and messages wait "
            "for the end of a turn; see `agentkit hooks status`",
        )
