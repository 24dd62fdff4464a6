"""Plans in other tools' formats, run in place to landed commits."""

import hashlib
import json

import pytest

from tests.support.repo import until
from tests.support.scripts import WRITE

SPEC_KIT = """\
# Tasks

## Phase 1: Setup
- [X] T001 Make the folders
- [ ] T002 [P] Write src/a.py for FR-001

## Phase 2: Core
- [ ] T003 [US1] Write src/b.py (depends on T002)
"""
KIRO = """\
# Implementation Plan

- [ ] 1. Build the parser
  - [ ] 1.1 Read tokens
    - _Requirements: 2.3_
  - [ ] 1.2 Build the tree
  - [ ]* 1.3 Property tests
- [ ] 2. Print it
"""
DOFLOW = """\
# Plan

## Constitution Check
- [ ] No new services

## Tasks

### Phase A — core
- [ ] A.1 Parse — owner: dev; files: A.1.txt; acceptance: FR-001, IC-001
- [ ] A.2 Print — owner: dev; files: A.2.txt; depends-on: A.1
"""


def task_master(*names):
    def graph(name):
        subtasks = [{"id": n, "title": f"Step {n}", "status": "pending"} for n in (1, 2)]
        first = {"id": 1, "title": f"First of {name}", "status": "pending", "subtasks": subtasks}
        return {
            "tasks": [first, {"id": 2, "title": "Next", "status": "pending", "dependencies": [1]}]
        }

    return json.dumps({name: graph(name) for name in names}, indent=2)


def beads():
    blocks = [{"issue_id": "app-b", "depends_on_id": "app-a", "type": "blocks"}]
    issues = [
        {"id": "app-b", "title": "Second", "status": "open", "dependencies": blocks},
        {"id": "app-a", "title": "First", "status": "open"},
    ]
    return "".join(json.dumps(issue) + "\n" for issue in issues)


def trellis(repo, name):
    folder = f".trellis/tasks/01-02-{name}"
    about = json.dumps({"id": name, "name": name, "title": name.title(), "status": "planning"})
    repo.commit({f"{folder}/task.json": about, f"{folder}/prd.md": f"The PRD of {name}.\n"})
    return folder


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("path", "text", "landed", "after"),
    [
        ("specs/001-x/tasks.md", SPEC_KIT, ["T002", "T003"], SPEC_KIT.replace("[ ]", "[X]")),
        (".kiro/specs/x/tasks.md", KIRO, ["1.1", "1.2", "2"], KIRO.replace("[ ] ", "[x] ")),
        (
            "agent-docs/doflow/001-x/plan.md",
            DOFLOW,
            ["A.1", "A.2"],
            DOFLOW.replace("[ ] A", "[x] A"),
        ),
        (
            "openspec/changes/x/tasks.md",
            "## 1. Core\r\n- [ ] 1.1 Parse\r\n",
            ["1.1"],
            "## 1. Core\r\n- [x] 1.1 Parse\r\n",
        ),
        ("TODO.md", "# To do\n* [ ] Parse\n", ["1"], "# To do\n* [x] Parse\n"),
        (
            "specs/001-x/tasks.md",
            "### T001 - Parse\n\nAll of it.\n\n### T002 - Print\n",
            ["T001", "T002"],
            None,
        ),
        (
            ".taskmaster/tasks/tasks.json",
            task_master("master"),
            ["1.1", "1.2", "2"],
            task_master("master").replace("pending", "done"),
        ),
        (".beads/issues.jsonl", beads(), ["app-a", "app-b"], None),
    ],
    ids=["speckit", "kiro", "doflow", "openspec", "checklist", "headings", "taskmaster", "beads"],
)
@pytest.mark.sampled(2)
def test_a_plan_is_found_run_and_ticked_in_place(repo, path, text, landed, after):
    repo.commit({path: text}).worker(WRITE)

    repo.agentkit("run", "--all", "-j", "1")

    assert [subject.split(":")[0] for subject in repo.subjects()] == landed
    assert (repo.path / path).read_bytes().decode() == (after or text)
    assert repo.git("status", "--porcelain") == ""
    repo.agentkit("verify", "--strict")
    assert set(repo.agentkit("run", "--all").states.values()) == {"done"}


def test_the_summary_says_how_to_close_beads_issues(repo):
    repo.commit({".beads/issues.jsonl": beads()}).worker(WRITE)

    assert "bd close app-a" in repo.plain("run", "app-a").out


