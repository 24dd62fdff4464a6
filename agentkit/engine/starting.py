"""Starting a run. It takes over what earlier runs left of its tasks, so no work is done twice."""

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.kinds import Mode
from agentkit.core.request import RunRequest
from agentkit.core.states import RunState, TaskState
from agentkit.core.task import Task
from agentkit.engine import control, direct, hooking, waking
from agentkit.engine.callers import refuse_worker
from agentkit.engine.orchestrating import adopt, inherited
from agentkit.engine.project import Project, new_id
from agentkit.engine.proposing import Proposal, accounts_of, propose
from agentkit.engine.standing import RunStatus, status
from agentkit.git import branch_view, lfs, trees
from agentkit.hosts import outside_pool
from agentkit.hosts.pool import Pool
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step
from agentkit.procs import standby


def start(project: Project, request: RunRequest) -> RunStatus:
    """Record a run, and return once its supervisor has confirmed its start."""
    started, warnings = project.despite_lost_ledger(lambda: _start(project, request))
    standby.dismiss_all()
    for warning in warnings if started.run else ():
        project.ledger.warn(str(started.run), warning)
    return replace(started, warnings=(*warnings, *started.warnings))


def _start(project: Project, request: RunRequest) -> RunStatus:
    refuse_worker(project, "start a run")
    key = request.idempotency_key
    if key is not None and project.ledger.run_with_key(key):
        with waking.steering(project) as steer:
            first = _replay(steer, request)
        if first:
            return replace(status(project, first), replayed=True)
    proposal, notes = _make_ready(project, propose(project, request))
    first = run_id = None
    try:
        with waking.steering(project) as steer:
            first = _replay(steer, request)
            run_id = first or _record(project, proposal, steer)
            if key is not None:
                project.ledger.reserve_key(key, run_id)
    except AgentkitError:
        if key is not None and run_id and not first:
            project.ledger.free_key(key)  # its supervisor did not come up
        raise
    if parent := proposal.run.request.parent:  # last: a failed start leaves no trace there
        adopt(project.ledger, parent, run_id)
    return replace(status(project, run_id), replayed=first is not None, notes=notes)


def _replay(steer: waking.Steering, request: RunRequest) -> str | None:
    """The run that this idempotency key has started, woken if its supervisor has died."""
    key = request.idempotency_key
    run = steer.project.ledger.run_with_key(key) if key is not None else None
    if run is None:
        return None
    asked = inherited(steer.project.ledger, request)
    if replace(run.request, startup_timeout=request.startup_timeout) != asked:
        raise UsageError(
            "idempotency-conflict",
            f"this key started {run.id} with other arguments",
            "repeat those arguments, or use a new key",
        )
    if run.state is RunState.RUNNING and not waking.is_live(steer.project, run):
        steer.wake(run.id)
    return run.id


def _make_ready(project: Project, proposal: Proposal) -> tuple[Proposal, tuple[str, ...]]:
    """What a run needs written before it starts. Also says what changed outside the repository."""
    run = proposal.run
    trees.require_signing(
        project.repo, run.base, branch_view.commit_settings(project.repo, run.target)
    )
    lfs.require_program(project.repo, run.base)
    project.repo.crypt.require_program()
    lfs.spare_envelopes(project.repo)
    _ignore_slots(project)
    accounts = accounts_of(run, proposal.graph, with_fallback=True)
    notes, warnings = hooking.install_missing(project.env, run.settings, accounts)
    if run.settings.worktree.root is None and outside_pool.lacks_a_place(project.repo):
        warnings.append(f"{outside_pool.NO_PLACE}; {outside_pool.NO_PLACE_FIX}")
    return proposal._replace(run=replace(run, warnings=(*run.warnings, *warnings))), tuple(notes)


def _ignore_slots(project: Project) -> None:
    repo = project.repo
    folders = [layout.WORKTREES, layout.OUT]
    root = Pool(repo, project.settings.worktree).root
    if root.is_relative_to(repo.home):
        folders.append(str(root.relative_to(repo.home)))
    repo.exclude(dict.fromkeys(f"/{folder}/" for folder in folders))


def _record(project: Project, proposal: Proposal, steer: waking.Steering) -> str:
    ledger, run = project.ledger, proposal.run
    earlier = {task.key: ledger.latest_entry(run.scope, task.key) for task in proposal.tasks}
    left = [e for t in proposal.tasks if (e := earlier[t.key]) and _is_left_over(ledger, t, e)]
    owners = {name: ledger.run(name) for name in {entry.run for entry in left}}
    for entry in left:
        if waking.is_live(project, owners[entry.run]):
            raise AgentkitError(
                "already-running",
                f"{entry.task.id} is already part of {entry.run}, which is running",
                f"`agentkit wait {entry.run}` follows it; `agentkit cancel {entry.run}` stops it",
            )
    if len(owners) == 1 and _is_same_run(proposal, owner := owners[left[0].run], left):
        control.revive(steer, owner.id)
        return owner.id
    if run.mode is Mode.DIRECT:
        direct.require_free_checkout(project, run)
    for owner in owners.values():
        steer.fence(owner)
    if proposal.is_new_target and not project.repo.tip(run.target):
        project.repo.create_branch(run.target, run.base)

    taken_over = {entry.task.key: entry for entry in left}
    entries = []
    for task in proposal.tasks:
        before = taken_over.pop(task.key, None)
        fresh = _new_entry(run, task, earlier[task.key])
        entries.append(_take_over(ledger, run, fresh, before) if before else fresh)
    has_work = any(entry.state is TaskState.WAITING or entry.state.active for entry in entries)
    for before in _red_tests_to_carry(ledger, proposal) if has_work else ():
        carried = replace(_new_entry(run, before.task, None), carried=True, fresh=False)
        entries.append(_take_over(ledger, run, carried, before))
    asking = any(entry.state is TaskState.ASKING for entry in entries)
    state = RunState.NEEDS_INPUT if asking else RunState.FINISHED
    ledger.put_run(replace(run, state=state, ended=run.started))
    for position, entry in enumerate(entries):
        ledger.put_entry(replace(entry, position=position), run.scope)
        _warn_about_earlier_work(ledger, entry, earlier.get(entry.task.key))
    if has_work:
        steer.wake(run.id)
    return run.id


