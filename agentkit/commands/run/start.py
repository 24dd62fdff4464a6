"""Start a run: record it and its tasks, and start its supervisor."""

from collections.abc import Mapping

from msgspec.structs import replace

from agentkit.commands import resume
from agentkit.commands.run.parent import add_child, with_parent_options
from agentkit.commands.run.proposal import Proposal, propose
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.kinds import Mode
from agentkit.core.request import RunRequest
from agentkit.core.states import AWAITS_IMPLEMENTATION, GIVEN_UP, OUT_OF_PLAN, RunState, TaskState
from agentkit.core.units import listed
from agentkit.engine.project import desktop, renamed_targets, run_control
from agentkit.engine.project.caller import Caller
from agentkit.engine.project.dropped_commits import gone_from_target
from agentkit.engine.project.project import Project
from agentkit.engine.project.provider_hooks import install_callers_hook, install_missing_hooks
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.engine.run import ownership
from agentkit.engine.run.answers import goes_on_unattended
from agentkit.engine.run.status import RunStatus, status
from agentkit.engine.run.task_settings import accounts_of
from agentkit.git import lfs, trees
from agentkit.git.hooks import branch_view
from agentkit.hosts.slots import outside_pool
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run
from agentkit.procs import standby
from agentkit.providers.calling_session import Session, calling_session


def start(project: Project, request: RunRequest, *, notify_desktop: bool = False) -> RunStatus:
    """Start a run in the background, and return its status once the run's process has started.

    With `notify_desktop`, a run that has no notify command shows desktop notifications.
    """
    started, warnings = project.retry_if_ledger_lost(
        lambda: _start(project, request, notify_desktop)
    )
    standby.dismiss_all()
    if started.run:
        for warning in warnings:
            project.ledger.warn(started.run, warning)
    return replace(started, warnings=(*warnings, *started.warnings))


def _start(project: Project, request: RunRequest, notify_desktop: bool) -> RunStatus:
    refuse_worker(project, "start a run")
    key = request.idempotency_key
    if key is not None and project.ledger.run_with_key(key):
        with run_control.change_and_wake(project) as control:
            replayed_id = _run_for_key(control, request)
        if replayed_id:
            return replace(status(project, replayed_id), replayed=True)
    still_live = renamed_targets.update_runs(project)
    proposal = propose(project, request, may_write=True)
    session = _session_to_tell(project, proposal.run)
    proposal, notes = _prepare_repository(project, proposal, session)
    if other := still_live.get(proposal.run.target):
        raise AgentkitError(
            "already-running",
            f"{other.id} is still running for this branch, under its old name {other.target}",
            f"stop it with `agentkit cancel {other.id}`; the next run continues its work",
        )
    replayed_id = run_id = None
    try:
        with run_control.change_and_wake(project) as control:
            replayed_id = _run_for_key(control, request)
            run_id = replayed_id or _record_run(project, proposal, control)
            if key is not None:
                project.ledger.reserve_key(key, run_id)
            if not replayed_id:
                desktop.set_wanted(project, run_id, notify_desktop)
                if session:
                    Caller(project, run_id, session).record()
    except AgentkitError:
        if key is not None and run_id and not replayed_id:
            project.ledger.free_key(key)  # its supervisor did not come up
        raise
    if session and not replayed_id and control.run is None:  # no supervisor is there to do it
        Caller(project, run_id, session).flag_news()
    if parent := proposal.run.request.parent:  # last, so that a failed start is not listed
        add_child(project.ledger, parent, run_id)
    notes = (*proposal.payers, *notes)
    return replace(status(project, run_id), replayed=replayed_id is not None, notes=notes)


def _session_to_tell(project: Project, run: Run) -> Session | None:
    """Return the user's agent session that is starting the run, if there is one."""
    is_worker = "AGENTKIT_DRAIN" in project.env  # of another repository
    if is_worker or not run.kind.worker:
        return None
    return calling_session(project.env)


def _run_for_key(control: run_control.RunControl, request: RunRequest) -> str | None:
    """Return the run that the request's idempotency key started, and wake it if it has died."""
    key = request.idempotency_key
    if key is None:
        return None
    run = control.project.ledger.run_with_key(key)
    if run is None:
        return None
    asked = with_parent_options(control.project, request)
    asked = replace(asked, tag=asked.tag or run.request.tag)  # the run has the tag that it found
    if replace(run.request, startup_timeout=request.startup_timeout) != asked:
        raise UsageError(
            "idempotency-conflict",
            f"this idempotency key already started {run.id}, with different arguments",
            "repeat those arguments, or use a new key",
        )
    if run.state is RunState.RUNNING and not run_control.is_live(control.project, run):
        control.wake(run.id)
    return run.id


