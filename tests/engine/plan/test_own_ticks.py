"""A run's own ticks do not make it parse the plan again, and hide no edit of the user's."""

import random

import pytest

from agentkit import plans
from agentkit.engine.plan import plan_source
from agentkit.engine.plan.own_ticks import OwnTicks
from agentkit.engine.plan.ticks import Tick
from agentkit.git.repository import Repository
from tests.support.sample_plans import SAMPLES

WITH_A_FOLDER = ["gsd", "backlog"]


def random_tree(chance):
    lines, depth = [], 0
    for number in range(20):
        box = chance.choice(["[ ]"] * 6 + ["[x]", "[ ]*"])
        lines.append(f"{'  ' * depth}- {box} T{number} Write it\n")
        depth = chance.randint(0, min(depth + 1, 3))
    return "".join(lines)


def first_tick(repo, name):
    """Return the plan's path, and the tick of its first open task."""
    repo.commit(SAMPLES[name].files)
    ours, path = Repository.find(repo.path, repo.env), repo.agentkit("tasks").json["plan"]
    tasks = plans.read_plan(repo.path, path).tasks
    task = next(task for task in tasks if task.id == SAMPLES[name].open_ids[0])
    return path, Tick(ours, path, task, own_ticks=OwnTicks(ours))


def test_parents_are_ticked_as_they_would_be_after_a_fresh_parse(repo):
    ours, chance = Repository.find(repo.path, repo.env), random.Random(1)
    for _ in range(40):
        text, memory = random_tree(chance), OwnTicks(ours)
        repo.write("fresh.md", text).write("remembered.md", text)
        tasks = plans.parse_plan("PLAN.md", text.encode()).tasks
        leaves = [task for task in tasks if not (task.group or task.done)]
        for task in chance.sample(leaves, len(leaves)):
            Tick(ours, "fresh.md", task).in_place(repo.path)
            Tick(ours, "remembered.md", task, own_ticks=memory).in_place(repo.path)
            assert repo.read("remembered.md") == repo.read("fresh.md"), text


def test_a_plan_with_subtasks_is_parsed_once_until_the_user_edits_it(repo, monkeypatch):
    text = "- [ ] T1 Parent\n  - [ ] T2 a\n  - [ ] T3 b\n  - [ ] T4 c\n"
    ours = Repository.find(repo.write("PLAN.md", text).path, repo.env)
    _, *children = plans.parse_plan("PLAN.md", text.encode()).tasks
    memory, parsed, parse = OwnTicks(ours), [], plans.parse_plan
    monkeypatch.setattr(plans, "parse_plan", lambda *args: parsed.append(1) or parse(*args))

    for task in children[:2]:
        Tick(ours, "PLAN.md", task, own_ticks=memory).in_place(repo.path)
    assert len(parsed) == 1

    repo.write("PLAN.md", repo.read("PLAN.md") + "  - [ ] T5 d\n")
    Tick(ours, "PLAN.md", children[2], own_ticks=memory).in_place(repo.path)
    assert repo.read("PLAN.md").startswith("- [ ] T1")


@pytest.mark.parametrize("name", SAMPLES)
def test_an_own_tick_explains_the_plans_new_digest(repo, name):
    path, tick = first_tick(repo, name)
    before = plan_source.digest(tick.repo, path)

    tick.in_place(repo.path)

    after = plan_source.digest(tick.repo, path)
    assert tick.own_ticks.skip(before, after) == after


@pytest.mark.parametrize("name", WITH_A_FOLDER)
@pytest.mark.parametrize("edits_first", [True, False])
def test_an_edit_beside_a_tick_is_not_explained_away(repo, name, edits_first):
    path, tick = first_tick(repo, name)
    before = plan_source.digest(tick.repo, path)
    file = tick.task.source
    steps = [lambda: tick.in_place(repo.path), lambda: repo.write(file, repo.read(file) + "\n")]

    for step in steps[::-1] if edits_first else steps:
        step()

    after = plan_source.digest(tick.repo, path)
    assert tick.own_ticks.skip(before, after) != after