def _warn_about_earlier_work(ledger: Ledger, entry: Entry, before: Entry | None) -> None:
    if before is None or entry.branch is None:
        return
    name, dispatch = entry.task.id, ledger.dispatch(entry.dispatches[-1])
    if entry.fresh and dispatch.red:
        ledger.warn(
            entry.run,
            f"{name} starts again, without its held tests and any edits that later tasks made to "
            f"them; `git branch restored {dispatch.snapshot}` keeps those",
        )
    elif not entry.fresh and before.task.text != entry.task.text:
        warning = f"{name} was reworded, and starts from its earlier work; --again starts afresh"
        ledger.warn(entry.run, warning)


def _red_tests_to_carry(ledger: Ledger, proposal: Proposal) -> list[Entry]:
    """Held tests that finished runs of this plan have left, and that this run's tasks may fix."""
    run = proposal.run
    if not (run.plan and run.lands and run.mode.lands):
        return []
    taken = {name.casefold() for task in proposal.tasks for name in (task.id, task.key)}
    found = []
    for entry in ledger.entries_in(TaskState.HELD):
        is_free = taken.isdisjoint((entry.task.id.casefold(), entry.task.key.casefold()))
        if not (is_free and entry.land and not entry.paused and ledger.red_tests(entry)):
            continue
        owner = ledger.run(entry.run)
        is_alike = (owner.scope, owner.target, owner.mode) == (run.scope, run.target, run.mode)
        # With fewer checks than those that they failed, the tests would land while still red.
        is_alike = is_alike and set(owner.checks) <= set(run.checks)
        is_latest = ledger.latest_entry(run.scope, entry.task.key) == entry
        if is_alike and is_latest and owner.state is RunState.FINISHED:
            found.append(entry)
    return found


def _is_left_over(ledger: Ledger, task: Task, entry: Entry) -> bool:
    if entry.state.succeeded:
        return False
    # A task can look done because its landing was cut short after the target moved.
    last = ledger.dispatch(entry.dispatch) if entry.dispatch else None
    return not task.done or bool(last and last.move and last.step is not Step.ENDED)


def _is_same_run(proposal: Proposal, owner: Run, left: list[Entry]) -> bool:
    """The same command after a crash or Ctrl-C goes on with that run, under its id."""
    run = proposal.run
    texts = {entry.task.key: replace(entry.task, line=None, id="") for entry in left}
    return (
        owner.state in (RunState.RUNNING, RunState.INTERRUPTED)
        and (owner.request, owner.settings, owner.target) == (run.request, run.settings, run.target)
        and all(entry.state is not TaskState.FAILED for entry in left)
        and all(texts.get(t.key) == replace(t, line=None, id="") for t in proposal.graph.tasks)
    )


def _new_entry(run: Run, task: Task, earlier: Entry | None) -> Entry:
    landed_meanwhile = earlier and earlier.commit and (earlier.ended or 0) >= run.started
    state = TaskState.DONE if task.done or landed_meanwhile else TaskState.WAITING
    fresh = run.request.again
    return Entry(run=run.id, task=task, inbox=new_id("i"), state=state, land=run.lands, fresh=fresh)


def _take_over(ledger: Ledger, run: Run, entry: Entry, before: Entry) -> Entry:
    """A dispatch that is under way goes on. One that has ended is the start of the next attempt."""
    owner = ledger.run(before.run)
    is_other_mode = owner.mode is not run.mode
    left_as = TaskState.INTERRUPTED if before.state.active else before.state
    ledger.update_entry(owner.id, before.task.id, state=left_as, moved_to=entry.run, stop=None)
    entry = replace(
        entry,
        task=replace(entry.task, id=before.task.id) if owner.plan is None else entry.task,
        state=TaskState.WAITING,
        inbox=before.inbox,
        dispatches=before.dispatches,
        failures=before.failures,
        answers=before.answers,
        branch=before.branch,
        nested=before.nested,
        # What was done in the checkout is there already, and nothing is carried into it.
        fresh=entry.fresh
        or before.fresh
        or (is_other_mode and Mode.DIRECT in (owner.mode, run.mode)),
    )
    dispatch = ledger.dispatch(before.dispatch) if before.dispatch else None
    if dispatch is None or dispatch.step is Step.ENDED:
        return entry
    in_flight = before.state.active or dispatch.step is Step.WORK or dispatch.move is not None
    # Work begun under --again is the new start that a repeated --again asks for.
    is_anew = entry.fresh and not (in_flight and owner.request.again)
    is_outdated = is_anew or is_other_mode or before.task.text != entry.task.text
    if dispatch.move is None and (is_outdated or before.state is TaskState.BLOCKED):
        ledger.update_dispatch(dispatch.id, step=Step.ENDED, stale=in_flight)
        return entry
    ledger.update_dispatch(dispatch.id, run=entry.run)
    entry = replace(entry, attempts=dispatch.attempt, summary=before.summary, fresh=False)
    if in_flight:
        return replace(
            entry, state=TaskState.RUNNING, task=replace(entry.task, text=before.task.text)
        )
    if before.questions:
        rest = {"state": TaskState.ASKING, "reason": "question", "message": before.message}
        return replace(entry, questions=before.questions, notified=before.notified, **rest)
    return entry
