"""A commit of ten files: agentkit's hooks against pre-commit with one trivial hook.

Each commit adds ten Python files of up to 100 lines. pre-commit and prek have one hook that runs
`true`. Most of agentkit's time goes to starting Python and importing modules.

Usage: tests/isolate python benchmarks/git_hook.py
"""

import os
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from agentkit.git.hooks import hook_install
from agentkit.git.repository import Repository, create

_ROUNDS = 31
_SETTINGS = '[run]\nchecks = ["pytest -q"]\n'
_TRIVIAL = """\
repos:
  - repo: local
    hooks:
      - {id: trivial, name: trivial, entry: "true", language: system}
"""


def repository(folder: Path, tool: str) -> Path:
    folder.mkdir()
    (folder / ".agentkit.toml").write_text(_SETTINGS)
    (folder / ".pre-commit-config.yaml").write_text(_TRIVIAL)
    create(folder, os.environ, "Bench", "bench@example.invalid", "Start")
    if tool == "agentkit":
        hook_install.install(Repository.find(folder, os.environ))
    elif tool != "no hook":
        subprocess.run([tool, "install"], cwd=folder, check=True, capture_output=True)
    return folder


def commit(folder: Path, number: int, source: list[bytes]) -> float:
    """Return the milliseconds for a commit that adds ten files."""
    for index, text in enumerate(source):
        (folder / f"module_{number}_{index}.py").write_bytes(text)
    subprocess.run(["git", "add", "-A"], cwd=folder, check=True)
    started = time.perf_counter()
    subprocess.run(["git", "commit", "-qm", "Add"], cwd=folder, check=True, capture_output=True)
    return (time.perf_counter() - started) * 1000


def main() -> None:
    modules = sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("[a-z]*.py"))[:10]
    source = [b"".join(path.read_bytes().splitlines(keepends=True)[:100]) for path in modules]
    with tempfile.TemporaryDirectory() as scratch:
        tools = ("no hook", "agentkit", "pre-commit", "prek")
        folders = {tool: repository(Path(scratch, tool), tool) for tool in tools}
        rounds = [
            {tool: commit(folder, number, source) for tool, folder in folders.items()}
            for number in range(_ROUNDS + 1)
        ][1:]
    for tool in tools:
        print(f"{tool}: {statistics.median(times[tool] for times in rounds):.0f} ms")
    ratio = statistics.median(
        (times["agentkit"] - times["no hook"]) / (times["pre-commit"] - times["no hook"])
        for times in rounds
    )
    print(f"agentkit's hooks add {ratio:.2f} times as much time as pre-commit adds")


if __name__ == "__main__":
    main()
