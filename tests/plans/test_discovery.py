from pathlib import Path

import pytest

from agentkit.core.errors import UsageError
from agentkit.plans import find_plan, read_plan

OPEN, DONE = "- [ ] 1.1 Write it\n", "- [x] 1.1 Write it\n"
RECORD = '{"id": "1", "title": "Write it", "status": "pending"}'
GRAPH = f'{{"tasks": [{RECORD}]}}'


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def find(root, named=None, branch=None, env=None):
    return find_plan(root, named=named and Path(named), configured=None, branch=branch, env=env)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("agent-docs/doflow/001-a/plan.md", "- [ ] A.1 Write it\n"),
        ("specs/001-a/tasks.md", "- [ ] T001 Write it\n"),
        (".specify/specs/001-a/tasks.md", "- [ ] T001 Write it\n"),
        (".kiro/specs/a/tasks.md", OPEN),
        ("openspec/changes/a/tasks.md", OPEN),
        (".taskmaster/tasks/tasks.json", GRAPH),
        ("tasks/tasks.json", GRAPH),
        (".beads/issues.jsonl", RECORD),
        (".trellis/tasks/05-01-a/task.json", RECORD),
    ],
)
def test_each_usual_place_beats_a_plain_checklist(tmp_path, path, text):
    write(tmp_path, {path: text, "ROADMAP.md": OPEN, "docs/TODO.md": OPEN})

    found = find(tmp_path)

    assert found == path.removesuffix("/05-01-a/task.json")
    assert len(read_plan(tmp_path, found).tasks) == 1


def test_a_checklist_is_the_last_resort_and_must_be_the_projects_own(tmp_path):
    strangers = ("node_modules/x", "build", "clone", "openspec/changes/archive/2026-01-01-a")
    write(tmp_path, {f"{folder}/tasks.md": OPEN for folder in strangers})
    write(tmp_path, {".gitignore": "build/\n", "clone/.git": "", "ROADMAP.md": "Prose.\n"})
    write(tmp_path, {"tasks/tasks.json": '{"tasks": [{"label": "build"}]}'})
    with pytest.raises(UsageError, match="found no plan"):
        find(tmp_path)

    write(tmp_path, {"src/server/TODO.md": OPEN})
    assert find(tmp_path) == "src/server/TODO.md"

    write(tmp_path, {"ROADMAP.md": OPEN})
    assert find(tmp_path) == "ROADMAP.md"


def test_the_branch_or_spec_kits_variable_picks_the_feature(tmp_path):
    login, search = "specs/001-login/tasks.md", "openspec/changes/add-search/tasks.md"
    write(tmp_path, {login: OPEN, search: OPEN, ".beads/issues.jsonl": RECORD})

    assert find(tmp_path, branch="feat/add-search") == search
    assert find(tmp_path, branch="add-search", env={"SPECIFY_FEATURE": "001-login"}) == login
    with pytest.raises(UsageError, match="several plans"):
        find(tmp_path, branch="tasks")


def test_finished_empty_and_left_over_plans_give_way(tmp_path):
    write(tmp_path, {"specs/001-a/tasks.md": DONE, ".beads/issues.jsonl": ""})
    assert find(tmp_path) == "specs/001-a/tasks.md"

    write(tmp_path, {".trellis/tasks/00-bootstrap-guidelines/task.json": RECORD})
    write(tmp_path, {".taskmaster/tasks/tasks.json": GRAPH, "tasks/tasks.json": GRAPH})
    assert find(tmp_path) == ".taskmaster/tasks/tasks.json"


def test_a_folder_or_a_feature_may_be_named(tmp_path):
    write(tmp_path, {"specs/001-a/tasks.md": OPEN, "specs/001-a/plan.md": OPEN})
    write(tmp_path, {".taskmaster/tasks/tasks.json": GRAPH, ".trellis/tasks/a/task.json": RECORD})

    assert find(tmp_path, "specs/001-a") == find(tmp_path, "001-a") == "specs/001-a/tasks.md"
    assert find(tmp_path, ".taskmaster") == ".taskmaster/tasks/tasks.json"
    assert find(tmp_path, ".trellis") == ".trellis/tasks"
    assert find(tmp_path, ".trellis/tasks/a/task.json") == ".trellis/tasks/a"
