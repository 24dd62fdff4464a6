"""A turn with the user at it: what is refused beforehand, how it starts, and what follows it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.kinds import Mode
from agentkit.core.states import FailureClass
from agentkit.core.units import NO_TIME_LIMIT
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.job import Job
from agentkit.engine.run.terms import Terms
from agentkit.files import remove_tree, write_atomically
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.hosts.window.address import Opening, require_session_name
from agentkit.hosts.window.turn import WindowTranscript, WindowTurn, no_tmux
from agentkit.ledger.records import Dispatch, Run
from agentkit.providers.base import Ending, Transcript
from agentkit.providers.environment import scrubbed

_USER_IS_HERE = "Put your questions to the user at this terminal, not in the report."
_TAKEN_OVER = (
    "The user has taken this task over, and is at this terminal. Before you do any of the "
    "above, say in a few lines where the work stands, and wait for them."
)


def require_sense(run: Run, env: Mapping[str, str]) -> None:
    if run.request.tmux_session is not None:
        require_session_name(run.request.tmux_session)
    if run.kind.interactive:
        require_possible(run, env)


def require_possible(run: Run, env: Mapping[str, str]) -> None:
    if run.mode is not Mode.WORKTREE:
        message = f"a task in the mode {run.mode} cannot have a window"
        raise UsageError("not-interactive", message, "use the mode worktree")
    if run.settings.cluster.address:
        message = "a window opens on this machine only"
        raise UsageError("not-interactive", message, "run it with --cluster none")
    if not shutil.which("tmux", path=env.get("PATH", "")):
        raise no_tmux()


def command(run: Run, terms: Terms) -> list[str]:
    """That of a first turn. It raises what the provider would refuse."""
    if run.kind.interactive:
        return terms.provider.interface(terms.launch, layout.BRIEF)
    return terms.provider.argv(terms.launch)


def turn_in(folder: Path, run: Run, dispatch: Dispatch) -> Turn:
    """A turn that has started stays what it is, though a run of another kind adopts it."""
    window = WindowTurn(folder, dispatch.turn)
    is_due = run.kind.interactive or dispatch.turn == dispatch.taken_over_at
    is_window = window.was_opened if window.watch.started else is_due
    return window if is_window else Turn(folder, dispatch.turn)


def time_limit(job: Job, turn: Turn) -> float:
    """A person takes the time that they need, unless an interactive run was given a limit."""
    if not isinstance(turn, WindowTurn):
        return job.terms.timeout
    kind = job.run.kind
    return (kind.interactive and (job.run.request.timeout or kind.timeout)) or NO_TIME_LIMIT


def open_window(job: Job, place: Place, turn: WindowTurn) -> list[str]:
    """Returns the turn's command."""
    Resident(
        job.records.folder
    ).end()  # an ACP agent that waited for an answer has the session open
    _give_brief(job, place, turn)
    env = scrubbed(job.context.project.env, None, ())
    try:
        argv = job.terms.provider.interface(job.records.launch_options(), layout.BRIEF)
        turn.open(_opening(job, env), place.path, env)
    except AgentkitError as error:
        raise failed(FailureClass.SPAWN, error.message, hint=error.hint) from error
    return turn.seated(argv)


def _give_brief(job: Job, place: Place, turn: WindowTurn) -> None:
    """In a file, since stdin is the keyboard, and anyone can read a command line."""
    is_takeover = job.dispatch.turn == job.dispatch.taken_over_at
    closing = _TAKEN_OVER if is_takeover else _USER_IS_HERE
    supplies.own_folder(place.path, layout.OUT)
    remove_tree(place.path / layout.BRIEF)
    text = turn.prompt.read_bytes().rstrip() + f"\n\n{closing}\n".encode()
    write_atomically(place.path / layout.BRIEF, text)


def _opening(job: Job, env: Mapping[str, str]) -> Opening:
    is_beside_caller = "TMUX" in env and not job.run.request.is_headless
    return Opening(
        title=job.context.clean(job.task.id),
        session=job.run.request.tmux_session or f"agentkit-{job.run.id}",
        beside=env.get("TMUX_PANE") if is_beside_caller else None,
    )


def transcript(job: Job, turn: WindowTurn) -> WindowTranscript:
    action = f"in a tmux window: agentkit attach {job.task.id}"
    return WindowTranscript(turn, job.terms.provider.name, action)


def forget_lost_session(job: Job, heard: Transcript, ending: Ending | None) -> None:
    """An interface that crashed before naming its session may never be able to resume that."""
    is_crash = ending and ending.failure and ending.failure.kind is FailureClass.CRASH
    if is_crash and heard.session is None:
        job.records.forget_session()
