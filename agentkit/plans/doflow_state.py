"""What DoFlow itself has done with a plan. Its folder is read and never written."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from agentkit.core.plan.task import Plan
from agentkit.procs.identity import identify

STATE = ".doflow/state"
_VERSION = 1
_MOST_BYTES = 64 * 1024 * 1024
_ENVELOPE = re.compile(r"(d-[0-9a-f]{12})\.(?:handoff|result)\.json")

Json = dict[str, Any]
"""DoFlow's own documents, whose keys vary between its revisions."""


class DoFlowState(NamedTuple):
    completed: frozenset[str] = frozenset()
    running: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


class DoFlowDispatch(Struct, frozen=True):
    id: str
    task: str | None
    slug: str | None
    handoff: Json | None
    result: Json | None


def doflow_state(root: Path, plan: Plan) -> DoFlowState:
    """The ids of the plan's tasks that DoFlow has completed, and of those that it is running."""
    if not os.path.isdir(root / STATE):
        return DoFlowState()
    path = PurePosixPath(plan.path)
    slug = path.parent.name if path.match("agent-docs/doflow/*/*") else plan.slug
    warnings: list[str] = []
    ledger = _store(root, f"{STATE}/task-attempts/{slug}.json", warnings)
    if ledger.get("planPath") not in (None, plan.path):
        return DoFlowState()
    store = _store(root, f"{STATE}/dispatch/{slug}.json", warnings)

    completed, running = set(), set()
    for name, entry in _members(ledger, "tasks").items():
        attempts = entry.get("attempts")
        for attempt in map(_object, attempts if isinstance(attempts, list) else ()):
            if _word(attempt, "result") == "completed":
                completed.add(name.casefold())
            elif _word(attempt, "state") == "active":
                running.add(name.casefold())
    run_is_over = _word(_object(store.get("run")), "state") in ("completed", "cancelled")
    abandoned = _abandoned(_object(store.get("lease")))
    for name, dispatch in _members(store, "dispatches").items():
        task = _word(dispatch, "task")
        if _word(dispatch, "disposition") == "completed":
            completed.add(task)
        elif _word(dispatch, "phase") == "ended" or dispatch.get("disposition") or run_is_over:
            continue
        elif name == abandoned:
            running.discard(task)
            warnings.append(f"DoFlow stopped while integrating {dispatch.get('task')} ({name})")
        else:
            running.add(task)

    def ids(names: set[str]) -> frozenset[str]:
        return frozenset(task.id for task in plan.tasks if task.id.casefold() in names)

    return DoFlowState(ids(completed), ids(running - completed), tuple(warnings))


def doflow_envelopes(root: Path, name: str) -> list[DoFlowDispatch]:
    """The dispatches of a task (`A.1`, `<slug>:A.1`) or with an id's prefix, oldest first."""
    folder = root / STATE / "dispatch-envelopes"
    if not os.path.isdir(folder):
        return []
    name = name.casefold()
    files = sorted(
        os.scandir(folder), key=lambda f: (f.stat(follow_symlinks=False).st_mtime, f.name)
    )
    ids = dict.fromkeys(match[1] for file in files if (match := _ENVELOPE.fullmatch(file.name)))
    if name.startswith("d-") and (matching := [found for found in ids if found.startswith(name)]):
        return [_dispatch(folder, found) for found in matching]
    return [
        dispatch
        for dispatch in (_dispatch(folder, found) for found in ids)
        if dispatch.task
        and name in (dispatch.task.casefold(), f"{dispatch.slug}:{dispatch.task}".casefold())
    ]


def _dispatch(folder: Path, name: str) -> DoFlowDispatch:
    handoff, result = (_load(folder / f"{name}.{kind}.json") for kind in ("handoff", "result"))
    task = _object(_object(handoff).get("task")).get("id") or _object(result).get("task")
    slug = _object(handoff).get("slug")
    return DoFlowDispatch(
        id=name,
        task=task if isinstance(task, str) else None,
        slug=slug if isinstance(slug, str) else None,
        handoff=handoff,
        result=result,
    )


def _abandoned(lease: Json) -> object:
    """The dispatch whose integration was leased by a process that has since died."""
    pid = _object(lease.get("holder")).get("pid")
    return lease.get("dispatchId") if isinstance(pid, int) and not identify(pid) else None


def _store(root: Path, path: str, warnings: list[str]) -> Json:
    if not os.path.lexists(root / path):
        return {}
    store = _load(root / path)
    if store is None:
        warnings.append(f"{path}: not readable as a JSON object, so DoFlow's work may be repeated")
        return {}
    if (version := store.get("version", _VERSION)) != _VERSION:
        warnings.append(f"{path}: unknown version {version!s:.20}; read as version {_VERSION}")
    return store


def _load(file: Path) -> Json | None:
    if not os.path.isfile(file):
        return None
    try:
        with file.open("rb") as opened:
            text = opened.read(_MOST_BYTES).decode("utf-8-sig", "replace")
        return msgspec.json.decode(text, type=Json)
    except (OSError, msgspec.DecodeError, RecursionError):
        return None


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _members(holder: Json, key: str) -> dict[str, Json]:
    return {name: _object(value) for name, value in _object(holder.get(key)).items()}


def _word(holder: Json, key: str) -> str:
    value = holder.get(key)
    return value.casefold() if isinstance(value, str) else ""
