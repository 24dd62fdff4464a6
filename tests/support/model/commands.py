"""A command that the user has given, and the orders that follow from it."""

import json

from tests.support.model.workers import Entrant, Key
from tests.support.model.world import FINISHED, Run

STEERING = ("pause", "cancel", "resume", "ctrl-c")


class Given:
    """A command that starts when this is created. `before` is the view just before that."""

    def __init__(self, world, words, before, label=None):
        self.world = world
        self.before = before
        self.label = label
        self.origin = world.checkout.branch
        self.verb = "redo" if words[0] == "review" else words[0]
        self.options = [word for word in words[1:] if word.startswith("-")]
        self.names = [word for word in words[1:] if not word.startswith("-")]
        self.run = self.key = None
        self.entrant = None
        """The entrant that `cancel` or `land --entrant` names."""
        self.entrant_status = None
        self.covered = []
        """The statuses of the tasks that `run` asks for."""
        self.expected = set()
        """The tasks that `land --all` or `land RUN` is certainly asked to land."""
        if self.verb != "run" and self.names:
            self._find_subject(self.names[0])
        if "--entrant" in self.options and self.key:
            self.entrant_status = world.entrant_status(before, self.key, int(self.names[-1]))
            self.entrant = self.entrant_status and Entrant.from_id(self.entrant_status.id)
        if self.verb in ("run", "resume"):
            words = [*words, "--detach"]
        if self.verb in ("run", *STEERING):
            words = [*words, "--json"]
        self.command = world.start(*words)

    def __str__(self):
        return " ".join(self.command.words)

    def _find_subject(self, name):
        if name in self.world.runs:
            self.run = name
        elif Entrant.from_id(name):
            self._find_entrant(name)
        else:
            self.key = self.world.task_named(name)

    def _find_entrant(self, name):
        self.entrant = Entrant.from_id(name)
        for status in self.world.view.statuses.values():
            for task in status.tasks:
                if any(entrant.id == name for entrant in task.entrants):
                    self.key = Key(status.target, task.id)

    @property
    def reported(self):
        """The status that the command printed as JSON, if it did."""
        for line in self.command.output.splitlines():
            if line.startswith('{"run"'):
                return json.loads(line)
        return None

    def find_run(self):
        """Learn which run the command has started or acted on."""
        world = self.world
        if self.run or self.key or not self.reported:
            return
        self.run = self.reported["run"]
        live = self.before.live_runs()
        if self.verb in ("pause", "cancel") and len(live) == 1:
            self.run = live[0]
        if self.verb == "run":
            label = self.label or f"@{len(world.labels) + 101}"
            world.labels[label] = self.run
            world.runs.setdefault(self.run, self._new_run(label))

    def _new_run(self, label):
        target = self.names[-1] if "--onto" in self.options else self.origin
        asked = self.named_tasks or set(self.before.plans[self.origin])
        again, no_land = "--again" in self.options, "--no-land" in self.options
        return Run(self.run, label, target, self.origin, again, no_land, asked)

    @property
    def named_tasks(self):
        return {name for name in self.names if name.startswith("T")}

    def record(self, orders, after, *, is_overlap):
        """Record what the command orders from the moment when it is accepted."""
        if self.command.was_refused:
            return
        if self.verb == "run":
            self._record_run(orders, after)
        elif self.verb == "land":
            self._record_land(orders, after if is_overlap else self.before)
        elif self.entrant:
            orders.cancel_entrant(self.key, self.entrant)
        elif self.key:
            self._record_for_task(orders, after)
        elif self.run:
            self._record_for_run(orders, after, is_overlap)

    def record_end(self, orders, after):
        """Record what the command orders when it ends. A revert may have waited for its check."""
        if self.command.code != 0 or not self.key:
            return
        if self.verb == "redo":
            may_be_stopped = orders.tasks[
                self.key
            ].may_be_stopped  # by a command that overlapped it
            orders.redo(self.key)
            orders.tasks[self.key].may_be_stopped = may_be_stopped
        owner = self.world.owners.get(self.key)
        if self.verb in ("discard", "revert") and after.state(owner, self.key.task) == "cancelled":
            orders.give_up(self.key)

    def _record_run(self, orders, after):
        run = self.world.runs[self.run]
        status = after.statuses[run.id]
        # The same command continues a stopped run, which still lists what others have finished.
        plan = self.before.plans[self.origin]
        done = {task for task in plan if plan[task].ticked}
        done |= self.world.on_target(self.before, run.target)
        for task in status.tasks:
            if run.again or task.id not in run.tasks or (task.id in plan and task.id not in done):
                self.covered.append(task)
                if task.state != "done":
                    self.world.owners[Key(run.target, task.id)] = run.id
        run.tasks |= {task.id for task in status.tasks}
        orders.run(run, self.named_tasks, self.covered)

    def _record_land(self, orders, later):
        held = self._held_in(self.before) | self._held_in(later)
        for key, own in orders.tasks.items():
            if own.is_queued_by_land and self.run in (None, self.world.owners.get(key)):
                held.add(key)  # its landing was asked for, and perhaps stopped
        if "--entrant" in self.options and self.key:
            orders.choose_entrant(self.key, self.entrant)
        if self.key:
            orders.land_task(self.key, held)
            return
        orders.land(held)
        for key in self._held_in(self.before) & self._held_in(later):
            owner = self.world.runs[self.world.owners[key]]
            is_free = not (orders.tasks[key].may_be_stopped or orders.is_ticked(key, owner))
            is_held = self.before.state(owner.id, key.task) == "held"
            if is_free and is_held and self.run in (None, owner.id):
                self.expected.add(key)

    def _held_in(self, view):
        return {
            Key(status.target, task.id)
            for run, status in view.statuses.items()
            for task in status.tasks
            if task.state == "held" and self.run in (None, run)
        }

    def _record_for_task(self, orders, after):
        key = self.key
        owner = self.world.owners.get(key)
        is_open = after.state(owner, key.task) not in (None, *FINISHED)
        if self.verb == "send":
            orders.tasks[key].messages += 1
        if self.verb in ("pause", "cancel"):
            getattr(orders, self.verb)(key, is_open)
        elif self.verb in ("resume", "send", "answer"):
            orders.name_again(key)
        elif self.verb in ("redo", "discard", "revert"):
            getattr(orders, self.verb)(key)

    def _record_for_run(self, orders, after, is_overlap):
        status = after.statuses[self.run]
        keys = {Key(status.target, task.id) for task in status.tasks}
        if self.verb == "resume":
            orders.resume_run(self.run, keys)
            return
        states = {}
        for key in filter(self._is_owned, keys):
            state = self.before.state(self.run, key.task)
            if not is_overlap or state == after.state(self.run, key.task):
                states[key] = state
        if self.verb == "pause":
            orders.pause_run(self.run, states)
        elif self.verb in ("cancel", "ctrl-c"):
            orders.stop_run(self.run, states)

    def _is_owned(self, key):
        if self.world.owners.get(key) != self.run:
            return False
        detail = self.world.show(f"{self.run}:{key.task}")
        return bool(detail) and detail.run == self.run
