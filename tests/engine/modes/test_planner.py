"""`agentkit plan`, with a script or a real agent CLI as the planner."""

import json
import re
from pathlib import Path

import pytest

from agentkit import plans
from agentkit.core.states import Failure, FailureClass
from agentkit.files import shipped_folder
from tests.support.model_server import say, shell
from tests.support.real import AGENTS, ALL_AGENTS, reports
from tests.support.real import model as model
from tests.support.repo import KEY

GOOD = """\
# Export
- [ ] T1 Add the writer — files: writer.txt; depends-on: none; check: test -f writer.txt
- [ ] T2 Add the manual — files: manual.txt; depends-on: none; tests: change
- [ ] T3 Add the command — files: cli.txt; depends-on: T1; check: touch $NOTES/checked
"""
CYCLE = "- [ ] T1 a — depends-on: T2\n- [ ] T2 b — depends-on: T1\n"
OLD = """\
- [x] T1 Finished — files: a
- [ ] T2 Large — files: b; check: test -f b
- [ ] T3 Later — files: c; depends-on: T2
- [ ] T4 Other — files: d
"""
SPLIT = OLD.replace("T2 Large", "T5 First half — files: e\n- [ ] T6 Second half").replace(
    "on: T2", "on: T6"
)


def planner(repo, *drafts, before="", after=""):
    """Make the worker write these drafts, one in each turn. In a task, it writes its files."""
    for turn, draft in enumerate(drafts, 1):
        (repo.notes / f"draft-{turn}").write_text(draft)
    return repo.worker(f"""
        [ -n "$AGENTKIT_PLAN" ] || {{ touch writer.txt $T.txt; exit; }}
        echo . >> $NOTES/turns; turn=$(wc -l < $NOTES/turns); echo "$BRIEF" > $NOTES/asked-$turn
        {before}
        cat $NOTES/draft-$turn > "$AGENTKIT_PLAN"
        {after}
    """)


def turns(repo):
    return len((repo.noted("turns") or "").split())


def test_a_goal_becomes_a_plan_that_is_shown_and_not_run(repo):
    planner(repo, GOOD).settings(run={"checks": ["test -f README.md"]})
    head = repo.git("rev-parse", "HEAD")

    shown = repo.plain("plan", "Add CSV export").out

    assert repo.read("PLAN.md") == GOOD
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (
        head,
        "?? PLAN.md",
    )
    assert (repo.noted("checked"), turns(repo), repo.own_refs()) == (None, 1, [])
    assert "At most 2 tasks can run at once" in shown
    assert "T1  test -f writer.txt\n  T3  touch $NOTES/checked" in shown
    assert "may change what the tests expect: T2" in shown
    assert re.search(r"next: agentkit run --all +run PLAN.md", shown)
    assert all(part in repo.noted("asked-1") for part in ("Add CSV export", "test -f README.md"))
    assert repo.status().json["attention"] == []
    assert set(repo.agentkit("run", "--all").states.values()) == {"landed"}


def test_the_example_in_the_planners_brief_is_a_valid_plan():
    template = (shipped_folder("templates") / "plan.md").read_text()
    example = re.search(r"```markdown\n(.*?)```", template, re.DOTALL)[1]

    plan = plans.parse_plan("PLAN.md", example.encode())

    assert (plan.format, plan.warnings) == ("native", ())
    assert [(len(t.checks), t.depends_on) for t in plan.tasks] == [(1, ()), (0, ()), (1, ("T1",))]


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("draft", "problem"),
    [
        (CYCLE, "depends on itself"),
        ("- [ ] T1 a\n- [ ] T1 b\n", "T1 is already used on line 1"),
        ("- [ ] T1 a — depends-on: T9\n", "T9, which is not in the plan"),
        ("- [ ] T1 a — provider: nobody\n", "nobody"),
        ("- [x] T1 a\n- [ ] T2 b\n", "its box must be empty"),
        ("I would first add a writer.\n", "no task to run"),
        ("- [ ] T1 a\n- [ ] T2 b\n- [ ] Forgot the id\n", "with no task id"),
        ("- [ ] T1 a — check: test -f a \\\n\n  && test -f b\n", "ends in a backslash"),
        (f"- [ ] T1 a — check: deploy --token {KEY}\n", "looks like a secret"),
        ("", "no new plan was delivered"),
    ],
)
def test_a_mistake_goes_back_to_the_planner(repo, draft, problem):
    planner(repo, draft, GOOD).agentkit("plan", "Export")

    assert problem in repo.noted("asked-2")
    assert repo.read("PLAN.md") == GOOD


def test_two_repairs_are_the_limit(repo):
    planner(repo, CYCLE, CYCLE + "\n", CYCLE, GOOD)

    (task,) = repo.agentkit("plan", "Export", exits=1).json["tasks"]

    assert "depends on itself" in task["message"]
    assert Path(task["message"].partition("saved in ")[2]).read_text() == CYCLE
    assert (turns(repo), repo.has("PLAN.md")) == (3, False)

    repo.agentkit("plan", "Another goal")  # this settles the failure

    assert "depends on itself" not in repo.noted("asked-4")
    assert repo.status().json["attention"] == []
    assert repo.agentkit("review").json["tasks"] == []


