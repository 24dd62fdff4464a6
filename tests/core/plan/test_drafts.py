"""What a planner may change, and what the user is shown."""

import pytest

from agentkit import plans
from agentkit.core.plan import drafts
from tests.support.sample_plans import SUPERPOWERS

IDS = (
    "- [ ] T0 Base\n- [ ] T1 Large — depends-on: T0\n- [ ] T2 Next — depends-on: T1; check: make\n"
)
HALVES = IDS.replace("T1 Large", "T3 Half — depends-on: T0\n- [ ] T4 Rest").replace(": T1", ": T4")
PLAIN = "- [ ] Large\n- [ ] Other\n- [ ] Last — depends-on: 2\n"
PLAIN_HALVES = PLAIN.replace("Large", "Half\n- [ ] Rest")


def version(text):
    return drafts.Version(text, plans.parse_plan("PLAN.md", text.encode()))


@pytest.mark.parametrize(
    ("before", "draft", "problem"),
    [
        (IDS, HALVES, None),
        (IDS, HALVES.replace("on: T0", "on: none"), "T1 depended on T0"),
        (IDS, HALVES.replace("Next", "Another thing"), "T2 must stay"),
        (IDS, HALVES.replace("; check: make", ""), "T2 must stay"),
        (IDS, IDS.replace("T1", "T5"), "at least two"),
        (PLAIN, PLAIN_HALVES.replace("on: 2", "on: 3"), None),
        (PLAIN, PLAIN_HALVES, '"Last" must stay'),
    ],
)
def test_a_split_changes_nothing_else(before, draft, problem):
    old = version(before).plan
    large = next(task for task in old.tasks if task.title == "Large")

    found = drafts.problems(version(draft).plan, old, (), large.key)

    assert problem in found[0] if problem else found == []


def test_a_header_may_change_above_a_done_task():
    done = SUPERPOWERS.replace("[ ]", "[x]", 3)

    found = drafts.problems(version(done.replace("CSV", "TSV")).plan, version(done).plan, (), None)

    assert found == []


def test_a_check_that_comes_into_force_and_lost_notes_are_shown():
    task = "- [ ] T1 Publish — check: make upload\n"

    planned = drafts.describe(version(task), version(f"My notes.\n## Out of scope\n{task}"), "")

    assert [check.command for check in planned.checks] == ["make upload"]
    assert planned.warnings == ("the planner changed or removed 2 lines outside the tasks",)
