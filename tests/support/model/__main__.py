"""Search for sequences of steps that break an invariant, or replay one."""

import argparse
import multiprocessing
import re
import shlex
import signal
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.support.model.processes import Processes
from tests.support.model.replay import replay, shrink
from tests.support.model.rules import Search
from tests.support.model.steps import parse_steps


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.support.model", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=1000, help="for all processes together")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--no-overlaps", action="store_true", help="wait for rest after every step")
    parser.add_argument("--no-races", action="store_true", help="never give `run --race`")
    parser.add_argument("--only", default="", metavar="PATTERN", help="the kinds of failure to see")
    parser.add_argument("--save", type=Path, default=Path(".hypothesis/model"), metavar="FOLDER")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="play a saved sequence")
    parser.add_argument("--shrink", type=Path, metavar="FILE", nargs="+", help="shorten, in place")
    return parser.parse_args()


def search(arguments, number, results):
    """One process's share. Ctrl-C ends it after the present step."""
    seed = f"{arguments.seed}.{number}"

    def save(failure, steps_taken):
        name = re.sub(r"\W+", "-", failure.kind).strip("-")
        file = arguments.save / f"{name}.{seed}.{steps_taken}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(str(failure))
        only = ["--only", arguments.only] if arguments.only else []
        again = shlex.join(["--replay", str(file), *only])
        print(f"step {steps_taken}: {failure.kind}\n  {again}", flush=True)

    with closing(Processes()) as processes:
        share = -(-arguments.steps // arguments.processes)
        searching = Search(
            processes,
            share,
            with_overlaps=not arguments.no_overlaps,
            with_races=not arguments.no_races,
            only=arguments.only,
            on_failure=save,
        )
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: setattr(searching, "is_stopped", True))
        try:
            searching.run(seed)
        finally:
            results.put(searching.counts)


def long_run(arguments):
    began = time.monotonic()
    results = multiprocessing.SimpleQueue()
    searchers = [
        multiprocessing.Process(target=search, args=(arguments, number, results))
        for number in range(arguments.processes)
    ]
    for searcher in searchers:
        searcher.start()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: [searcher.terminate() for searcher in searchers])
    counts = Counter()
    for searcher in searchers:
        searcher.join()
    while not results.empty():
        counts.update(results.get())
    print_totals(counts, time.monotonic() - began)
    has_failures = any(name.startswith("failure ") for name in counts)
    return has_failures or any(searcher.exitcode for searcher in searchers)


def print_totals(counts, seconds):
    def group(prefix):
        names = (name for name, _ in counts.most_common() if name.startswith(prefix))
        return {name.removeprefix(prefix): counts[name] for name in names}

    steps, failures = group("step "), group("failure ")
    total = sum(steps.values())
    print(f"\n{total:,} steps in {seconds:,.0f} s, {total / seconds:.1f} a second")
    print("by rule:", ", ".join(f"{name} {count:,}" for name, count in steps.items()))
    counts["kills"] = counts["step kill"]
    names = ("sequences", "refused", "overlaps", "turns", "checks", "landings", "kills")
    print(", ".join(f"{counts[name]:,} {name}" for name in names))
    names = ("races", "turns of entrants", "landings of entrants")
    print(", ".join(f"{counts[name]:,} {name}" for name in names))
    print(f"{counts['steps with several live runs']:,} steps left several runs live")
    print(f"{sum(failures.values()):,} failures")
    for kind, count in sorted(failures.items()):
        print(f"{count:6,}  {kind}")


def replay_file(file, only):
    with closing(Processes()) as processes:
        failure = replay(processes, parse_steps(file.read_text()), only, log=print)
    print(f"\n{failure.message if failure else 'No invariant was broken.'}")
    return failure is not None


def shrink_files(files, only):
    with closing(Processes()) as processes:
        for file in files:
            failure = replay(processes, parse_steps(file.read_text()), only)
            if failure:
                file.write_text(str(shrink(processes, failure, only)))
            print(f"{file}\n{file.read_text() if failure else 'No invariant was broken.'}")
    return False


def main():
    arguments = parse_arguments()
    if arguments.replay:
        return replay_file(arguments.replay, arguments.only)
    if arguments.shrink:
        return shrink_files(arguments.shrink, arguments.only)
    return long_run(arguments)


if __name__ == "__main__":
    sys.exit(int(main()))
