"""Run a turn as the provider's own interface in a tmux window, with the user at it."""

from collections.abc import Mapping
from pathlib import Path

from agentkit.core import layout
from agentkit.core.states import WINDOW_CLOSED, FailureClass
from agentkit.core.units import NO_TIME_LIMIT
from agentkit.engine.dispatch.outcomes import held
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.runners.local import LocalRunner, failing_as_spawn
from agentkit.engine.runners.runner import TurnEnd
from agentkit.files import remove_tree, write_atomically
from agentkit.hosts import drain_hook
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.hosts.window.address import WindowRequest
from agentkit.hosts.window.turn import WindowTranscript, WindowTurn
from agentkit.hosts.window.usage import usage_source
from agentkit.ledger.records import Dispatch, Run
from agentkit.providers.base import Transcript
from agentkit.providers.environment import scrub_environment

_USER_IS_HERE = "Put your questions to the user at this terminal, not in the report."
_TAKEN_OVER = (
    "The user has taken this task over, and is at this terminal. Before you do any of the above, "
    "say in a few lines what is done and what is left, and wait for the user."
)


def current_turn(folder: Path, run: Run, dispatch: Dispatch) -> Turn:
    """Return the dispatch's latest turn, as a `WindowTurn` if it has or will have a window.

    A turn that has started stays what it is, even if a run of another kind adopts it.
    """
    turn = WindowTurn(folder, dispatch.turn)
    if turn.watch.started:
        has_window = turn.was_opened
    else:
        has_window = run.kind.interactive or dispatch.turn == dispatch.taken_over_at
    return turn if has_window else Turn(folder, dispatch.turn)


class WindowRunner(LocalRunner):
    """The runner for one turn."""

    is_attended = True

    def __init__(self, workspace: Workspace, turn: WindowTurn) -> None:
        super().__init__(workspace)
        self._turn = turn

    def current_turn(self) -> Turn:
        return self._turn

    def transcript(self, turn: Turn) -> Transcript:
        action = f"in a tmux window: agentkit attach {self._records.task.id}"
        return WindowTranscript(self._turn, self._records.task_settings.provider, action)

    def after_turn(self, turn: Turn, transcript: Transcript) -> TurnEnd:
        ending = turn.ending(transcript, self._time_limit())
        has_crashed = ending and ending.failure and ending.failure.kind is FailureClass.CRASH
        if has_crashed and transcript.session is None:
            self._records.forget_session()  # resuming that session may be what made it crash
        # A CLI may run no hook before its first request. A plugin is loaded at the start.
        is_hook_due = transcript.usage.measured or self._records.task_settings.provider.hook is None
        if is_hook_due and ending and not ending.failure:
            self._warn_if_hook_was_skipped(turn)
        if not self._turn.was_closed:
            return TurnEnd(ending)
        message = "the task's tmux window was closed so that the work can be checked and landed"
        return TurnEnd(ending, hold=held(WINDOW_CLOSED, message))

    def _invocation(self, place: Place, turn: Turn) -> Invocation:
        records = self._records
        Resident(
            records.folder
        ).stop()  # an ACP agent that waits for an answer has the session open
        self._write_brief(place)
        worker = self._worker(place)
        tmux_env = scrub_environment(records.context.project.env, None, ())
        with failing_as_spawn():
            interface = worker.interactive(turn.paths)
            self._turn.open(self._opening(tmux_env), place.path, tmux_env)
        hook_state = drain_hook.state_folder(turn.hook_folder)
        source = usage_source(worker.provider, place.path, hook_state, interface.env)
        if source:
            self._turn.count_usage_in(source)
        return self._turn.in_window(interface)

    def _time_limit(self) -> float:
        """Return no limit, unless the run is interactive and was given one."""
        run = self._records.run
        if not run.kind.interactive:
            return NO_TIME_LIMIT
        return run.request.timeout or run.kind.timeout or NO_TIME_LIMIT

    def _expects_hook(self) -> bool:
        """An ACP agent's interface needs a hook too, since no bridge is there to guard it."""
        provider = self._records.task_settings.provider
        return provider.abilities.guard and self._records.run.settings.hooks.install

    def _write_brief(self, place: Place) -> None:
        """Put the brief in a file: stdin is the keyboard, and anyone can read a command line."""
        dispatch = self._records.dispatch
        closing = _TAKEN_OVER if dispatch.turn == dispatch.taken_over_at else _USER_IS_HERE
        supplies.ensure_real_folder(place.path, layout.OUT)
        remove_tree(place.path / layout.BRIEF)
        text = self._turn.prompt.read_bytes().rstrip() + f"\n\n{closing}\n".encode()
        write_atomically(place.path / layout.BRIEF, text)

    def _opening(self, env: Mapping[str, str]) -> WindowRequest:
        records, request = self._records, self._records.run.request
        is_beside_caller = "TMUX" in env and not request.is_headless
        return WindowRequest(
            title=records.context.clean(records.task.id),
            session=request.tmux_session or f"agentkit-{records.run.id}",
            beside=env.get("TMUX_PANE") if is_beside_caller else None,
        )
