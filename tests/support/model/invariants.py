"""What must be true after every step. The kind of a failure starts with one of these numbers.

0. No supervisor dies unless the model killed it, and no command ends in a traceback.
1. Work lands only on the target that it was started for, and once. `--again`, `revert`, a redo or
   a dropped commit allows another landing.
2. Nothing that the user cancelled, paused, ticked or told not to land starts or lands until they
   name it again.
3. Every task's kept work can be reached by `diff`, `land` or `run`.
4. From every state, the command in the `next:` hint makes progress: `status` changes, or a turn
   or a check starts.
5. Exit 0 means that each task is on the target now, was done before, or is held by request.
6. Of a race, one entrant lands, with all its work and none of a rival's. It is the one that the
   user chose, if any, and not one that they cancelled. No entrant's tree has a rival's work, and
   none that has finished runs again, except to read a message. Cancelling a task stops all its
   entrants. `entrants.py` checks these.

Numbers 2 and 3 hold for entrants too. In a paused run, no further entrant starts.
"""

import re

from tests.support.model.workers import Key
from tests.support.model.world import is_carried


class Violation(Exception):
    """A broken invariant. Sequences that probably show the same fault have the same `kind`."""

    def __init__(self, invariant, kind, detail):
        super().__init__(f"{invariant}: {kind}: {detail}")
        self.kind = f"{invariant}: {kind}"


def check_no_crash(world, view):
    crashes = world.processes.take_crashes()
    if crashes:
        files = re.findall(r'File ".*/(\S+)", line \d+, in (\S+)', crashes)
        place = ":".join(files[-1]) if files else "an unknown place"
        raise Violation(0, f"{crashes.splitlines()[0]} in {place}", f"\n{crashes}")
    for run, status in view.statuses.items():
        if status.live:
            world.runs[run].killed = False
        elif status.health == "dead" and not world.runs[run].killed:
            raise Violation(0, "a supervisor died", run)


def check_target(world, branch, landing):
    for file in landing.files & world.workers.turns.keys():
        key = world.workers.turns[file].key
        if key and key.target != branch:
            raise Violation(1, "work landed on another target", f"{key} is on {branch}")


def check_once(world, versions, branch, landing):
    key = Key(branch, landing.task)
    is_repeat = landing.task in world.history.tasks_at(landing.parent)
    if is_repeat and not any(orders.tasks[key].may_land_again for orders in versions):
        raise Violation(1, "a task landed twice", key)


def check_one_worker(world, gate):
    for other in world.workers.waiting:
        is_rival = other is not gate and (other.kind, other.key) == ("turn", gate.key)
        if is_rival and gate in world.workers.waiting and not _race_each_other(gate, other):
            raise Violation(1, "a task has two workers", gate.key)


def _race_each_other(gate, other):
    one, two = gate.entrant, other.entrant
    return one and two and one.race == two.race and one.number != two.number


def check_start(world, versions, gate, cause):
    """`versions` are the orders that held at some time during the step: several, in an overlap."""
    objections = [orders.against_starting(gate, world.runs[gate.run]) for orders in versions]
    if all(objections):
        raise Violation(2, f"a task started though {objections[-1]}, after {cause}", gate.key)


def check_landing(world, versions, branch, landing):
    newest = {Key(branch, landing.task): 0}
    for file in landing.files & world.workers.turns.keys():
        turn = world.workers.turns[file]
        key = Key(branch, turn.task)
        newest[key] = max(newest.get(key, 0), turn.number)
    run = world.runs[world.show(landing.dispatch).run]
    for key, number in newest.items():
        objections = [orders.against_landing(key, run, number) for orders in versions]
        if not all(objections):
            continue
        kind = f"a task landed though {objections[-1]}"
        if key.task != landing.task:
            kind += ", in another task's commit"
        elif objections[-1] == "--no-land":
            kind += f", by {_age(world, run.id, versions[-1].tasks[key].no_land)} run"
        raise Violation(2, kind, key)


def _age(world, run, other):
    runs = list(world.runs)
    if run == other:
        return "that"
    return "an older" if runs.index(run) < runs.index(other) else "a later"


