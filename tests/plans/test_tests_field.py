"""`tests: change` is read wherever other fields are. Prose about tests never counts as it."""

import pytest

from agentkit.plans import parse_plan
from agentkit.plans.markdown.tests_field import prompt_changes_tests
from tests.plans.test_fields import FORMS, PLANS, read

PROSE = [
    "Tests: add unit tests for the parser",
    "tests: change the fixture to a folder",
    "tests: change `parse` to return None",
    "tests: change, add and remove a row",
    "tests: change.py",
    "tests: change-log",
    "tests: change:",
    "tests: change?",
    "tests: unchanged",
    "tests: no change",
    "tests: change\n  the fixture to a folder",
    "**Tests**: tests/test_a.py",
    '"tests: change"',
]


def in_every_dialect(text):
    return [read(name + text, path) for path, name in PLANS]


def test_the_field_is_read_in_every_form_and_dialect():
    texts = [form.format("tests", "change") for form in FORMS]
    texts += ["x — Tests: Change", "x — tests = change", "x\n  - **Tests:** change"]
    texts += ["x — tests: change\n  More about it."]
    for text in texts:
        for plan in in_every_dialect(text):
            assert (plan.tasks[0].changes_tests, plan.warnings) == (True, ()), (plan.path, text)


@pytest.mark.parametrize(
    "text",
    [
        "x — tests: change; check: make",
        "x — check: make; tests: change",
        "x — check: make, tests: change",
        "x — tests: change | check: make",
        "x — tests: change\n  check: make",
        "x — check: make\n  tests: change",
        "x (tests: change, check: make)",
        "x (check: make) (tests: change)",
    ],
)
def test_the_field_beside_a_check(text):
    for plan in in_every_dialect(text):
        assert (plan.tasks[0].changes_tests, plan.tasks[0].checks) == (True, ("make",)), plan.path


@pytest.mark.parametrize("prose", PROSE)
def test_prose_about_tests_stays_text(prose):
    for before in ("x — ", "x; ", "x. ", "x\n  ", "x\n  - ", "Unit ", ""):
        for plan in in_every_dialect(before + prose):
            (task,) = plan.tasks

            assert (task.changes_tests, task.ambiguity) == (False, None), (plan.path, before)
            assert task.text.split()[-1] == prose.split()[-1]


@pytest.mark.parametrize(
    "text",
    [
        "Document `tests: change`",
        "Say when the tests: change",
        "x\n  ```\n  tests: change\n  ```",
        "x <!-- tests: change -->",
        "x — check: npm run tests:change",
    ],
)
def test_a_mention_of_the_field_is_no_permission(text):
    assert not any(plan.tasks[0].changes_tests for plan in in_every_dialect(text))


@pytest.mark.parametrize(
    "typo", ["tests: changes", "tests: chnage", "test: change", "tsets: change", "tests: changed"]
)
def test_a_typo_gets_a_warning(typo):
    for form in ("x — {}", "x — files: a.py; {}", "x — {}; check: make", "x ({})"):
        for plan in in_every_dialect(form.format(typo)):
            assert not plan.tasks[0].changes_tests
            assert f"{typo} is not read as a field" in "".join(plan.warnings), (plan.path, form)


def test_ordinary_prose_gets_no_warning():
    for prose in ("Tests: add some", "tests: change the fixture", "Tests: unchanged", "test: a"):
        assert read(f"T1 x — {prose}").warnings == ()


def test_adding_the_field_keeps_the_key_of_a_task_without_an_id():
    before, after = (
        parse_plan("PLAN.md", b"- [ ] x%s\n" % end) for end in (b"", b" -- tests: change")
    )

    assert after.tasks[0].changes_tests
    assert after.tasks[0].key == before.tasks[0].key


@pytest.mark.parametrize(
    ("prompt", "changes_tests"),
    [
        ("Round half up — tests: change", True),
        ("Round half up (tests: change)\n\nSee the ticket.", True),
        ("Round half up.\nSee the ticket.\n\ntests: change\n", True),
        ("Fix this report:\n\ntests: change\n\nThanks", False),
        ("Round half up. Tests: change the fixture", False),
        ("Document `tests: change`", False),
    ],
)
def test_a_prompt_may_have_the_field_on_its_first_or_last_line(prompt, changes_tests):
    assert prompt_changes_tests(prompt) is changes_tests


def test_tasks_and_dry_run_show_the_field_and_subtasks_inherit_it(repo):
    repo.worker("true").plan("- [ ] T1 a — tests: change", "  - [ ] T2 b", "- [ ] T3 c")

    def allowed(*command):
        return [task["changes_tests"] for task in repo.agentkit(*command).json["tasks"]]

    assert allowed("tasks") == [True, False, False]
    assert allowed("run", "--all", "--dry-run") == [True, False]
    assert allowed("run", "--prompt", "d — tests: change", "--dry-run") == [True]
    assert "may change what the tests expect" in repo.plain("run", "T1", "--dry-run").out
