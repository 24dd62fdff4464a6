"""A commit of ten files: agentkit's hooks against pre-commit with one trivial hook.

Each commit adds ten Python files of up to 100 lines. pre-commit and prek have one hook that runs
`true`. Most of agentkit's time goes to starting Python and importing modules.

The floor is a hook in Python that checks nothing. It only imports the libraries that read the
settings and find secrets, and makes the three git calls of agentkit's hook.
"""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from agentkit.git.hooks import hook_install
from agentkit.git.repository import Repository, create
from benchmarks.harness import Figure

_ROUNDS = 31
_SETTINGS = '[run]\nchecks = ["pytest -q"]\n'
_TRIVIAL = """\
repos:
  - repo: local
    hooks:
      - {id: trivial, name: trivial, entry: "true", language: system}
"""
_FLOOR = f"""#!{sys.executable} -EP
import gc; gc.disable()
import os, subprocess, tomllib, re2
for command in ("rev-parse HEAD", "ls-files --others", "diff-index --cached -p HEAD"):
    subprocess.run(["git", *command.split()], capture_output=True, check=True)
os._exit(0)
"""


def repository(folder: Path, tool: str) -> Path:
    folder.mkdir()
    (folder / ".agentkit.toml").write_text(_SETTINGS)
    (folder / ".pre-commit-config.yaml").write_text(_TRIVIAL)
    create(folder, os.environ, "Bench", "bench@example.invalid", "Start")
    if tool == "agentkit":
        hook_install.install(Repository.find(folder, os.environ))
    elif tool == "floor":
        hook = folder / ".git/hooks/pre-commit"
        hook.write_text(_FLOOR)
        hook.chmod(0o755)
    elif tool != "no hook":
        subprocess.run([tool, "install"], cwd=folder, check=True, capture_output=True)
    return folder


def commit(folder: Path, number: int, source: list[bytes]) -> float:
    """Return the seconds for a commit that adds ten files."""
    for index, text in enumerate(source):
        (folder / f"module_{number}_{index}.py").write_bytes(text)
    subprocess.run(["git", "add", "-A"], cwd=folder, check=True)
    started = time.perf_counter()
    subprocess.run(["git", "commit", "-qm", "Add"], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> list[Figure]:
    modules = sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("[a-z]*.py"))[:10]
    source = [b"".join(path.read_bytes().splitlines(keepends=True)[:100]) for path in modules]
    with tempfile.TemporaryDirectory() as scratch:
        tools = ("no hook", "floor", "agentkit", "pre-commit", "prek")
        folders = {tool: repository(Path(scratch, tool), tool) for tool in tools}
        rounds = [
            {tool: commit(folder, number, source) for tool, folder in folders.items()}
            for number in range(_ROUNDS + 1)
        ][1:]
    medians = {tool: statistics.median(times[tool] for times in rounds) for tool in tools}
    for tool, seconds in medians.items():
        print(f"  {tool}: {seconds * 1000:.0f} ms")
    work = "a commit of ten files with agentkit's hooks, against pre-commit"
    return [
        Figure.ratio(work, medians["agentkit"], medians["pre-commit"]),
        Figure.ratio("the same with the floor's hook", medians["floor"], medians["pre-commit"]),
    ]
