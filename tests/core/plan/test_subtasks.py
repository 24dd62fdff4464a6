"""Parents and subtasks, and how tasks are selected by name."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.plan.drawing import describe_plan
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.subtasks import BUSY_IN_DOFLOW, mark_done, select_runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import parse_plan

PLAN = """\
- [ ] 1. Store
  - [x] 1.1 Schema
  - [ ] 1.2 Queries
  - [ ]* 1.3 Property tests
- [ ] 2. Serve (depends on task 1)
  - [ ] 2.1 Routes
    - [ ] 2.1.1 List
- [x] 3. Shipped
  - [ ] 3.1 Left behind
"""
TWINS = "- [ ] 1. a\n- [ ] 1. b\n- [ ] 2. c (depends on task 1)\n- [ ] 3. d\n"


def read(text):
    return parse_plan("PLAN.md", text.encode())


def chosen(text, names=None, again=False):
    return {t.id: t for t in select_runnable(read(text), names, again=again, parallel=False).tasks}


def due(*args, **how):
    return [name for name, task in chosen(*args, **how).items() if not task.done]


def test_leaves_run_with_their_parents_text_and_dependencies():
    tasks = chosen(PLAN)

    assert list(tasks) == ["1.1", "1.2", "2.1.1"]
    assert tasks["1.1"].done
    assert tasks["2.1.1"].lineage == ("Serve (depends on task 1)", "Routes")
    assert tasks["2.1.1"].depends_on == ("1.1", "1.2")


@pytest.mark.parametrize(
    ("names", "again", "expected"),
    [
        (["1"], False, ["1.2"]),
        (["1"], True, ["1.1", "1.2"]),
        (["2"], True, ["1.2", "2.1.1"]),
        (["1.3", "3.1"], False, ["1.3", "3.1"]),
        (["3"], False, []),
        (None, True, ["1.1", "1.2", "2.1.1"]),
    ],
)
def test_what_a_name_runs(names, again, expected):
    assert due(PLAN, names, again=again) == expected


def test_an_optional_task_is_waited_for_only_when_it_is_named_too():
    text = "- [ ]* 1. a\n- [ ] 2. b (depends on task 1)\n"

    assert chosen(text, ["2"])["2"].depends_on == ()
    assert chosen(text, ["2", "1"])["2"].depends_on == ("1",)


@pytest.mark.parametrize("first", ["1. a (deferred)", "1. a (deferred)\n  - [ ] 1.1 b"])
def test_a_deferred_dependency_stops_a_task_unless_it_is_named_too(first):
    text = f"- [ ] {first}\n- [ ] 2. c (depends on task 1)\n  - [ ] 2.1 d\n"

    assert "which is deferred; run 1" in chosen(text)["2.1"].ambiguity
    assert chosen(text, ["1", "2"])["2.1"].ambiguity is None


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] 1. a (cancelled)\n- [ ] 2. b (depends on task 1)\n",
        "- [ ]* 1. a\n  - [ ] 1.1 c\n- [ ] 2. b (depends on task 1)\n",
        '- [ ] 1. a (deferred)\n- [ ] 2. b\n```\n{"waves": [[1], [2]]}\n```\n',
    ],
)
def test_cancelled_and_starred_tasks_and_waves_stop_nothing(text):
    assert chosen(text)["2"].ambiguity is None


def test_a_landed_task_is_open_again_with_new_children():
    plan = mark_done(read("- [ ] 1. a\n  - [ ] 1.1 new\n"), lambda task: task.id == "1")

    assert not any(task.done for task in plan.tasks)


def test_naming_a_task_that_doflow_runs_is_no_fault_of_the_plan():
    busy = Task(id="A.1", text="a", ambiguity=BUSY_IN_DOFLOW)
    plan = Plan(path="p", slug="p", format="doflow", tasks=(busy,))

    with pytest.raises(AgentkitError) as caught:
        select_runnable(plan, ["A.1"], again=False, parallel=False)

    assert (caught.value.code, caught.value.exit_code) == ("already-running", 1)


def test_a_parent_is_done_with_its_last_required_child():
    plan = mark_done(read(PLAN), lambda task: task.id in ("1.2", "2.1.1"))

    assert [task.id for task in plan.tasks if not task.done] == ["1.3", "3.1"]


def test_a_parent_of_optional_children_is_not_done_before_any_work():
    assert not mark_done(read("- [ ] 1. a\n  - [ ]* 1.1 b\n"), lambda task: False).tasks[0].done


def test_a_parent_s_fields_are_not_lost():
    text = "- [ ] T1 a — files: src/; check: make; model: m\n  - [ ] T2 b — check: lint\n"

    (task,) = chosen(text).values()

    assert (task.files, task.checks, task.model) == (("src/",), ("make", "lint"), "m")


def test_a_repeated_id_stops_its_bearers_and_their_dependents_alone():
    tasks = chosen(TWINS)

    assert list(tasks) == ["1", "1#2", "2", "3"]
    assert [bool(task.ambiguity) for task in tasks.values()] == [True, True, True, False]
    assert [task.key for task in tasks.values()] == [task.key for task in read(TWINS).tasks]
    with pytest.raises(
        UsageError, match=r"PLAN\.md:1: the id 1 is used on lines 1, 2; give each task its own id"
    ):
        chosen(TWINS, ["1"])


def test_a_landed_task_does_not_finish_its_namesake():
    assert not any(task.done for task in mark_done(read(TWINS), lambda t: t.id == "1").tasks)


def test_children_of_namesakes_still_run_under_their_own_parent():
    tasks = chosen("- [ ] 1. a\n  - [ ] 1.1 b\n- [ ] 1. c\n  - [ ] 1.2 d\n")

    assert [(t.lineage, t.ambiguity) for t in tasks.values()] == [(("a",), None), (("c",), None)]


def test_a_cycle_through_a_parent_stops_only_its_members():
    text = "- [ ] 1. a (depends on task 2)\n  - [ ] 1.1 b\n- [ ] 2. c (depends on 1.1)\n- [ ] 3. d"

    assert [name for name, task in chosen(text).items() if task.ambiguity] == ["1.1", "2"]


NAMES = st.sampled_from("abcdefg")
TASKS = st.builds(
    Task,
    id=NAMES,
    text=st.just("t"),
    done=st.booleans(),
    optional=st.sampled_from([False, False, True]),
    own_order=st.booleans(),
    phase=st.sampled_from([None, "1", "2"]),
    parent=st.none() | NAMES,
    depends_on=st.lists(NAMES, max_size=3).map(tuple),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(TASKS, max_size=8), st.none() | st.lists(NAMES, max_size=2), st.booleans())
def test_any_tangle_gives_unique_ids_and_no_cycle(tasks, names, again):
    plan = mark_done(Plan(path="p", slug="p", format="f", tasks=tuple(tasks)), lambda task: False)
    describe_plan(plan)
    try:
        leaves = select_runnable(plan, names, again=again, parallel=False).tasks
    except UsageError as error:
        refusal = error.code
    else:
        refusal = None
        assert len(Graph(leaves).order()) == len({task.key for task in leaves}) == len(leaves)

    assert refusal is None or (names and refusal in ("unknown-task", "ambiguous-task"))
