"""20 instant tasks, 4 at a time, in 200 files: agentkit beside a bare shell loop and Ralphy.

Start-up is a large share of the time, so this also prints the time of one task and of each further
task. It counts git processes from git's trace.
"""

import json
from collections import Counter
from functools import partial

from benchmarks.contenders import PROJECT, TASKS, Contender, agentkit, measure, rivals
from benchmarks.harness import Figure, compare, repository, timed

_FILES, _ROUNDS = 200, 7


def git_commands(contender: Contender) -> Counter[str]:
    """Count git commands, git's own children too, in a separate run: tracing takes time."""
    with repository(_FILES, PROJECT) as root:
        trace = root.parent / "trace"
        contender(root, GIT_TRACE2_EVENT=str(trace))
        events = map(json.loads, trace.read_text().splitlines())
        return Counter(event["name"] for event in events if event["event"] == "cmd_name")


def one_task() -> float:
    """Time a run of one task, which is nearly all start-up."""
    with repository(_FILES, PROJECT) as root:
        return timed(root, "agentkit", "run", "T1")


def main() -> list[Figure]:
    contenders = {**rivals(), "agentkit": agentkit}
    whole = {name: partial(measure, each, _FILES) for name, each in contenders.items()}
    times = compare({**whole, "agentkit, one task": one_task}, _ROUNDS)
    for name, contender in contenders.items():
        commands = git_commands(contender)
        most = ", ".join(f"{command} {n / TASKS:.1f}" for command, n in commands.most_common(5))
        print(f"  {name}: {commands.total() / TASKS:.1f} git processes a task ({most})")
    ours, work = times["agentkit"], "20 instant tasks, `-j 4`, 200 files, against the loop"
    figures = [Figure.ratio(work, ours, times["shell loop"])]
    if "Ralphy" in times:
        figures.append(Figure.ratio("the same, against Ralphy", ours, times["Ralphy"]))
    further = (ours - times["agentkit, one task"]) / (TASKS - 1)
    loop = times["shell loop"] / TASKS
    print(
        f"  each further task takes {further * 1000:.0f} ms, against {loop * 1000:.0f} in the loop"
    )
    return figures
