"""Beads allows custom types of dependency, so an unknown type is a warning and not an error."""

import json

import pytest

from agentkit.plans import parse_plan


def plan_with_link(link_type, status="open"):
    link = {"issue_id": "a-2", "depends_on_id": "a-1", "type": link_type}
    issues = [
        {"id": "a-1", "title": "First", "status": "open"},
        {"id": "a-2", "title": "Second", "status": status, "dependencies": [link]},
    ]
    return parse_plan(".beads/issues.jsonl", "\n".join(map(json.dumps, issues)).encode())


@pytest.mark.parametrize("link_type", ["blokcs", "Inspired_By"])
def test_an_unknown_type_is_reported_and_sets_no_order(link_type):
    plan = plan_with_link(link_type)

    assert plan.warnings == (
        f".beads/issues.jsonl:2: a-2's dependency on a-1 has the unknown type '{link_type}' and is "
        "ignored; to make a-2 wait for a-1, use the type 'blocks'",
    )
    assert plan.tasks[1].depends_on == ()


@pytest.mark.parametrize("link_type", ["related", "Discovered_From", "supersedes", "tracks"])
def test_a_non_blocking_type_that_beads_defines_is_not_reported(link_type):
    plan = plan_with_link(link_type)

    assert (plan.warnings, plan.tasks[1].depends_on) == ((), ())


def test_an_unknown_type_on_a_closed_issue_is_not_reported():
    assert plan_with_link("blokcs", status="closed").warnings == ()
