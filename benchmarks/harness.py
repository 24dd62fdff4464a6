"""Sample repositories, and a fair way to time contenders on them."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_FILES_PER_FOLDER = 50


class Figure(NamedTuple):
    """A row of the summary that `./dev bench` prints at its end."""

    work: str
    measured: str

    @classmethod
    def ratio(cls, work: str, seconds: float, baseline: float) -> "Figure":
        times = f"{seconds:.2f} s against {baseline:.2f} s"
        return cls(work, f"{times}: takes {seconds / baseline:.2f} times as long")


def run(folder: Path, *argv: str, **env: str) -> str:
    """Run a command. A failure ends the benchmark, so that it cannot look fast."""
    done = subprocess.run(argv, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{argv[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def timed(folder: Path, *argv: str, **env: str) -> float:
    started = time.perf_counter()
    run(folder, *argv, **env)
    return time.perf_counter() - started


@contextmanager
def repository(files: int, extra: Mapping[str, str]) -> Iterator[Path]:
    """Create a repository with many small files and `extra`. Its parent folder is free for use."""
    filler = {f"src/{n // _FILES_PER_FOLDER}/{n}.txt": f"line of {n}\n" * 40 for n in range(files)}
    content = {name: text.encode() for name, text in {**filler, **extra}.items()}
    with imported([commit(0, "Start", content)]) as root:
        yield root


@contextmanager
def imported(commits: Iterable[bytes], *, check_out: bool = True) -> Iterator[Path]:
    """Create a packed repository with these commits on `main`, like an older clone."""
    with tempfile.TemporaryDirectory(prefix="agentkit-bench.") as base:
        root = Path(base, "repo")
        root.mkdir()
        run(root, "git", "init", "-q", "-b", "main")
        run(root, "git", "config", "user.name", "Benchmark")
        run(root, "git", "config", "user.email", "benchmark@example.invalid")
        run(root, "git", "config", "gc.auto", "0")
        subprocess.run(
            ("git", "fast-import", "--quiet"), cwd=root, input=b"".join(commits), check=True
        )
        if check_out:
            run(root, "git", "reset", "-q", "--hard")
            an_hour_ago = (
                time.time() - 3600,
            ) * 2  # git rereads files that are as new as its index
            for name in run(root, "git", "ls-files", "-z").split("\0")[:-1]:
                os.utime(root / name, an_hour_ago)
            run(root, "git", "update-index", "--refresh")
        yield root


def commit(number: int, message: str, files: Mapping[str, bytes]) -> bytes:
    """Return one commit as input for `git fast-import`."""
    who = b"A <a@example.invalid> %d +0000" % (1_700_000_000 + number)
    parts = [b"commit refs/heads/main\ncommitter %s\n" % who, _data(message.encode())]
    for path, content in files.items():
        parts += [b"M 100644 inline %s\n" % path.encode(), _data(content)]
    return b"".join(parts)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def compare(
    contenders: Mapping[str, Callable[[], float]], rounds: int, *, warm_up: bool = True
) -> dict[str, float]:
    """Print and return each contender's median seconds. Ratios are to the first.

    The contenders run in alternation, so that a change in the machine's load affects all alike.
    """
    for measure in contenders.values() if warm_up else ():
        measure()
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            times[name].append(measure())
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    baseline, width = next(iter(medians.values())), max(map(len, medians))
    for name, median in medians.items():
        spread = f"{min(times[name]):.2f} to {max(times[name]):.2f}"
        print(
            f"  {name:{width}}  {median:6.2f} s  {median / baseline:5.2f}x  ({spread})", flush=True
        )
    return medians
