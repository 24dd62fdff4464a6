import codecs
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from agentkit.core.errors import UsageError
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.subtasks import mark_done, select_runnable
from agentkit.plans import default_tasks, parse_plan, read_plan, tick
from agentkit.plans.readers import trellis_active

MASTER = ".taskmaster/tasks/tasks.json"
BEADS = ".beads/issues.jsonl"
TRELLIS = ".trellis/tasks"
quickly = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def task(name, status="pending", **more):
    return {"id": name, "title": f"Task {name}", "status": status, **more}


def master(*tasks):
    return parse_plan(MASTER, json.dumps({"master": {"tasks": tasks}}, indent=2).encode())


def issue(name, status="open", *links, **more):
    stated = [{"issue_id": name, "depends_on_id": other, "type": kind} for kind, other in links]
    return json.dumps({**task(name, status, **more), "dependencies": stated})


def beads(*lines):
    return parse_plan(BEADS, "\n".join(lines).encode())


def by_id(plan):
    return {task.id: task for task in plan.tasks}


def having(plan, field):
    return [task.id for task in plan.tasks if getattr(task, field)]


def refusal(path, text, tag=None):
    with pytest.raises(UsageError) as caught:
        parse_plan(path, text.encode(), tag)
    return caught.value


def folder(root, name, files=(), **record):
    path = root / TRELLIS / name
    path.mkdir(parents=True)
    (path / "task.json").write_text(json.dumps(task(path.name[6:], "planning") | record))
    for file, text in dict(files).items():
        (path / file).write_text(text)


def test_a_task_has_all_its_text_and_its_line():
    plan = master(task(1, description="Why.", details="Edit src/a.py now", testStrategy=["a", "b"]))

    (only,) = plan.tasks
    assert only.text == "Task 1\n\nWhy.\n\nDetails:\nEdit src/a.py now\n\nTest strategy:\n- a\n- b"
    assert (only.line, only.mentions, only.own_order) == (4, ("src/a.py",), True)
    assert (plan.format, plan.tag) == ("taskmaster", None)


def test_subtasks_have_full_addresses_and_a_bare_dependency_is_a_sibling():
    steps = [task(1), task("5.2", dependencies=[1, "4.1"]), task(3, dependencies=[4])]
    plan = master(task(1), task(4, subtasks=[task(1)]), task("5", subtasks=steps))

    assert by_id(plan)["5.2"].depends_on == ("5.1", "4.1")
    assert by_id(plan)["5.3"].depends_on == ("4",)
    assert (having(plan, "group"), plan.warnings) == (["4", "5"], ())


def test_an_id_written_as_a_float_keeps_its_digits():
    steps = '{"id":31.1,"title":"a","status":"pending"},{"id":31.10,"title":"b","status":"pending"}'
    data = f'{{"tasks":[{{"id":31,"title":"t","subtasks":[{steps}]}}]}}'.encode()

    ticked = tick(MASTER, data, by_id(parse_plan(MASTER, data))["31.10"])

    assert having(parse_plan(MASTER, ticked), "done") == ["31.10"]


def test_other_spellings_of_numbers_and_statuses():
    plan = master(task(1.0, " Done."), task("2", "In Progress", dependencies=[1.0]))

    assert (having(plan, "done"), plan.tasks[1].depends_on, plan.warnings) == (["1"], ("1",), ())


def test_what_is_set_aside_runs_only_when_named():
    plan = master(
        task(1, "completed", subtasks=[task(1)]),
        task(2, "deferred", subtasks=[task(1)]),
        *(task(3, "cancelled"), task(4, "blocked"), task(5, "in-progress"), task(6, "review")),
    )

    assert having(plan, "optional") == ["1.1", "2", "2.1", "3", "4"]
    assert [warning.partition(": ")[2] for warning in plan.warnings] == [
        "4 has the status blocked, so it is skipped unless you run it by its id"
    ]


