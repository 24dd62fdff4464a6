"""The full crash test: over 1,000 kills. `tests/support/chaos.py` describes the method.

For another seed, or only some kinds of round: python -m benchmarks.chaos SEED [KIND...]
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from agentkit.files import remove_tree
from tests.support import chaos
from tests.support.race_scene import JudgedRaceScene, RaceScene

_AT_ONCE = 3


def _sweep(parts: int, *faults: str) -> list[Callable[[Path, int], chaos.Round | None]]:
    """Return rounds that, taken together, kill before and after every git call."""
    return [partial(chaos.at_git_calls, share=(k, parts), faults=faults) for k in range(parts)]


def _race_sample(*faults: str) -> list[Callable[[Path, int], chaos.Round | None]]:
    """Return rounds with a fault at a quarter of the git calls of races, which make thousands.

    The seed decides which quarter, so four seeds that are 8 apart cover them all.
    """
    return [partial(_race_at_git_calls, faults=faults)] * 8


def _race_at_git_calls(folder: Path, seed: int, faults: tuple[str, ...]) -> chaos.Round:
    share = (seed % 32, 32)
    return chaos.at_git_calls(folder, seed, share=share, faults=faults, scene=JudgedRaceScene)


_ROUNDS = {
    "git-killed": _sweep(4, "git"),
    "git-fails": _sweep(4, "failure"),
    "disk": [partial(chaos.with_a_full_disk, every=40)] * 4,
    "key": [chaos.with_one_key] * 2,
    "random": [partial(chaos.at_random, kills=30, tasks=8)] * 16,
    "sweep": _sweep(4, "supervisor", "all"),
    "race-git-fails": _race_sample("failure"),
    "race-sweep": _race_sample(*chaos.KILLS_AT_GIT_CALLS),
    "race-random": [
        partial(chaos.at_random, kills=25, tasks=4, scene=scene)
        for scene in (RaceScene, JudgedRaceScene) * 4
    ],
}


def main(first_seed: int = 1, kinds: tuple[str, ...] = tuple(_ROUNDS)) -> None:
    """Run every round. One with a violation keeps its folder, with a log of its faults."""
    began, base = time.monotonic(), Path(tempfile.mkdtemp(prefix="agentkit-chaos-"))
    counts: Counter[str] = Counter(violations=0)
    with ProcessPoolExecutor(_AT_ONCE) as pool:
        rounds = {
            pool.submit(play, base / f"{kind}-{seed}", seed): base / f"{kind}-{seed}"
            for kind in kinds
            for seed, play in enumerate(_ROUNDS[kind], first_seed)
        }
        for future in as_completed(rounds):
            counts.update(_report(rounds[future], future.result()))
    for name, count in sorted(counts.items()):
        print(f"{count:6}  {name}")
    print(f"{time.monotonic() - began:6.0f}  seconds")
    if counts["violations"]:
        raise SystemExit(1)
    remove_tree(base)


def _report(folder: Path, played: chaos.Round | None) -> Counter[str]:
    if played is None:
        print(f"{folder.name}: skipped, since no file system can be mounted here")
        return Counter()
    print(f"{folder.name}: {dict(played.counts)}", flush=True)
    for violation in played.violations:
        print(f"VIOLATION in {folder}: {violation}", flush=True)
    (folder / "story.txt").write_text("\n".join(played.story))
    return played.counts + Counter(violations=len(played.violations))


if __name__ == "__main__":
    main(int(sys.argv[1]), tuple(sys.argv[2:] or _ROUNDS))
