"""What a coordinator and a host say to each other. Each side checks it against these types."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from agentkit.core.ignored import Declared
from agentkit.core.settings import ProviderSettings, WorktreeSettings
from agentkit.core.states import Failure
from agentkit.providers.base import Launch

PROTOCOL = 4
CHUNK_BYTES = 4 << 20

Commit = Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{40}|[0-9a-f]{64})\Z")]
Name = Annotated[str, Meta(pattern=r"\A\w[\w.-]{0,99}\Z")]
"""Safe as a file's name."""


class Message(Struct, frozen=True, kw_only=True, tag=True):
    pass


class Ticket(Struct, frozen=True):
    """The fence. A dispatch's epoch rises with each command, and only the latest one counts."""

    dispatch: Name
    epoch: int


class File(Struct, frozen=True):
    path: bytes
    content: bytes
    executable: bool = False


class Granted(Message, frozen=True, kw_only=True):
    """A host has a place for this ticket, and waits for its order."""

    ticket: Ticket
    address: str
    idle: tuple[Name, ...]
    """The dispatches that hold one of its slots and run nothing there."""


class Stock(Message, frozen=True, kw_only=True):
    """Open this repository's cache, and say what it has."""

    repository: Name
    like: Commit
    rules: dict[str, bytes]


class Stocked(Message, frozen=True, kw_only=True):
    commits: tuple[Commit, ...]


class Upload(Message, frozen=True, kw_only=True):
    repository: Name
    commit: Commit
    offset: int
    data: bytes
    size: int


class Check(Message, frozen=True, kw_only=True):
    script: str


class Work(Message, frozen=True, kw_only=True):
    """A turn. The host builds the command line and the environment, from its own logins."""

    provider: str
    definition: ProviderSettings
    """Only what defines a provider that is not built in."""
    account: str | None
    launch: Launch
    prompt: bytes
    protected: tuple[str, ...]
    forbidden: tuple[str, ...]
    only: tuple[str, ...] | None
    needs_report: bool
    gives_patch: bool
    declared: Declared | None = None
    ignored: tuple[File, ...] = ()
    """Ignored source files from earlier turns, which no snapshot holds."""


class Letter(Struct, frozen=True):
    text: str
    delivered: bool


class Order(Message, frozen=True, kw_only=True):
    ticket: Ticket
    repository: Name
    command: Work | Check
    base: Commit
    work: Commit | None = None
    """Its files are laid over the base, uncommitted."""
    slot: Name | None = None
    """The only slot that will do: it has the session, or what an earlier check built."""
    free: tuple[Name, ...] = ()
    """Dispatches that need their slots no more."""
    settings: WorktreeSettings
    allow: tuple[str, ...] = ()
    copies: tuple[File, ...] = ()
    out: tuple[File, ...] = ()
    letters: tuple[Letter, ...] = ()
    variables: dict[str, str]
    timeout: float
    snapshot_every: float


class Tell(Message, frozen=True, kw_only=True):
    ticket: Ticket
    letters: tuple[Letter, ...] = ()
    """The whole inbox, in order."""
    stop: bool = False


class Poll(Message, frozen=True, kw_only=True):
    """What the coordinator has so far. The answer waits until there is more, or for `wait`."""

    ticket: Ticket
    offset: int
    commit: Commit
    delivered: int
    wait: float


class Download(Message, frozen=True, kw_only=True):
    ticket: Ticket
    offset: int


class Parcel(Message, frozen=True, kw_only=True):
    """A part of the bundle with a snapshot."""

    commit: Commit
    size: int
    data: bytes


class End(Struct, frozen=True, kw_only=True):
    code: Annotated[int, Meta(ge=-255, le=255)] = -1
    cause: Literal["exited", "timeout", "stopped", "spawn-failed"] = "stopped"
    error: str | None = None
    seconds: Annotated[float, Meta(ge=0, le=1e9)] = 0
    failure: Failure | None = None
    """Why the work must not land, whatever the command said."""
    trouble: str | None = None
    """The host's own fault, which another host may not have."""
    displaced: bool = False
    """The slot that the order insisted on is no longer as it was left."""
    hook_ran: bool = False
    out: tuple[File, ...] = ()
    ignored: tuple[File, ...] = ()
    """Ignored source files that the task does not declare, so the snapshot lacks them."""
    warnings: tuple[str, ...] = ()


class News(Message, frozen=True, kw_only=True):
    ticket: Ticket
    slot: Name | None
    output: bytes
    delivered: int
    """How many of the letters the worker has had."""
    snapshot: Parcel | None
    files: tuple[File, ...]
    """What the provider left in `Launch.folder`. A path that ends in a slash is a folder."""
    end: End | None
    """Comes with the last of the output, and the last snapshot."""


class Done(Message, frozen=True, kw_only=True):
    pass


class Refusal(Message, frozen=True, kw_only=True):
    reason: str
    is_unfit: bool = False
    """The host tried and failed, so asking it again is of no use."""


Request = Stock | Upload | Order | Tell | Poll | Download