def check_no_new_tasks(given, after):
    """For `send` and `redo`, which may wake a run that had finished.

    A task that another run has had is left to the checks of its orders.
    """
    known = {(s.target, task.id) for s in given.before.statuses.values() for task in s.tasks}
    for run, status in given.before.statuses.items():
        added = {t.id for t in after.statuses[run].tasks if (status.target, t.id) not in known}
        if added and status.state == "finished":
            raise Violation(2, "a finished run took on new tasks", f"{sorted(added)} in {run}")


def check_work_is_reachable(world, orders, key, at_hand=()):
    """`at_hand` are the files that a worker has just been given, or that have just landed."""
    missing = {
        turn.file
        for turn in orders.tasks[key].kept
        if turn.file not in at_hand and turn not in world.workers.waiting
    }
    if not missing:
        return
    name = f"{world.owners[key]}:{key.task}"
    detail = world.show(name)
    dispatches = [dispatch.id for dispatch in detail.dispatches] if detail else []
    in_races = [t.dispatch for t in orders.tasks[key].kept if t.dispatch in world.workers.entrants]
    for each in (name, *reversed(dispatches), *in_races):
        shown = world.diff(each)
        missing = {file for file in missing if file not in shown}
        if not missing:
            return
    raise Violation(3, "kept work cannot be reached", f"{key}: {sorted(missing)}")


def check_resting_work_is_reachable(world, orders, key):
    """A turn that ended while its supervisor was dead has no snapshot before `run` or `resume`."""
    owner = world.owners.get(key)
    if owner and not world.runs[owner].killed:
        check_work_is_reachable(world, orders, key)


def check_run_takes_its_tasks(world, orders, given):
    for task in given.covered:
        own = orders.tasks[Key(world.runs[given.run].target, task.id)]
        is_left = task.state in ("cancelled", "interrupted") and task.reason != "dropped"
        if is_left and not own.may_be_stopped and not is_carried(task):
            raise Violation(4, "`run` left a task stopped", f"{task.id}: {task.reason}")


def check_revert_finds_its_task(world, given, view):
    key = given.key
    if key and "has not landed" in given.command.output:
        run = given.names[0].rpartition(":")[0] or world.owners.get(key)
        is_there = key.task in world.on_target(view, key.target)
        if is_there and given.before.state(run, key.task) == view.state(run, key.task) == "landed":
            raise Violation(3, "`revert` does not find a landed task", given.command.output)


def check_not_stuck(world, view):
    """The hint for a live run is `wait`, so something must be at work for its target."""
    busy = {gate.key and gate.key.target for gate in world.workers.waiting}
    for run in view.live_runs():
        if not busy & {None, world.runs[run].target}:
            raise Violation(4, "a run is live with nothing at work", run)


def check_commands_end(world, pending):
    if pending and not world.workers.waiting:
        raise Violation(4, f"`{pending[0].verb}` hangs", pending[0])


def check_progress(given, after, has_started_something):
    if not has_started_something and given.before.summary() == after.summary():
        detail = f"`{given}`"
        if given.command.was_refused:
            detail += f" said:\n{given.command.output}"
        raise Violation(4, f"the hint `{given.verb}` makes no progress", detail)


def check_exit_of_run(world, orders, view, run):
    """Check that an exit status of 0 from `run`, `resume` or `wait` is true."""
    run = world.runs[run]
    carried = {task.id for task in view.statuses[run.id].tasks if is_carried(task)}
    for name in (run.asked | run.tasks) - carried - world.on_target(view, run.target):
        task = view.task(run.id, name)
        key = Key(run.target, name)
        if task is None or task.state == "done":
            is_true = name in run.done_before
        else:
            is_held = task.state == "held" and task.reason == "no-land"
            is_true = is_held and key in orders.ever_held
        if not is_true:
            state = task.state if task else "not listed"
            raise Violation(5, f"exit 0 for a run with a {state} task that is not there", key)


def check_exit_of_land(world, orders, view, given):
    for key in [given.key] if given.key else given.expected:
        owner = world.owners.get(key)
        is_done = owner is None or key.task in world.runs[owner].done_before
        is_done = is_done and view.state(owner, key.task) in (None, "done")
        if not is_done and key.task not in world.on_target(view, key.target):
            raise Violation(5, "exit 0 for `land` with a task that is not there", key)
