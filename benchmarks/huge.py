"""20 instant tasks in a first run: 200,000 files against 20,000. Takes 5 GB of disk."""

from functools import partial

from benchmarks.contenders import agentkit, measure
from benchmarks.harness import Figure, compare
from benchmarks.large import FILES

_ROUNDS = 3


def main() -> list[Figure]:
    sizes = {f"{n:,} files": partial(measure, agentkit, n) for n in (FILES, 10 * FILES)}
    large, huge = compare(sizes, _ROUNDS, warm_up=False).values()
    return [Figure.ratio("200,000 files against 20,000", huge, large)]
