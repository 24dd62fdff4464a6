"""What a run knows about the commits on its target branch."""


class TargetGuard:
    """Tells the run's own commits from those that others put on the target."""

    def __init__(self, base: str) -> None:
        self.vetted_tip = base
        """The latest tip that is known to contain no unchecked commit of a worker."""
        self.foreign_dispatches: set[str] = set()
        """The dispatches that are named by commits that others have put on the target."""
        self._parent_of_landing: dict[str | None, str] = {}

    def expect_landing(self, commit: str, parent: str) -> None:
        """Call this before the target moves, since another thread may see the commit at once."""
        self._parent_of_landing[commit] = parent

    def is_own_landing(self, commit: str) -> bool:
        return commit in self._parent_of_landing

    def moved_only_by_landings(self, old_tip: str | None, new_tip: str | None) -> bool:
        """Whether this supervisor's own landings account for the whole move of the target."""
        commit = new_tip
        while commit != old_tip and commit in self._parent_of_landing:
            commit = self._parent_of_landing[commit]
        return commit == old_tip
