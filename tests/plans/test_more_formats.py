"""Superpowers, Ralph, Cursor, Backlog.md, BMAD and GSD, read and ticked in process."""

import json
from pathlib import Path

import pytest

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.plan.drawing import describe_plan
from agentkit.plans.context import context_paths
from agentkit.plans.plan_files import CheckoutFiles
from tests.support.sample_plans import (
    BMAD,
    CURSOR,
    PHASES,
    ROADMAP,
    SAMPLES,
    SUPERPOWERS,
    backlog_task,
    gsd_plan,
    story,
)

OPEN = "- [ ] T1 Open\n"


@pytest.fixture
def read(tmp_path):
    """Write these files, and read the plan that is then found, or named."""

    def read(files, named=None, env=None, encode=str.encode):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(encode(text))
        env = {"PATH": str(tmp_path)} | (env or {})
        where = {"named": named and Path(tmp_path, named), "configured": None, "branch": "002-b"}
        path = plans.find_plan(tmp_path, env=env, **where)
        return plans.read_plan(tmp_path, path, tag=plans.default_tag(tmp_path, path, env), env=env)

    return read


def waves(plan):
    return describe_plan(plan)["waves"]


def refusal(read, *args, **options):
    with pytest.raises(UsageError) as raised:
        read(*args, **options)
    return raised.value


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_and_ticks_the_same(read, tmp_path, sample, encoding):
    def ticked(plan):
        task = next(task for task in plan.tasks if task.id == sample.open_ids[0])
        if task.source:
            return plans.tick_folder(CheckoutFiles(tmp_path), plan.path, task, True, "")
        return {plan.path: plans.tick(plan.path, (tmp_path / plan.path).read_bytes(), task)}

    def as_on_windows(text):
        return text.replace("\n", "\r\n").encode(encoding)

    clean = read(sample.files)
    expected = {n: as_on_windows(text.decode()) for n, text in ticked(clean).items()}
    saved = read(sample.files, encode=as_on_windows)

    assert saved == clean
    assert waves(saved) == [[name] for name in sample.open_ids]
    assert all(ticked(saved)[name] == expected[name] for name in sample.tick)


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_merge_conflict_is_refused(read, sample):
    name, text = next(iter(sample.files.items()))
    conflict = f"{text}\n<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"

    assert refusal(read, sample.files | {name: conflict}).code == "plan-conflict"


def test_superpowers_steps_samples_and_prose_are_only_text(read):
    first, second = read({"PLAN.md": SUPERPOWERS}).tasks

    assert (first.files, first.checks) == (("src/export.py", "src/report.py"), ())
    assert (second.depends_on, second.ambiguity) == ((), None)


@pytest.mark.parametrize("status", ["**Status:** DONE", "Status: deferred"])
def test_a_quoted_status_is_not_the_tasks(read, status):
    first, _ = read({"PLAN.md": SUPERPOWERS.replace("### Task 9: A sample", status)}).tasks

    assert (first.done, first.optional) == (False, False)


def test_a_task_heading_with_no_usable_id_gets_a_warning(read):
    (warning,) = read({"PLAN.md": SUPERPOWERS + "### Task last: Release\n"}).warnings

    assert "this heading is not read as a task" in warning


def test_superpowers_tasks_can_have_fields(read):
    text = "### Task 1: A\nDepends on: Task 2\n- check: make a\n**Step 1:** Go\n- check: make b\n"

    first, _ = read({"docs/plans/a.md": text + "### Task 2: B\n"}).tasks

    assert (first.checks, first.depends_on) == (("make a", "make b"), ("2",))


def test_bmad_loses_no_story_and_takes_only_clear_words_for_done(read):
    plan = read(
        {
            "docs/stories/1-2-a.md": story("1.2", "A", "done"),
            "docs/stories/1-2-b.md": story("1.2", "B"),
            "docs/stories/1-3-404-page.md": story("1.3", "C", "Review failed"),
            "docs/stories/1.4.story.md": "# Story 1.4: D\n",
        }
    )

    assert {t.id: t.done for t in plan.tasks} == {"1.2": True, "1-2-b": False, "1.3": False}
    assert any("1.4.story.md: this file is skipped" in warning for warning in plan.warnings)