@pytest.mark.exhaustive
def test_a_parent_runs_its_open_children_and_is_ticked_with_the_last(repo):
    plan = ".kiro/specs/x/tasks.md"
    repo.commit({plan: KIRO}).worker(WRITE)

    repo.agentkit("run", "1.1")
    assert "- [ ] 1. Build" in repo.read(plan)
    assert repo.agentkit("run", "1").states == {"1.1": "done", "1.2": "landed"}
    assert "- [x] 1. Build" in repo.read(plan)
    assert "Build the parser" in repo.noted("brief-1.2-1")
    repo.agentkit("revert", "1.2")
    assert "- [ ] 1. Build" in repo.read(plan)
    assert repo.agentkit("run", "1.3").states == {"1.3": "landed"}


def test_a_tag_is_a_graph_of_its_own(repo):
    plan = ".taskmaster/tasks/tasks.json"
    repo.commit({plan: task_master("master", "next")}).worker('echo "$BRIEF" > $AGENTKIT_DISPATCH')

    repo.agentkit("run", "--all", "--tag", "next")

    graphs = json.loads(repo.read(plan))
    assert [graphs[tag]["tasks"][0]["status"] for tag in ("master", "next")] == ["pending", "done"]
    assert not any(task["done"] for task in repo.agentkit("tasks").json["tasks"])


def test_a_duplicate_id_stops_only_the_tasks_that_it_makes_ambiguous(repo):
    repo.commit({".kiro/specs/x/tasks.md": "- [ ] 1. One\n- [ ] 1. Again\n- [ ] 2. Two\n"}).worker(
        WRITE
    )

    run = repo.agentkit("run", "--all", exits=1)

    assert repo.subjects() == ["2: Two"]
    assert [task["reason"] for task in run.json["tasks"]] == ["plan", "plan", None]
    assert "tasks.md:2" in run.json["warnings"][0]


@pytest.mark.exhaustive
@pytest.mark.parametrize("embed", [True, False])
def test_the_documents_beside_the_plan_reach_the_worker(repo, embed):
    repo.commit({"specs/001-x/tasks.md": SPEC_KIT, "specs/001-x/spec.md": "FR-001: be quick\n"})
    repo.write("specs/001-x/plan.md", "Not committed yet.\n").worker(WRITE).settings(
        context={"embed": embed}
    )

    task = repo.agentkit("run", "T002").task("T002")

    brief, handoff = repo.noted("brief-T002-1"), repo.envelope(task, "handoff")
    assert ("be quick" in brief, "specs/001-x/spec.md" in brief) == (embed, True)
    assert "Not committed yet." in brief
    digest = hashlib.sha256(b"FR-001: be quick\n").hexdigest()
    assert {"path": "specs/001-x/spec.md", "sha256": digest} in handoff["sources"]
    assert handoff["acceptance"] == [{"id": "FR-001", "source": "specs/001-x/spec.md"}]


def test_documents_reach_the_worker_where_the_plans_folder_is_ignored(repo):
    repo.commit({".gitignore": ".kiro/\n"}).write(".kiro/specs/x/tasks.md", KIRO).worker(WRITE)
    repo.write(".kiro/specs/x/design.md", "Use a stack.\n")

    repo.agentkit("run", "1.1")
    assert "Use a stack." in repo.noted("brief-1.1-1")
    assert "- [x] 1.1" in repo.read(".kiro/specs/x/tasks.md")


@pytest.mark.exhaustive
def test_trellis_runs_its_active_task_with_the_files_that_it_names(repo):
    trellis(repo, "other")
    folder = trellis(repo, "search")
    (repo.base / "outside.md").write_text("not ours")
    named = ["docs/guide.md", "big.bin", "gone.md", ".env", "../outside.md"]
    lines = "".join(json.dumps({"file": name, "reason": "x"}) + "\n" for name in named)
    repo.commit(
        {f"{folder}/implement.jsonl": lines, "docs/guide.md": "A guide.", ".gitignore": ".env\n"}
    )
    repo.write(".env", "MODE=hidden").write("big.bin", "\0data").write(
        ".trellis/.current-task", folder
    )
    repo.worker("cp .agentkit/out/context/big.bin got")

    assert repo.agentkit("run").states == {"search": "landed"}

    brief = repo.noted("brief-search-1")
    assert all(part in brief for part in ("The PRD of search", "A guide.", "missing:\n- gone.md"))
    assert not any(part in brief for part in ("hidden", "not ours"))
    assert (repo.read("got"), repo.git("diff", "HEAD~", "--", ".trellis")) == ("\0data", "")
    assert repo.agentkit("tasks").task("search").done
    repo.agentkit("verify", "--strict")