def _prepare_repository(
    project: Project, proposal: Proposal, session: Session | None
) -> tuple[Proposal, tuple[str, ...]]:
    """Check the tools that a run needs, and install its hooks.

    Returns the proposal with more warnings, and notes on what changed outside the repository.
    """
    run = proposal.run
    trees.require_signing(
        project.repo, run.base, branch_view.commit_settings(project.repo, run.target)
    )
    lfs.require_program(project.repo, run.base)
    project.repo.crypt.require_program()
    lfs.exempt_envelopes(project.repo)
    Pool(project.repo, project.settings.worktree).exclude_from_git()
    notes, warnings = install_callers_hook(project.env, run.settings, session)
    accounts = accounts_of(run, proposal.graph.tasks, with_fallback=True)
    more_notes, more_warnings = install_missing_hooks(project.env, run.settings, accounts)
    notes += more_notes
    warnings += more_warnings
    if run.settings.worktree.root is None and outside_pool.lacks_state_folder(project.repo):
        warnings.append(f"{outside_pool.NO_PLACE}; {outside_pool.NO_PLACE_FIX}")
    return proposal._replace(run=replace(run, warnings=(*run.warnings, *warnings))), tuple(notes)


def _record_run(project: Project, proposal: Proposal, control: run_control.RunControl) -> str:
    """Record the run and wake it, or continue an earlier run of the same command. Return its id."""
    ledger, run = project.ledger, proposal.run
    left_over = ownership.entries_to_take_over(project, run, proposal.tasks)
    owners = list(
        filter(None, map(ledger.run_if_known, {entry.run for entry in left_over.values()}))
    )
    if len(owners) == 1 and _can_continue(ledger, proposal, owners[0], list(left_over.values())):
        for task in proposal.tasks:
            if task.key in left_over:
                for order in ownership.orders_of_run(run, task):
                    transitions.order_task(ledger, left_over[task.key], order)
        resume.resume_run(control, owners[0])
        return owners[0].id
    if run.mode is Mode.DIRECT:
        _require_free_checkout(project, run)
    ledger.put_run(replace(run, state=RunState.FINISHED, ended=run.started))
    for owner in owners:
        control.fence(owner)
    if proposal.is_new_target and not project.repo.tip(run.target):
        project.repo.create_branch(run.target, run.base)

    entries = _record_tasks(ledger, proposal, left_over)
    _warn_about_standing_orders(ledger, run, entries)
    _warn_about_ticks_without_work(project, proposal)
    if any(goes_on_unattended(run, entry) for entry in entries):
        _carry_red_tests(ledger, proposal)
        control.wake(run.id)
    elif any(entry.state is TaskState.ASKING for entry in entries):
        ledger.update_run(run.id, state=RunState.NEEDS_INPUT)
    else:
        transitions.order_run(ledger, run.id, lambda orders: orders.end(is_final=True))
    return run.id


def _record_tasks(
    ledger: Ledger, proposal: Proposal, left_over: Mapping[str, Entry]
) -> list[Entry]:
    """Create or take over an entry for each task. Return the entries that the run now owns."""
    run, owned = proposal.run, []
    for position, task in enumerate(proposal.tasks):
        entry = ownership.new_entry(run, task, position)
        if task.key in left_over:
            owned.append(ownership.take_over(ledger, run, entry, left_over[task.key]))
            _warn_about_earlier_work(ledger, owned[-1], left_over[task.key])
        elif task.done or _has_landed_since(ledger.current_of(entry), run.started):
            transitions.list_as_done(ledger, entry)
        else:
            transitions.create(ledger, entry)
            owned.append(entry)
    return owned


def _has_landed_since(entry: Entry | None, moment: float) -> bool:
    return bool(entry and entry.commit and (entry.ended or 0) >= moment)


def _warn_about_standing_orders(ledger: Ledger, run: Run, entries: list[Entry]) -> None:
    held = [entry.task.id for entry in entries if entry.orders.holds_work]
    if held and run.lands:
        ledger.warn(
            run.id,
            f"an earlier --no-land still applies to {listed(held)}; "
            f"`agentkit land {run.id}` lands that work once it is held",
        )


def _warn_about_ticks_without_work(project: Project, proposal: Proposal) -> None:
    """Warn about ticked tasks whose commit has left the target.

    `git reset` does not undo a tick in an uncommitted plan. It is only a warning, since the user
    may have redone the task by hand.
    """
    ledger, run = project.ledger, proposal.run
    done = (ledger.current(run.target, run.scope, task.key) for task in proposal.tasks if task.done)
    landed = {entry.task.id: entry for entry in done if entry}
    for name, gone in gone_from_target(project.repo, run, landed.values()).items():
        dispatch = ledger.last_dispatch(landed[name])
        if dispatch and dispatch.move and dispatch.move.tick_in_place:
            advice = f"remove the tick to run {name} again"
            ledger.warn(run.id, f"{name} is ticked in the plan, but {gone.message}; or {advice}")


