"""The manual's generated parts are up to date, and the reference's written parts match the code."""

import re

import pytest

from agentkit import api
from agentkit.commands.revert import Reverted
from docs import generate
from tests.support.repo import PROJECT

REFERENCE = (PROJECT / "docs/reference.md").read_text()


def names_under(heading):
    section = REFERENCE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    return set(re.findall(r"`(\w+)`", section))


def test_generated_parts_are_up_to_date():
    for page in generate.PAGES:
        text = page.read_text()
        assert text == generate.regenerated(text), f"docs/{page.name} is stale: run ./dev docs"


def test_only_the_text_between_markers_is_rewritten():
    stale = "<!-- generated: run-states -->\n- `asleep`\n<!-- end -->\n"

    page = generate.regenerated(f"Before\n{stale}Between\n{stale}After\n")

    assert "asleep" not in page
    assert page.count("- `needs-input`: ") == 2
    assert re.findall(r"(?m)^\w+$", page) == ["Before", "Between", "After"]


@pytest.mark.parametrize("struct", [api.TaskDetail, api.DispatchDetail, Reverted])
def test_every_json_key_is_named(struct):
    named = names_under("The task object") | names_under("Other objects")

    assert set(struct.__struct_fields__) <= named


def test_every_key_of_an_event_is_named():
    assert set(api.Event.__struct_fields__) <= names_under("Events")


def test_the_python_names_are_public():
    attributes_of_an_error = {"code", "message", "hint"}

    assert names_under("Python API") - set(api.__all__) == attributes_of_an_error
