import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.core.plan.drawing import describe_plan
from agentkit.plans import parse_plan, tick

SAMPLES = {
    "doflow": """\
**Task graph:** v1
## 2. Constitution Check
- [x] P1 Safety
## 8. Tasks
### Phase A — store
- [ ] A.1 [US1] Add the store — owner: core; files: src/store.js
- [ ] A.2 Index it [depends A.1] — files: src/index.js
### Completion criteria
- [ ] FR-001 holds
""",
    "speckit": """\
# Tasks: Notes
## Phase 1: Setup
- [X] T001 Create the project
## Phase 2: Write notes
- [ ] T002 [P] [US1] Add the model in src/note.py (FR-002)
- [~] **T003** [P] Add the view in `src/view.py` (depends on T001)
## Validation Checklist
- [ ] T002 has tests
""",
    "kiro": """\
# Implementation Plan
- [-] 1. Store notes
  - [x] 1.1 Add the table
    - _Requirements: 1.1, 2.3_
  - [ ]* 1.2 Test the table
  - [ ] 1.10 Add queries
- [ ] 2. Show notes
- [ ] 2.1 Add the page
- [ ]\\* 2.2 Test the page
## Task Dependency Graph
```json
{"waves": [{"id": 0, "tasks": ["1.1", 1.10]}, {"tasks": ["1.2"]}, {"tasks": ["2.1", "2.2"]}]}
```
""",
    "openspec": """\
## 1. Store
- [ ] 1.1 Add the table
  - [ ] with an index
## 2. Show
- [ ] 2.1 Add the page
""",
    "checklist": """\
# Soon
1. [ ] **Search** in notes
   - [x] by title
2. [-] S3 backups
## Success Metrics
- [ ] 100 users
""",
}
PLACES = {
    "doflow": "agent-docs/doflow/001-notes/plan.md",
    "speckit": "specs/001-notes/tasks.md",
    "kiro": ".kiro/specs/notes/tasks.md",
    "openspec": "openspec/changes/notes/tasks.md",
    "checklist": "TODO.md",
}
IDS = {
    "doflow": ["A.1", "A.2"],
    "speckit": ["T001", "T002", "T003"],
    "kiro": ["1", "1.1", "1.2", "1.10", "2", "2.1", "2.2"],
    "openspec": ["1.1", "2.1"],
    "checklist": ["1", "2"],
}
SPECKIT = PLACES["speckit"]
each_dialect = pytest.mark.parametrize("name", SAMPLES)


def read(text, path=SPECKIT):
    return parse_plan(path, text.encode())


def tasks(text, path=SPECKIT):
    return {task.id: task for task in read(text, path).tasks}


def last_of(words, ids=("T001", "T002", "T003", "T004")):
    return read("".join(f"- [ ] {name} a\n" for name in ids) + f"  {words}\n").tasks[-1]


@each_dialect
def test_a_dialect_is_known_in_its_place_and_under_any_name(name):
    for path in (PLACES[name], f"app/{PLACES[name]}", "notes.md"):
        plan = read(SAMPLES[name], path)

        assert (plan.format, [task.id for task in plan.tasks]) == (name, IDS[name])


def test_the_place_counts_before_the_content():
    assert read(SAMPLES["checklist"], PLACES["kiro"]).format == "kiro"


def test_fields_make_a_plan_native_whatever_its_ids():
    assert read("- [ ] T001 a — files: x\n", "PLAN.md").format == "native"
    assert read("- [ ] T001 a — check: make\n").tasks[0].checks == ("make",)


@each_dialect
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_tick_changes_one_byte_of_the_task_s_own_line(name, mark, newline):
    data = (mark + SAMPLES[name].replace("\n", newline)).encode()
    for task in parse_plan(PLACES[name], data).tasks:
        changed = tick(PLACES[name], data, task, not task.done)

        (at,) = (n for n, pair in enumerate(zip(data, changed, strict=True)) if len(set(pair)) > 1)
        assert data.count(b"\n", 0, at) + 1 == task.line
        assert chr(changed[at]) == (" " if task.done else "X" if name == "speckit" else "x")


