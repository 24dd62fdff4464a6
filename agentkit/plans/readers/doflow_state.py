"""Read what DoFlow itself has done with a plan. agentkit never writes to DoFlow's folder."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from agentkit.core.plan.task import Plan
from agentkit.core.text import decode
from agentkit.procs.identity import identify

STATE_FOLDER = ".doflow/state"
_VERSION = 1
_MAX_BYTES = 64 * 1024 * 1024
_ENVELOPE_NAME = re.compile(r"(d-[0-9a-f]{12})\.(?:handoff|result)\.json")

Json = dict[str, Any]
"""One of DoFlow's documents. Their keys vary between DoFlow's versions, so they have no type."""


class DoFlowState(NamedTuple):
    """The ids of the tasks that DoFlow has completed, and of those that it is running."""

    completed: frozenset[str] = frozenset()
    running: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


class DoFlowDispatch(Struct, frozen=True):
    """A dispatch that DoFlow made. An envelope that is missing or unreadable is None."""

    id: str
    task: str | None
    slug: str | None
    handoff: Json | None
    result: Json | None


def read_doflow_state(root: Path, plan: Plan) -> DoFlowState:
    """Read which of the plan's tasks DoFlow has completed, and which it is running."""
    if not os.path.isdir(root / STATE_FOLDER):
        return DoFlowState()
    slug = plan.slug
    if is_in_doflow_folder(plan.path):
        slug = PurePosixPath(plan.path).parent.name
    warnings: list[str] = []
    attempt_store = _read_store(root, f"{STATE_FOLDER}/task-attempts/{slug}.json", warnings)
    if attempt_store.get("planPath") not in (None, plan.path):
        return DoFlowState()
    store = _read_store(root, f"{STATE_FOLDER}/dispatch/{slug}.json", warnings)

    completed, running = _completed_and_running(attempt_store)
    run_has_ended = _folded(_as_object(store.get("run")), "state") in ("completed", "cancelled")
    abandoned_id = _abandoned_dispatch(_as_object(store.get("lease")))
    for dispatch_id, dispatch in _objects_under(store, "dispatches").items():
        task = _folded(dispatch, "task")
        if _folded(dispatch, "disposition") == "completed":
            completed.add(task)
        elif _folded(dispatch, "phase") == "ended" or dispatch.get("disposition") or run_has_ended:
            continue
        elif dispatch_id == abandoned_id:
            running.discard(task)
            warnings.append(
                f"DoFlow stopped while integrating {dispatch.get('task')} ({dispatch_id})"
            )
        else:
            running.add(task)

    def plan_ids(folded_ids: set[str]) -> frozenset[str]:
        return frozenset(task.id for task in plan.tasks if task.id.casefold() in folded_ids)

    return DoFlowState(plan_ids(completed), plan_ids(running - completed), tuple(warnings))


def read_doflow_dispatches(root: Path, name: str) -> list[DoFlowDispatch]:
    """Return DoFlow's dispatches for `name`, oldest first.

    `name` is a task (`A.1` or `<slug>:A.1`), or the start of a dispatch id.
    """
    folder = root / STATE_FOLDER / "dispatch-envelopes"
    if not os.path.isdir(folder):
        return []
    name = name.casefold()
    ids = _dispatch_ids(folder)
    matching = [dispatch_id for dispatch_id in ids if dispatch_id.startswith(name)]
    if name.startswith("d-") and matching:
        return [_read_dispatch(folder, dispatch_id) for dispatch_id in matching]
    dispatches = [_read_dispatch(folder, dispatch_id) for dispatch_id in ids]
    return [dispatch for dispatch in dispatches if _is_for_task(dispatch, name)]


def is_in_doflow_folder(plan_path: str) -> bool:
    return PurePosixPath(plan_path).match("agent-docs/doflow/*/*")


def _completed_and_running(attempt_store: Json) -> tuple[set[str], set[str]]:
    """Return the casefolded ids of the tasks with a completed attempt, and with an active one."""
    completed, running = set(), set()
    for task_id, task in _objects_under(attempt_store, "tasks").items():
        attempts = task.get("attempts")
        if not isinstance(attempts, list):
            continue
        for attempt in map(_as_object, attempts):
            if _folded(attempt, "result") == "completed":
                completed.add(task_id.casefold())
            elif _folded(attempt, "state") == "active":
                running.add(task_id.casefold())
    return completed, running


def _abandoned_dispatch(lease: Json) -> object:
    """Return the id of the dispatch being integrated, if the lease's process has died."""
    pid = _as_object(lease.get("holder")).get("pid")
    if isinstance(pid, int) and not identify(pid):
        return lease.get("dispatchId")
    return None


def _dispatch_ids(folder: Path) -> list[str]:
    """Return the ids of the dispatches that have an envelope in `folder`, oldest first."""
    files = sorted(
        os.scandir(folder), key=lambda file: (file.stat(follow_symlinks=False).st_mtime, file.name)
    )
    matches = (_ENVELOPE_NAME.fullmatch(file.name) for file in files)
    return list(dict.fromkeys(match[1] for match in matches if match))


def _is_for_task(dispatch: DoFlowDispatch, name: str) -> bool:
    if not dispatch.task:
        return False
    return name in (dispatch.task.casefold(), f"{dispatch.slug}:{dispatch.task}".casefold())


def _read_dispatch(folder: Path, dispatch_id: str) -> DoFlowDispatch:
    handoff = _read_json(folder / f"{dispatch_id}.handoff.json")
    result = _read_json(folder / f"{dispatch_id}.result.json")
    task = _as_object(_as_object(handoff).get("task")).get("id") or _as_object(result).get("task")
    slug = _as_object(handoff).get("slug")
    return DoFlowDispatch(dispatch_id, _as_string(task), _as_string(slug), handoff, result)


def _read_store(root: Path, path: str, warnings: list[str]) -> Json:
    """Read one of DoFlow's state files. One that is missing or unreadable counts as empty."""
    if not os.path.lexists(root / path):
        return {}
    store = _read_json(root / path)
    if store is None:
        warnings.append(
            f"{path}: not a valid JSON object, so tasks that DoFlow finished may run again"
        )
        return {}
    version = store.get("version", _VERSION)
    if version != _VERSION:
        warnings.append(f"{path}: unknown version {version!s:.20}; read as version {_VERSION}")
    return store


def _read_json(file: Path) -> Json | None:
    if not os.path.isfile(file):
        return None
    try:
        with file.open("rb") as opened:
            text = decode(opened.read(_MAX_BYTES), "replace")
        return msgspec.json.decode(text, type=Json)
    except (OSError, msgspec.DecodeError, RecursionError):
        return None


def _as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _as_string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _objects_under(document: Json, key: str) -> dict[str, Json]:
    return {name: _as_object(value) for name, value in _as_object(document.get(key)).items()}


def _folded(document: Json, key: str) -> str:
    """Return the casefolded string under `key`, or "" if there is no string."""
    return (_as_string(document.get(key)) or "").casefold()
