"""What a run remembers from one task's checks to the next."""


class CheckCache:
    def __init__(self) -> None:
        self.stacked: dict[tuple[str, str], str] = {}
        """For a commit and a held task's snapshot, the commit that has that work on top."""
        self._failed_tasks: dict[str, set[str]] = {}

    def count_failure(self, command: str, task_id: str) -> int:
        """Record a failure, and return how many tasks have failed this check in a row."""
        failed_tasks = self._failed_tasks.setdefault(command, set())
        failed_tasks.add(task_id)
        return len(failed_tasks)

    def forget_failures(self, command: str) -> None:
        self._failed_tasks.pop(command, None)