def test_namesakes_are_ticked_apart_and_not_guessed_at():
    text = "- [ ] T001 a\n- [ ] T001 b\n"
    second = read(text).tasks[1]

    assert tick(SPECKIT, b"- [ ] T001 b\n- [ ] T001 a\n", second) == b"- [x] T001 b\n- [ ] T001 a\n"
    assert tick(SPECKIT, b"- [ ] T001 c\n- [ ] T001 a\n", second) is None


def test_kiro_s_parents_stars_requirements_and_waves():
    found = tasks(SAMPLES["kiro"], PLACES["kiro"])

    assert [name for name, task in found.items() if task.group] == ["1", "2"]
    assert [name for name, task in found.items() if task.optional] == ["1.2", "2.2"]
    assert (found["2.1"].parent, found["2.2"].text) == ("2", "Test the page")
    assert found["1.1"].acceptance == ("1.1", "2.3")
    assert found["2.1"].depends_on == ("1.10", "1.2")
    assert not any(task.own_order for task in found.values())


def test_tasks_of_one_wave_run_side_by_side():
    text = '- [ ] 1. a\n- [ ] 2. b\n- [ ] 3. c\n```\n{"waves": [[1, 3], [2, 7]]}\n```\n'

    assert describe_plan(read(text))["waves"] == [["1", "3"], ["2"]]
    assert read(text).warnings == (f"{SPECKIT}:4: a wave names 7, which is not in the plan",)
    assert "tasks run in file order" in read(text.replace("]]", "]")).warnings[0]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("(depends on T001, T003)", "T001 T003"),
        ("(depends on T001-T003)", "T001 T002 T003"),
        ("[depends T1–T2 — same file]", "T001 T002"),
        ("**Dependencies**: T001 (model) and `T003`", "T001 T003"),
        ("- **Depends on:** T002 through T004", "T002 T003"),
        ("**Dependencies**:\n  - T001: the model\n  - T002", "T001 T002"),
        ("Blocked by T002.", "T002"),
        ("（依赖T001、T002）", "T001 T002"),
        ("Run it after T001", "T001"),
        ("Do d, which depends on T003", "T003"),
        ("(depend on T002)", "T002"),
        ("(depends on both T001 and T002)", "T001 T002"),
        ("(depends on T001; T002)", "T001 T002"),
        ("(depends on T001; T002 is unrelated)", "T001"),
        ("It doesn't depend on T001", ""),
        ("Unlike T002, which depends on T001", ""),
        ("(depends all)", "T001 T002 T003"),
        ("**Dependencies**: None", ""),
        ("Like T001; see T002-T003", ""),
        ("It no longer depends on T001", ""),
        ("Note that T002 depends on T001", ""),
        ("It passes after T009", ""),
        ("It depends on S3 and depends on 2 queues", ""),
        ("```\n  depends on T001\n  ```", ""),
    ],
)
def test_stated_dependencies_are_edges_and_citations_are_not(words, expected):
    task = last_of(words)

    assert (task.depends_on, task.ambiguity, task.own_order) == (
        tuple(expected.split()),
        None,
        False,
    )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("_Depends: 1.1, 1.2_", ("1.1", "1.2")),
        ("(after 1.1)", ("1.1",)),
        ("Run after task 1.2", ("1.2",)),
        ("_Requirements: 1.1_", ()),
        ("Retry after 1.2 seconds", ()),
    ],
)
def test_a_number_is_a_task_only_where_the_words_say_so(words, expected):
    assert last_of(words, ("1.1", "1.2", "1.3")).depends_on == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("in src/a.py, then **docs/b.md**.", ("src/a.py", "docs/b.md")),
        ("`./src/ui/` and `lib/core` and README.md", ("src/ui/", "lib/core", "README.md")),
        ("at src\\a.cs:12 and app/[id]/page.tsx", ("src/a.cs", "app/[id]/page.tsx")),
        ("在src/café.py中 `docs/**/*.md`", ("src/café.py", "docs/")),
        ("CI/CD and/or Node.js, e.g. v1.2, `GET /api/notes`, https://example.com/a.html", ()),
    ],
)
def test_paths_in_the_text_are_mentions_and_never_files(words, expected):
    task = last_of(words)

    assert (task.mentions, task.files) == (expected, ())


