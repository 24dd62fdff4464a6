"""A field is read wherever a person plausibly meant one, or its line is refused."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.plans import parse_plan, tick

SPECKIT = "specs/001-notes/tasks.md"
PLANS = [
    ("PLAN.md", "T1 "),
    ("PLAN.md", ""),
    ("PLAN.md", "T001 "),
    ("PLAN.md", "1. "),
    (SPECKIT, "T001 "),
    (".kiro/specs/notes/tasks.md", "1. "),
    ("openspec/changes/notes/tasks.md", "1.1 "),
]
FORMS = [
    "x ({}: {})",
    "x [{}: {}]",
    "x {{{}: {}}}",
    "x ({}: {}) and more",
    "x (see the manual, {}: {})",
    "x; {}: {}",
    "x;{}: {}",
    "x, {}: {}.",
    "x | {}: {} |",
    "x – {}: {}",
    "x\xa0({}:\xa0{})",
    "x--{}: {}",
    "x → {}: {}",
    "x. {}: {}",
    "x\t{}: {}",
    "x ({} : {})",
    "x ({}： {})",
    "x (**{}**: {})",
    "x; **{}:** {}",
    "x — **{}: {}**",
    "x — *{}*: {}",
    "x — `{}`: {}",
    "x — `{}: {}`",
    "x ({}: `{}`)",
    "x; {}: {} <!-- why -->",
    "x\n  {}: {}",
    "x\n  - {}: {}",
    "x\n  - _{}: {}_",
    "x\n\n  More text.\n\n  * **{}**: {}",
    "x\n  - [ ] a step ({}: {})",
    "x — tier: a | {}: {}",
    "x — tier: a, {}: {}",
    "x — tier: a {}: {}",
    "x — tier: a ({}: {})",
    "x — check: true | {}: {}",
]
VALUES = [
    ("check", "false", "checks", "false"),
    ("check", "pytest -q tests/test_a.py", "checks", "pytest -q tests/test_a.py"),
    ("files", "src/a.py, docs/", "files", ("src/a.py", "docs/")),
    ("depends-on", "none", "own_order", True),
    ("provider", "codex", "provider", "codex"),
    ("model", "opus", "model", "opus"),
    ("effort", "high", "effort", "high"),
    ("owner", "core", "owner", "core"),
    ("timeout", "20m", "timeout", 1200),
    ("attempts", "3", "attempts", 3),
    ("budget", "attempts=3", "attempts", 3),
    ("acceptance", "FR-001", "acceptance", ("FR-001",)),
]


def read(text, path="PLAN.md"):
    return parse_plan(path, f"- [ ] {text}\n".encode())


@pytest.mark.parametrize("form", FORMS)
def test_every_key_is_read_in_every_form_and_dialect(form):
    for path, name in PLANS:
        for key, written, attribute, value in VALUES:
            text = name + form.format(key, written)
            (task,) = read(text, path).tasks

            found = task.checks[-1:] if key == "check" else (getattr(task, attribute),)
            assert found == (value,), (path, text)


@pytest.mark.parametrize(
    ("text", "checks", "files"),
    [
        ("x — files: a check: false", ("false",), ("a",)),
        ("x — files: a | check: false", ("false",), ("a",)),
        ("x — files: a check:false", ("false",), ("a",)),
        ("x — files: a, b, check: lint", ("lint",), ("a", "b")),
        ("x (files: a; check: false)", ("false",), ("a",)),
        ("x (files: a.py) (check: make)", ("make",), ("a.py",)),
        ("x (check: make) — check: lint", ("make", "lint"), ()),
        ("x (CHECK: make; Check: npm run check:types)", ("make", "npm run check:types"), ()),
        ("x (check: test $(cat n) = ')')", ("test $(cat n) = ')'",), ()),
        ("x (check: cd web; npm test | tee log)", ("cd web; npm test | tee log",), ()),
        ("x (check: pytest\xa0-q)", ("pytest -q",), ()),
        ("x — check = false", ("false",), ()),
        ("x — files: a; check=false", ("false",), ("a",)),
        ("x — check: cd web; timeout=5 make", ("cd web; timeout=5 make",), ()),
        ("x\n  - Check: make all", ("make all",), ()),
        ("x\n  - **Check**: `own-tool`", ("own-tool",), ()),
        ("x, check: ruff check .", ("ruff check .",), ()),
        ("x (check: `own-tool is, ok`)", ("own-tool is, ok",), ()),
        ("x — check: make, files: a.py", ("make",), ("a.py",)),
        ("x — check: grep -q 'model: a' f", ("grep -q 'model: a' f",), ()),
        ("x — files: a.py (model: User)", (), ("a.py",)),
        ("Don't add a health check: return 200 (check: make) if it's up", ("make",), ()),
        ("x\n  - Check: `npm test`\n  - Files: a.py", ("npm test",), ("a.py",)),
    ],
)
def test_where_a_field_ends(text, checks, files):
    for name in ("T1 ", ""):
        (task,) = read(name + text).tasks

        assert (task.checks, task.files) == (checks, files)


@pytest.mark.parametrize(
    "text",
    [
        "Add a health check: return 200",
        "Add a health\n  check: return 200",
        "Add a disk check: exit 1 when full",
        "Implement balance check: find overdrafts",
        "Call `run(command, check=True)` or run(command, timeout=20)",
        "Add a **health check**: return 200",
        "Add a liveness probe check: respond with 200",
        "Add a guard check: `x != None`",
        "Double-check: make",
        "Switch to a regex check: `a || b`",
        "Train the ranking model: xgboost",
        "Support uploading files: images, videos",
        "Check: the page loads",
        "Review the form (check: spelling and grammar)",
        "Deploy, check: make sure it works",
        "Deploy\n  - **Check**: The page loads\n  - Check:\n    - the logs",
        "Add the scripts lint, check:types and test",
        'Document `check: false` and "x (check: false)"',
        "x <!-- check: false -->",
        "x\n  ```yaml\n  check: false\n  ```",
        "Delete the old files: a.py, b.py",
        "Set the request timeout: 30s",
        "Call the API (timeout: 30s, retries: 3)",
        "Add the profile page (model: User)",
        "Add plans (tier: free)",
        "Model: users and groups",
        "x\n  - **Effort**: Medium | **Impact**: High\n  - **Acceptance**: It builds",
    ],
)
def test_prose_is_neither_read_nor_refused(text):
    for path, name in PLANS:
        plan = read(name + text, path)
        (task,) = plan.tasks

        assert (task.checks, task.files, task.ambiguity, plan.warnings) == ((), (), None, ())
        assert (task.timeout, task.model, task.effort) == (None, None, None)


@pytest.mark.parametrize(
    ("text", "line", "key"),
    [
        ("x check: false", 1, "check"),
        ("Add the parser check: pytest -q", 1, "check"),
        ("Write a.txt check: lint", 1, "check"),
        ("Add the parser; check: pytest. Then update the docs.", 1, "check"),
        ("Add the parser check: pytest. Then update the docs.", 1, "check"),
        ("Add auth check: pytest tests/test_auth.py", 1, "check"),
        ("Fix CI check: pytest -q", 1, "check"),
        ("Write the dry run mode check: pytest -q", 1, "check"),
        ("Add the parser check: `sbt test`", 1, "check"),
        ("Add the parser check: tools/verify.py", 1, "check"),
        ("x (check: go test ./... passes)", 1, "check"),
        ("x (check: lint)", 1, "check"),
        ("x (check: own-tool verify src/)", 1, "check"),
        ("x — fiels: a check: false", 1, "check"),
        ("Write it and check: make", 1, "check"),
        ("x (check:false)", 1, "check"),
        ("x (checks: make)", 1, "check"),
        ("x; check: pytest -q, then tell me", 1, "check"),
        ("x (check: make\n  lint)", 1, "check"),
        ("x\n  - a step\n  - check: make &&\n    make lint", 3, "check"),
        ("x\n  - check: `npm test` passes", 2, "check"),
        ("x\n  - check:\n    ```sh\n    make\n    ```", 2, "check"),
        ("x — check: true check: false", 1, "check"),
        ("x — files: a check: it works", 1, "check"),
        ("x — files: a (check: make), b", 1, "check"),
        ("x — check: make timeout: 20m", 1, "timeout"),
        ("Write the manual provider: codex", 1, "provider"),
        ("x files: docs/", 1, "files"),
        ("x (timeout: 30s)", 1, "timeout"),
        ("x (account: work)", 1, "account"),
        ("x (depends-on: the parser)", 1, "depends-on"),
    ],
)
def test_an_unclear_key_is_refused_by_name(text, line, key):
    for name in ("T1 ", ""):
        with pytest.raises(UsageError) as caught:
            read(name + text)

        assert caught.value.code == "invalid-field"
        assert caught.value.message.startswith(f"PLAN.md:{line}: cannot tell whether {key}")
        assert f"— {key}: " in caught.value.hint


@pytest.mark.parametrize(
    "command",
    [
        *("cargo doc", "mypy app", "cargo nextest run", "mvn package", "flutter analyze"),
        *("terraform plan", "npm ci", "black .", "biome ci", "zig build test"),
        *("run `pytest -q`", "all tests pass with `pytest`", "pytest passes"),
    ],
)
def test_a_capital_letter_does_not_hide_a_check(command):
    for text, line in ((f"T1 x\n  - Check: {command}", 2), (f"T1 x (Check: {command})", 1)):
        with pytest.raises(UsageError, match=f"PLAN.md:{line}: cannot tell whether Check:"):
            read(text)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Delete unused files: a.py, b.py", "files"),
        ("Use fetch(url, {timeout: 5000})", "timeout"),
        ("Add login (provider: google)", "provider"),
        ("Add OAuth (provider: GitHub)", "provider"),
        ("Add chat (model: gpt-4o, provider: openai)", "model"),
        ("Refactor (effort: small)", "effort"),
        ("Add a preflight check: git status must be clean", "check"),
        ("Add a health check: curl /health", "check"),
        ("Run the Biome check: `pnpm run check`", "check"),
        ("Fix the check: npm test", "check"),
        ("Deploy. Check: tests pass", "Check"),
        ("Review it. Check: naming, tests, docs", "Check"),
    ],
)
def test_doubtful_prose_is_text_with_a_warning(text, key):
    plan = read(f"T1 {text}")
    (task,) = plan.tasks
    (warning,) = plan.warnings

    assert (task.checks, task.files, task.ambiguity) == ((), (), None)
    assert (task.timeout, task.provider, task.model, task.effort) == (None, None, None, None)
    assert warning.startswith(f"PLAN.md:1: {key}: is read as text")


def test_a_setting_that_is_read_from_the_text_gets_a_warning():
    plan = read(
        "T1 Lock the account (attempts: 5, timeout: 15m)\n  - model: gpt-4o\n"
        '- [ ] T2 Chat "(model: gpt-4o)" (check: make; files: a.py) — effort: high\n'
        "- [x] T3 Refactor (effort: high)"
    )

    assert [warning.partition(" is read as a setting")[0] for warning in plan.warnings] == [
        "PLAN.md:1: attempts: 5",
        "PLAN.md:1: timeout: 15m",
        "PLAN.md:2: model: gpt-4o",
    ]
    assert "if it is plain text, put it in double quotes" in plan.warnings[0]
    assert [task.model for task in plan.tasks] == ["gpt-4o", None, None]


def test_a_sentence_after_a_dash_is_a_command_with_a_warning():
    plan = read("T1 Fix bug - check: the page loads")

    assert plan.tasks[0].checks == ("the page loads",)
    assert "'the page loads' is run as a shell command" in plan.warnings[0]


def test_a_provider_from_the_settings_is_not_taken_for_text(repo):
    repo.plan("- [ ] T1 Greet (provider: script)").worker("true")

    error = repo.agentkit("run", "T1", "--dry-run", exits=2).error

    assert error.message.startswith("PLAN.md:1: cannot tell whether provider:")


def test_a_check_without_a_command_is_refused():
    with pytest.raises(UsageError, match=r"PLAN\.md:1: check: has no command"):
        read("T1 x — check:\n  - make")


def test_in_a_tools_plan_only_an_unclear_check_stops_its_task():
    plan = read("T001 x (check: lint)\n- [ ] T002 Retry (timeout: 30s)", SPECKIT)
    stopped, other = plan.tasks

    assert "cannot tell whether check:" in stopped.ambiguity
    assert (other.ambiguity, other.timeout) == (None, None)
    assert "timeout: is read as text" in plan.warnings[1]


def test_a_task_that_is_done_does_not_refuse_the_plan():
    plan = read("T1 x\n- [x] T2 y (check: lint)")

    assert [bool(task.ambiguity) for task in plan.tasks] == [False, True]


def test_a_field_in_the_text_changes_neither_the_dialect_nor_the_order():
    plan = read("T001 x (files: a.py)\n- [ ] T002 y (depends on: T001)")

    assert plan.format == "speckit"
    assert [(task.parallel, task.own_order) for task in plan.tasks] == [(False, False)] * 2
    assert plan.tasks[1].depends_on == ("T001",)


def test_a_task_without_an_id_keeps_its_key_and_its_tick():
    (task,) = read("Greet (check: make)").tasks

    assert task.text == "Greet (check: make)"
    assert tick("PLAN.md", b"- [ ] Greet (check: make)", task) == b"- [x] Greet (check: make)"


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from(PLANS),
    st.sampled_from(["", " — files: a", " (files: a.py)", "; model: opus", " — check: true"]),
    st.sampled_from([" ", "; ", ", ", " | ", " (", " [", " - ", " / ", ": ", "\n  ", "\n  - "]),
    st.sampled_from(["{}:", "{} :", "**{}**:", "**{}:**", "`{}`:", "__{}__:", "`{}:`"]),
    st.sampled_from(["check", "Check", "CHECK"]),
    st.sampled_from(["false", "`false`"]),
)
def test_a_check_is_read_or_refused(plan, before, separator, form, key, command):
    path, name = plan
    closing = {" (": ")", " [": "]"}.get(separator, "")
    try:
        read_plan = read(f"{name}x{before}{separator}{form.format(key)} {command}{closing}", path)
    except UsageError:
        return
    (task,) = read_plan.tasks

    assert task.ambiguity or "false" in task.checks


def test_a_task_whose_check_is_in_brackets_does_not_land(repo):
    repo.plan("- [ ] Greet (check: false)").worker("echo hi > hello.txt")

    assert repo.agentkit("run", "--all", "--attempts", "1", exits=1).states == {"1": "failed"}
    assert repo.subjects() == []


def test_a_file_named_a_is_no_article_for_a_check_on_the_next_line():
    plan = read("T001 x — files: a\n  check: make test", "specs/001-notes/tasks.md")

    assert plan.tasks[0].checks == ("make test",)
