import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.plans import parse_plan, tick

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)

SAMPLE = """\
## Phase A — core
- [ ] A.1 Add the parser — files: src/parse.py, tests/; check: pytest -q tests/test_parse.py
- [x] A.2 [P] Write the manual — files: docs/*.md; provider: codex
## Phase B — command line
- [ ] B.1 Add the command — files: src/cli.py; depends-on: a.1
"""


def read(text):
    return parse_plan("PLAN.md", text if isinstance(text, bytes) else text.encode())


def one(line):
    return read(f"- [ ] {line}\n").tasks[0]


def ids(text):
    return [task.id for task in read(text).tasks]


def test_the_sample_plan():
    plan = read(SAMPLE)
    parser, manual, command = plan.tasks

    assert (plan.slug, plan.format, plan.warnings) == ("plan", "native", ())
    assert (parser.text, parser.files) == ("Add the parser", ("src/parse.py", "tests/"))
    assert parser.checks == ("pytest -q tests/test_parse.py",)
    assert (manual.text, manual.done, manual.provider) == ("Write the manual", True, "codex")
    assert (command.phase, command.line, command.depends_on) == ("B", 5, ("A.1",))
    assert [task.own_order for task in plan.tasks] == [False, False, True]


@pytest.mark.parametrize("name", ["T1", "t1", "T001", "T019a", "A.1", "1.2", "API-3"])
@pytest.mark.parametrize(
    "form", ["{} Go", "**{}** Go", "**{}:** Go", "**{} Go**", "`{}` Go", "{}: Go", "{} - Go"]
)
def test_ways_to_write_an_id(name, form):
    task = one(form.format(name))

    assert (task.id, task.text) == (name, "Go")


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("T1 a -- files: ./x, `y/`", "files", ("x", "y/")),
        ("T1 a - Files: src\\x.py (new), *.{c,h}", "files", ("src/x.py", "*.{c,h}")),
        ("T1 a — files: app/(shop)/[id].tsx <!-- why -->", "files", ("app/(shop)/[id].tsx",)),
        ("T1 a — files: x,\n  y;\n  check: z", "files", ("x", "y")),
        ("T1 a\n  b — files: x\n  c", "text", "a\nb\nc"),
        ("T1 a — b - c: d", "text", "a — b - c: d"),
        ("T1 Explain `— files: x`", "files", ()),
        ("T1 [US1] [P] a", "text", "[US1] a"),
        ("T1 Explain the [P] mark", "parallel", False),
        ("T1 a — check: cd x; make; check: `b`; model: m", "checks", ("cd x; make", "b")),
        ("T1 a — check: grep '; files: x' f", "checks", ("grep '; files: x' f",)),
        ("T1 a — check: find -exec rm {} \\;", "checks", ("find -exec rm {} \\;",)),
        ("T1 a — colour: x; check: b", "checks", ("b",)),
        ("T1 a — timeout: 1h30m", "timeout", 5400),
        ("T1 a — budget: attempts=7; tier: x; external-contract: y", "attempts", 7),
        ("T1 a — acceptance: FR-001, US1", "acceptance", ("FR-001", "US1")),
        ("T1 a — depends-on: none", "own_order", True),
    ],
)
def test_fields(line, field, value):
    assert getattr(one(line), field) == value


def test_indented_lines_belong_to_the_text_but_subtasks_do_not():
    parent, child = read(
        "- [ ] T1 a\n  - [ ] step\n    deeper\n  - [ ] T2 b\n\n  ```\n  - [ ] T3 c\n  ```\n"
    ).tasks

    assert parent.text == "a\n- [ ] step\n  deeper\n```\n- [ ] T3 c\n```"
    assert (child.text, child.parent) == ("b", "T1")


def test_samples_comments_and_legends_are_not_tasks():
    text = "```\n- [ ] T1 a\n```\n<!--\n\n- [ ] T2 b\n-->\n- [P] legend\n- [x](link)\n- [ ] T3 c"

    assert ids(text) == ["T3"]
    assert read(text).warnings == ()


