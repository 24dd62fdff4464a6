"""The dependency graph of a plan, and its drawings."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.core.plan.drawing import describe_plan, draw_plan
from agentkit.core.plan.graph import Graph, tasks_named
from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Task
from agentkit.plans import parse_plan


def plan_of(*items):
    lines = [item if item.startswith("- ") else f"- [ ] {item}" for item in items]
    return parse_plan("PLAN.md", "\n".join(lines).encode())


def ids(tasks):
    return [task.id for task in tasks]


def chosen(plan, *names, again=False):
    return select_runnable(plan, names, again=again, parallel=False)


def test_a_task_is_named_in_any_case_or_with_the_slug():
    plan = plan_of("API-3 a")

    assert tasks_named(plan, ["api-3", "Plan:API-3"]) == [plan.tasks[0]] * 2


@pytest.mark.parametrize(
    ("name", "hint"), [("API3", "did you mean API-3?"), ("other:API-3", "slug is plan")]
)
def test_a_near_miss_gets_a_suggestion(name, hint):
    with pytest.raises(UsageError) as caught:
        tasks_named(plan_of("API-3 a"), [name])

    assert caught.value.code == "unknown-task"
    assert hint in caught.value.hint


def test_naming_a_task_brings_its_open_dependencies_and_warns_of_implied_ones():
    plan = plan_of("- [x] T1 a", "T2 b", "T3 c", "T4 d — depends-on: T1, T3", "T5 e")

    selection = chosen(plan, "t4")

    assert ids(selection.tasks) == ["T3", "T4"]
    assert selection.warnings == ("T2 is earlier in the plan and not done yet",)


def test_a_done_task_brings_dependencies_only_when_it_runs_again():
    plan = plan_of("T1 a", "- [x] T2 b", "- [x] T3 c — depends-on: T1, T2")

    assert ids(chosen(plan, "T3").tasks) == ["T3"]
    assert ids(chosen(plan, "T3", again=True).tasks) == ["T1", "T3"]


def test_phases_and_dependencies_make_dependents_but_position_does_not():
    graph = Graph(plan_of("A.1 a", "A.2 b", "B.1 c — depends-on: A.2", "C.1 d").tasks)

    assert graph.dependents("A.1") == ["C.1"]
    assert graph.ancestors("C.1") == ["A.1", "A.2", "B.1"]
    assert graph.ancestors("A.2") == []


def test_phases_keep_their_rank_when_the_first_task_is_done():
    tasks = plan_of("A.1 a", "B.1 b", "A.2 c").tasks

    assert ids(Graph(tasks[1:]).order()) == ["A.2", "B.1"]


def test_only_the_implied_edge_that_closes_a_cycle_is_dropped():
    graph = Graph(plan_of("A.1 a — depends-on: B.2", "B.1 [P] b", "B.2 [P] c").tasks)

    assert ids(graph.order()) == ["B.2", "A.1", "B.1"]
    assert graph.ancestors("B.1") == ["A.1", "B.2"]
    assert [warning[:23] for warning in graph.warnings] == ["B.2 will run before A.1"]


def test_a_plan_at_the_limit_has_a_graph_of_linear_size():
    tasks = [
        Task(id=f"T{n}", text="", phase=str(n // 25_000), parallel=True) for n in range(50_000)
    ]

    graph = Graph(tasks)

    assert sum(map(len, graph.before.hard)) == 50_000
    assert len(graph.dependents("T0")) == 25_000


def test_a_plan_written_backwards_still_gets_an_order():
    early = [
        Task(id=f"A{n}", text="", phase="A", depends_on=(f"B{n}",), own_order=True)
        for n in range(1500)
    ]
    graph = Graph(early + [Task(id=f"B{n}", text="", phase="B") for n in range(1500)])

    assert len(graph.order()) == 3000
    assert graph.warnings[-1].startswith("too many tasks depend on tasks further down")


def test_the_description_says_what_runs_together_and_why_the_rest_waits():
    plan = plan_of(
        "- [x] A.0 z",
        "A.1 a — files: src/",
        "A.2 b — files: docs/",
        "A.3 c — files: src/c.py",
        "B.1 d — depends-on: A.0, A.2",
        "B.2 e",
    )

    described = describe_plan(plan)

    assert described["waves"] == [["A.1", "A.2"], ["A.3", "B.1"], ["B.2"]]
    assert described["critical_path"] == ["A.2", "B.1", "B.2"]
    assert {task["id"]: task["waits"] for task in described["tasks"] if task["waits"]} == {
        "A.3": ["shares files with A.1"],
        "B.1": ["depends on A.2"],
        "B.2": ["waits for phase A", "comes after B.1"],
    }
    assert {"from": "A.0", "to": "B.1", "kind": "stated"} in described["edges"]
    assert "wave 1: 2 in parallel" in draw_plan(plan, "text")
    assert "B.2" in describe_plan(plan, parallel=True)["waves"][0]


def test_many_waiting_for_many_are_drawn_through_one_point():
    plan = plan_of(*(f"{phase}.{n} [P] a" for phase in "ABC" for n in range(10)))

    assert len(describe_plan(plan)["edges"]) == 40


def test_a_chain_is_drawn_as_a_chain():
    edges = describe_plan(plan_of("A.1 a", "A.2 b", "A.3 c", "B.1 d", "C.1 e"))["edges"]

    assert [edge["from"] for edge in edges] == ["A.1", "A.2", "A.3", "B.1"]


def test_titles_stay_text_in_every_drawing():
    plan = plan_of('T1 a"] --> <b> \\N \x1b[31m %%')

    assert '["T1 a#34;#93; --#62; #60;b#62; #92;N  #91;31m #37;#37;"]' in draw_plan(plan, "mermaid")
    assert r'label="T1 a\"] --> <b> \\N  [31m %%"' in draw_plan(plan, "dot")
    assert "\x1b" not in draw_plan(plan, "text")


def test_the_drawing_has_leaves_only_and_says_what_cannot_run():
    items = "1. Parent", "1.1 a", "1.2 b (depends on 9.9)", "2. c (depends on task 1)"
    plan = plan_of(*items, "- [ ]* 3. d")

    described = describe_plan(plan)

    assert described["waves"] == [["1.1"]]
    assert {task["id"]: task["waits"] for task in described["tasks"]} == {
        "1.1": [],
        "1.2": ["1.2 depends on 9.9, which is not in the plan"],
        "2": ["waits for 1.2, which cannot run"],
    }
    assert "cannot run until the plan changes\n  1.2" in draw_plan(plan, "text")
    assert "skipped 1 optional task: 3" in described["warnings"]


def test_paths_in_the_text_keep_parallel_tasks_apart():
    plan = plan_of("T001 [P] Add src/a.py", "T002 [P] Test `src/a.py`", "T003 [P] Add src/b.py")

    assert describe_plan(plan)["waves"] == [["T001", "T003"], ["T002"]]
    assert "shares files with T001" in draw_plan(plan, "text")
