"""What was written for and about a task: briefs, envelopes, the end of its log."""

import json
from contextlib import suppress

from msgspec import Struct

from agentkit.core import layout
from agentkit.core.escapes import plain
from agentkit.core.secrets.masker import Masker
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_task
from agentkit.engine.project.project import Project
from agentkit.git import trees
from agentkit.hosts.turn import SHOWN, Turn
from agentkit.procs import log

_LOG_BYTES = 128 * 1024
_MOST_TURNS = 10


class Paper(Struct, frozen=True):
    name: str
    text: str
    """Masked."""
    cut: bool = False
    """Whether its start is left out."""


def briefs(project: Project, name: str) -> list[Paper]:
    """What the worker was told at the start of each turn, but for what `gc` has removed."""
    turns, masker = _turns(project, name)
    found = []
    for title, turn in turns:
        with suppress(FileNotFoundError):
            found.append(Paper(title, _shown(turn.prompt.read_bytes(), masker)))
    return found


def log_ends(project: Project, name: str) -> list[Paper]:
    """The end of each turn's log. Unlike `logs`, it costs the same however long they are."""
    turns, masker = _turns(project, name)
    found = []
    for title, turn in turns:
        end = log.tail(turn.folder, _LOG_BYTES + 1, SHOWN)
        is_cut = len(end) > _LOG_BYTES
        if is_cut:
            end = end.partition(b"\n")[2]  # no masker knows half a secret
        if end or is_cut:
            found.append(Paper(title, _shown(end, masker), is_cut))
    return found


def envelopes(project: Project, name: str) -> list[Paper]:
    """Indented: those that were committed, or else the handoff that the worker was given."""
    run, _, dispatch = find_task(project, name)
    if dispatch is None:
        return []
    masker = worker_masker(project, run.settings)
    commit = dispatch.commit and project.repo.commit(dispatch.commit)
    found = []
    for file in (f"{dispatch.id}.handoff.json", f"{dispatch.id}.result.json"):
        own = project.dispatch_folder(dispatch.id) / "envelopes" / file
        if commit and (kept := trees.read_file(project.repo, commit, f"{layout.ENVELOPES}/{file}")):
            found.append(Paper(file, _indented(kept.content, masker)))
        elif own.is_file():
            found.append(Paper(file, _indented(own.read_bytes(), masker)))
    return found


def _turns(project: Project, name: str) -> tuple[list[tuple[str, Turn]], Masker]:
    """The latest ones, of all its attempts, by their titles."""
    run, entry, _ = find_task(project, name)
    turns = [
        (f"Attempt {d.attempt}, turn {number}", Turn(project.dispatch_folder(d.id), number))
        for d in map(project.ledger.dispatch, entry.dispatches)
        for number in range(1, d.turn + 1)
    ]
    return turns[-_MOST_TURNS:], worker_masker(project, run.settings)


def _shown(data: bytes, masker: Masker) -> str:
    return plain(masker.mask(data.decode(errors="replace")))


def _indented(data: bytes, masker: Masker) -> str:
    try:
        return plain(json.dumps(masker.mask_json(json.loads(data)), indent=2, ensure_ascii=False))
    except ValueError:
        return _shown(data, masker)
