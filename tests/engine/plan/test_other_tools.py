"""Other tools' plans, from finding one to ticking and reverting its tasks."""

import json

import pytest

from tests.support.sample_plans import BMAD, PHASES, PRD, SAMPLES

each_format = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
WORK = """echo $T > "src-$T.txt"; report '{"decision": "done", "summary": "Quoted them."}'"""


def changed_lines(repo, sample):
    changed = {}
    for name, before in sample.files.items():
        pairs = zip(before.split("\n"), repo.read(name).split("\n"), strict=True)
        if lines := tuple(new for old, new in pairs if old != new):
            changed[name] = lines
    return changed


def open_ids(repo, *options):
    tasks = repo.agentkit("tasks", *options).json["tasks"]
    return {task["id"] for task in tasks if not (task["done"] or task["optional"])}


@each_format
def test_a_plan_is_found_run_ticked_and_reverted(repo, sample):
    first, second = sample.open_ids
    repo.commit(sample.files).worker(WORK)
    found = repo.agentkit("tasks").json
    assert (found["format"], found["warnings"]) == (sample.format, [])

    repo.agentkit("run", first)
    brief = repo.noted(f"brief-{first}-1")
    assert [part for part in ("Add the writer", *sample.in_brief) if part not in brief] == []
    assert not any(part in brief for part in ("SUB-SKILL", "workflow.md", "Create the summary"))
    assert changed_lines(repo, sample) == sample.tick

    repo.agentkit("run", "--all")
    assert repo.noted("started").split() == [first, second]
    assert (open_ids(repo), repo.git("status", "--porcelain")) == (set(), "")

    repo.sh("rm -r .git/agentkit")  # as in a fresh clone
    for name in (first, second):
        assert not repo.agentkit("revert", name).json["done"]
    assert open_ids(repo) == {first, second}
    assert not repo.has(f"{PHASES}/01-writer/01-02-SUMMARY.md")


@pytest.mark.sampled(4)
@each_format
def test_an_uncommitted_plan_is_ticked_in_place(repo, sample):
    for name, text in sample.files.items():
        repo.write(name, text)

    ran = repo.worker(WORK).agentkit("run", sample.open_ids[0])

    assert changed_lines(repo, sample) == sample.tick
    assert set(repo.git("ls-files").split("\n")).isdisjoint(sample.files)
    assert not any("gone" in warning for warning in ran.json["warnings"])


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "fix_plan"])
def test_a_task_that_builds_on_a_failed_one_is_skipped(repo, name):
    first, second = SAMPLES[name].open_ids
    repo.commit(SAMPLES[name].files).worker("exit 1")

    states = repo.agentkit("run", "--all", "--attempts", "1", exits=1).states

    assert (states[first], states[second]) == ("failed", "skipped")


@pytest.mark.sampled(4)
@each_format
def test_a_plan_is_ticked_on_another_branch(repo, sample):
    repo.commit(sample.files).worker(WORK).agentkit("run", "--all", "--onto", "night")
    assert changed_lines(repo, sample) == {}

    repo.git("merge", "-q", "night")
    repo.sh("git rm -rq .agentkit; git commit -qm 'Only the ticks are left'")

    assert open_ids(repo) == set()


def test_gsd_gets_the_workers_summary_and_a_worker_cannot_write_one(repo):
    other = f"{PHASES}/02-command/02-01-SUMMARY.md"
    repo.commit(SAMPLES["gsd"].files).worker(f"echo Mine > {other}; {WORK}")

    ran = repo.agentkit("run", "01-02")

    assert repo.read(f"{PHASES}/01-writer/01-02-SUMMARY.md").endswith("\n\nQuoted them.\n")
    assert f"edits to {other} were discarded" in " ".join(ran.json["warnings"])
    assert open_ids(repo) == {"02-01"}


def test_one_story_can_be_the_plan_and_an_edited_sprint_file_is_kept(repo):
    sprint = f"{BMAD}/sprint-status.yaml"
    repo.commit(SAMPLES["bmad"].files).worker(WORK)
    repo.write(sprint, repo.read(sprint) + "# mine\n")

    ran = repo.agentkit("run", "--all", "--plan", f"{BMAD}/1-2-writer.md")

    assert ran.states == {"1.2": "landed"}
    assert "1-2-writer: review" in repo.read(sprint)
    assert repo.read(sprint).endswith("# mine\n")
    assert open_ids(repo) == {"1.10"}


