import shutil

import pytest

from agentkit.core.plan.drawing import describe_plan
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.subtasks import select_runnable
from agentkit.plans import find_plan, parse_plan, read_plan, tick
from tests.support.corpus import CORPUS, ENTRIES, MORE_CORPUS, MORE_ENTRIES

pytestmark = pytest.mark.skipif(not ENTRIES, reason="the corpus of real plans is absent")


def each(*formats):
    chosen = [entry for entry in ENTRIES if not formats or entry["format"] in formats]
    return pytest.mark.parametrize("entry", chosen, ids=[entry["file"] for entry in chosen])


MARKDOWN = ("doflow", "speckit", "kiro", "openspec", "checklist")


def read(entry, root):
    if entry["format"] != "trellis":
        return parse_plan(entry["path"], (CORPUS / entry["file"]).read_bytes())
    shutil.copytree(CORPUS / entry["file"], root / ".trellis/tasks")
    return read_plan(root, ".trellis/tasks")


@each()
def test_a_real_plan_gives_its_counts(entry, tmp_path):
    plan = read(entry, tmp_path)
    ids = [task.id for task in plan.tasks]

    assert plan.format == entry["format"]
    assert entry["tasks"] in (len(ids), None)
    assert entry["done"] in (sum(task.done for task in plan.tasks), None)
    assert set(entry["ids"]) <= set(ids)
    assert describe_plan(plan)["tasks"]


@each(*MARKDOWN, "taskmaster", "beads")
def test_edges_are_stated_or_else_kept_by_file_order(entry, tmp_path):
    plan = read(entry, tmp_path)
    stated = {(task.id, name) for task in plan.tasks for name in task.depends_on}

    if entry.get("edges_in_task_lines") or entry["format"] not in MARKDOWN:
        assert set(map(tuple, entry["edges"])) <= stated
    else:
        graph = Graph(select_runnable(plan, None, again=True, parallel=False).tasks)
        assert all(before in graph.preceding([name]) for name, before in entry["edges"])


@each(*MARKDOWN)
def test_the_name_of_the_file_changes_nothing(entry, tmp_path):
    plan, renamed = read(entry, tmp_path), read(entry | {"path": "work.md"}, tmp_path)

    assert (renamed.format, renamed.tasks) == (plan.format, plan.tasks)


@each(*MARKDOWN)
def test_ticking_any_task_changes_only_its_box(entry):
    data = b"\xef\xbb\xbf" + (CORPUS / entry["file"]).read_bytes().replace(b"\n", b"\r\n")
    lines = data.split(b"\n")
    for task in parse_plan(entry["path"], data).tasks:
        line = lines[task.line - 1]
        changed = tick(entry["path"], data, task, not task.done)
        if line.startswith((b"#", b"**")):
            assert changed is None
            continue
        box = sum(map(len, lines[: task.line - 1])) + task.line + line.index(b"[")

        assert changed[:box] + changed[box + 1 :] == data[:box] + data[data.index(b"]", box) :]
        assert changed[box] in (b" " if task.done else b"xX")


@pytest.mark.parametrize("entry", MORE_ENTRIES, ids=[entry["file"] for entry in MORE_ENTRIES])
def test_a_real_plan_is_found_in_its_place_and_gives_its_counts(entry, tmp_path):
    (tmp_path / entry["path"]).parent.mkdir(parents=True)
    shutil.copy(MORE_CORPUS / entry["file"], tmp_path / entry["path"])

    plan = read_plan(tmp_path, find_plan(tmp_path, named=None, configured=None, branch=None))

    assert plan.format == entry["format"]
    assert entry["tasks"] in (len(plan.tasks), None)
    assert entry["done"] in (sum(task.done for task in plan.tasks), None)
    assert set(entry["ids"]) <= {task.id for task in plan.tasks}
