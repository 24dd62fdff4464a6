"""`attach`: find a task's tmux window, or open one for a task that has stopped."""

import shlex
from collections.abc import Callable

from msgspec import Struct

from agentkit.commands import resume
from agentkit.commands.events import follow
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import GIVEN_UP
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_run, find_task, require_top_level
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership, task_settings
from agentkit.engine.runners import window
from agentkit.engine.runners.window_options import require_window_possible
from agentkit.hosts.window.turn import WindowTurn
from agentkit.ledger import transitions
from agentkit.ledger.records import Dispatch, Entry, Run, Step


class Window(Struct, frozen=True, kw_only=True):
    """The location of a task's tmux window, and the command that attaches to it."""

    run: str
    task: str
    socket: str
    """The tmux server's socket."""
    session: str
    pane: str
    headless: bool
    """Whether the run was started with --headless, so the caller's terminal is left alone."""
    command: list[str]
    """The command that takes the caller's terminal to the window."""


def attach(project: Project, name: str, waiting: Callable[[], None] = lambda: None) -> Window:
    """Return a task's tmux window. For a stopped task, open one that continues its session.

    `waiting` is called before waiting for the window, which opens once the run has a free job.
    """
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    require_top_level(entry)
    task = entry.task.id
    if found := _find_window(project, entry):
        return found
    with run_control.change_and_wake(project) as control:
        run, entry = ledger.run(run.id), ownership.require_owned(control, entry)
        if not (run_control.is_live(project, run) and _is_window_coming(project, run, entry)):
            _take_over(control, run, entry)
    waiting()
    for _ in follow(project, run.id, ledger.last_event_seq()):
        entry = ledger.entry(run.id, task)
        if found := _find_window(project, entry):
            return found
        if not entry.state.pending:
            break
    why = f": {entry.message}" if entry.message else ""
    raise AgentkitError(
        "no-window",
        f"{task} has no tmux window, and is {entry.state}{why}",
        f"for details, run `agentkit show {shlex.quote(task)}`",
    )


def first_window(project: Project, name: str | None = None) -> Window | None:
    """Wait for a run's first tmux window. Return None if the run ends first or opens none."""
    ledger, run = project.ledger, find_run(project, name)
    if not run.kind.interactive:
        return None
    for _ in follow(project, run.id, ledger.last_event_seq()):
        for entry in ledger.entries(run.id):
            if found := _find_window(project, entry):
                return found
    return None


def close_for_landing(project: Project, entry: Entry) -> None:
    """Close the task's window, if its turn has one, and wait until that turn is finished."""
    ledger, task = project.ledger, entry.task.id
    turn = _window_turn(project, entry)
    if turn is None or not turn.watch.started or not entry.state.active or entry.approved:
        return
    with run_control.change_and_wake(project) as control:
        _require_messages_read(project, entry)
        if turn.watch.alive():
            turn.close()
        control.wake_for(entry.run, [task])
    for _ in follow(project, entry.run, ledger.last_event_seq()):
        entry = ledger.entry(entry.run, task)
        now = _window_turn(project, entry)
        if not entry.state.active or now is None or now.folder != turn.folder:
            return


def _require_messages_read(project: Project, entry: Entry) -> None:
    task = entry.task.id
    if project.inbox(entry).queued():
        raise AgentkitError(
            "unread-message",
            f"{task} cannot land: its worker has not read your last message",
            f"run `agentkit attach {shlex.quote(task)}` and send the worker any text; then land it",
        )


def _current_dispatch(project: Project, entry: Entry) -> Dispatch | None:
    return project.ledger.dispatch(entry.dispatch) if entry.dispatch else None


def _window_turn(project: Project, entry: Entry) -> WindowTurn | None:
    """Return the task's latest turn if it runs in a window."""
    dispatch = _current_dispatch(project, entry)
    if dispatch is None:
        return None
    run = project.ledger.run(entry.run)
    turn = window.current_turn(project.dispatch_folder(dispatch.id), run, dispatch)
    return turn if isinstance(turn, WindowTurn) else None


def _find_window(project: Project, entry: Entry) -> Window | None:
    turn = _window_turn(project, entry)
    pane = turn.pane if turn else None
    if turn is None or pane is None:
        return None
    session = turn.session_of(pane, project.env)
    if session is None:
        return None
    return Window(
        run=entry.run,
        task=entry.task.id,
        socket=pane.socket,
        session=session,
        pane=pane.id,
        headless=project.ledger.run(entry.run).request.is_headless,
        command=pane.attach_command(project.env),
    )


def _is_window_coming(project: Project, run: Run, entry: Entry) -> bool:
    """Whether the turn that is being prepared or started will run in a window."""
    dispatch = _current_dispatch(project, entry)
    if dispatch is None or dispatch.step not in (Step.PREPARE, Step.WORK):
        return False
    turn = dispatch.turn
    if dispatch.step is Step.PREPARE:
        turn += 1
    return entry.state.pending and (run.kind.interactive or dispatch.taken_over_at == turn)


def _take_over(control: run_control.RunControl, run: Run, entry: Entry) -> None:
    """Requeue a stopped task so that its next turn runs in a window.

    The work is then held, even in a run that lands its tasks: the user lands it.
    """
    project, task = control.project, entry.task.id
    ledger, dispatch = project.ledger, _require_stopped(project, entry)
    require_window_possible(run, project.env)
    chosen = task_settings.resolve_settings(
        run, entry.task, task_settings.account_of(run, dispatch)
    )
    chosen.provider.interface(chosen.launch, "")  # raises if the provider cannot run in a window
    entry = transitions.order_task(ledger, entry, Order.CONTINUE)
    entry = transitions.order_task(ledger, entry, Order.HOLD)
    resume.reopen_dispatch(ledger, entry)
    ledger.update_dispatch(dispatch.id, taken_over_at=dispatch.turn + 1)
    ledger.update_entry(run.id, task, retry=False)
    control.wake_for(run.id, [task])


def _require_stopped(project: Project, entry: Entry) -> Dispatch:
    task, dispatch = shlex.quote(entry.task.id), _current_dispatch(project, entry)
    if entry.state.succeeded or (dispatch and dispatch.move):
        raise AgentkitError(
            "already-landed",
            f"cannot attach to {task}: it has landed, is landing or is done",
            'ask for a change in a new task: agentkit run --kind code --prompt "…"',
        )
    is_given_up = entry.fresh or entry.reason in GIVEN_UP
    if dispatch is None or dispatch.lineup or dispatch.run != entry.run or is_given_up:
        raise AgentkitError(
            "no-session",
            f"{task} is {entry.state}, and has no agent session to continue",
            f"run `agentkit show {task}` to see what to do next",
        )
    if entry.state.active or dispatch.step is Step.WORK:
        raise AgentkitError(
            "still-running",
            f"{task} is {entry.state}, and has no tmux window",
            f"stop it with `agentkit cancel {task}`, then attach again",
        )
    return dispatch
