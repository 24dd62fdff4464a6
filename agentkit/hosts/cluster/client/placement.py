"""Where a dispatch's latest command ran. It is a file, so that any supervisor can go on from it."""

from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.files import private_folder, write_atomically

_FILE = "seat.json"


class Seat(Struct, frozen=True, kw_only=True):
    epoch: int = 0
    is_away: bool = False
    host: str | None = None
    """The host's id, from when it is given an order until it is lost."""
    command: str | None = None
    """The name of the command's folder, until the next one begins or its host is lost."""
    has_ended: bool = False
    base: str | None = None
    start: str | None = None
    """The commit with the files that the command began on."""
    slot: str | None = None
    shunned: tuple[str, ...] = ()
    """Hosts that proved unfit for this dispatch."""


def read(dispatch_folder: Path) -> Seat:
    try:
        return msgspec.json.decode((dispatch_folder / _FILE).read_bytes(), type=Seat)
    except (FileNotFoundError, msgspec.DecodeError):
        return Seat()


def vacate(dispatch_folder: Path) -> bool:
    """Before a turn on this machine. True if the last one was on a host, with its session."""
    last = read(dispatch_folder)
    if last.is_away:
        write(dispatch_folder, Seat(epoch=last.epoch))
    return last.is_away


def write(dispatch_folder: Path, seat: Seat) -> Seat:
    write_atomically(private_folder(dispatch_folder) / _FILE, msgspec.json.encode(seat))
    return seat
