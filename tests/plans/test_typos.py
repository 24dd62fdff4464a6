"""Plans as people type them, and as merges leave them."""

import json

import pytest

from agentkit.core.errors import UsageError
from agentkit.plans import parse_plan, read_plan, tick

MARKDOWN = [
    ("PLAN.md", "T1", "T2", "T3"),
    ("specs/001-a/tasks.md", "T001", "T002", "T003"),
    (".kiro/specs/a/tasks.md", "1.", "2.", "3."),
    ("openspec/changes/a/tasks.md", "1.1", "1.2", "1.3"),
    ("agent-docs/doflow/a/plan.md", "A.1", "A.2", "A.3"),
    ("ROADMAP.md", "", "", ""),
]
each_dialect = pytest.mark.parametrize(("path", "one", "two", "three"), MARKDOWN)
TASK_MASTER, BEADS = ".taskmaster/tasks/tasks.json", ".beads/issues.jsonl"


def parse(path, text):
    return parse_plan(path, text.encode())


def refusal(path, text):
    with pytest.raises(UsageError) as caught:
        parse(path, text)
    return caught.value


def as_file(path, *records):
    if path == BEADS:
        return "\n".join(map(json.dumps, records))
    return json.dumps({"tasks": records}, indent=1)


@each_dialect
@pytest.mark.parametrize(
    ("box", "done"),
    [
        *((box, True) for box in ("[x ]", "[ X]", "[ x ]", "[✓]", "[✔️]", "[✅]", "[v]")),
        *((box, False) for box in ("[]", "[  ]", "[\t]")),
    ],
)
def test_an_unusual_box_is_read_and_ticked(path, one, two, three, box, done):
    def text(middle):
        return f"## Tasks\n- [ ] {one} One\n- {middle} {two} Two\n- [ ] {three} Three\n"

    plan = parse(path, text(box))

    assert plan == parse(path, text("[x]" if done else "[ ]"))
    assert len(plan.tasks) == 3
    flipped = tick(path, text(box).encode(), plan.tasks[1], not done)
    assert flipped.decode() == text("[ ]" if done else "[x]")


def test_a_heading_may_have_an_unusual_box():
    plan = parse("specs/a/tasks.md", "### [x ] T001 One\n### [] T002 Two\n")

    assert [(task.id, task.done) for task in plan.tasks] == [("T001", True), ("T002", False)]


@pytest.mark.parametrize("line", ["[v](docs/v.md)", "[v][ref]", "[]string is a slice", "[P] tasks"])
def test_other_brackets_are_not_boxes(line):
    assert [task.text for task in parse("TODO.md", f"- [ ] One\n- {line}\n").tasks] == ["One"]


@pytest.mark.parametrize("box", ["- [?]", "- [o]", "- [done]", "- [xx]", "-[ ]", "[ ]"])
def test_a_box_that_cannot_be_read_is_named_by_its_line(box):
    text = f"- [ ] T1 One\n\n{box} T2 Two\n\n- [ ] T3 Three"

    assert (
        parse("PLAN.md", text).warnings[0].startswith("PLAN.md:3: this line is not read as a task")
    )
    assert refusal("PLAN.md", f"{text} — depends-on: T2").message.startswith(
        "PLAN.md:3: T3 depends on T2, but this line is not"
    )


@each_dialect
@pytest.mark.parametrize("indent", ["  ", "    ", "\t", " " * 8])
def test_indenting_the_whole_list_changes_nothing(path, one, two, three, indent):
    lines = [f"- [ ] {one} One", "  More.", f"- [x] {two} Two", f"- [ ] {three} Three"]
    indented = "## Tasks\nTo do:\n" + "".join(f"{indent}{line}\n" for line in lines)

    plan = parse(path, indented)

    assert plan == parse(path, "## Tasks\nTo do:\n" + "\n".join(lines))
    ticked = tick(path, indented.encode(), plan.tasks[2])
    assert [task.done for task in parse_plan(path, ticked).tasks] == [False, True, True]


@pytest.mark.parametrize("path", [*(row[0] for row in MARKDOWN), TASK_MASTER, BEADS])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_conflict_markers_are_refused_with_their_line(path, end):
    lines = ["", "<<<<<<< HEAD", "- [ ] T1 Ours", "=======", "- [ ] T2 Theirs", ">>>>>>> a1 (<b>)"]

    whole, rest = (refusal(path, end.join(part)) for part in (lines, lines[2:]))

    assert (whole.code, whole.message) == (
        "plan-conflict",
        f"{path}:2: the plan has a conflict marker",
    )
    assert rest.message.startswith(f"{path}:4: ")


def test_markers_in_a_sample_are_text():
    text = "- [ ] T1 Find <<<<<<< in files\n\n```\n<<<<<<< HEAD\n=======\n>>>>>>> b\n```\n"

    assert [task.id for task in parse("PLAN.md", text).tasks] == ["T1"]


def test_a_conflict_in_one_trellis_task_refuses_the_plan(tmp_path):
    for name, text in {"a": '{"Status": "done"}', "b": "{\n<<<<<<< HEAD\n}"}.items():
        (tmp_path / "tasks" / name).mkdir(parents=True)
        (tmp_path / "tasks" / name / "task.json").write_text(text)

    assert read_plan(tmp_path, "tasks/a").tasks[0].done
    with pytest.raises(UsageError, match=r"tasks/b/task\.json:2: the plan has a conflict"):
        read_plan(tmp_path, "tasks")


@pytest.mark.parametrize("path", [TASK_MASTER, BEADS])
@pytest.mark.parametrize(
    ("status", "needs"),
    [
        ({"Status": "Done"}, "Dependencies"),
        ({"STATUS": "closed"}, "dependsOn"),
        ({"state": "done"}, "depends_on"),
        ({"done": True}, "blocked-by"),
    ],
)
def test_json_keys_are_read_however_they_are_spelt(path, status, needs):
    first = {"ID": "a", "Title": "One", **status}
    second = {"Id": "b", "title": "Two", "dependencies": [], needs: ["a"]}

    tasks = parse(path, as_file(path, first, second)).tasks

    assert [(t.id, t.text, t.done, t.depends_on) for t in tasks] == [
        ("a", "One", True, ()),
        ("b", "Two", False, ("a",)),
    ]


def test_a_tick_keeps_the_spelling_of_the_key():
    text = '{"Tasks": [{"id": 1, "Title": "A", "Subtasks": [{"id": 1, "Status": "pending"}]}]}'

    ticked = tick(TASK_MASTER, text.encode(), parse(TASK_MASTER, text).tasks[1])

    assert ticked.decode() == text.replace("pending", "done")


@pytest.mark.parametrize("path", [TASK_MASTER, BEADS])
@pytest.mark.parametrize(
    ("members", "named"),
    [
        ({"status": "pending", "Status": "done"}, '"status" and "Status" disagree'),
        ({"staus": "done"}, '"staus" is not a known key'),
        ({"dependancies": ["b"]}, '"dependancies" is not a known key'),
        ({"status": True}, 'the value of "status" is not a string'),
    ],
)
def test_an_unclear_json_key_is_refused_by_name(path, members, named):
    error = refusal(path, as_file(path, {"id": "a", "title": "One", **members}))

    assert (error.code, error.message.partition(": ")[2]) == ("unclear-key", named)