def test_the_planner_may_ask_and_the_plan_is_written_after_the_answer(repo):
    question = json.dumps({"decision": "ask", "summary": "?", "questions": ["Commas or tabs?"]})
    planner(repo, "", GOOD, before=f"[ $turn = 2 ] || report '{question}'")
    (task,) = repo.agentkit("plan", "Export", exits=1).json["tasks"]
    assert not repo.has("PLAN.md")

    repo.agentkit("answer", task["id"], "Tabs")

    assert repo.agentkit("wait").json["planned"]["at_once"] == 2
    assert "Tabs" in repo.noted("asked-2")
    assert repo.read("PLAN.md") == GOOD


def test_the_goal_may_be_a_file_and_the_plan_may_go_elsewhere(repo):
    planner(repo, GOOD).write("spec.md", "# Spec\n### 4.1 Columns\n").plan("- [ ] T1 Mine")

    result = repo.agentkit("plan", "--prompt-file", "spec.md", "--out", "docs/new plan.md")

    assert "4.1 Columns" in repo.noted("asked-1")
    assert repo.read("docs/new plan.md") == GOOD
    assert result.json["planned"]["command"] == "agentkit run --all --plan 'docs/new plan.md'"


def test_bad_arguments_cost_no_turn(repo):
    planner(repo, GOOD).write("PLAN.md", OLD).write("prd.json", '{"userStories": [{"id": "A"}]}')
    repo.sh("ln -s nowhere link.md")
    cases = {
        ("Goal",): "plan-exists",
        ("Goal", "--out", "link.md"): "plan-exists",
        ("Goal", "--out", "../plan.md"): "plan-outside-repository",
        ("Goal", "--out", ".git/plan.md"): "usage",
        ("Goal", "--out", "plan.json"): "usage",
        ("Goal", "--out", "README.md/plan.md"): "usage",
        ("Goal", "--revise", "Note"): "usage",
        (): "usage",
        (" ",): "empty-prompt",
        ("--split", "T1", "--plan", "PLAN.md"): "usage",
        ("--split", "T9", "--plan", "PLAN.md"): "unknown-task",
        ("--revise", "Note", "--plan", "prd.json"): "usage",
    }

    assert {args: repo.agentkit("plan", *args, exits=2).error.code for args in cases} == cases
    assert (turns(repo), repo.read("PLAN.md")) == (0, OLD)


@pytest.mark.parametrize("args", [("Export",), ("--revise", "Shorter")])
def test_what_the_user_writes_meanwhile_is_kept_and_so_is_the_plan(repo, args):
    planner(repo, GOOD, before="note began; await go")
    if len(args) > 1:
        repo.write("PLAN.md", "- [ ] T1 Old\n")
    planning = repo.spawn("plan", *args)
    repo.await_note("began")
    repo.write("PLAN.md", "- [ ] T1 Mine\n").note("go")

    result = repo.finish(planning)

    assert (result.code, repo.read("PLAN.md")) == (1, "- [ ] T1 Mine\n")
    assert Path(result.json["tasks"][0]["message"].partition("saved in ")[2]).read_text() == GOOD
    if len(args) == 1:
        repo.sh("mv PLAN.md mine.md")
        repo.agentkit("gc", "--older-than", "0s")
        repo.agentkit("resume")
        assert (repo.read("PLAN.md"), turns(repo)) == (GOOD, 1)


def test_the_planner_changes_nothing_else_and_writes_no_secret(repo):
    planner(repo, GOOD + f"  Use the token {KEY}.\n", after="echo x > README.md || true")

    (warning,) = repo.agentkit("plan", "Export").json["planned"]["warnings"]

    assert "on line 5" in warning
    assert repo.git("status", "--porcelain") == "?? PLAN.md"
    assert KEY not in repo.read("PLAN.md")


def test_a_new_plan_may_not_reuse_an_id_that_would_count_as_done(repo):
    planner(repo, GOOD, GOOD.replace("T1", "T4")).write("PLAN.md", "- [ ] T1 Last week\n")
    repo.agentkit("run", "--all")
    repo.sh("rm PLAN.md")

    repo.agentkit("plan", "Export")

    assert "no new task may have one: T1" in repo.noted("asked-1")
    assert "an earlier task had the id T1" in repo.noted("asked-2")
    assert not any(task["done"] for task in repo.agentkit("tasks").json["tasks"])


def test_a_revision_changes_only_open_tasks_and_keeps_the_files_encoding(repo):
    revised = OLD.replace("test -f b", "true").replace("T4 Other", "T7 New")
    planner(repo, revised.replace("Finished", "Reworded"), revised.replace("[x]", "[ ]"), revised)
    original = OLD.replace("\n", "\r\n").encode("utf-16")
    (repo.path / "PLAN.md").write_bytes(original)

    planned = repo.agentkit("plan", "--revise", "Drop T4").json["planned"]

    assert all(part in repo.noted("asked-1") for part in ("Drop T4", "T4 Other"))
    assert all("T1 is done, so it must stay" in repo.noted(f"asked-{turn}") for turn in (2, 3))
    assert (repo.path / "PLAN.md").read_bytes() == revised.replace("\n", "\r\n").encode("utf-16")
    assert Path(planned["previous"]).read_bytes() == original
    assert [planned[key] for key in ("added", "changed", "removed")] == [["T7"], ["T2"], ["T4"]]
    assert planned["checks"] == [{"task": "T2", "command": "true"}]
    assert planned["removed_checks"] == [{"task": "T2", "command": "test -f b"}]