def test_careless_markdown_loses_no_task():
    text = "<details>\n- [ ] T1 a\n         - [ ] T2 b\n\n# H\n\t* [-] T3 c\n\nText\n7. [ ]T4 d"

    assert ids(text + "\n-\xa0[\xa0]\xa0T5 e") == ["T1", "T2", "T3", "T4", "T5"]


def test_without_ids_top_level_items_are_numbered_and_twins_have_their_own_keys():
    tasks = read("- [ ] S3 uploads\n  - [ ] step\n- [ ] Test\n- [ ] Test\n").tasks

    assert [(task.id, task.title) for task in tasks] == [
        ("1", "S3 uploads"),
        ("2", "Test"),
        ("3", "Test"),
    ]
    assert len({task.key for task in tasks}) == 3


def test_boxes_outside_a_doflow_tasks_section_are_not_tasks():
    plan = read("## 2. Constitution\n- [x] P1 Safety\n## 8. Tasks\n### Phase A\n- [ ] A.1 a\n")

    assert [task.id for task in plan.tasks] == ["A.1"]
    assert len(plan.warnings) == 1


def test_priority_tags_are_not_ids():
    assert ids("- [ ] [P1] a\n- [ ] [P1] b\n- [ ] [P2] c\n") == ["1", "2", "3"]


def test_headings_name_phases():
    headings = ["# Plan", "## Phase 1: Setup", "### Tests", "## Phase 2", "## Polish", "## Phase 1"]
    text = "".join(f"{heading}\n- [ ] T{n} a\n" for n, heading in enumerate(headings))

    phases = [task.phase for task in read(text).tasks]

    assert phases == [None, "1", "1", "2", "Polish", "1 (line 11)"]


@pytest.mark.parametrize(
    ("rest", "warning"),
    [
        ("\n- [ ] no id", "PLAN.md:2: ignored 1 item with no task id"),
        (" — fiels: all of them", "PLAN.md:1: fiels: is not a known field; did you mean files?"),
        (" — requires: Node 18", "did you mean depends-on?"),
        (" — files: x; colour: red", "colour: is not a known field, and is ignored"),
        (" — files: a.py b.py", "put commas between paths"),
        ("\n- [?] T2 b", "PLAN.md:2: this line is not read as a task"),
        ("\n> - [ ] T2 b", "PLAN.md:2: this line is not read as a task"),
        ("\n```\n- [ ] T2 b", "PLAN.md:2: this fence is never closed"),
    ],
)
def test_nothing_is_dropped_in_silence(rest, warning):
    (only,) = read("- [ ] T1 a" + rest).warnings

    assert warning in only


@pytest.mark.parametrize(
    ("fields", "intended"),
    [
        ("files: x; chek: lint", "check"),
        ("chek: pytest -q", "check"),
        ("fiels: src/a.py", "files"),
        ("fiels: a; check: make", "files"),
        ("depend-on: T2", "depends-on"),
        ("files: x; after: T2", "depends-on"),
        ("check: make; dependson: T2", "depends-on"),
        ("check: make; modle: y", "model"),
    ],
)
def test_a_misspelt_field_is_refused_unless_its_task_is_done(fields, intended):
    with pytest.raises(UsageError) as raised:
        read(f"- [ ] T1 a — {fields}\n- [ ] T2 b")

    assert raised.value.code == "invalid-field"
    assert raised.value.hint.startswith(f"did you mean {intended}?")
    assert read(f"- [x] T1 a — {fields}\n- [ ] T2 b").tasks[0].done


@pytest.mark.parametrize("word", ["depends", "deps", "after", "needs", "requires", "dependencies"])
def test_a_dependency_that_is_read_from_the_text_is_not_refused(word):
    assert read(f"- [ ] T1 a\n- [ ] T2 b — {word}: T1; check: make").tasks[1].depends_on == ("T1",)


def test_a_quoted_word_in_a_check_is_not_a_misspelt_field():
    check = "grep 'a; modle: b' notes"

    assert read(f"- [ ] T1 a — check: {check}").tasks[0].checks == (check,)