def test_gsd_finds_new_work_in_a_finished_phase_or_under_an_old_number(read):
    shipped = "<details>\n<summary>v1 - SHIPPED</summary>\n- [x] 02-01: Old\n</details>\n"
    files = {
        ".planning/ROADMAP.md": ROADMAP.replace("[ ] **Phase 1", "[x] **Phase 1") + shipped,
        f"{PHASES}/01-writer/01-gap-PLAN.md": gsd_plan("Close a gap", "wave: 1\n"),
        f"{PHASES}/02-command/PLAN.md": "An overview of the phase.\n",
    }

    assert waves(read(SAMPLES["gsd"].files | files)) == [["01-02"], ["01-gap"], ["02-01"]]


def test_gsd_changes_no_other_table_and_deletes_no_edited_summary(read, tmp_path):
    table = "\n| Need | Covered | Note |\n| 1. Auth | 3/5 | Ask Ann |\n"
    plan = read(SAMPLES["gsd"].files | {".planning/ROADMAP.md": ROADMAP + table})
    summary = f"{PHASES}/01-writer/01-02-SUMMARY.md"

    def edits(done):
        return plans.tick_folder(CheckoutFiles(tmp_path), plan.path, plan.tasks[1], done, "Did it.")

    ticked = edits(True)
    assert ticked[".planning/ROADMAP.md"].decode().endswith(table)
    (tmp_path / summary).write_bytes(ticked[summary])
    assert edits(False)[summary] is None
    (tmp_path / summary).write_bytes(ticked[summary] + b"My notes.\n")
    assert summary not in edits(False)


def test_a_quoted_file_with_its_own_fences_hides_no_task(read):
    quoted = "```markdown\n# Skill\n```sh\nls\n```\n## Usage\n```\nrun\n```\n```\n"
    text = "".join(
        f"### Task {n}: Part {n}\n**Step 1: Write**\n{quoted * (n == 1)}**Step 2: Commit {n}**\n"
        for n in (1, 2, 3)
    )

    tasks = read({"docs/plans/a.md": text}).tasks

    assert [(task.id, task.text[-10:]) for task in tasks] == [(n, f"Commit {n}**") for n in "123"]


def test_plans_that_pile_up_are_used_only_if_there_is_no_other(read):
    piled = {"docs/plans/a.md": SUPERPOWERS, "docs/plans/a-design.md": "# Design\n- [ ] Idea\n"}
    assert read(piled).path == "docs/plans/a.md"
    assert refusal(read, {".cursor/plans/b.plan.md": CURSOR}).code == "several-plans"
    assert read({"PLAN.md": "- [x] T1 Finished\n"}).path == "PLAN.md"


def test_other_files_in_the_usual_places_are_no_plans(read):
    others = {"prd.json": '{"name": "x"}', "docs/stories/ann.md": OPEN, ".planning/notes.md": OPEN}

    assert read(others | {"backlog/tasks/ideas.md": OPEN, "TODO.md": OPEN}).path == "TODO.md"


def test_ralph_follows_stated_dependencies_and_refuses_an_unclear_state(read):
    def prd(*stories):
        return {"prd.json": json.dumps({"userStories": [{"title": "a"} | s for s in stories]})}

    late = {"id": "A", "priority": "high", "dependsOn": ["B"]}
    assert waves(read(prd(late, {"id": "B", "priority": "low"}))) == [["B"], ["A"]]
    assert refusal(read, prd({"id": "A", "passes": "false"})).code == "unclear-key"


def test_cursor_reads_dependencies_and_adds_a_missing_status(read):
    text = CURSOR.replace("status: pending", "dependencies: [command]")
    plan = read({"a.md": text}, "a.md")

    assert waves(plan) == [["command"], ["writer"]]
    ticked = plans.tick("a.md", text.encode(), plan.tasks[1]).decode()
    assert ticked == text.replace("id: command\n", "id: command\n    status: completed\n")


def test_an_older_cursor_plan_has_its_tasks_under_to_dos(read):
    text = "# Export\n- [ ] A criterion\n### 1.1 Design\n### To-dos\n- [ ] Write\n- [ ] Test\n"

    assert [t.text for t in read({".cursor/plans/a.plan.md": text}).tasks] == ["Write", "Test"]


def test_invalid_yaml_that_matters_names_its_line(read):
    error = refusal(read, {"a.md": CURSOR.replace("content: Add", "content: Do: add")}, "a.md")

    assert (error.code, error.message[:7]) == ("invalid-yaml", "a.md:6:")


