"""The layout that the maintainers' pages describe. `./dev lint` checks the imports."""

import json
import re
import shutil
import sys

import pytest

from tests.support.repo import PROJECT

NEW_GATE = """
from agentkit.core.states import Failure, FailureClass

def judge(candidate):
    if "notes.txt" in candidate.inspection.touched:
        return Failure(FailureClass.GATE, "no notes, please")
"""
NEW_COMMAND = '''
def hello(name: str) -> None:
    """Greet someone."""
    print(f"hello {name}")
'''


@pytest.fixture
def package(repo):
    """A copy of the source, which `run_copy` and the processes that it starts import."""
    root = repo.base / "source"
    for name in ("agentkit", "hooks", "templates"):
        shutil.copytree(PROJECT / name, root / name)
    repo.env["PYTHONPATH"] = str(root)
    return root / "agentkit"


def run_copy(repo, *args):
    return repo.run(sys.executable, "-m", "agentkit", *args)


def add_line(file, line, after):
    text = file.read_text()
    assert text.count(after) == 1
    file.write_text(text.replace(after, f"{after}\n{line}"))


def test_no_folder_is_too_long_to_read():
    folders = {file.parent for file in (PROJECT / "agentkit").rglob("*.py")}
    sizes = {folder: len(list(folder.glob("*.py"))) for folder in folders}

    assert [f for f, size in sizes.items() if size > 27 and f.name != "commands"] == []


def test_a_gate_is_one_file_and_one_line(repo, package):
    (package / "engine/gates/no_notes.py").write_text(NEW_GATE)
    add_line(package / "engine/gates/table.py", '    "no_notes",', after='"secrets",')
    repo.plan("- [ ] T1 Write notes").worker("echo hi >notes.txt")

    task = run_copy(repo, "run", "T1", "--attempts", "1", "--json").task("T1")

    assert (task.state, task.message) == ("failed", "no notes, please")


def test_a_command_is_one_file_and_one_line(repo, package):
    (package / "cli/commands/hello.py").write_text(NEW_COMMAND)
    add_line(package / "cli/app.py", '    "hello",', after='    "demo",')

    assert run_copy(repo, "hello", "there").out == "hello there\n"
    assert "Greet someone." in run_copy(repo, "--help").out


def test_everything_else_works_without_the_cluster(repo, package):
    shutil.rmtree(package / "hosts/cluster")
    for name in ("cluster.py", "cluster_access.py"):
        (package / "engine/runners" / name).unlink()
    for name in ("engine/hosting.py", "commands/cluster.py", "cli/commands/cluster.py"):
        (package / name).unlink()
    app = package / "cli/app.py"
    app.write_text(app.read_text().replace('    "cluster",\n', ""))
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt").settings(run={"checks": ["true"]})

    assert json.loads(run_copy(repo, "run", "T1", "--json").out)["tasks"][0]["state"] == "landed"
    for command in ("--help", "status", "gc", "verify"):
        assert run_copy(repo, command).code == 0


@pytest.mark.parametrize(("name", "fewest"), [("architecture", 30), ("contributing", 10)])
def test_every_path_on_a_maintainers_page_exists(name, fewest):
    page = (PROJECT / f"docs/{name}.md").read_text()
    paths = [path for path in re.findall(r"`(\w[\w/]*/\w+\.py)`", page) if "NAME" not in path]

    assert len(paths) > fewest
    assert [
        p for p in paths if not ((PROJECT / "agentkit" / p).exists() or (PROJECT / p).exists())
    ] == []
