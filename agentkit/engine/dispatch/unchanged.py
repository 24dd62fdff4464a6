"""The conditions for landing a task whose worker reports that nothing needed changing."""

from agentkit.core.paths import PathSet, is_glob
from agentkit.core.states import FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import held_tests
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.dispatch.records import Records
from agentkit.git import trees

MESSAGE = "unchanged: no change was needed, and the checks passed"
_CLAIM = "the worker reported `unchanged`"


def require_evidence(records: Records, tree: str) -> None:
    """Fail unless the task has a check, and `tree` has every plain path in its `files:`."""
    problems = []
    hints = []
    missing = _missing_files(records, tree)
    if missing:
        problems.append(f"these files of the task do not exist: {listed(missing)}")
        hints.append("correct the task's `files:`, or reword the task")
    if not records.task_settings.checks:
        problems.append("there is no check to confirm that")
        hints.append("set [run] checks or give the task a `check:`, or tick the task yourself")
    if problems and not missing:
        records.update_entry(retry=False)  # no worker can supply a check
    if problems:
        message = f"{_CLAIM}, but {', and '.join(problems)}"
        raise failed(FailureClass.NO_CHANGES, message, hint="; ".join(hints))


def _missing_files(records: Records, tree: str) -> list[str]:
    """Return the task's plain paths that `tree` lacks. Held tests count as present."""
    plain = [path for path in records.task.files if not is_glob(path)]
    if not plain:
        return []
    found = trees.entries(records.repo, tree, *map(_literal_prefix, plain))
    present = [*found, *held_tests.owners(records)]
    return [path for path in plain if not any(map(PathSet([path]).__contains__, present))]


def _literal_prefix(path: str) -> str:
    """Return the folders above any bracket, since `app/[id]/page.tsx` may be a name or a glob."""
    if "[" in path:
        path = path.partition("[")[0].rpartition("/")[0]
    return path.strip("/") or "."
