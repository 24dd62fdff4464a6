"""A plan format takes one new file and one line in the table. This adds three to a copy."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import agentkit

DIALECT = """
from agentkit.plans.markdown.reader import MarkdownReader

class Dialect(MarkdownReader):
    def resembles(self, source):
        return source.text.startswith("# Chores")
"""
TEXT_FORMAT = """
from agentkit.core.plan.task import Plan, Task
from agentkit.plans.source import Source

def parse(path, data, tag):
    tasks = tuple(Task(id=line, text=line) for line in Source(path, data).text.split())
    return Plan(path=path, slug="words", format="words", tasks=tasks)

def tick(path, data, task, done, tag):
    return data.replace(task.id.encode(), b"done")
"""
SECOND_JSON_FORMAT = """
import json
from agentkit.core.plan.task import Plan, Task

def resembles(path, data):
    return b'"stories"' in data

def parse(path, data, tag):
    tasks = tuple(Task(id=name, text=name) for name in json.loads(data)["stories"])
    return Plan(path=path, slug="stories", format="stories", tasks=tasks)
"""
FIND_READ_AND_TICK = """
import json, sys
from pathlib import Path
from agentkit import plans

root = Path.cwd()
path = plans.find_plan(root, named=None, configured=sys.argv[1], branch=None)
plan = plans.read_plan(root, path)
ticked = plans.tick(path, Path(path).read_bytes(), plan.tasks[0])
loaded = [name for name in ("words", "stories") if f"agentkit.plans.readers.{name}" in sys.modules]
print(json.dumps([plan.format, plan.tasks[0].id, ticked and ticked.decode(), loaded]))
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A folder that holds a copy of agentkit with the new formats."""
    folder = tmp_path_factory.mktemp("extended")
    plans = shutil.copytree(Path(agentkit.__file__).parent, folder / "agentkit") / "plans"

    def add(name, module, row, *, first=False):
        (plans / f"readers/{name}.py").write_text(module)
        lines = (plans / "formats.py").read_text().split("\n")
        start = lines.index("FORMATS = (")
        lines.insert(start + 1 if first else lines.index(")", start), row)
        (plans / "formats.py").write_text("\n".join(lines))

    add("chores", DIALECT, 'Format("chores", MARKDOWN, (".chores/*/list.md",)),', first=True)
    add("words", TEXT_FORMAT, 'Format("words", ".txt", (".words/open.txt",), writable=True),')
    add("stories", SECOND_JSON_FORMAT, 'Format("stories", ".json", ("prd.json",)),')
    return folder


@pytest.mark.parametrize(
    ("path", "is_named", "text", "expected"),
    [
        (".chores/may/list.md", False, "- [ ] T1 a", ["chores", "T1", "- [x] T1 a", []]),
        ("a.md", True, "# Chores\n- [ ] T1 a", ["chores", "T1", "# Chores\n- [x] T1 a", []]),
        (".words/open.txt", False, "wash dry", ["words", "wash", "done dry", ["words"]]),
        ("prd.json", False, '{"stories": ["S1"]}', ["stories", "S1", None, ["stories"]]),
        ("a.json", True, '{"stories": ["S1"]}', ["stories", "S1", None, ["stories"]]),
        ("a.json", True, '[{"id": 1, "title": "a"}]', ["taskmaster", "1", None, ["stories"]]),
    ],
)
def test_a_new_format_is_found_read_and_ticked(extended, tmp_path, path, is_named, text, expected):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(text)

    output = subprocess.check_output(
        [sys.executable, "-c", FIND_READ_AND_TICK, path if is_named else ""],
        cwd=tmp_path,
        env={"PYTHONPATH": str(extended)},
    )

    assert json.loads(output) == expected