def _warn_about_earlier_work(ledger: Ledger, entry: Entry, before: Entry) -> None:
    if entry.branch is None or entry.dispatch is None:
        return
    name, dispatch = entry.task.id, ledger.dispatch(entry.dispatch)
    if entry.fresh and dispatch.red:
        ledger.warn(
            entry.run,
            f"{name} starts again, without its held tests and any edits that later tasks made to "
            f"them; to keep the tests, run `git branch restored {dispatch.snapshot}`",
        )
    elif not entry.fresh and before.task.text != entry.task.text:
        warning = (
            f"{name} was reworded in the plan, but continues from its earlier work; "
            "use --again to start from scratch"
        )
        ledger.warn(entry.run, warning)


def _carry_red_tests(ledger: Ledger, proposal: Proposal) -> None:
    """Take over held tests from finished runs, and place them after the run's own tasks."""
    run = proposal.run
    for position, before in enumerate(_red_tests_to_carry(ledger, proposal), len(proposal.tasks)):
        entry = ownership.new_entry(run, before.task, position)
        ownership.take_over(ledger, run, replace(entry, carried=True, fresh=False), before)


def _red_tests_to_carry(ledger: Ledger, proposal: Proposal) -> list[Entry]:
    """Return the held tests from this plan's finished runs that this run's tasks may fix."""
    run = proposal.run
    if not (run.plan and run.lands and run.mode.lands):
        return []
    taken = {name.casefold() for task in proposal.tasks for name in (task.id, task.key)}
    still_open = {(task.key, task.text) for task in proposal.plan.tasks if not task.done}
    found = []
    for entry in ledger.entries_in_state(TaskState.HELD):
        if (entry.task.key, entry.task.text) not in still_open:
            continue
        is_free = taken.isdisjoint((entry.task.id.casefold(), entry.task.key.casefold()))
        is_ours = (entry.target, entry.scope) == (run.target, run.scope)
        if not (
            is_free and is_ours and entry.orders.allow_landing and ledger.held_tests_dispatch(entry)
        ):
            continue
        owner = ledger.run_if_known(entry.run)
        if owner is None or owner.mode is not run.mode or owner.state is not RunState.FINISHED:
            continue
        # With fewer checks than those that they failed, the tests would land while still red.
        if entry.reason == AWAITS_IMPLEMENTATION and set(owner.checks) <= set(run.checks):
            found.append(entry)
            taken.add(entry.task.id.casefold())
    return found


def _can_continue(ledger: Ledger, proposal: Proposal, owner: Run, left_over: list[Entry]) -> bool:
    """Whether this repeats the command of `owner` after a crash or Ctrl-C, and so continues it.

    A new run takes over instead if a task needs a new start, which `resume` would not give it,
    or if `resume` would continue a task that the command no longer asks for.
    """
    run = proposal.run
    texts = {entry.task.key: replace(entry.task, line=None, id="") for entry in left_over}
    for entry in left_over:
        is_damaged = entry.dispatch and not ledger.last_dispatch(entry)
        is_over = entry.state is TaskState.FAILED or entry.reason in (*GIVEN_UP, *OUT_OF_PLAN)
        if is_damaged or is_over or entry.run != owner.id:
            return False
    asked = {task.key for task in proposal.tasks}
    unfinished = [entry for entry in ledger.entries(owner.id) if not entry.state.succeeded]
    return (
        owner.state in (RunState.RUNNING, RunState.INTERRUPTED)
        and not any(entry.is_history for entry in unfinished)
        and all(entry.carried or entry.task.key in asked for entry in unfinished)
        and (owner.request, owner.settings) == (run.request, run.settings)
        and all(texts.get(t.key) == replace(t, line=None, id="") for t in proposal.graph.tasks)
    )


def _require_free_checkout(project: Project, run: Run) -> None:
    """Refuse a second run in a checkout. Each worker would be credited with the other's changes."""
    for other in project.ledger.runs():
        shares_checkout = other.mode.edits_checkout and other.checkout == run.checkout
        if shares_checkout and run_control.is_live(project, other):
            raise AgentkitError(
                "checkout-busy",
                f"{other.id} is working in this checkout",
                f"wait for it with `agentkit wait {other.id}`, or use --mode worktree",
            )
