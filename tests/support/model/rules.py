"""The Hypothesis state machine: which steps a user, a worker or a check may take next.

A rule draws numbers, and uses them to pick among what is there at that moment. So what it draws
never depends on how an overlap went. A rule that has nothing to act on takes no step.
"""

from collections import Counter

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support.model.checkout import FIRST_PLANS, TASKS
from tests.support.model.invariants import Violation
from tests.support.model.replay import failure_of, play
from tests.support.model.session import Session
from tests.support.model.steps import Step
from tests.support.model.workers import Key
from tests.support.model.world import BRANCHES

TURN_OUTCOMES = ("pass",) * 7 + ("break", "ask", "ask", "block", "red", "red")
CHECK_OUTCOMES = ("judge",) * 7 + ("fail",)
UNFINISHED = ("waiting", "running", "checking", "asking", "held", "interrupted", "skipped")
STOPPED = ("blocked", "failed", "cancelled", "interrupted")
SUITED_STATES = {
    "pause": UNFINISHED,
    "cancel": UNFINISHED,
    "resume": ("waiting", "held", "skipped", "cancelled", "interrupted"),
    "send": ("running", "checking", "held", *STOPPED),
    "answer": ("asking",),
    "land": ("held",),
    "discard": ("held", "asking", *STOPPED),
    "revert": ("landed",),
    "redo": ("landed", "held", "failed"),
}
"""A command mostly names a task in one of these states, and now and then any task."""
MOST_EDITS_IN_A_ROW = 3
MOST_GATES_IN_A_RACE = 8
RULES_IN_A_SEQUENCE = (80, 40, 25)

picks = st.sampled_from(range(60))
gates = st.lists(st.tuples(picks, picks), max_size=3)
second_steps = st.tuples(
    st.sampled_from(("cancel", "cancel", "pause", "send", "discard", "resume", "land", "run")),
    st.sampled_from((0, 2, 4, 7, 10, 15, 20, 30, 45)),
    picks,
)
run_options = st.fixed_dictionaries(
    {
        "tasks": st.sampled_from((0, 0, 0, 1, 1, 2)),
        "pick": picks,
        "no_land": st.sampled_from((False, False, True)),
        "again": st.sampled_from((False,) * 5 + (True,)),
        "onto": st.sampled_from((None,) * 16 + BRANCHES),
        "one_job": st.sampled_from((False,) * 4 + (True,)),
        "entrants": st.sampled_from((0, 2, 0, 2, 0, 0, 2, 3)),
    }
)


def choose(options, pick):
    options = list(options)
    return options[pick % len(options)] if options else None