@pytest.mark.parametrize(
    "form",
    ["### {} - {}", "#### Task {}: {}", "**{}** - {}", "**{}: {}**", "### **{}** {}"],
)
def test_a_heading_or_bold_line_is_a_task_that_is_never_written(form):
    text = (
        f"## Phase 1\n{form.format('T001', 'Store')} [✓]\n**File**: `a/b.py`\n\n---\n\n"
        f"{form.format('T002', 'Show')}\n**Dependencies**: T001\n- [ ] a step\n\n"
        "## Dependencies\n**T001** comes first\n\n**T001, T002**: in turn\n"
    )

    store, show = read(text).tasks

    assert (store.text, store.done, store.mentions) == (
        "Store\n**File**: `a/b.py`",
        True,
        ("a/b.py",),
    )
    assert (show.done, show.depends_on, show.phase) == (False, ("T001",), "1")
    assert show.text.endswith("- [ ] a step")
    assert tick(SPECKIT, text.encode(), show) is None


def test_a_dependency_that_is_not_understood_is_a_warning():
    text = "- [ ] T001 a\n- [ ] T002 b (depends on the schema of T001)\n"
    quiet = "- [ ] T003 c\n  Dependencies: None, unlike T001\n  Depends on T002 (not T001)\n"

    (warning,) = read(text + quiet).warnings

    assert ":2: T002 mentions T001, but this is not read as a dependency" in warning


@pytest.mark.parametrize(
    "rest",
    [
        "Render a ✓ icon beside finished items",
        "Parse [x] boxes",
        "Archive\n- Status: completed orders are archived nightly",
    ],
)
def test_talk_of_marks_and_statuses_finishes_nothing(rest):
    assert not tasks(f"### T001: {rest}\n")["T001"].done


@pytest.mark.parametrize("title", ["✅ T001 a", "T001: ✅ a", "T001 a ✅ DONE (2025-01-31)"])
def test_a_mark_at_either_end_finishes_a_heading(title):
    assert tasks(f"### {title}\n")["T001"].done


@pytest.mark.parametrize(
    "more",
    [
        "- [ ] T5 model fine-tuning script\n",
        "- [ ] v1.2 release notes\n- [ ] v1.3 migration\n",
        "## Success metrics dashboard\n- [ ] Draw the chart\n",
    ],
)
def test_a_checklist_keeps_all_its_items(more):
    text = "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n" + more

    assert len(read(text, "TODO.md").tasks) == text.count("[ ]")


def test_one_id_is_enough_in_a_plan_with_fields():
    assert list(tasks("- [ ] a\n- [ ] b\n- [ ] T5 c — files: x\n", "PLAN.md")) == ["T5"]


@pytest.mark.parametrize(
    ("text", "aside"),
    [
        ("- [ ] T001 ~~Do j~~ CANCELLED", "cancelled"),
        ("- [ ] T001 Do m (deferred to v2)", "deferred"),
        ("- [ ] T001 Do m — canceled: too slow", "cancelled"),
        ("## Phase 2: Deferred (out of scope)\n### UI\n- [ ] T001 a", "deferred"),
        ("## Out of Scope\n- [ ] T001 a", "out of scope"),
        ("### T001 a\n**Status**: Deferred to post-launch", "deferred"),
        ("## Phase 2: Deferred loading\n- [ ] T001 List cancelled orders", None),
        ("- [ ] T001 ~~Use a~~ Use b (deferred imports)", None),
        ("- [ ] T001 Add the status CANCELLED", None),
    ],
)
def test_words_set_a_task_aside_only_as_a_label(text, aside):
    task = tasks(text + "\n")["T001"]

    assert (task.optional, task.aside) == (bool(aside), aside)


@pytest.mark.parametrize("rest", [" ✅", "\n**Status**: Done", "\n- [x] one\n- [x] two"])
def test_ways_in_which_a_heading_is_done(rest):
    assert tasks(f"### 1.1 Store{rest}\n### 1.2 Show\n")["1.1"].done


