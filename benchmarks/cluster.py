"""A Dask cluster in network namespaces: four hosts beside one, faults, bytes, and a landing's cost.

For a part or another size: tests/isolate python -m benchmarks.cluster speed --tasks 64

The scheduler and each host are real Dask processes that use TLS. Each host has its own network,
mount and process namespaces, home and machine id. Every part ends by checking that each task landed
exactly once, and runs `verify --strict`. All four parts take about ten minutes.
"""

import argparse
import json
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks.cluster_network import ADDRESS, Network, network, until
from benchmarks.harness import repository, run, timed

RUN = ("agentkit", "run", "--all", "--provider=sleeper", f"--cluster={ADDRESS}")
SMALL = 200


@contextmanager
def project(files: int, tasks: int, sleep: float) -> Iterator[Path]:
    """Create a project whose tasks each add a line to a file, so a double landing would show."""
    worker = ["sh", "-c", f'sleep {sleep}; echo "$AGENTKIT_TASK" >> "$AGENTKIT_TASK.txt"']
    plan = "".join(f"- [ ] T{n} Write it — files: T{n}.txt\n" for n in range(1, tasks + 1))
    settings = f"[providers.sleeper]\ncommand = {json.dumps(worker)}\n"
    with repository(files, {"PLAN.md": plan, ".agentkit.toml": settings}) as root:
        yield root
        landed = Counter(run(root, "git", "log", "--format=%s", "--grep=^Agentkit-").splitlines())
        if len(landed) != tasks or set(landed.values()) != {1}:
            raise SystemExit(f"{landed.total()} commits for {len(landed)} of {tasks} tasks")
        run(root, "agentkit", "verify", "--strict")


def events(root: Path, kind: str, state: str) -> list[dict[str, Any]]:
    lines = map(json.loads, run(root, "agentkit", "events", "--json").splitlines())
    return [event for event in lines if (event["type"], event.get("state")) == (kind, state)]


def commits(root: Path) -> int:
    return int(run(root, "git", "rev-list", "--count", "main")) - 1


def speed(size: argparse.Namespace) -> None:
    print(f"  {size.tasks} tasks that sleep {size.sleep:g} s, {size.slots} slots a host")
    seconds = {}
    for hosts in (size.hosts, 1):
        with network(hosts, size.slots) as net, project(SMALL, size.tasks, size.sleep) as root:
            psutil.cpu_percent()
            seconds[hosts] = timed(root, *RUN, **net.env)
            print(f"    {hosts} x: {seconds[hosts]:6.1f} s, CPUs {psutil.cpu_percent():.0f}% busy")
    print(f"    one host takes {seconds[1] / seconds[size.hosts]:.2f} times as long")


def faults(size: argparse.Namespace) -> None:
    with network(size.hosts, size.slots, "10s") as net:
        with project(SMALL, size.tasks, size.sleep) as root:
            started = time.perf_counter()
            run(root, *RUN, "--detach", **net.env)
            until(lambda: commits(root) >= size.tasks // 5)
            _kill_one_and_cut_one_off(net, root, size)
            status = json.loads(run(root, "agentkit", "wait", "--json"))
            seconds, lost = time.perf_counter() - started, len(events(root, "host", "lost"))
        retried = sum(task["attempts"] > 1 for task in status["tasks"])
        print(f"  a host killed and one partitioned: {size.tasks} tasks landed once each")
        print(f"    {seconds:.1f} s, {lost} turns lost, {retried} tasks spent an attempt")


def _kill_one_and_cut_one_off(net: Network, root: Path, size: argparse.Namespace) -> None:
    """Kill one host, and disconnect another until its turns have moved to other hosts."""
    until(lambda: net.runs(2, "sleep"))
    net.connect(2, is_connected=False)
    until(lambda: net.runs(1, "sleep"))
    net.kill(1)
    until(lambda: any("host2" in event["message"] for event in events(root, "host", "lost")))
    net.connect(2, is_connected=True)
    net.hosts.pop(2).wait(120)  # Dask ends a worker that its scheduler has given up
    net.start_host(2, size.slots)


def traffic(size: argparse.Namespace) -> None:
    tasks = size.tasks // 4
    with network(1, 2) as net, project(size.files, tasks + 1, 0) as root:
        start = net.traffic()
        run(root, *(word if word != "--all" else "T1" for word in RUN), **net.env)
        warm = net.traffic()
        run(root, *RUN, **net.env)
        end = net.traffic()
        placed = events(root, "host", "placed")
        bundles = [int(re.sub(r".* \(|\D", "", event["message"])) for event in placed]
    print(f"  bytes on the wire, {size.files} files")
    print(f"    a host's first task: {warm[0] - start[0]} to it, {warm[1] - start[1]} back")
    to, back = ((after - before) // tasks for before, after in zip(warm, end, strict=True))
    print(f"    each of {tasks} more: {to} to it, {back} back")
    print(f"    of which its bundle: {statistics.mean(bundles):.0f}")


def landing(size: argparse.Namespace) -> None:
    """Measure the pace of landings while work is always waiting: the coordinator's limit."""
    tasks = size.tasks // 2
    for files in (SMALL, size.files):
        with network(1, 4) as net, project(files, tasks, 0) as root:
            run(root, *RUN, **net.env)
            times = [event["time"] for event in events(root, "task", "landed")][tasks // 2 :]
        each = (times[-1] - times[0]) / (len(times) - 1)
        print(f"  {files} files: a landing every {each * 1000:.0f} ms", end=", ")
        print(f"which feeds {600 / each:.0f} workers whose tasks take 10 minutes")


PARTS = {part.__name__: part for part in (speed, faults, traffic, landing)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    for name, usual in {"tasks": 200, "hosts": 4, "slots": 8, "files": 20_000}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--sleep", type=float, default=5)
    size = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    if unknown := set(size.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for name in size.parts or PARTS:
        PARTS[name](size)


if __name__ == "__main__":
    main()