def test_ralphs_next_feature_is_open_although_it_reuses_the_ids(repo):
    repo.commit(SAMPLES["ralph"].files).worker(WORK).agentkit("run", "--all")

    repo.commit({"prd.json": json.dumps(PRD | {"branchName": "ralph/import"})})

    assert open_ids(repo) == {"US-001", "US-003"}


def test_a_story_that_a_review_sends_back_runs_again(repo):
    story, sprint = f"{BMAD}/1-2-writer.md", f"{BMAD}/sprint-status.yaml"
    repo.commit(SAMPLES["bmad"].files).worker("echo $T >> work.txt").agentkit("run", "1.2")
    reviewed = repo.read(story).replace("Status: review", "Status: in-progress") + "- [ ] Fix it\n"
    repo.commit({story: reviewed, sprint: SAMPLES["bmad"].files[sprint]})

    assert repo.agentkit("run", "1.2").states == {"1.2": "landed"}
    assert repo.read("work.txt") == "1.2\n1.2\n"


def test_a_run_follows_the_edits_of_a_plan_with_many_files(repo):
    repo.commit(SAMPLES["gsd"].files).worker(f"note began; await go; {WORK}")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("began")
    later = f"{PHASES}/02-command/02-01-PLAN.md"
    repo.write(later, repo.read(later).replace("the command", "the new command")).note("go")

    repo.agentkit("wait")

    assert repo.subjects() == ["01-02: Add the writer", "02-01: Add the new command"]
    assert "the new command" in repo.read(later)


def test_a_run_keeps_the_task_master_tag_that_was_current_when_it_started(repo):
    def tag(title):
        return {"tasks": [{"id": 1, "title": title, "status": "pending"}]}

    tasks = json.dumps({"master": tag("Old"), "export": tag("Add the writer")})
    repo.commit({".taskmaster/tasks/tasks.json": tasks}).worker(f"note began; await go; {WORK}")
    repo.write(".taskmaster/state.json", '{"currentTag": "export"}')
    start = ("run", "--all", "--detach", "--idempotency-key", "once")
    repo.agentkit(*start)
    repo.await_note("began")
    repo.write(".taskmaster/state.json", '{"currentTag": "master"}').note("go")
    repo.agentkit("wait")

    assert repo.subjects() == ["1: Add the writer"]
    assert (open_ids(repo), open_ids(repo, "--tag", "export")) == ({"1"}, set())
    assert repo.agentkit(*start).json["replayed"]


@pytest.mark.parametrize("command", [("tasks",), ("graph",), ("run", "--all")])
def test_a_document_that_is_no_plan_is_exit_2(repo, command):
    repo.worker(WORK).write("notes.md", "Some thoughts.\n").write("empty.jsonl", "")
    repo.write("spec.md", "# Export\n## 4. Data\n### 4.1 Columns\nText.\n### 4.2 Types\nText.\n")

    spec, notes, empty = (
        repo.agentkit(*command, "--plan", name, exits=2).error
        for name in ("spec.md", "notes.md", "empty.jsonl")
    )

    assert (spec.code, notes.code, empty.code) == ("not-a-plan", "no-tasks", "no-tasks")
    assert "4.1 Columns" in spec.message
    assert "agentkit plan --prompt-file spec.md" in spec.hint


def fake_bd(repo, *issues):
    """Put a `bd` on PATH that prints these issues for a read-only `export`."""
    (repo.notes / "issues").write_text("".join(json.dumps(issue) + "\n" for issue in issues))
    program = repo.base / "bin/bd"
    program.parent.mkdir(exist_ok=True)
    program.write_text('#!/bin/sh\n[ "$*" = "--readonly --sandbox export" ] && cat $NOTES/issues\n')
    program.chmod(0o755)
    repo.env["PATH"] = f"{program.parent}:{repo.env['PATH']}"


@pytest.mark.parametrize("export", [{}, {".beads/issues.jsonl": '{"id": "b-0", "title": "Old"}\n'}])
def test_beads_is_read_through_bd(repo, export):
    repo.commit({".beads/metadata.json": '{"backend": "dolt"}'} | export).worker(WORK)
    assert "`bd`" in repo.agentkit("run", "--all", exits=2).error.hint

    fake_bd(repo, {"id": "b-1", "title": "New", "status": "open"})
    ran = repo.agentkit("run", "--all")

    assert (ran.states, ran.json["close"]) == ({"b-1": "landed"}, "bd close b-1")
    assert open_ids(repo, "--plan", ".beads") == set()
    repo.agentkit("revert", "b-1")
    assert open_ids(repo) == {"b-1"}

    (repo.notes / "issues").unlink()
    assert repo.agentkit("run", "--all", exits=2).error.code == "bd-failed"
