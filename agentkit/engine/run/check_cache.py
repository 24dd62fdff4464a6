"""What a run remembers from one task's checks to the next."""

from dataclasses import dataclass

from agentkit.core.flakes import Tally


@dataclass
class Reruns:
    """How far a task on the train is with a check that has failed. `train_car.py` has the steps."""

    unconfirmed: Tally | None = None
    """The results up to a first failure, whose rerun has been put off."""
    undecided: Tally | None = None
    """Those results and the rerun's, once the task has left the train for the rerun."""
    tree: str | None = None
    """The files that those results are for."""
    is_off_train: bool = False


class CheckCache:
    def __init__(self) -> None:
        self.stacked: dict[tuple[str, str], str] = {}
        """For a commit and a held task's snapshot, the commit that has that work on top."""
        self.red_on_tip: tuple[str, ...] = ()
        """The checks that the target's tip fails, as far as the run knows. They are masked."""
        self.flaky_on_tip: frozenset[str] = frozenset()
        """The checks that are flaky without any unlanded work. They are masked."""
        self.reruns: dict[str, Reruns] = {}
        """The reruns of each task that is on its way to land."""