class User(RuleBasedStateMachine):
    def __init__(self, search):
        super().__init__()
        self.search = search
        self.session = Session(search.processes, search.only)
        self.world = self.session.world
        self.finish_plan = False
        self.has_failed = False
        self.edits_in_a_row = 0

    def take(self, words, delay_ms=0, overlapping=()):
        if not words or self.has_failed or self.search.is_over(self.session):
            return False
        try:
            return play(self.session, Step(tuple(words), delay_ms, tuple(overlapping)))
        except Violation as violation:
            self.has_failed = True
            self.search.note_failure(failure_of(self.session, violation), self.session)
            return False

    def act(self, words, then):
        """Take a step, and then open some gates."""
        is_third_time = [list(step.words) for step in self.session.steps[-2:]] == [words, words]
        if not is_third_time and self.take(words):
            self.edits_in_a_row = 0
        for pick, outcome in then:
            if self.take(self.opening(pick, outcome)):
                self.edits_in_a_row = 0

    def edit(self, words):
        """Take a step that does not involve agentkit. Many in a row would test nothing."""
        if self.edits_in_a_row < MOST_EDITS_IN_A_ROW and self.take(words):
            self.edits_in_a_row += 1

    def teardown(self):
        try:
            self.take(["close", "all"] if self.finish_plan else ["close"])
        finally:
            self.search.counts.update(self.session.counts, sequences=1)
            self.world.close()

    def opening(self, pick, outcome):
        gate = choose(self.world.workers.waiting, pick)
        if gate is None:
            return None
        outcomes = TURN_OUTCOMES if gate.kind == "turn" else CHECK_OUTCOMES
        return [gate.kind, gate.name, choose(outcomes, outcome)]

    def starting(self, tasks, pick, no_land, again, onto, one_job, entrants):
        plan = self.world.view.plans[self.world.checkout.branch]
        candidates = [task for task, line in plan.items() if again or not line.ticked]
        if not candidates and pick % 4:
            again = True
        named = {choose(candidates or plan, pick + place) for place in range(tasks)}
        words = ["run", *(sorted(named) or ["--all"])]
        words += ["--no-land"] * no_land + ["--again"] * again + ["-j1"] * one_job
        words += self.race_option(entrants)
        if onto:
            words += ["--onto", onto]
        return [*words, "as", f"@{len(self.session.steps) + 1}"]

    def race_option(self, entrants):
        return ["--race", str(entrants)] if entrants and self.search.with_races else []

    def entrant_command(self, verb, pick, style, only=None):
        """Mostly name an entrant that can land, or for `cancel` one of an unfinished task."""
        world = self.world
        found = [
            (f"{world.runs[run].label}:{task.id}", entrant.number)
            for run, status in world.view.statuses.items()
            for task in status.tasks
            if world.owners.get((status.target, task.id)) == run
            if only in (None, f"{status.target}/{task.id}")
            for entrant in task.entrants
            if style % 10 == 9 or (entrant.can_land if verb == "land" else task.state in UNFINISHED)
        ]
        if not found:
            return None
        name, number = choose(found, pick)
        if verb == "land":
            return ["land", name, "--entrant", str(number)]
        return ["cancel", f"{name}.e{number}"]

    def task_command(self, verb, pick, style, only=None):
        world = self.world
        is_any = style % 10 == 9
        found = [
            (world.runs[run], task.id)
            for run, status in world.view.statuses.items()
            for task in status.tasks
            if only in (None, f"{status.target}/{task.id}")
            if is_any or only or task.state in SUITED_STATES[verb]
            if is_any or world.owners.get((status.target, task.id)) == run
        ]
        if not found:
            return None
        run, task = choose(found, pick)
        is_bare = style % 3 > 0 and (run.origin == world.checkout.branch or style % 4 == 0)
        name = task if is_bare else f"{run.label}:{task}"
        if verb == "redo":
            return ["review", "--redo", name, "--note", "again"]
        return [verb, name, "more"] if verb in ("send", "answer") else [verb, name]

    def run_command(self, verb, pick, style):
        statuses = self.world.view.statuses
        runs = self.world.view.live_runs()
        if verb == "resume":
            runs = [run for run in statuses if statuses[run].state not in ("running", "finished")]
        elif verb == "land":
            runs = [r for r in statuses if any(t.state == "held" for t in statuses[r].tasks)]
        elif verb in ("wait", "hint"):
            runs = [run for run in statuses if verb == "hint" or not statuses[run].live]
        if style % 10 == 9 and verb in ("pause", "cancel", "resume", "land"):
            runs = list(statuses)
        if not runs:
            return None
        if verb == "land" and style % 3:
            return ["land", "--all"]
        if verb in ("pause", "cancel", "resume") and style % 3 == 1:
            return [verb]
        return [verb, self.world.runs[choose(runs, pick)].label]

    @initialize(branch=st.sampled_from(list(FIRST_PLANS)), options=run_options, pick=picks)
    def first_run(self, branch, options, pick):
        self.finish_plan = pick % 4 == 3
        self.take(["switch", branch])
        self.take(self.starting(**options))
        if pick % 3 == 2:
            self.run_beside_a_live_run(pick // 3, options)

    @rule(options=run_options, then=gates)
    def run(self, options, then):
        is_busy = self.world.checkout.branch in (
            self.world.runs[run].target for run in self.world.view.live_runs()
        )
        is_likely_refused = is_busy and not options["tasks"] and not options["onto"]
        if not is_likely_refused or options["pick"] % 4 == 0:
            self.act(self.starting(**options), then)

    @rule(pick=picks, then=gates)
    def run_the_same_again(self, pick, then):
        """Mostly the command of a run that has stopped, as the manual advises."""
        world = self.world
        here = [run for run in world.runs.values() if run.origin == world.checkout.branch]
        stopped = [run for run in here if world.view.statuses[run.id].state == "interrupted"]
        run = choose(here if pick % 6 == 5 else stopped[-1:], pick // 6)
        for step in self.session.steps if run else ():
            if step.words[-2:] == ("as", run.label):
                self.act([*step.words[:-1], f"@{len(self.session.steps) + 1}"], then)
                return

    @rule(pick=picks, options=run_options)
    def run_on_another_branch(self, pick, options):
        """One that has no live run, so that several are live at once."""
        view = self.world.view
        busy = {view.statuses[run].target for run in view.live_runs()}
        free = [branch for branch in BRANCHES if view.tips[branch] and branch not in busy]
        if free:
            self.take(["switch", choose(free, pick)])
            self.act(self.starting(**options), [])

    @rule(pick=picks, options=run_options)
    def run_beside_a_live_run(self, pick, options):
        view, branch = self.world.view, self.world.checkout.branch
        live = [view.statuses[run] for run in view.live_runs()]
        taken = {task.id for status in live if status.target == branch for task in status.tasks}
        if not taken:
            self.run_on_another_branch(pick, options)
            return
        plan = view.plans[branch]
        free = [task for task in TASKS if task not in taken]
        task = choose((t for t in free if t not in plan or not plan[t].after), pick)
        if task:
            self.take(["edit", "add", task, "-"])
            self.act(self.run_one(task, options), [])

    def run_one(self, task, options):
        no_land = ["--no-land"] * options["no_land"]
        race = self.race_option(options["entrants"])
        return ["run", task, *no_land, *race, "as", f"@{len(self.session.steps) + 1}"]

    @rule(task=st.sampled_from(TASKS), parent=picks, options=run_options, then=gates)
    def add_and_run(self, task, parent, options, then):
        if self.take(["edit", "add", task, choose((*TASKS, "-", "-"), parent)]):
            self.act(self.run_one(task, options), then)

    @rule(then=st.lists(st.tuples(picks, picks), min_size=2, max_size=8))
    def let_work_go_on(self, then):
        self.act(None, then)

    @rule(verb=st.sampled_from(("pause", "cancel")), pick=picks, style=picks, then=gates)
    def stop_task(self, verb, pick, style, then):
        self.act(self.task_command(verb, pick, style), then)

    @rule(verb=st.sampled_from(("pause", "cancel")), pick=picks, style=picks, then=gates)
    def stop_run(self, verb, pick, style, then):
        self.act(self.run_command(verb, pick, style), then)

    @rule(pick=picks)
    def press_ctrl_c(self, pick):
        self.act(self.run_command("ctrl-c", pick, 0), [])

    @rule(pick=picks)
    def kill_supervisor(self, pick):
        self.act(self.run_command("kill", pick, 0), [])

    @rule(pick=picks, style=picks, then=gates)
    def resume_task(self, pick, style, then):
        self.act(self.task_command("resume", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def resume_run(self, pick, style, then):
        self.act(self.run_command("resume", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def send(self, pick, style, then):
        self.act(self.task_command("send", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def answer(self, pick, style, then):
        self.act(self.task_command("answer", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def land_task(self, pick, style, then):
        self.act(self.task_command("land", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def land_entrant(self, pick, style, then):
        self.act(self.entrant_command("land", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def cancel_entrant(self, pick, style, then):
        self.act(self.entrant_command("cancel", pick, style), then)

    @rule(pick=picks, gates_to_open=st.integers(2, MOST_GATES_IN_A_RACE))
    def let_a_race_go_on(self, pick, gates_to_open):
        """A race has many gates, so chance alone would seldom get to its later moments."""
        key = choose((gate.key for gate in self.world.workers.waiting if gate.entrant), pick)
        if key:
            self.pass_gates(key, gates_to_open, pick)

    @rule(task=st.sampled_from(TASKS), pick=picks, lands=st.booleans(), then=gates)
    def race_and_choose(self, task, pick, lands, then):
        """Run a race with --no-land to its end, as a user who wants to choose the winner does."""
        key, race = Key(self.world.checkout.branch, task), self.race_option(2)
        if race and self.take(["edit", "add", task, "-"]):
            self.take(["run", task, "--no-land", *race, "as", f"@{len(self.session.steps) + 1}"])
            self.pass_gates(key, MOST_GATES_IN_A_RACE, pick)
            self.act(self.entrant_command("land", pick, 0, only=str(key)) if lands else None, then)

    def pass_gates(self, key, most, pick):
        for _ in range(most):
            gate = choose((gate for gate in self.world.workers.waiting if gate.key == key), pick)
            if gate:
                self.take([gate.kind, gate.name, "pass" if gate.kind == "turn" else "judge"])

    @rule(pick=picks, style=picks, then=gates)
    def land_all(self, pick, style, then):
        self.act(self.run_command("land", pick, style), then)

    @rule(pick=picks, style=picks)
    def discard(self, pick, style):
        self.act(self.task_command("discard", pick, style), [])

    @rule(pick=picks, style=picks, then=gates)
    def revert(self, pick, style, then):
        self.act(self.task_command("revert", pick, style), then)

    @rule(pick=picks, style=picks, then=gates)
    def redo(self, pick, style, then):
        self.act(self.task_command("redo", pick, style), then)

    @rule(pick=picks, place=st.sampled_from(("0", "1")), then=gates)
    def follow_hint(self, pick, place, then):
        words = self.run_command("hint", pick, 0)
        self.act(words and [*words, place], then)

    @rule(pick=picks)
    def look(self, pick):
        kept = sorted(key for key, orders in self.session.orders.tasks.items() if orders.kept)
        if kept and pick % 2:
            self.edit(["diff", str(choose(kept, pick // 2))])
        else:
            self.edit(self.run_command("wait", pick // 2, 0))

    @rule(edit=st.sampled_from(("add", "remove", "reword", "reverse")), pick=picks, other=picks)
    def edit_plan(self, edit, pick, other):
        plan = self.world.view.plans[self.world.checkout.branch]
        if edit == "add":
            task = choose((task for task in TASKS if task not in plan), pick)
            self.edit(task and ["edit", "add", task, choose((*plan, "-"), other)])
            return
        task = choose((task for task in plan if edit != "reverse" or plan[task].after), pick)
        self.edit(task and ["edit", edit, task, *["uncommitted"] * (other % 4 == 3)])

    @rule(pick=picks, other=picks)
    def tick_or_untick(self, pick, other):
        plan = self.world.view.plans[self.world.checkout.branch]
        task = choose(plan, pick)
        edit = "untick" if plan[task].ticked else "tick"
        self.edit(["edit", edit, task, *["uncommitted"] * (other % 4 == 3)])

    @rule()
    def drop_a_landing(self):
        self.edit(["reset"])

    @rule(verb=st.sampled_from(("switch", "switch", "commit")), pick=picks)
    def use_git(self, verb, pick):
        self.edit([verb, choose(BRANCHES, pick)] if verb == "switch" else [verb])

    @rule(pick=picks, outcome=picks, second=second_steps)
    def overlap_a_gate(self, pick, outcome, second):
        words = self.opening(pick, outcome)
        if words:
            self.overlap(words, words[1].partition(".")[0], *second)

    @rule(verb=st.sampled_from(list(SUITED_STATES)), pick=picks, second=second_steps)
    def overlap_a_command(self, verb, pick, second):
        words = self.task_command(verb, pick, 0)
        if words:
            name = next(word for word in words if word.startswith("@"))
            self.overlap(words, self.with_target(name), *second)

    @rule(pick=picks, second=second_steps)
    def send_during_a_check(self, pick, second):
        """The task then leaves its check to read the message, which is a moment for an overlap."""
        gate = choose((g for g in self.world.workers.waiting if g.kind == "check" and g.key), pick)
        if gate and self.take(self.task_command("send", 0, 0, only=str(gate.key))):
            self.overlap(["check", gate.name, "judge"], str(gate.key), *second)

    def overlap(self, words, task, verb, delay_ms, pick):
        """Take a step, and without waiting for rest give a command about the task or a run."""
        if verb == "run":
            overlapping = self.run_command(
                choose(("pause", "cancel", "ctrl-c"), pick // 4), pick, 0
            )
        else:
            may_name_entrant = verb in ("cancel", "land") and pick % 3 == 0
            of_entrant = may_name_entrant and self.entrant_command(verb, pick // 3, 0, only=task)
            overlapping = of_entrant or self.task_command(verb, 0, 0, only=task)
        if overlapping and self.search.with_overlaps:
            self.take(words, delay_ms, overlapping)
        elif overlapping and self.take(words):
            self.take(overlapping)

    def with_target(self, name):
        label, _, task = name.partition(":")
        return f"{self.world.runs[self.world.labels[label]].target}/{task}"


class Search:
    """Runs the machine until it has taken enough steps. A failure ends only its own sequence."""

    def __init__(self, processes, steps, *, with_overlaps, with_races, only, on_failure):
        self.only = only
        self.processes = processes
        self.with_overlaps = with_overlaps
        self.with_races = with_races
        self.counts = Counter()
        self._steps = steps
        self._on_failure = on_failure
        self.is_stopped = False

    def steps_taken(self, session=None):
        counts = self.counts + session.counts if session else self.counts
        return sum(count for name, count in counts.items() if name.startswith("step "))

    def is_over(self, session=None):
        return self.is_stopped or self.steps_taken(session) >= self._steps

    def note_failure(self, failure, session):
        self.counts[f"failure {failure.kind}"] += 1
        self._on_failure(failure, self.steps_taken(session))

    def run(self, first_seed):
        """Hypothesis gets nine examples at a time: after ten, it mostly varies earlier ones."""
        options = settings(
            max_examples=9,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        batch = 0
        while not self.is_over():
            batch += 1
            length = choose(RULES_IN_A_SEQUENCE, batch)
            machine = seed(f"{first_seed}.{batch}")(lambda: User(self))
            run_state_machine_as_test(
                machine, settings=settings(options, stateful_step_count=length)
            )