def test_untidy_links_stop_only_the_tasks_concerned():
    plan = master(
        *(task(1), task(1), task(2, dependencies=[1]), task(3, dependencies=[8])),
        *(task(4, dependencies=[5]), task(5, dependencies=[4]), task(6, dependencies=[4])),
        *(task(7, "done", dependencies=[8, 9]), task(9, dependencies=[7])),
    )

    assert having(plan, "ambiguity") == ["1", "1", "2", "3", "4", "5"]
    assert plan.warnings[0] == f"{MASTER}:9: the id 1 is already used on line 4"
    assert len(plan.warnings) == 4
    assert plan.tasks[0].key != plan.tasks[1].key


def test_a_cycle_through_a_parent_is_found():
    plan = master(task(1, subtasks=[task(7, dependencies=[2])]), task(2, dependencies=[1]))

    assert having(plan, "ambiguity") == ["1.7", "2"]


def test_tags_are_separate_graphs():
    text = json.dumps({"master": {"tasks": [task(1)]}, "feature": {"tasks": [task(1)]}})
    usual, tagged = (parse_plan(MASTER, text.encode(), tag) for tag in (None, "feature"))

    assert (usual.tag, tagged.tag) == (None, "feature")
    assert "choose another with --tag: feature" in usual.warnings[0]
    assert usual.tasks[0].key == "1" != tagged.tasks[0].key
    ticked = json.loads(tick(MASTER, text.encode(), tagged.tasks[0], tag="feature"))
    assert [graph["tasks"][0]["status"] for graph in ticked.values()] == ["pending", "done"]
    assert refusal(MASTER, text, "featur").hint == "did you mean feature?"
    assert refusal("PLAN.md", "- [ ] T1 a", "master").code == "unknown-tag"


def test_without_master_only_a_single_tag_is_chosen():
    graphs = {"master": {"tasks": []}, "a": {"tasks": [task(1)]}}

    assert parse_plan(MASTER, json.dumps(graphs).encode()).tag == "a"
    assert refusal(MASTER, json.dumps({**graphs, "b": graphs["a"]})).code == "several-tags"


def test_bad_json_names_its_line_and_a_foreign_file_is_no_plan():
    assert refusal(MASTER, '{"tasks": [\n{"id": 1}\n{"id": 2}]}').message.startswith(f"{MASTER}:3:")
    assert refusal(MASTER, '{"tasks": [{"label": "build"}]}').code == "unknown-plan-format"
    assert tick(MASTER, b'{"tasks": [', master(task(1)).tasks[0]) is None


@pytest.mark.parametrize(
    ("path", "text", "limit"),
    [
        (MASTER, lambda: " " * (20 * 2**20 + 1), "20 MB"),
        (MASTER, lambda: json.dumps({"tasks": [{"title": ""}] * 50_001}), "50,000"),
        (MASTER, lambda: "[" * 100_000, "32"),
        (MASTER, lambda: "[" + '{"title":"a","subtasks":[' * 33 + "]}" * 33 + "]", "32"),
        (BEADS, lambda: '{"id":"a"}\n' * 50_001, "50,000"),
        (BEADS, lambda: "\n".join(issue(f"{n}", parent=f"{n + 1}") for n in range(33)), "32"),
    ],
)
def test_limits_are_named(path, text, limit):
    assert f"limit of {limit}" in refusal(path, text()).message


