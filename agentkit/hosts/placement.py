"""Where a dispatch's latest command ran. It is a file, so any supervisor can continue from it."""

from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentkit.files import private_folder, write_atomically

_FILE = "seat.json"


class LostTurn(Struct, frozen=True, kw_only=True):
    """A turn whose host was lost, and may have edits that have not come back."""

    host: str
    host_name: str
    epoch: int
    received: str
    """The turn's last snapshot that did come back, or the commit that it began on."""
    is_overtaken: bool = False
    """Whether the task has continued without those edits."""


class Placement(Struct, frozen=True, kw_only=True):
    epoch: int = 0
    is_away: bool = False
    """Whether the latest command was meant for a host, and not for this machine."""
    host: str | None = None
    """The host's id, from when it is given an order until it is lost."""
    host_name: str = ""
    command: str | None = None
    """The name of the command's folder, until the next one begins or its host is lost."""
    has_ended: bool = False
    base: str | None = None
    start: str | None = None
    """The commit with the files that the command began on."""
    received: str | None = None
    """The command's latest snapshot that has come back."""
    slot: str | None = None
    lost_turns: tuple[LostTurn, ...] = ()
    shunned: tuple[str, ...] = ()
    """The ids of the hosts that failed for this dispatch, and are not tried again."""


class PlacementFile:
    """A dispatch's placement, which is written to its file at each change."""

    def __init__(self, dispatch_folder: Path) -> None:
        self.now = read(dispatch_folder)
        self._folder = dispatch_folder

    def update(self, **changes: object) -> None:
        self.now = write(self._folder, replace(self.now, **changes))


def read(dispatch_folder: Path) -> Placement:
    """Return the dispatch's placement, or an empty one if it has never used a host."""
    try:
        return msgspec.json.decode((dispatch_folder / _FILE).read_bytes(), type=Placement)
    except (FileNotFoundError, msgspec.DecodeError):
        return Placement()


def mark_local(dispatch_folder: Path) -> bool:
    """Record that the next turn runs on this machine.

    Returns whether the last turn ran on a host, in which case its session cannot be resumed here.
    """
    last = read(dispatch_folder)
    if last.is_away:
        write(dispatch_folder, Placement(epoch=last.epoch))
    return last.is_away


def write(dispatch_folder: Path, placement: Placement) -> Placement:
    write_atomically(private_folder(dispatch_folder) / _FILE, msgspec.json.encode(placement))
    return placement