def test_backlog_has_priorities_subtasks_and_columns_of_its_own(read):
    tasks = {
        "1": ("To Do", "priority: low\n"),
        "2": ("To Do", "priority: high\n"),
        "2.1": ("In Progress", "parent_task_id: TASK-02\ndependencies: [task-8]\n"),
        "3": ("Icebox", ""),
        "4": ("To Do", "dependencies: [task-9]\n"),
    }
    files = {
        f"backlog/tasks/task-{n} - A.md": backlog_task(f"task-{n}", "A: b", *tasks[n])
        for n in tasks
    }
    for number, status in (("8", "Done"), ("9", "To Do")):
        files[f"backlog/archive/tasks/task-{number} - A.md"] = backlog_task(
            f"task-{number}", "A", status
        )

    plan = read(files, "backlog")

    assert [task.id for task in plan.tasks][:2] == ["task-2", "task-1"]
    assert waves(plan) == [["task-1", "task-2.1"]]
    assert [task.id for task in plan.tasks if task.ambiguity] == ["task-4"]
    assert [task.title for task in read({}, "backlog/tasks/task-1 - A.md").tasks] == ["A: b"]


def test_backlog_dates_its_tick(read, tmp_path):
    name = "backlog/tasks/task-1 - A.md"
    plan = read({name: backlog_task("task-1", "A", '"To Do"', "updated_date: '2020-01-01'\n")})

    text = plans.tick_folder(CheckoutFiles(tmp_path), plan.path, plan.tasks[0], True, "")[name]

    assert b'status: "Done"\n' in text
    assert b"2020-01-01" not in text


def test_older_bmad_stories_have_their_own_words(read, tmp_path):
    def old(number, status):
        text = story(number, "A").replace("Status: ready-for-dev", f"## Status\n\n{status}")
        return {f"docs/stories/{number}.story.md": text}

    files = old("1.2", "Done ✅") | old("1.9", "Approved") | old("1.10", "Approved")
    plan = read(files | old("2.1", "Draft"))
    edits = plans.tick_folder(CheckoutFiles(tmp_path), plan.path, plan.tasks[1], True, "")

    assert waves(plan) == [["1.9"], ["1.10"]]
    assert b"## Status\n\nReady for Review\n" in edits["docs/stories/1.9.story.md"]


def test_an_index_file_stands_for_its_plan(read):
    assert read(SAMPLES["bmad"].files, f"{BMAD}/sprint-status.yaml").path == BMAD
    assert read(SAMPLES["gsd"].files, ".planning/ROADMAP.md").path == ".planning"


@pytest.mark.parametrize("name", ["01-03", "1-3", "03", "01-03-PLAN.md", "01-writer-03"])
def test_gsd_understands_each_spelling_of_a_dependency(read, name):
    files = {
        f"{PHASES}/01-writer/01-02-PLAN.md": gsd_plan("B", f"wave: 1\ndepends_on: [{name}]\n"),
        f"{PHASES}/01-writer/01-03-PLAN.md": gsd_plan("C", "wave: 2\n"),
    }

    assert waves(read(SAMPLES["gsd"].files | files)) == [["01-03"], ["01-02"], ["02-01"]]


def test_gsd_does_not_run_past_a_person_or_an_unplanned_phase(read):
    files = SAMPLES["gsd"].files
    manual = {f"{PHASES}/01-writer/01-02-PLAN.md": gsd_plan("B", "autonomous: false\n")}
    unplanned = ROADMAP.replace("Phase 1 (needs v3.0)", "Phase 1.1") + "### Phase 1.1: Fix\nTBD\n"

    assert waves(read(files | manual)) == []
    assert waves(read(files | {".planning/ROADMAP.md": unplanned})) == [["01-02"]]
    assert "needs 01-02 first" in read(files, f"{PHASES}/02-command").tasks[0].ambiguity


def test_a_gsd_roadmap_alone_has_no_tasks(read):
    plan = read({".planning/ROADMAP.md": ROADMAP})

    assert (plan.format, plan.tasks) == ("gsd", ())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("# Export\n## 4. Data\n### 4.1 Columns\n### 4.2 Types\n", "4.1 Columns"),
        ("# Task Manager\n### 1.1 Goals\n### 1.2 Scope\n## Milestone 1\n- Build it\n", "1.1 Goals"),
        ("# Export\nText.\n## Acceptance criteria\n- [ ] It is fast\n", "criteria"),
        ("# PRD: Export\n## Features\n- [ ] CSV\n- [ ] Excel\n", "specification"),
        ("# Export Design\n## Phase 1\n### 1.1 Writer\n### 1.2 Reader\n", "specification"),
    ],
)
def test_a_lookalike_is_refused_with_the_reason(read, text, reason):
    error = refusal(read, {"IMPLEMENTATION_PLAN.md": text}, "IMPLEMENTATION_PLAN.md")

    assert error.code == "not-a-plan"
    assert reason in error.message


