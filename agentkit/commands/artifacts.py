"""Read a task's briefs, envelopes and log tails, masked, for the dashboard."""

import json
from contextlib import suppress

from msgspec import Struct

from agentkit.core import layout
from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.masker import Masker
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_task
from agentkit.engine.project.project import Project
from agentkit.git import trees
from agentkit.hosts.turn import SHOWN_LOG, Turn
from agentkit.ledger.records import Entry
from agentkit.procs import log

_LOG_BYTES = 128 * 1024
_MAX_TURNS = 10


class Artifact(Struct, frozen=True):
    """A named text that is safe to show."""

    name: str
    text: str
    cut: bool = False
    """Whether the start of the text is left out."""


def briefs(project: Project, name: str) -> list[Artifact]:
    """Return the briefs of a task's latest turns, except those that `gc` has deleted."""
    turns, masker = _latest_turns(project, name)
    found = []
    for title, turn in turns:
        with suppress(FileNotFoundError):
            found.append(Artifact(title, _masked_text(turn.prompt.read_bytes(), masker)))
    return found


def log_ends(project: Project, name: str) -> list[Artifact]:
    """Return the end of the log of each of a task's latest turns. It is fast for long logs too."""
    turns, masker = _latest_turns(project, name)
    found = []
    for title, turn in turns:
        end = log.tail(turn.folder, _LOG_BYTES + 1, SHOWN_LOG)
        is_cut = len(end) > _LOG_BYTES
        if is_cut:
            # The cut line may contain half a secret, which no masker finds.
            end = end.partition(b"\n")[2]
        if end or is_cut:
            found.append(Artifact(title, _masked_text(end, masker), is_cut))
    return found


def envelopes(project: Project, name: str) -> list[Artifact]:
    """Return a task's envelopes as indented JSON. Before it lands, there is only the handoff."""
    run, _, dispatch = find_task(project, name)
    if dispatch is None:
        return []
    masker = worker_masker(project, run.settings)
    commit = dispatch.commit and project.repo.commit(dispatch.commit)
    found = []
    for file in (f"{dispatch.id}.handoff.json", f"{dispatch.id}.result.json"):
        local = project.dispatch_folder(dispatch.id) / "envelopes" / file
        path = f"{layout.ENVELOPES}/{file}"
        committed = trees.read_file(project.repo, commit, path) if commit else None
        if committed:
            found.append(Artifact(file, _masked_json(committed.content, masker)))
        elif local.is_file():
            found.append(Artifact(file, _masked_json(local.read_bytes(), masker)))
    return found


def _latest_turns(project: Project, name: str) -> tuple[list[tuple[str, Turn]], Masker]:
    """Return the task's latest turns across all attempts, each with a title, and their masker.

    Until an entrant of its race is chosen, the latest turns of every entrant come last.
    """
    run, entry, _ = find_task(project, name)
    turns = _titled_turns(project, entry)
    if entry.race and entry.race.choice is None:
        entrants = project.ledger.latest_entrants(entry)
        for entrant in entrants:
            turns += _titled_turns(project, entrant)[-(_MAX_TURNS // len(entrants)) :]
    return turns[-_MAX_TURNS:], worker_masker(project, run.settings)


def _titled_turns(project: Project, entry: Entry) -> list[tuple[str, Turn]]:
    turns = []
    for dispatch in map(project.ledger.dispatch, entry.dispatches):
        title = f"Attempt {dispatch.attempt}"
        if entry.entrant:
            title += f", entrant {entry.entrant.number} ({dispatch.provider})"
        folder = project.dispatch_folder(dispatch.id)
        for number in range(1, dispatch.turn + 1):
            turns.append((f"{title}, turn {number}", Turn(folder, number)))
    return turns


def _masked_text(data: bytes, masker: Masker) -> str:
    return strip_controls(masker.mask(data.decode(errors="replace")))


def _masked_json(data: bytes, masker: Masker) -> str:
    try:
        return strip_controls(
            json.dumps(masker.mask_json(json.loads(data)), indent=2, ensure_ascii=False)
        )
    except ValueError:
        return _masked_text(data, masker)
