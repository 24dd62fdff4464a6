"""`race:` is read wherever other fields are. Prose about a race in the product stays text."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.core.plan.subtasks import select_runnable
from agentkit.plans import parse_plan
from tests.plans.test_fields import FORMS, PLANS, read


def task(text):
    return read(f"T1 {text}", "PLAN.md").tasks[0]


@pytest.mark.parametrize(
    ("value", "entrants"), [("3", ("",) * 3), ("claude, codex:gpt-5", ("claude", "codex:gpt-5"))]
)
def test_the_field_is_read_in_every_form_and_dialect(value, entrants):
    for form in FORMS:
        for path, name in PLANS:
            text = name + form.format("race", value)
            assert read(text, path).tasks[0].race == entrants, (path, text)


@pytest.mark.parametrize(
    "text",
    [
        "x — race: mine,yours:big; check: make",
        "x — check: make; race: mine, yours:big",
        "x — Race: `mine`, `yours:big`; check: make",
        "x — check: make\n  race: mine, yours:big",
        "x — race: mine,\n  yours:big; check: make",
    ],
)
def test_it_stands_beside_other_fields(text):
    assert (task(text).race, task(text).checks) == (("mine", "yours:big"), ("make",))


@pytest.mark.parametrize(
    "text",
    [
        "Fix the cache — race: two writers clobber the file",
        "Fix the cache — race: reader, writer and flusher",
        "Fix the data race: 2",
        "Fix the race: cache, index",
        "Log it — trace: on",
        "Run it with race: true",
    ],
)
def test_prose_stays_in_the_text(text):
    assert (task(text).race, task(text).text) == ((), text)


@pytest.mark.parametrize("value", ["0", "6", "a,b,c,d,e,f", "claude,", "claude:"])
def test_a_wrong_lineup_is_refused_with_its_line(value):
    with pytest.raises(UsageError, match=r"PLAN.md:\d+: race: "):
        task(f"x — race: {value}")


def test_subtasks_inherit_the_race_unless_they_name_a_provider():
    lines = ["- [ ] 1. All — race: 2", "  - [ ] 1.1 One", "  - [ ] 1.2 Two — provider: pi"]
    plan = parse_plan("PLAN.md", "\n".join(lines).encode())

    tasks, _ = select_runnable(plan, None, again=False, parallel=False)

    assert [(each.id, each.race) for each in tasks] == [("1.1", ("", "")), ("1.2", ())]
