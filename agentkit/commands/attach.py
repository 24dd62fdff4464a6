"""Windows from outside: finding one, taking a stopped task over, and closing one to land it."""

import shlex
from collections.abc import Callable

from msgspec import Struct

from agentkit.commands import send
from agentkit.commands.wait import follow
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import GIVEN_UP
from agentkit.engine.project import steering
from agentkit.engine.project.lookup import find_run, find_task, require_own
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership, terms
from agentkit.engine.runners import window as interacting
from agentkit.hosts.window.turn import WindowTurn
from agentkit.ledger import transitions
from agentkit.ledger.records import Dispatch, Entry, Run, Step


class Window(Struct, frozen=True, kw_only=True):
    run: str
    task: str
    socket: str
    """That of the tmux server."""
    session: str
    pane: str
    headless: bool
    """Whether its run asked to leave the caller's terminal alone."""
    command: list[str]
    """It takes the caller's terminal there."""


def attach(project: Project, name: str, waiting: Callable[[], None] = lambda: None) -> Window:
    """A task's window. A stopped task gets one, in which its session goes on.

    `waiting` is called before a wait for the window, which lasts until the run has a free job.
    """
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    require_own(entry)
    task = entry.task.id
    if window := _window(project, entry):
        return window
    with steering.steering(project) as steer:
        run, entry = ledger.run(run.id), ownership.owned(steer, entry)
        if not (steering.is_live(project, run) and _is_window_coming(project, run, entry)):
            _take_over(steer, run, entry)
    waiting()
    for _ in follow(project, run.id, ledger.last_event()):
        entry = ledger.entry(run.id, task)
        if window := _window(project, entry):
            return window
        if not entry.state.pending:
            break
    why = f": {entry.message}" if entry.message else ""
    raise AgentkitError(
        "no-window",
        f"{task} has no window, and is {entry.state}{why}",
        f"`agentkit show {shlex.quote(task)}` says more",
    )


def first_window(project: Project, name: str | None = None) -> Window | None:
    """Wait for a run to open a window. None if it ends first, or is of a kind that opens none."""
    ledger, run = project.ledger, find_run(project, name)
    for _ in follow(project, run.id, ledger.last_event()) if run.kind.interactive else ():
        for entry in ledger.entries(run.id):
            if window := _window(project, entry):
                return window
    return None


def close_for_landing(project: Project, entry: Entry) -> None:
    """Return once the task rests, if it has a window or has only just left one."""
    ledger, task = project.ledger, entry.task.id
    turn = _window_turn(project, entry)
    if turn is None or not turn.watch.started or not entry.state.active or entry.approved:
        return
    with steering.steering(project) as steer:
        _require_all_read(project, entry)
        if turn.watch.alive():
            turn.close()
        steer.wake_for(entry.run, [task])
    for _ in follow(project, entry.run, ledger.last_event()):
        entry = ledger.entry(entry.run, task)
        now = _window_turn(project, entry)
        if not entry.state.active or now is None or now.folder != turn.folder:
            return


def _require_all_read(project: Project, entry: Entry) -> None:
    task = entry.task.id
    if project.inbox(entry).queued():
        raise AgentkitError(
            "unread-message",
            f"the worker of {task} has yet to read a message",
            f"say anything to it after `agentkit attach {shlex.quote(task)}`; then land it",
        )


def _dispatch(project: Project, entry: Entry) -> Dispatch | None:
    return project.ledger.dispatch(entry.dispatch) if entry.dispatch else None


def _window_turn(project: Project, entry: Entry) -> WindowTurn | None:
    """The task's latest turn, if that is one with a window."""
    if (dispatch := _dispatch(project, entry)) is None:
        return None
    run = project.ledger.run(entry.run)
    turn = interacting.turn_in(project.dispatch_folder(dispatch.id), run, dispatch)
    return turn if isinstance(turn, WindowTurn) else None


def _window(project: Project, entry: Entry) -> Window | None:
    turn = _window_turn(project, entry)
    pane = turn.pane if turn else None
    session = turn.session_of(pane, project.env) if turn and pane else None
    if pane is None or session is None:
        return None
    return Window(
        run=entry.run,
        task=entry.task.id,
        socket=pane.socket,
        session=session,
        pane=pane.id,
        headless=project.ledger.run(entry.run).request.is_headless,
        command=pane.way_there(project.env),
    )


def _is_window_coming(project: Project, run: Run, entry: Entry) -> bool:
    dispatch = _dispatch(project, entry)
    if dispatch is None or dispatch.step not in (Step.PREPARE, Step.WORK):
        return False
    turn = dispatch.turn + (dispatch.step is Step.PREPARE)
    return entry.state.pending and (run.kind.interactive or dispatch.taken_over_at == turn)


def _take_over(steer: steering.Steering, run: Run, entry: Entry) -> None:
    """What is done in the window is held, whatever the run was to do: the user lands it."""
    project, task = steer.project, entry.task.id
    ledger, dispatch = project.ledger, _require_stopped(project, entry)
    interacting.require_possible(run, project.env)
    chosen = terms.terms(run, entry.task, terms.account_of(run, dispatch))
    chosen.provider.interface(chosen.launch, "")
    entry = transitions.give(ledger, transitions.give(ledger, entry, Order.CONTINUE), Order.HOLD)
    send.reopen(ledger, entry)
    ledger.update_dispatch(dispatch.id, taken_over_at=dispatch.turn + 1)
    ledger.update_entry(run.id, task, retry=False)
    steer.wake_for(run.id, [task])


def _require_stopped(project: Project, entry: Entry) -> Dispatch:
    task, dispatch = shlex.quote(entry.task.id), _dispatch(project, entry)
    if entry.state.succeeded or (dispatch and dispatch.move):
        raise AgentkitError(
            "already-landed",
            f"{task} has landed, is landing or is done",
            'ask for a change in a new task: agentkit run --kind code --prompt "…"',
        )
    if dispatch is None or dispatch.run != entry.run or entry.fresh or entry.reason in GIVEN_UP:
        raise AgentkitError(
            "no-session",
            f"{task} is {entry.state}, and has no session to take over",
            f"`agentkit show {task}` says what to do",
        )
    if entry.state.active or dispatch.step is Step.WORK:
        raise AgentkitError(
            "still-running",
            f"{task} is {entry.state}, and has no window",
            f"to take it over, first `agentkit cancel {task}`",
        )
    return dispatch