@pytest.mark.parametrize(
    ("second", "code", "words"),
    [
        ("t10 b", "duplicate-id", "already used on line 1"),
        ("T2 b — depends-on: T100", "unknown-dependency", "did you mean T10?"),
        ("T2 b — depends-on: T2", "dependency-cycle", "T2 -> T2"),
        (
            "T2 b — depends-on: T3\n- [ ] T3 c — depends-on: T4\n- [ ] T4 d — depends-on: T2",
            "dependency-cycle",
            "T2 -> T3 -> T4 -> T2",
        ),
        ("T2 b — files: /etc/x", "invalid-path", "/etc/x"),
        ("T2 b — files: a/../../x", "invalid-path", "not inside"),
        ("T2 b check: make", "invalid-field", "— check: `COMMAND`"),
        ("T2 b — attempts: 0", "invalid-field", "1 to 999"),
        ("T2 b — timeout: soon", "invalid-duration", "soon"),
    ],
)
def test_errors_name_the_line(second, code, words):
    with pytest.raises(UsageError) as caught:
        read(f"- [ ] T10 a\n- [ ] {second}\n")

    assert caught.value.code == code
    assert caught.value.message.startswith("PLAN.md:2: ")
    assert words in f"{caught.value.message} {caught.value.hint}"


def nested(depth):
    return "".join(f"{'  ' * n}- [ ] T{n} a\n" for n in range(depth))


def test_limits_are_refused_by_name():
    assert len(ids(nested(32))) == 32
    for text, name in [
        (nested(33), "limit of 32"),
        (">" * 5000, "limit of 32"),
        ("- [ ] a\n" * 50_001, "50,000 tasks"),
        ("a" * (20 * 2**20 + 1), "20 MB"),
    ]:
        with pytest.raises(UsageError, match=name):
            read(text)


def test_a_code_page_is_refused_not_guessed():
    with pytest.raises(UsageError) as caught:
        read(SAMPLE.encode("cp1252"))

    assert caught.value.code == "plan-encoding"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_marks_and_line_ends_are_read_and_kept(encoding, newline):
    def saved(text):
        return ("\ufeff" + text.replace("\n", newline)).encode(encoding)

    plan = read(saved(SAMPLE))

    assert plan == read(SAMPLE)
    assert tick("PLAN.md", saved(SAMPLE), plan.tasks[2]) == saved(SAMPLE.replace("[ ] B", "[x] B"))


@pytest.mark.parametrize("item", ["T1 Go", "Go"])
def test_a_task_is_found_again_in_an_edited_plan(item):
    other = item.replace("T1", "T2").replace("Go", "Stop")
    edited = f"```\n- [ ] {item}\n```\n- [X] {other} — depends-on: T9\n- [{{}}] {item} — files: x\n"

    assert tick("PLAN.md", edited.format(" ").encode(), one(item)) == edited.format("X").encode()
    assert tick("PLAN.md", f"- [ ] {other}".encode(), one(item)) is None
    assert tick("PLAN.md", b"\xff", one(item)) is None


PIECES = [
    *(
        "\n- [ ] ",
        "\n- [x] ",
        "\n  - [ ] ",
        "\n1. [~] ",
        "\n",
        "\r\n",
        "  ",
        "\t",
        "\xa0",
        "\u2028",
    ),
    *("T1 ", "T2 ", "**A.1", "[P] ", "word", "- ", "> ", "```", "<!--", "-->", "---", "## Phase 1"),
    *(" — files: ", "; check: ", "; depends-on: ", "; ", ",", "'", "`", "(", "\\", "..", "[ ]"),
]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read_or_refused_and_a_tick_changes_only_its_box(text):
    data = f"- [ ] {text}".encode()
    try:
        tasks = read(data).tasks
    except UsageError:
        return
    for task in tasks:
        changed = tick("PLAN.md", data, task, not task.done)
        if changed is None:
            assert task.line > 1  # a plain bullet or heading, which has no box to tick
            continue

        assert tick("PLAN.md", data, task, task.done) == data
        assert sum(a != b for a, b in zip(text, changed.decode()[6:], strict=True)) <= 1
        try:
            after = read(changed).tasks
        except UsageError:
            assert task.done  # an unclear field is refused only while its task is open
            continue
        assert [(t.key, t.done) for t in after] == [(t.key, t.done != (t is task)) for t in tasks]