@quickly
@given(
    texts=st.lists(st.text('"\\{}[]:, é𝄞\nstatus'), min_size=1, max_size=4),
    indent=st.sampled_from([None, 2, "\t"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(
        [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"\xff\xfe", "utf-16le")]
    ),
    sort_keys=st.booleans(),
    pick=st.integers(0, 99),
)
def test_a_tick_changes_only_its_own_bytes(texts, indent, ending, encoding, sort_keys, pick):
    decoy = {"id": 1, "status": "pending"}
    tasks = [task(n, details=text, meta=decoy, subtasks=[task(1)]) for n, text in enumerate(texts)]
    records = [record for top in tasks for record in (top, *top["subtasks"])]

    def saved():
        text = json.dumps({"tasks": tasks}, indent=indent, sort_keys=sort_keys, ensure_ascii=False)
        return encoding[0] + text.replace("\n", ending).encode(encoding[1])

    before = saved()
    chosen = parse_plan(MASTER, before).tasks[pick % len(records)]
    records[pick % len(records)]["status"] = "done"

    assert tick(MASTER, before, chosen) == saved()
    assert tick(MASTER, saved(), chosen, done=False) == before


def stopped(plan, names=None):
    leaves = select_runnable(
        mark_done(plan, lambda task: False), names, again=False, parallel=False
    ).tasks
    return {task.id: task.ambiguity for task in leaves if task.ambiguity}


@pytest.mark.parametrize("status", ["blocked", "deferred"])
def test_a_task_does_not_run_ahead_of_one_that_is_set_aside(status):
    for plan in (
        beads(issue("1", status), issue("2", "open", ("blocks", "1"))),
        master(task(1, status), task(2, dependencies=[1])),
    ):
        assert stopped(plan) == {
            "2": f"the task depends on 1, which is {status}; run 1 by its id first"
        }
        assert stopped(plan, ["1", "2"]) == {}


@pytest.mark.parametrize(
    ("parent", "child", "expected"),
    [("deferred", "pending", ["2"]), ("pending", "blocked", ["2"]), ("cancelled", "pending", [])],
)
def test_a_dependency_on_a_parent_that_cannot_finish(parent, child, expected):
    first = task(1, parent, subtasks=[task(1, "done"), task(2, child)])

    assert list(stopped(master(first, task(2, dependencies=[1])))) == expected


def test_beads_parents_with_work_of_their_own_and_epics_with_none():
    plan = beads(
        issue("a", description="Also mend the cache"),
        issue("b", "closed", ("parent-child", "a")),
        issue("c", issue_type="epic"),
    )

    (warning,) = plan.warnings
    assert ":1: a has children, so only its children run" in warning
    assert having(plan, "optional") == ["c"]


def test_beads_links():
    plan = beads(
        issue("a-1", issue_type="epic"),
        issue("a-1.1", "open", ("parent-child", "a-1"), ("blocks", "a-2"), ("related", "a-3")),
        issue("a-2", "closed"),
        issue("a-3", "deferred", ("discovered-from", "a-2")),
        issue("a-4", "tombstone"),
        '{"_type": "memory", "key": "k"}',
    )

    assert list(by_id(plan)) == ["a-1", "a-1.1", "a-2", "a-3"]
    assert (plan.tasks[1].parent, plan.tasks[1].depends_on) == ("a-1", ("a-2",))
    assert (having(plan, "done"), having(plan, "optional"), plan.warnings) == (["a-2"], ["a-3"], ())


def test_beads_is_never_written():
    plan = beads(issue("a-1"))

    assert tick(BEADS, issue("a-1").encode(), plan.tasks[0]) is None
    assert plan.close_command == "bd close"


def test_a_merge_left_in_a_beads_file():
    plan = beads("=======", issue("a-1"), issue("a-2"), issue("a-1"), issue("a-2", "closed"))

    assert [warning.split(":")[1] for warning in plan.warnings] == ["1", "4", "5"]
    assert having(plan, "ambiguity") == ["a-2", "a-2"]


def test_trellis_children_follow_their_parent_in_its_order(tmp_path):
    folder(tmp_path, "05-01-top", children=["05-03-z", "05-02-old", "05-02-b"])
    for name in ("05-03-z", "05-02-b", "archive/2026-05/05-02-old"):
        folder(tmp_path, name, parent="05-01-top")
    folder(tmp_path, "archive/2026-04/04-01-gone")
    folder(tmp_path, "05-04-other")

    plan = read_plan(tmp_path, TRELLIS)

    assert list(by_id(plan)) == ["top", "z", "old", "b", "other"]
    assert (having(plan, "done"), having(plan, "group"), plan.warnings) == (["old"], ["top"], ())
    assert read_plan(tmp_path, f"{TRELLIS}/05-01-top").tasks == plan.tasks[:4]
    assert tick(TRELLIS, b"", plan.tasks[0]) is None


def test_trellis_context_and_a_broken_neighbour(tmp_path):
    manifest = '{"_example": "x"}\n{"file": "docs/a.md"}\noops\n'
    folder(tmp_path, "05-01-a", {"prd.md": "", "check.jsonl": manifest}, relatedFiles=["x.py"])
    folder(tmp_path, "05-02-b", {"task.json": "{\n,"})

    plan = read_plan(tmp_path, TRELLIS)

    (only,) = plan.tasks
    assert (only.context, only.mentions) == ((f"{TRELLIS}/05-01-a/prd.md", "docs/a.md"), ("x.py",))
    assert "05-02-b/task.json:2: not valid JSON" in plan.warnings[0]
    assert "check.jsonl:3:" in plan.warnings[1]


def test_the_active_trellis_task(tmp_path, monkeypatch):
    folder(tmp_path, "05-01-a")
    folder(tmp_path, "05-02-b")
    plan = read_plan(tmp_path, TRELLIS)
    assert default_tasks(tmp_path, plan, {}) == ()

    script = tmp_path / ".trellis/scripts/task.py"
    script.parent.mkdir()
    script.write_text("import os; print('.trellis/tasks/' + os.environ['ACTIVE'])")
    assert default_tasks(tmp_path, plan, {"ACTIVE": "05-02-b"}) == ("b",)
    assert default_tasks(tmp_path, master(task("b")), {"ACTIVE": "05-02-b"}) == ()

    script.write_text("import time; time.sleep(600)")
    monkeypatch.setattr(trellis_active, "TIME_LIMIT", 0.1)
    assert default_tasks(tmp_path, plan, {}) == ()

    (tmp_path / ".trellis/.current-task").write_text(".trellis\\tasks\\05-01-a\\\r\n")
    assert default_tasks(tmp_path, plan, {}) == ("a",)


WORDS = st.sampled_from([1, 2, "1", "1.1", "a", "A", "done", "blocks", "parent-child", "\ud800"])
KEYS = st.sampled_from(
    "id title status subtasks dependencies parent children depends_on_id type details".split()  # noqa: SIM905
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)
RECORDS = st.lists(
    st.builds(
        lambda name, links, rest: task(name, dependencies=links) | rest,
        WORDS,
        st.lists(WORDS, max_size=2),
        st.dictionaries(KEYS, WORDS | VALUES, max_size=3),
    ),
    max_size=5,
)


def survives(read):
    try:
        plan = read()
    except UsageError:
        return
    encode(plan)
    assert len({task.key for task in plan.tasks}) == len(plan.tasks)
    Graph(select_runnable(plan, None, again=False, parallel=False).tasks)


@quickly
@given(RECORDS, st.integers(0, 400), st.binary(max_size=2))
def test_any_records_are_scheduled_or_refused(tmp_path_factory, records, at, damage):
    lines = "\n".join(map(json.dumps, records))
    for path, text in ((MASTER, json.dumps({"tasks": records})), (BEADS, lines)):
        for data in (text.encode(), text[:at].encode() + damage + text[at + 1 :].encode()):
            survives(lambda path=path, data=data: parse_plan(path, data))
            tick(path, data, master(task(1)).tasks[0])
    root = tmp_path_factory.mktemp("trellis")
    for name, record in zip(("1", "2", "a", "1.1", "b"), records, strict=False):
        folder(root, name, {"check.jsonl": lines}, **record)
    survives(lambda: read_plan(root, TRELLIS))


def test_a_markdown_plan_loads_no_other_reader(tmp_path):
    (tmp_path / "PLAN.md").write_text("- [ ] T1 a\n")
    code = (
        "import sys, pathlib; from agentkit import plans; root = pathlib.Path.cwd();"
        "plans.read_plan(root, plans.find_plan(root, named=None, configured=None, branch=None));"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env={}, text=True)

    assert not {"agentkit.plans.trackers.json_text", "agentkit.plans.search"} & set(loaded.split())
