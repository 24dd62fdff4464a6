"""Whole Kiro, Spec Kit and OpenSpec plans run to the end.

The worker does what each kind of task asks: it verifies, writes a failing test, implements, or
leaves the task to a person.
"""

import json
import re

import pytest

from agentkit.core.plan.graph import Graph
from agentkit.core.plan.subtasks import select_runnable
from agentkit.plans import parse_plan
from tests.support.corpus import CORPUS, ENTRIES
from tests.support.model_server import say, shell
from tests.support.real import AGENTS
from tests.support.real import model as model
from tests.support.scripts import RUN_TESTS, assert_no_commit_is_red

KINDS = {
    "manual": r"\bmanual (test|validation)|動作確認",
    "verify": r"^(\[\w+\] )*(final )?(checkpoint|verify|validate|ensure|confirm|run)\b|確認$|実行$",
    "test": r"^(\S+ ){0,4}tests? (for|of|that)\b|^(\[\w+\] )*write .*\btests?\b|テスト更新$",
}
REPORTS = {
    "manual": {"decision": "blocked", "blocked_reason": "It needs a person.", "manual": True},
    "verify": {"decision": "unchanged"},
    "test": {"decision": "done", "expect_fail": True},
    "code": {"decision": "done"},
}
OWN_PLANS = {
    ".kiro/specs/shop/tasks.md": """\
- [ ] 1. Build the cart
  - [ ] 1.1 Write property tests for totals
    - _Requirements: 1.1_
  - [ ] 1.2 Implement totals
- [ ] 2. Checkpoint - Ensure all tests pass
""",
    "specs/001-shop/tasks.md": """\
# Tasks: Shop
## Phase 1: Tests
- [ ] T001 [P] Contract test for GET /cart
- [ ] T002 Verify that the contract tests fail
## Phase 2: Core
- [ ] T003 Implement GET /cart (depends on T001)
- [ ] T004 Manual test of the cart page
## Phase 3: Polish
- [ ] T005 Document the cart
""",
}
REAL_PLANS = {e["file"]: e for e in ENTRIES if e["format"] in ("kiro", "speckit", "openspec")}


class Rehearsal:
    """A plan with every task open, and what a worker does for each."""

    def __init__(self, path, text):
        text = re.sub(r"(?m)^(\s*[-*] )\[[xX~-]\]", r"\1[ ]", text)
        text = re.sub(r"(?m)^(#.*?) *(\[[✓x]\]|✓|✅)", r"\1", text)
        text = re.sub(r"(?mi)^\W*status\W+(done|completed?)\W*$", "", text)
        self.files = {path: text}
        self.tasks = select_runnable(
            parse_plan(path, text.encode()), None, again=False, parallel=False
        )[0]
        assert not any(task.done for task in self.tasks)
        self.kinds = {task.id: kind_of(task.title) for task in self.tasks}

    def command(self, task):
        """A test passes once the next task that writes code has landed."""
        if self.kinds[task.id] == "code":
            return f"mkdir -p src && echo done > 'src/{task.id}'"
        if self.kinds[task.id] != "test":
            return "true"
        later = self.tasks[self.tasks.index(task) :]
        code = [f"src/{other.id}" for other in later if self.kinds[other.id] == "code"]
        return f"mkdir -p tests && echo 'test -e {[*code, 'src'][0]}' > 'tests/{task.id}.sh'"

    def report(self, task):
        return json.dumps({"summary": f"About {task.id}."} | REPORTS[self.kinds[task.id]])

    def script(self):
        cases = (f"'{t.id}') {self.command(t)}; report '{self.report(t)}';;" for t in self.tasks)
        return "case $T in\n" + "\n".join(cases) + "\nesac"

    def remaining(self):
        """Manual tasks, duplicate ids, and the tasks that depend on those."""
        graph = Graph(self.tasks)
        duplicates = {task.id for task in self.tasks if task.ambiguity}
        manual = {name for name, kind in self.kinds.items() if kind == "manual"}
        for task in graph.order():
            if manual.intersection(task.stated_dependencies):
                manual.add(task.id)
        return manual | duplicates | {n for name in duplicates for n in graph.dependents(name)}

    def assert_runs_to_the_end(self, repo, *options):
        repo.commit(self.files).settings(run={"checks": [RUN_TESTS]})
        exits = 1 if self.remaining() else 0

        result = repo.agentkit("run", "--all", "--plan", *self.files, *options, exits=exits)

        left = {name for name, state in result.states.items() if state != "landed"}
        assert left == self.remaining()
        for task in result.json["tasks"]:
            assert task["attempts"] <= 1
            if task["state"] == "landed":
                assert task["unchanged"] == (self.kinds[task["id"]] == "verify")
        assert_no_commit_is_red(repo)
        repo.agentkit("verify", "--strict")


def kind_of(title):
    return next((kind for kind, sign in KINDS.items() if re.search(sign, title, re.I)), "code")


def rehearsal(name):
    if name in OWN_PLANS:
        return Rehearsal(name, OWN_PLANS[name])
    if name not in REAL_PLANS:
        pytest.skip("the corpus of real plans is absent")
    return Rehearsal(REAL_PLANS[name]["path"], (CORPUS / name).read_text())


def slow(*names):
    return [pytest.param(name, marks=pytest.mark.exhaustive) for name in names]


@pytest.mark.parametrize("name", [*OWN_PLANS, *slow(*REAL_PLANS)])
def test_with_a_script(repo, name):
    plan = rehearsal(name)

    plan.assert_runs_to_the_end(repo.worker(plan.script()))

    started = repo.noted("started").split()
    assert len(started) == len(set(started))


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(
    "name", [*OWN_PLANS, "kiro/grimoire-editor-fixes.md", "speckit/spectra-worktree.md"]
)
def test_with_a_real_agent(repo, model, name, agent):
    plan = rehearsal(name)
    for task in plan.tasks:
        model.script(f"# Task {task.id}\n", shell(plan.command(task)), say(plan.report(task)))

    plan.assert_runs_to_the_end(repo, "--provider", agent)
