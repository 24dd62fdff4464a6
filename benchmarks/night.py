"""A night's work with conflicts, flakes, an outage and a rate limit: its turns and its length.

60 tasks of 1 to 3 s form a random graph. They run with `-j 8`, a check of 2 s, and otherwise the
default settings. A third of them edit the same line of one shared file. One run of the check in
twenty flakes, and five tasks write wrong work until they are shown the failed check. The outage
and the rate limit last 5 to 15 s each, and only the rate limit says when it ends.

`night_script.py` defines the fewest turns and the ideal schedule. A start of a worker that the
provider refuses costs no tokens, so turns are counted both without and with those. The contenders:

- `agentkit`: each task's `files:` names all that it edits.
- `undeclared`: agentkit, with a plan that leaves out the shared file. The fewest turns and the
  ideal schedule stay the same, though no tool could know which tasks to keep apart.
- `ralphy`: one plan, with a parallel group for each level of the graph.
- `ralphy-levels`: a run of Ralphy for each level. Ralphy merges only at the end of a run, so this
  is how a task gets to see the work that it depends on.

Ralphy runs no check itself. If it stops with tasks left, it is started again at once.
"""

import argparse
import json
import os
import shlex
import subprocess
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agentkit.hosts.sandbox.support import why_unavailable
from benchmarks import night_script
from benchmarks.contenders import RALPHY
from benchmarks.harness import Figure, repository, run
from benchmarks.night_script import JOBS, TASKS, Script, Task
from benchmarks.night_server import Server, serving
from benchmarks.night_worker import SHARED_FILE, WORK_FOLDER, is_wrong, right_work

_FILES = 200
_FIRST_FEATURE = "core"
_PROJECT = {SHARED_FILE: f"{_FIRST_FEATURE}\n", f"{WORK_FOLDER}/README": "A file for each task.\n"}
_MOST_RALPHY_RUNS = 10


class Landed(NamedTuple):
    """How many tasks are in each state on `main` at the end of the night."""

    right: int = 0
    failing_the_check: int = 0
    built_without_dependencies: int = 0
    missing: int = 0


def landed_on_main(root: Path, script: Script) -> Landed:
    files = run(root, "git", "ls-tree", "-r", "--name-only", "main", WORK_FOLDER).split()
    features = run(root, "git", "show", f"main:{SHARED_FILE}").split()
    sharing = [task.name for task in script.tasks.values() if task.edits_shared_file]
    if len(set(features)) < len(features) or set(features) - set(sharing) != {_FIRST_FEATURE}:
        raise SystemExit(f"{SHARED_FILE} is damaged: {' '.join(features)}")

    def state_of(task: Task) -> str:
        path = f"{WORK_FOLDER}/{task.name}.txt"
        if path not in files or (task.edits_shared_file and task.name not in features):
            return "missing"
        work = run(root, "git", "show", f"main:{path}")
        if is_wrong(work):
            return "failing_the_check"
        return "right" if work == right_work(list(task.needs)) else "built_without_dependencies"

    states = [state_of(task) for task in script.tasks.values()]
    return Landed(*map(states.count, Landed._fields))


def plan(script: Script, *, declares_shared_file: bool) -> str:
    lines = []
    for task in script.tasks.values():
        line = f"- [ ] {task.name} Write it — files: {WORK_FOLDER}/{task.name}.txt"
        if task.edits_shared_file and declares_shared_file:
            line += f", {SHARED_FILE}"
        if task.needs:
            line += f"; depends-on: {', '.join(task.needs)}"
        lines.append(f"{line}\n")
    return "".join(lines)


def with_agentkit(
    script: Script, server: Server, *, declares_shared_file: bool
) -> tuple[float, Landed]:
    check, worker = shlex.join(server.command("check")), server.command("turn")
    settings = (
        f'[run]\nprovider = "stand-in"\nchecks = {json.dumps([check])}\n'
        f"[providers.stand-in]\ncommand = {json.dumps(worker)}\n"
    )
    plan_text = plan(script, declares_shared_file=declares_shared_file)
    project = _PROJECT | {"PLAN.md": plan_text, ".agentkit.toml": settings}
    with repository(_FILES, project) as root:
        server.start_clock()
        run(root, "agentkit", "run", "--all", "-j", str(JOBS))
        seconds = server.seconds()
        landed = landed_on_main(root, script)
    if landed.right != TASKS:
        raise SystemExit(f"agentkit exited with 0, but left {landed}")
    return seconds, landed