def running(repo, *lines):
    repo.plan(*lines).worker("touch $AGENTKIT_DISPATCH; note working; await go")
    repo.agentkit("run", "--all", "--detach", "-j", "1")
    repo.await_note("working")


def test_tasks_added_reworded_ticked_or_removed_mid_run_are_taken_as_they_are_now(repo):
    running(repo, *(f"- [ ] T{n} Task" for n in range(1, 5)))

    repo.write("PLAN.md", "- [ ] T1 Task\n- [ ] T5 Added\n- [ ] T2 Reworded\n- [x] T3 Task\n")
    until(lambda: "T5" in repo.status().states)
    repo.note("go")

    repo.agentkit("wait")
    assert repo.subjects() == ["T1: Task", "T5: Added", "T2: Reworded"]
    assert "[ ]" not in repo.read("PLAN.md")


@pytest.mark.exhaustive
def test_a_task_without_an_id_can_be_added_above_the_others(repo):
    running(repo, "- [ ] One", "- [ ] Two")

    repo.write("PLAN.md", "- [ ] Zero\n- [ ] One\n- [ ] Two\n").note("go")

    repo.agentkit("wait")
    assert repo.read("PLAN.md") == "- [x] Zero\n- [x] One\n- [x] Two\n"


def test_a_task_whose_text_changed_while_it_ran_is_held_and_not_ticked(repo):
    running(repo, "- [ ] T1 Do this")

    repo.write("PLAN.md", "- [ ] T1 Do that\n").note("go")

    assert repo.agentkit("wait", exits=1).task("T1").reason == "task-changed"
    assert (repo.read("PLAN.md"), repo.subjects()) == ("- [ ] T1 Do that\n", [])
    repo.agentkit("land", "T1")


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "edit",
    ["echo '- [ ] T1 Twice' >> PLAN.md", "git switch -qc other; echo '- [ ] T9 Other' > PLAN.md"],
)
def test_a_broken_plan_or_another_branchs_does_not_change_the_run(repo, edit):
    running(repo, "- [ ] T1 One", "- [ ] T2 Two")

    repo.sh(edit)
    repo.note("go")

    assert repo.agentkit("wait").states == {"T1": "landed", "T2": "landed"}


@pytest.mark.exhaustive
def test_what_doflow_has_done_is_done_and_what_it_is_running_is_left_to_it(repo):
    plan = DOFLOW + "- [ ] A.3 Other — files: A.3.txt\n"
    repo.commit({"agent-docs/doflow/001-x/plan.md": plan}).worker(WRITE)
    done = "d-" + "a" * 12
    dispatches = {
        done: {"task": "A.1", "phase": "ended", "disposition": "completed"},
        "d-" + "b" * 12: {"task": "A.3", "phase": "admitted"},
    }
    repo.write(
        ".doflow/state/dispatch/001-x.json", json.dumps({"version": 1, "dispatches": dispatches})
    )
    repo.write(
        f".doflow/state/dispatch-envelopes/{done}.result.json",
        '{"task": "A.1", "summary": "Parsed."}',
    )

    assert repo.agentkit("run", "--all", exits=1).states == {
        "A.1": "done",
        "A.2": "landed",
        "A.3": "waiting",
    }
    assert "Parsed." in repo.plain("show", "A.1").out


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        (".kiro/specs/x/tasks.md", KIRO, "the parser", "a lexer"),
        (".taskmaster/tasks/tasks.json", task_master("master"), "pending", "cancelled"),
    ],
)
def test_a_task_is_held_when_its_parent_is_reworded_or_it_is_cancelled(repo, path, text, old, new):
    repo.commit({path: text}).worker(f"{WRITE}; note working; await go")
    repo.agentkit("run", "1.1", "--detach")
    repo.await_note("working")

    repo.write(path, text.replace(old, new)).note("go")

    assert repo.agentkit("wait", exits=1).task("1.1").reason == "task-changed"


def test_a_typo_mended_in_a_running_task_without_an_id_does_not_start_it_twice(repo):
    running(repo, "- [ ] Add logn")

    repo.write("PLAN.md", "- [ ] Add login\n").note("go")

    assert repo.agentkit("wait", exits=1).states == {"1": "held", "2": "waiting"}


@pytest.mark.exhaustive
def test_a_new_task_under_an_id_that_has_landed_gets_a_warning(repo):
    repo.plan("- [ ] T1 Old work").worker(WRITE).agentkit("run", "--all")

    (warning,) = repo.plan("- [ ] T1 New work").agentkit("run", "--all").json["warnings"]

    assert "agentkit run T1 --again" in warning