def test_a_heading_with_a_box_is_ticked():
    (task,) = read("### [ ] T001 Store\n").tasks

    assert tick(SPECKIT, b"### [ ] T001 Store\n", task) == b"### [x] T001 Store\n"


def test_a_box_takes_the_details_under_its_own_heading():
    found = tasks("- [ ] T001 a\n- [ ] T002 b\n### T002: b\nDepends on T001\n- [ ] step\n")

    assert found["T002"].text == "b\nDepends on T001\n- [ ] step"


def test_headings_over_numbered_boxes_only_group_them():
    assert list(tasks("### 1.1 Store\n- [ ] 1.1.1 a\n### 1.2 Show\n- [ ] 1.2.1 b\n")) == [
        "1.1.1",
        "1.2.1",
    ]


def test_a_stray_title_does_not_hide_a_checklist():
    assert list(tasks("- [ ] a\n- [ ] b\n- [ ] c\n## 2.1 Notes\n- T5 is slow\n")) == ["1", "2", "3"]


def test_boxes_and_headings_may_be_mixed():
    assert list(tasks("- [ ] 1.1 a\n- [ ] 1.2 b\n### Task 1.3: c\n")) == ["1.1", "1.2", "1.3"]


def test_a_roadmap_s_versions_are_not_tasks():
    plan = read("## 1.0 Beta\n- [ ] Search\n- [ ] Export\n", "ROADMAP.md")

    assert [task.text for task in plan.tasks] == ["Search", "Export"]


@pytest.mark.parametrize("line", ["T001 [Optional] a", "T001 a (deferred)", "~~T001 a~~"])
def test_a_task_that_is_set_aside_is_optional(line):
    assert tasks(f"- [ ] {line}\n")["T001"].optional


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("A.2 b — depends-on: A.9", "A.2 depends on A.9, which is not in the plan"),
        ("A.2 b — depends-on: A.3\n- [ ] A.3 c [depends A.2]", "A.2 depends on itself"),
        ("A.2 b — files: ../other/x", "A.2 names ../other/x"),
        ("A.0 b", "the id A.0 is used on lines 1, 3"),
    ],
)
def test_untidy_is_a_warning_with_its_line_and_stops_no_other_task(line, words):
    plan = read(f"- [x] A.0 z\n- [ ] A.1 a\n- [ ] {line}\n", PLACES["doflow"])

    assert f"plan.md:3: {words}" in plan.warnings[0]
    assert words in plan.tasks[2].ambiguity
    assert plan.tasks[1].ambiguity is None


def test_ranges_cannot_make_a_plan_quadratic():
    text = "".join(f"- [ ] T{n:04} (depends on T0001-T2000)\n" for n in range(2000))

    with pytest.raises(UsageError, match="1,000,000 dependencies"):
        read(text)


PIECES = [
    *("\n- [ ] ", "\n- [x] ", "\n  - [ ]* ", "\n- ", "\n## ", "\n### ", "\n**", "\n", "\r\n", "  "),
    *("T001 ", "T002 ", "1. ", "1.1 ", "1.1.1 ", "A.1 ", "Task 2: ", "[P] ", "[ ] ", "[✓]", "**"),
    *("(depends on ", "after ", "T001-", "all)", "src/a.py ", "Phase 1", "Tasks", "~~", "word "),
    *("Success Criteria", "\n```\n", '{"waves": [["1.1"], ["1", "T001"]]}', " — depends-on: "),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from([*PLACES]))
def test_any_text_is_read_drawn_and_ticked_in_its_own_box(text, name):
    path = PLACES[name] if name != "checklist" else SPECKIT
    plan = read(text, path)
    describe_plan(plan)

    assert len({task.key for task in plan.tasks}) == len(plan.tasks)
    for task in plan.tasks:
        if changed := tick(path, text.encode(), task, not task.done):
            lines = zip(text.split("\n"), changed.decode().split("\n"), strict=True)

            assert [n for n, (old, new) in enumerate(lines, 1) if old != new] == [task.line]
            assert [t.key for t in parse_plan(path, changed).tasks if not t.numbered] == [
                t.key for t in plan.tasks if not t.numbered
            ]
