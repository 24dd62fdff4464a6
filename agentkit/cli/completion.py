"""Shell completion for the names of tasks and kinds."""

import re
from collections.abc import Callable, Iterable

from agentkit import api

_SAFE_NAME = re.compile(r"\w[\w.:-]*")
"""Only such names are offered, because some shells evaluate their completions."""


def planned_tasks(incomplete: str) -> list[str]:
    """Complete the id of a task in the plan."""
    return _offered(incomplete, api.planned_ids)


def known_tasks(incomplete: str) -> list[str]:
    """Complete the id of a task in the latest run, or in the plan: earlier runs had those."""
    latest = _offered(incomplete, lambda project: (t.id for t in api.run_status(project).tasks))
    return list(dict.fromkeys(latest + planned_tasks(incomplete)))


def kinds(incomplete: str) -> list[str]:
    return _offered(incomplete, api.kind_names)


def _offered(incomplete: str, names: "Callable[[api.Project], Iterable[str]]") -> list[str]:
    """Return the names that start with `incomplete`.

    Errors are ignored, so that no message ends up in the line that is being typed.
    """
    try:
        found = names(api.Project())
        return [
            name for name in found if name.startswith(incomplete) and _SAFE_NAME.fullmatch(name)
        ]
    except (api.AgentkitError, OSError):
        return []