def test_a_plan_that_a_run_follows_is_not_revised(repo):
    repo.plan("- [ ] T1 Slow").worker("note began; await go; touch one")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("began")

    assert repo.agentkit("plan", "--revise", "More", exits=1).error.code == "already-running"
    repo.note("go")
    repo.agentkit("wait")


def test_a_split_replaces_one_task_and_keeps_its_dependents_waiting(repo):
    planner(repo, SPLIT.replace("Other", "Changed"), SPLIT.replace("on: T6", "on: none"), SPLIT)

    repo.commit({"PLAN.md": OLD}).agentkit("plan", "--split", "t2")

    assert "T4 must stay as it was" in repo.noted("asked-2")
    assert "T3 depended on T2" in repo.noted("asked-3")
    assert repo.read("PLAN.md") == SPLIT


def test_a_repeated_timeout_suggests_a_split_which_settles_the_failure(repo):
    repo.plan("- [ ] T1 Large — timeout: 1s").worker("sleep 30")

    assert "--split" not in repo.agentkit("run", "T1", "--attempts", "1", exits=1).task("T1").hint
    assert "`agentkit plan --split T1`" in repo.agentkit("run", "T1", exits=1).task("T1").hint

    planner(repo, "- [ ] T1 Large\n  - [ ] T1.1 Half\n  - [ ] T1.2 Rest\n")
    repo.agentkit("plan", "--split", "T1")
    assert repo.status().json["attention"] == []


@pytest.mark.parametrize("kind", [FailureClass.OUT_OF_CONTEXT, FailureClass.MAX_TURNS])
def test_running_out_of_room_suggests_a_split_at_once(repo, kind):
    repo.commit({"docs/work.md": "- [ ] T1 Large\n"}).worker("exit 1")
    ran = repo.agentkit("run", "T1", "--plan", "docs/work.md", "--attempts", "1", exits=1)
    repo.project().ledger.update_entry(ran.json["run"], "T1", failure=Failure(kind, "Too long."))

    assert "`agentkit plan --split T1 --plan docs/work.md`" in repo.status().task("T1").hint


def test_a_new_goal_replaces_a_planner_that_is_asking(repo):
    question = json.dumps({"decision": "ask", "summary": "?", "questions": ["Commas or tabs?"]})
    planner(repo, "", GOOD, before=f"[ $turn = 2 ] || report '{question}'")
    repo.agentkit("plan", "Export", exits=1)

    repo.agentkit("plan", "Import instead")

    assert "Import instead" in repo.noted("asked-2")
    assert (repo.read("PLAN.md"), repo.status().json["attention"]) == (GOOD, [])


def test_the_settings_say_where_the_plan_goes_and_what_it_builds_on(repo):
    planner(repo, GOOD, before="test -f writer.txt || exit 1")
    repo.settings(plan={"path": "docs/next.md"}, run={"onto": "night"})
    repo.agentkit("run", "--prompt", "Add the writer")

    assert repo.agentkit("plan", "Export").json["planned"]["command"] == "agentkit run --all"
    assert repo.read("docs/next.md") == GOOD
    assert repo.at(repo.path / "docs").agentkit("tasks", "--plan", "docs/next.md").json["tasks"]


def each_agent():
    slow = pytest.mark.exhaustive
    marked = [pytest.param(name, marks=() if name in AGENTS else slow) for name in ALL_AGENTS]
    return pytest.mark.parametrize("agent", marked)


@each_agent()
def test_a_real_agent_writes_the_file_and_nothing_else(repo, model, agent):
    write = f"printf '%s\\n' '- [ ] T1 From {agent}' > \"$AGENTKIT_PLAN\"; echo x > README.md"
    model.script("CSV export", shell(write), reports("Planned."))

    repo.agentkit("plan", "Add CSV export", "--provider", agent)

    assert repo.read("PLAN.md") == f"- [ ] T1 From {agent}\n"


@pytest.mark.sampled(4)
@pytest.mark.parametrize("agent", ALL_AGENTS)
def test_with_no_sandbox_a_real_agent_answers_in_its_message(repo, model, agent):
    plan = "- [ ] T1 Greet\n\n```sh\necho hi\n```\n\n- [ ] T2 Wave\n"
    report = json.dumps({"decision": "done", "summary": "Planned."})
    model.script("CSV export", say(f"Here it is.\n\n```markdown\n{plan}```\n\n{report}"))

    repo.unconfined().agentkit("plan", "Add CSV export", "--provider", agent)

    assert repo.read("PLAN.md") == plan
