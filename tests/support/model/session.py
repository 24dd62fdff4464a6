"""Take steps in one world. After each, wait until all processes sleep, and check the invariants."""

import os
import re
import shlex
import signal
import time
import traceback
from collections import Counter

from tests.support.model import entrants, invariants
from tests.support.model.checkout import edited_plan
from tests.support.model.commands import Given
from tests.support.model.invariants import Violation
from tests.support.model.orders import Orders
from tests.support.model.processes import NeverRests
from tests.support.model.workers import Key
from tests.support.model.world import World

ONLY_LOOKING = ("show", "wait", "status", "diff", "logs")


class DoesNotApply(Exception):
    """The step names a gate, a run or a task that is not there. Nothing was done."""


class Session:
    def __init__(self, processes, only="", log=None):
        """The session ignores a broken invariant whose kind does not match the pattern `only`."""
        self.only = only
        self.world = World(processes)
        self.orders = Orders(self.world)
        self.steps = []
        self.counts = Counter()
        self._log = log
        self._pending = []
        self._landed_files = set()
        self._races = set()
        self._cause = ""

    def take(self, step):
        """Take one step and check the invariants. Return False if the step does not apply."""
        self.steps.append(step)
        if self._log:
            self._log(f"\n$ {step}")
        try:
            self._take(step)
        except DoesNotApply:
            self.steps.pop()
            return False
        except NeverRests:
            raise Violation(0, "agentkit never comes to rest", step) from None
        except Violation:
            raise
        except Exception as error:
            kind = f"{type(error).__name__} in the model or in a call of agentkit's API"
            raise Violation(0, kind, f"\n{traceback.format_exc()}") from error
        finally:
            if self._log:
                self._describe()
        return True

    def _check(self, invariant, *arguments):
        try:
            invariant(*arguments)
        except Violation as violation:
            if re.search(self.only, violation.kind):
                raise

    def _take(self, step):
        world = self.world
        started = world.workers.started
        if step.overlapping:
            for gate in world.workers.waiting:
                gate.may_be_cut_short = True
        first = self._begin(step.words, world.view)
        self.counts[f"step {self._rule_of(step.words)}"] += 1
        self._cause = first.verb if first else step.words[0]
        acts = [first]
        if first:
            world.processes.wait_for(first.command)
            first.find_run()
        if step.overlapping:
            acts.append(self._overlap(step))
        world.processes.settle()
        self._observe(acts)
        self.counts["steps with several live runs"] += len(world.view.live_runs()) > 1
        if step.words[0] == "hint" and not step.overlapping:
            self._check(
                invariants.check_progress, first, world.view, world.workers.started > started
            )

    def _overlap(self, step):
        world = self.world
        time.sleep(step.delay_ms / 1000)
        try:
            second = self._begin(step.overlapping, world.look())
        except DoesNotApply:
            return None
        self.counts[f"step {self._rule_of(step.overlapping)}"] += 1
        self.counts["overlaps"] += 1
        if second:
            world.processes.wait_for(second.command)
            second.find_run()
        return second

    @staticmethod
    def _rule_of(words):
        if words[0] == "edit":
            return f"edit {words[1]}"
        if "--race" in words:
            return "run --race"
        if "--entrant" in words:
            return "land --entrant"
        if words[0] == "cancel" and ".e" in words[-1]:
            return "cancel entrant"
        return "redo" if words[0] == "review" else words[0]

    def _begin(self, words, view):
        """Do what a step says. If that is a command, return it."""
        verb, *arguments = words
        if verb == "hint":
            hints = self.hints(self._with_id(arguments[0]))
            if not hints:
                raise DoesNotApply
            return Given(self.world, hints[int(arguments[1]) % len(hints)], view)
        own = getattr(self, f"_do_{verb}", None)
        if own:
            own(*arguments)
            return None
        label = None
        if "as" in words:
            words, label = words[:-2], words[-1]
        words = [self._with_id(word) for word in words]
        if verb == "ctrl-c" and words[1] not in view.live_runs():
            raise DoesNotApply
        return Given(self.world, words, view, label)

    def _with_id(self, word):
        if not word.startswith("@"):
            return word
        label, colon, task = word.partition(":")
        if label not in self.world.labels:
            raise DoesNotApply
        run = self.world.labels[label]
        task, _, number = task.partition(".e")
        if not number:
            return run + colon + task
        key = Key(self.world.runs[run].target, task)
        entrant = self.world.entrant_status(self.world.view, key, int(number))
        if entrant is None:
            raise DoesNotApply
        return entrant.id

    def hints(self, run):
        """The commands on a run's `next:` lines that are meant to change something."""
        printed = self.world.output_of("status", run).output
        lines = re.findall(r"^next: agentkit (.*?)(?:  |$)", printed, re.MULTILINE)
        return [words for words in map(shlex.split, lines) if words[0] not in ONLY_LOOKING]

    def _gate(self, kind, name):
        for gate in self.world.workers.waiting:
            if (gate.kind, gate.name) == (kind, name):
                return gate
        raise DoesNotApply

    def _do_turn(self, name, outcome):
        self.world.workers.end_turn(self._gate("turn", name), outcome)

    def _do_check(self, name, outcome):
        self.world.workers.end_check(self._gate("check", name), outcome, self._landed_files)

    def _do_kill(self, label):
        run = self._with_id(label)
        pid = self.world.view.statuses[run].supervisor_pid
        if not pid:
            raise DoesNotApply
        os.kill(pid, signal.SIGKILL)
        self.world.runs[run].killed = True

    def _do_edit(self, edit, task, *more):
        checkout = self.world.checkout
        plan = edited_plan(self.world.look().plans[checkout.branch], edit, task, *more[:1])
        if plan is None:
            raise DoesNotApply
        checkout.write_plan(plan)
        if "uncommitted" not in more:
            checkout.commit()
        if edit == "tick":
            self.orders.tick(checkout.branch, task)

    def _do_commit(self):
        self.world.checkout.commit()

    def _do_switch(self, branch):
        world = self.world
        if branch == world.checkout.branch or not world.view.tips[branch]:
            raise DoesNotApply
        committed = world.history.text(world.view.tips[world.checkout.branch], "PLAN.md")
        if committed != world.checkout.plan_text():
            world.checkout.commit()
        world.checkout.switch(branch)

    def _do_reset(self):
        world = self.world
        history, tip = world.history, world.view.tips[world.checkout.branch]
        commit = history.before_last_landing(tip)
        if commit is None:
            raise DoesNotApply
        world.checkout.git("reset", "-q", "--hard", commit)
        # An earlier landing may keep a dropped task done, or come back as its revert is dropped.
        dropped = {landing.task for landing in history.landings if landing.parent == commit}
        for task in history.tasks_at(commit):
            if task in dropped or task not in history.tasks_at(tip):
                self.orders.revert(Key(world.checkout.branch, task))

    def _do_diff(self, name):
        key = Key(*name.split("/"))
        if not self.orders.tasks[key].kept:
            raise DoesNotApply
        self._check(invariants.check_resting_work_is_reachable, self.world, self.orders, key)

    def _observe(self, acts):
        """`acts` has a command or None for the step, and another for a step that overlapped it."""
        world, orders = self.world, self.orders
        is_overlap = len(acts) > 1
        givens = [given for given in acts if given]
        before, view = world.view, world.look()
        world.view = view
        self._check(invariants.check_no_crash, world, view)
        arrivals = world.workers.new_arrivals()
        for gate in arrivals:
            world.identify(gate)
        world.workers.waiting.sort(key=lambda gate: (gate.name, gate.number))
        landings = [
            (branch, landing)
            for branch, tip in view.tips.items()
            for landing in world.history.new_landings(tip)
        ]
        world.note_what_is_done(view)
        orders.forget_lost_ticks(view)

        versions = []
        for given in givens:
            if is_overlap:
                versions.append(orders.copy())
            is_followed = given is not givens[-1]
            given.record(orders, givens[-1].before if is_followed else view, is_overlap=is_overlap)
        versions.append(orders)
        self._pending += givens
        ended = [given for given in self._pending if given.command.has_ended()]
        self._pending = [given for given in self._pending if given not in ended]
        self._note_added_tasks(view)
        for given in ended:
            self.counts["refused"] += given.command.was_refused
            if given.verb == "redo" or not is_overlap:
                given.record_end(orders, view)
            if self._log:
                self._log(f"  {given} -> exit {given.command.code}\n{_quoted(given)}")

        self._check_events(versions, arrivals, landings, is_overlap)
        self._check(invariants.check_not_stuck, world, view)
        self._check(invariants.check_commands_end, world, self._pending)
        if not is_overlap:
            for given in ended:
                self._check_command(given, view, is_new=given in givens)
        for run in set(before.live_runs()) - set(view.live_runs()):
            if world.output_of("wait", run).code == 0:
                self._check(invariants.check_exit_of_run, world, orders, view, run)

    def _note_added_tasks(self, view):
        for run in self.world.runs.values():
            for task in view.statuses[run.id].tasks:
                if task.id not in run.tasks:
                    key = Key(run.target, task.id)
                    run.tasks.add(task.id)
                    self.orders.note_added(run, key)
                    self.world.owners[key] = run.id

    def _check_events(self, versions, arrivals, landings, is_overlap):
        world, orders = self.world, self.orders
        for branch, landing in landings:
            self.counts["landings"] += 1
            key = Key(branch, landing.task)
            self._check(invariants.check_target, world, branch, landing)
            self._check(invariants.check_once, world, versions, branch, landing)
            self._check(invariants.check_landing, world, versions, branch, landing)
            self._check_landed_entrant(versions, key, landing)
            self._landed_files |= landing.files
            orders.note_landing(key, landing.files)
            self._check(invariants.check_work_is_reachable, world, orders, key)
            orders.tasks[key].kept = []
        for gate in arrivals:
            self.counts[f"{gate.kind}s"] += 1
            if gate.kind != "turn":
                continue
            if gate.key is None:
                raise Violation(3, "`show` does not know a dispatch at work", gate.dispatch)
            world.owners[gate.key] = gate.run
            self._check(invariants.check_start, world, versions, gate, self._cause)
            self._check(invariants.check_one_worker, world, gate)
            if gate.entrant:
                self._check_entrants_turn(gate, is_overlap)
            if gate in world.workers.waiting and not is_overlap:
                self._check(
                    invariants.check_work_is_reachable,
                    world,
                    orders,
                    gate.key,
                    gate.files_in_tree(),
                )
                orders.note_turn(gate)

    def _check_landed_entrant(self, versions, key, landing):
        world = self.world
        self.counts["landings of entrants"] += landing.dispatch in world.workers.entrants
        files = world.history.files_at(landing.commit)
        self._check(entrants.check_no_rivals_files, world, files, "the target")
        self._check(entrants.check_winner_lands, world, versions, key, landing)

    def _check_entrants_turn(self, gate, is_overlap):
        world = self.world
        self.counts["turns of entrants"] += 1
        self._races.add(gate.entrant.race)
        self.counts["races"] = len(self._races)
        gate.messages = self.orders.tasks[gate.key].messages
        gate.may_be_cut_short = is_overlap  # or it may have started just before a message
        self._check(entrants.check_turn_is_needed, world, gate)
        if gate in world.workers.waiting:
            self._check(entrants.check_no_rivals_files, world, gate.files_in_tree(), "a worktree")

    def _check_command(self, given, view, is_new):
        world, orders = self.world, self.orders
        self._check(entrants.check_can_land_is_true, given)
        if given.verb == "revert":
            self._check(invariants.check_revert_finds_its_task, world, given, view)
        if given.command.was_refused:
            return
        if given.verb == "run":
            self._check(invariants.check_run_takes_its_tasks, world, orders, given)
        if given.verb in ("send", "redo") and is_new:
            self._check(invariants.check_no_new_tasks, given, view)
        if given.command.code != 0:
            return
        if given.verb == "cancel" and given.key and not given.entrant:
            self._check(entrants.check_cancel_stops_entrants, world, given)
        if given.verb == "land":
            self._check(invariants.check_exit_of_land, world, orders, view, given)
        elif given.verb == "wait":
            self._check(invariants.check_exit_of_run, world, orders, view, given.run)
        elif given.verb in ("run", "resume") and not given.reported["live"]:
            self._check(invariants.check_exit_of_run, world, orders, view, given.reported["run"])

    def _describe(self):
        world = self.world
        for run, status in world.view.statuses.items():
            tasks = ", ".join(
                f"{task.id} {task.state}"
                + (f" ({task.reason})" if task.reason else "")
                + "".join(f" [{each.number}: {each.state}]" for each in task.entrants)
                for task in status.tasks
            )
            state = f"{status.state}, live" if status.live else status.state
            self._log(f"  {world.runs[run].label} {run} onto {status.target} {state}: {tasks}")
        gates = ", ".join(f"{gate.kind} {gate.name}" for gate in world.workers.waiting)
        self._log(f"  on {world.checkout.branch}; at gates: {gates or 'nobody'}")


def _quoted(given):
    lines = given.command.output.splitlines()
    return "\n".join(f"    | {line}" for line in lines if not line.startswith('{"run"'))
