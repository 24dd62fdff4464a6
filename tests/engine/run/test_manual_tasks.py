"""A verification that a person must do holds back only the tasks that depend on it."""

import json

import pytest


def blocked_at(task, **more):
    report = {"decision": "blocked", "summary": "Not for me.", "blocked_reason": "Needs a phone."}
    return f"""if [ $T = {task} ]; then report '{json.dumps(report | more)}'; else touch $T; fi"""


def phases(title):
    return (
        "## Phase 1",
        f"- [ ] T1 {title}",
        "## Phase 2",
        "- [ ] T2 Write the release notes — depends-on: T1",
        "- [ ] T3 Publish them — depends-on: T2",
        "## Phase 3",
        "- [ ] T4 Add search",
    )


def test_only_stated_dependents_are_held_back(repo):
    repo.plan(*phases("Try it on a phone")).worker(blocked_at("T1", manual=True))

    result = repo.agentkit("run", "--all", exits=1)

    assert result.states == {"T1": "blocked", "T2": "skipped", "T3": "skipped", "T4": "landed"}
    assert result.task("T1").reason == "manual"
    assert "T1, which a person must do" in result.task("T3").message
    repo.commit({"PLAN.md": repo.read("PLAN.md").replace("[ ] T1", "[x] T1")})
    repo.agentkit("run", "--all")


@pytest.mark.parametrize(
    ("title", "more"), [("Try it on a phone", {}), ("Get approval of the design", {"manual": True})]
)
def test_any_other_obstacle_and_an_approval_hold_back_later_phases(repo, title, more):
    repo.plan(*phases(title)).worker(blocked_at("T1", **more))

    result = repo.agentkit("run", "--all", exits=1)

    assert (result.task("T1").reason, result.task("T4").state) == ("blocked", "skipped")


def test_an_approval_that_depends_on_a_manual_task_holds_back_later_phases(repo):
    plan = "\n".join(phases("Try it on a phone")).replace("Publish them", "Get sign-off")
    repo.plan(plan).worker(blocked_at("T1", manual=True))

    assert repo.agentkit("run", "--all", exits=1).task("T4").state == "skipped"


def test_the_order_of_waves_is_no_stated_dependency(repo):
    waves = [{"id": 0, "tasks": ["1"]}, {"id": 1, "tasks": ["2.1", "3"]}]
    plan = (
        "- [ ] 1. Try it by hand\n- [ ] 2. Search\n  - [ ] 2.1 Add it\n"
        "- [ ] 3. Write it up (depends on task 1)\n\n"
        f"## Task Dependency Graph\n```json\n{json.dumps({'waves': waves})}\n```\n"
    )
    repo.commit({".kiro/specs/app/tasks.md": plan}).worker(blocked_at("1", manual=True))

    assert repo.agentkit("run", "--all", exits=1).states == {
        "1": "blocked",
        "2.1": "landed",
        "3": "skipped",
    }