def levels(script: Script) -> list[list[str]]:
    """Group the tasks, so that each needs only tasks of earlier groups."""
    depths: dict[str, int] = {}
    for task in script.tasks.values():
        depths[task.name] = max((depths[name] + 1 for name in task.needs), default=0)
    return [
        [name for name in depths if depths[name] == depth]
        for depth in range(max(depths.values()) + 1)
    ]


def with_ralphy(script: Script, server: Server, *, run_per_level: bool) -> tuple[float, Landed]:
    plans = [[level] for level in levels(script)] if run_per_level else [levels(script)]
    with repository(_FILES, _PROJECT | {".gitignore": "tasks.yaml\n.ralphy*\n"}) as root:
        stand_in = root.parent / "bin" / "claude"
        stand_in.parent.mkdir()
        stand_in.write_text(f'#!/bin/sh\nexec {shlex.join(server.command("claude"))} "$@"\n')
        stand_in.chmod(0o755)
        env = os.environ | {"PATH": f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}"}
        server.start_clock()
        for groups in plans:
            _run_ralphy(root, groups, env)
        return server.seconds(), landed_on_main(root, script)


def _run_ralphy(root: Path, groups: list[list[str]], env: dict[str, str]) -> None:
    """Run Ralphy until it has marked every task as completed, which it also does to failed ones."""
    entries = [
        f"  - title: {name} Write it\n    completed: false\n    parallel_group: {number}\n"
        for number, group in enumerate(groups, start=1)
        for name in group
    ]
    tasks = root / "tasks.yaml"
    tasks.write_text("tasks:\n" + "".join(entries))
    options = ("--yaml=tasks.yaml", "--parallel", f"--max-parallel={JOBS}", "--base-branch=main")
    for _ in range(_MOST_RALPHY_RUNS):
        subprocess.run((RALPHY, *options), cwd=root, env=env, capture_output=True)
        if "completed: false" not in tasks.read_text():
            return
    raise SystemExit(f"Ralphy still has tasks left after {_MOST_RALPHY_RUNS} runs")


CONTENDERS: dict[str, Callable[[Script, Server], tuple[float, Landed]]] = {
    "agentkit": partial(with_agentkit, declares_shared_file=True),
    "undeclared": partial(with_agentkit, declares_shared_file=False),
    "ralphy": partial(with_ralphy, run_per_level=False),
    "ralphy-levels": partial(with_ralphy, run_per_level=True),
}


def measure(seed: int, contenders: Iterable[str], *, prints_events: bool) -> list[Figure]:
    script = night_script.draw(seed)
    fewest, ideal = night_script.fewest_turns(script), night_script.ideal_seconds(script)
    print(f"  seed {seed}: at least {fewest} turns, and ideally {ideal:.1f} s", flush=True)
    figures = []
    for name in contenders:
        if name.startswith("ralphy") and not RALPHY.exists():
            print(f"  {name} is left out; benchmarks/install-ralphy installs it")
            continue
        with serving(script) as server:
            seconds, landed = CONTENDERS[name](script, server)
        if prints_events:
            for event in server.events:
                print(f"    {event.seconds:6.2f} s  {event.kind:8}{event.task}")
        turns, refused = server.count("turn", "resolve"), server.count("refused")
        with_refused = (turns + refused) / (fewest + night_script.FEWEST_REFUSALS)
        states = [f"{n} {state.replace('_', ' ')}" for state, n in landed._asdict().items() if n]
        measured = (
            f"{turns} turns ({turns / fewest:.2f}x), {refused} refused (together "
            f"{with_refused:.2f}x), {seconds:.1f} s ({seconds / ideal:.2f}x), "
            f"{server.count('check', 'flake')} checks; on main: {', '.join(states)}"
        )
        print(f"  {name}: {measured}", flush=True)
        figures.append(Figure(f"{name}, seed {seed}, against the least possible", measured))
    return figures


def main() -> list[Figure]:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--events", action="store_true", help="list every turn and check")
    options = parser.parse_args()
    if missing := why_unavailable("auto"):
        print(f"  agentkit runs with no sandbox, because {missing.reason}")
    figures = []
    for seed in options.seed:
        figures += measure(seed, options.only, prints_events=options.events)
    return figures


if __name__ == "__main__":
    main()
