"""Three ways to run independent tasks with one stand-in worker: a loop, Ralphy and agentkit.

The loop is `loop.sh`. Ralphy gets a YAML plan with one `parallel_group`, and its `claude` is a
script that runs the same worker and commits.
"""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.harness import repository, run, timed

TASKS, JOBS = 20, 4
WORKER = 'echo "$AGENTKIT_TASK" > "$AGENTKIT_TASK.txt"'
RALPHY = Path(__file__).parents[1] / ".tools/ralphy/node_modules/.bin/ralphy"

# Ralphy starts `claude`, names the task only in its prompt, and leaves the commit to the agent.
# It also copies its plan into the worktree, which must stay out of that commit.
_AS_CLAUDE = f"""#!/bin/sh
AGENTKIT_TASK=T${{PWD##*/}}
{WORKER}
git add "$AGENTKIT_TASK.txt" && git commit -qm "$AGENTKIT_TASK"
echo '{{"type": "result", "result": "Done."}}'
"""

Contender = Callable[..., float]
"""Given a repository and environment variables, the seconds that it takes over the tasks."""


def plan(numbers: Iterable[int]) -> str:
    return "".join(f"- [ ] T{n} Write it — files: T{n}.txt\n" for n in numbers)


def settings(worker: str = WORKER, **run_settings: object) -> str:
    lines = [f"{key} = {json.dumps(value)}" for key, value in run_settings.items()]
    provider = f"[providers.stand-in]\ncommand = {json.dumps(['sh', '-c', worker])}\n"
    return "\n".join(["[run]", 'provider = "stand-in"', *lines, provider])


PROJECT = {
    "PLAN.md": plan(range(1, TASKS + 1)),
    ".agentkit.toml": settings(jobs=JOBS),
    "tasks.yaml": "tasks:\n"
    + "".join(f"  - title: T{n} Write it\n    parallel_group: 1\n" for n in range(1, TASKS + 1)),
}


def loop(root: Path, tasks: int = TASKS, **env: str) -> float:
    script = str(Path(__file__).with_name("loop.sh"))
    return timed(root, "sh", script, str(JOBS), str(tasks), WORKER, **env)


def agentkit(root: Path, **env: str) -> float:
    return timed(root, "agentkit", "run", "--all", **env)


def ralphy(root: Path, **env: str) -> float:
    stand_in = root.parent / "bin" / "claude"
    stand_in.parent.mkdir()
    stand_in.write_text(_AS_CLAUDE)
    stand_in.chmod(0o755)
    options = ("--yaml=tasks.yaml", "--parallel", f"--max-parallel={JOBS}", "--base-branch=main")
    path = f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}"
    return timed(root, str(RALPHY), *options, "--fast", PATH=path, **env)


def rivals() -> dict[str, Contender]:
    if RALPHY.exists():
        return {"shell loop": loop, "Ralphy": ralphy}
    print("  Ralphy is left out; benchmarks/install-ralphy installs it")
    return {"shell loop": loop}


def measure(contender: Contender, files: int) -> float:
    with repository(files, PROJECT) as root:
        seconds = contender(root)
        require_landed(root, TASKS)
    return seconds


def require_landed(root: Path, tasks: int) -> None:
    landed = run(root, "git", "ls-tree", "--name-only", "main").count(".txt")
    if landed != tasks:
        raise SystemExit(f"{landed} of {tasks} tasks landed")