@pytest.mark.parametrize(
    "text",
    [
        "# Export\n## Phase 1\n### 1.1 Writer\n### 1.2 Reader\n",
        "# Export\n### 1.1 Add the writer\n### 1.2 Fix the reader\n",
        "# Export\n### 1.1 Writer\n- [ ] Quote\n### 1.2 Reader\n**Files**: a.py\n",
        "# Export spec\n## Tasks\n- [ ] Writer\n- [ ] Reader\n",
        "# Spec Kit port\n- [ ] Writer\n- [ ] Reader\n",
        "# Implement the OpenAPI spec\n- [ ] Writer\n- [ ] Reader\n",
        "# RFC 9110 compliance\n- [ ] Writer\n- [ ] Reader\n",
        "# Spec-driven refactor\n- [ ] Writer\n- [ ] Reader\n",
        "# Export spec\n- [ ] Add the writer\n- [ ] Add the reader\n",
        "- [ ] T1 Writer\n- [ ] T2 Reader\n### Task force\n**Step 1:** Meet\n",
    ],
)
def test_a_real_list_of_tasks_is_not_refused(read, text):
    assert len(read({"work.md": text}, "work.md").tasks) == 2


def test_spec_kits_current_feature_comes_before_the_branch(read, tmp_path):
    files = {f"specs/{name}/tasks.md": OPEN for name in ("001-a", "002-b", "003-c")}
    files[".specify/memory/constitution.md"] = "Tests first.\n"
    assert read(files).path == "specs/002-b/tasks.md"

    plan = read({".specify/feature.json": '{"feature_directory": "specs/001-a"}'})
    assert plan.path == "specs/001-a/tasks.md"
    documents = context_paths(tmp_path, plan.path, plan.format, plan.tasks[0])
    assert documents == [".specify/memory/constitution.md"]

    absolute = {"SPECIFY_FEATURE_DIRECTORY": str(tmp_path / "specs/003-c")}
    assert read({}, env=absolute).path == "specs/003-c/tasks.md"
    error = refusal(read, {}, env={"SPECIFY_FEATURE_DIRECTORY": "specs/004-d"})
    assert "specs/004-d" in error.message


def test_beads_deferrals_end_and_some_types_are_not_work(read):
    issues = {
        "later": {"defer_until": "2999-01-01T00:00:00.123456789Z"},
        "child": {"parent": "later"},
        "due": {"defer_until": "2020-01-01T00:00:00+02:00", "status": "deferred"},
        "undated": {"status": "deferred"},
        "goal": {"issue_type": "milestone"},
        "choice": {"issue_type": "decision"},
        "release": {"issue_type": "milestone"},
        "part": {"parent": "release"},
    }
    lines = (json.dumps({"id": name, "title": name} | more) for name, more in issues.items())

    assert waves(read({".beads/issues.jsonl": "\n".join(lines)})) == [["due", "part"]]


@pytest.mark.parametrize(
    ("beside", "is_used"),
    [
        ({}, True),
        ({"metadata.json": '{"database": "beads.db"}'}, True),
        ({"metadata.json": '{"backend": "dolt"}', "config.yaml": "export:\n  auto: true\n"}, True),
        ({"metadata.json": '{"backend": "dolt"}', "config.yaml": "# export.auto: true\n"}, False),
        ({"embeddeddolt/data": "", "config.yaml": "export.auto: true\n"}, False),
        ({"beads.db": ""}, False),
    ],
)
def test_without_bd_an_export_is_used_only_if_it_cannot_be_stale(read, beside, is_used):
    files = {f".beads/{name}": text for name, text in beside.items()}
    files[".beads/issues.jsonl"] = '{"id": "b-1", "title": "a"}\n'

    if is_used:
        assert waves(read(files)) == [["b-1"]]
    else:
        assert refusal(read, files).code == "stale-export"
