"""One repository with its workers, and what git and agentkit's public interface say about it."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from agentkit import api
from agentkit.git import batch
from tests.support.model.checkout import FIRST_PLANS, TASKS, Checkout, parse_plan
from tests.support.model.history import History
from tests.support.model.workers import Entrant, Key, Workers

BRANCHES = (*FIRST_PLANS, "new")
"""The last branch exists only once `--onto` has created it."""
FINISHED = ("landed", "done")

_numbers = count()


def is_carried(task):
    return getattr(task, "carried", False)  # the model also runs on versions without held tests


@dataclass
class Run:
    """What the user asked for when starting a run."""

    id: str
    label: str
    target: str
    origin: str
    """The branch that it was started from, whose plan it follows."""
    again: bool
    no_land: bool
    asked: set
    tasks: set = field(default_factory=set)
    done_before: set = field(default_factory=set)
    """Tasks that were on the target, ticked or out of the plan at some time since its start."""
    killed: bool = False


class View(NamedTuple):
    """The state of the runs, tasks and branches at one moment."""

    statuses: dict
    tips: dict
    plans: dict

    def task(self, run, task):
        tasks = self.statuses[run].tasks if run in self.statuses else ()
        return next((each for each in tasks if each.id == task), None)

    def state(self, run, task):
        found = self.task(run, task)
        return found and found.state

    def live_runs(self):
        return [run for run, status in self.statuses.items() if status.live]

    def summary(self):
        """Return all that progress must change. A task's hint is how `status` shows an order."""
        runs = [
            (status.state, status.live, [(t.id, t.state, t.reason, t.hint) for t in status.tasks])
            for status in self.statuses.values()
        ]
        return runs, self.tips


class World:
    def __init__(self, processes):
        self.processes = processes
        folder = processes.folder
        path = folder / f"repo-{next(_numbers)}"
        self.checkout = Checkout.copy_of_template(folder / "template", path, processes.env)
        self.history = History(path, processes.env)
        self.workers = Workers(folder / "gates")
        self.project = api.Project(path, processes.env)
        self.runs = {}
        self.labels = {}
        self.owners = {}
        """For each task, the run that last took it on."""
        self._dependencies = defaultdict(set)
        self.view = self.look()

    def close(self):
        self.processes.end_all()
        self.workers.close()
        self.history.close()
        batch._rest_all()
        shutil.rmtree(self.checkout.path)
        shutil.rmtree(self.processes.folder / "gates")

    def start(self, *words):
        return self.processes.start(self.checkout.path, list(words))

    def output_of(self, *words):
        """Run a command that waits for no gate."""
        command = self.start(*words)
        command.has_ended(60)
        return command

    def look(self):
        statuses = {run: api.run_status(self.project, run) for run in self.runs}
        tips = {branch: self.history.tip(branch) for branch in BRANCHES}
        plans = {}
        for branch, tip in tips.items():
            if branch == self.checkout.branch:
                plans[branch] = parse_plan(self.checkout.plan_text())
            elif tip:
                plans[branch] = parse_plan(self.history.text(tip, "PLAN.md"))
        for branch, plan in plans.items():
            for task, line in plan.items():
                self._dependencies[branch] |= {(task, parent) for parent in line.after}
        return View(statuses, tips, plans)

    def note_what_is_done(self, view):
        for run in self.runs.values():
            plan = view.plans[run.origin]
            run.done_before |= {task for task in TASKS if task not in plan or plan[task].ticked}
            run.done_before |= self.on_target(view, run.target)
            if run.target != run.origin and view.tips[run.target]:
                run.done_before |= self._ticked_on_target(view, run)

    def _ticked_on_target(self, view, run):
        """With `--onto`: the open tasks that the target has ticked since the branches forked."""
        tip, own = view.tips[run.target], view.plans[run.origin]
        ticked = {
            task
            for task, line in parse_plan(self.history.text(tip, "PLAN.md")).items()
            if line.ticked and task not in run.done_before and line.title == own[task].title
        }
        if not ticked:
            return ticked
        fork = self.checkout.git("merge-base", tip, view.tips[run.origin])
        at_fork = parse_plan(self.history.text(fork, "PLAN.md"))
        return ticked - {task for task, line in at_fork.items() if line.ticked}

    def on_target(self, view, branch):
        tip = view.tips[branch]
        return self.history.tasks_at(tip) if tip else set()

    def show(self, name):
        try:
            return api.show(self.project, name)
        except api.AgentkitError:
            return None

    def diff(self, name):
        try:
            return api.diff(self.project, name)
        except api.AgentkitError:
            return ""

    def identify(self, gate):
        """Find out which run and target a turn or a check was started for."""
        detail = self.show(gate.dispatch)
        if detail and detail.run in self.runs:
            gate.run = detail.run
            gate.key = Key(self.runs[detail.run].target, gate.task)
        if detail and gate.entrant_number:
            gate.entrant = Entrant.from_id(detail.id) or self.workers.entrants.get(gate.dispatch)
            self.workers.entrants[gate.dispatch] = gate.entrant

    def entrant_status(self, view, key, number):
        """Return the status of an entrant of a task's latest race, or None."""
        task = view.task(self.owners.get(key), key.task)
        entrants = task.entrants if task else ()
        return next((each for each in entrants if each.number == number), None)

    def task_named(self, name):
        """Return the task that a user means by `T1` or `RUN:T1`, or None."""
        run, _, task = name.rpartition(":")
        if run:
            return Key(self.runs[run].target, task)
        branch = self.checkout.branch
        here = {
            Key(run.target, task)
            for run in self.runs.values()
            if task in run.tasks and branch in (run.target, run.origin)
        }
        if len(here) == 1 and here <= self.owners.keys():
            return here.pop()
        detail = self.show(name)  # agentkit chooses the newest
        return detail and Key(self.runs[detail.run].target, task)

    def relatives(self, key, *, upwards):
        """The tasks that this one has ever depended on, or that have ever depended on it."""
        origins = {run.origin for run in self.runs.values() if run.target == key.target}
        edges = {edge for origin in origins for edge in self._dependencies[origin]}
        if not upwards:
            edges = {(parent, task) for task, parent in edges}
        found = {key.task}
        for _ in TASKS:
            found |= {end for start, end in edges if start in found}
        return {Key(key.target, task) for task in found - {key.task}}
