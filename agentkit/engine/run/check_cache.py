"""What a run remembers from one task's checks to the next."""


class CheckCache:
    def __init__(self) -> None:
        self.stacked: dict[tuple[str, str], str] = {}
        """For a commit and a held task's snapshot, the commit that has that work on top."""
        self.red_on_tip: tuple[str, ...] = ()
        """The checks that the target's tip fails, as far as the run knows. They are masked."""
        self.flaky_on_tip: frozenset[str] = frozenset()
        """The checks that are flaky without any unlanded work. They are masked."""
        self.unconfirmed: dict[str, str] = {}
        """For a task on the train, the check that failed once before the task was first in line."""
