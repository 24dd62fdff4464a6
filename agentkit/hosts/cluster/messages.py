"""The messages between a coordinator and a host. Each side validates them against these types.

| request  | answer  | purpose                                               |
| -------- | ------- | ----------------------------------------------------- |
| Stock    | Stocked | open the repository's cache, and list its commits     |
| Upload   | Done    | send a part of a bundle                               |
| Order    | Done    | start a turn (Work) or a check (Check)                |
| Tell     | Done    | pass on the user's messages, or stop the command      |
| Poll     | News    | get new output, the latest snapshot, and the End      |
| Download | Parcel  | get another part of a snapshot's bundle               |
| Reclaim  | Remains | get the last edits of a turn whose End never came     |
| Receipt  | Done    | confirm that all of a command's work has arrived      |

Any request may get a Refusal instead. Class names are sent as tags, so they are part of PROTOCOL.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from agentkit.core.ignored import DeclaredFiles
from agentkit.core.sandbox.use import SandboxUse
from agentkit.core.settings import ProviderSettings, WorktreeSettings
from agentkit.core.states import Failure
from agentkit.ledger.records import SNAPSHOT_REFS
from agentkit.providers.base import Launch

PROTOCOL = 7
CHUNK_BYTES = 4 << 20

Commit = Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{40}|[0-9a-f]{64})\Z")]
Name = Annotated[str, Meta(pattern=r"\A\w[\w.-]{0,99}\Z")]
"""A string that is safe to use as a file name."""


class Message(Struct, frozen=True, kw_only=True, tag=True):
    pass


class Ticket(Struct, frozen=True):
    """Identifies one command. The epoch rises with each command of a dispatch.

    Both sides ignore all but the latest epoch, so a host that was given up can do no harm.
    """

    dispatch: Name
    epoch: int

    @property
    def ref(self) -> str:
        """The ref on which a host keeps this turn's last snapshot, until it gets a `Receipt`."""
        return f"{SNAPSHOT_REFS}turns/{self.dispatch}/{self.epoch}"


class File(Struct, frozen=True):
    path: bytes
    content: bytes
    executable: bool = False


class Granted(Message, frozen=True, kw_only=True):
    """A host has reserved resources for this ticket, and waits for its order."""

    ticket: Ticket
    address: str
    idle: tuple[Name, ...]
    """The dispatches that hold one of the host's slots, but run nothing there."""


class Stock(Message, frozen=True, kw_only=True):
    """Open this repository's cache, and list the commits in it."""

    repository: Name
    like: Commit
    """Any commit id of the repository. Its length shows the hash that a new cache must use."""
    rules: dict[str, bytes]


class Stocked(Message, frozen=True, kw_only=True):
    commits: tuple[Commit, ...]


class Upload(Message, frozen=True, kw_only=True):
    """One part of a bundle that brings `commit` to the host. `size` is that of the whole."""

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
    """Only the settings that define a provider that is not built in."""
    account: str | None
    launch: Launch
    prompt: bytes
    protected: tuple[str, ...]
    forbidden: tuple[str, ...]
    only: tuple[str, ...] | None
    needs_report: bool
    gives_patch: bool
    declared: DeclaredFiles | None = None
    ignored: tuple[File, ...] = ()
    """Ignored source files from earlier turns, which no snapshot holds."""


class Letter(Struct, frozen=True):
    """A message from the user to the worker."""

    text: str
    delivered: bool


class Order(Message, frozen=True, kw_only=True):
    """Run a command in a slot, on the given files."""

    ticket: Ticket
    repository: Name
    command: Work | Check
    base: Commit
    work: Commit | None = None
    """A snapshot whose files are written over the base, uncommitted."""
    slot: Name | None = None
    """The slot that must be used, because it has the session or what an earlier check built."""
    free: tuple[Name, ...] = ()
    """The dispatches whose slots may be reused."""
    settings: WorktreeSettings
    allow: tuple[str, ...] = ()
    copies: tuple[File, ...] = ()
    out: tuple[File, ...] = ()
    letters: tuple[Letter, ...] = ()
    variables: dict[str, str]
    timeout: float
    snapshot_every: float
    requires_sandbox: bool = False
    """A coordinator can ask for the sandbox. Only the host's own settings can widen it."""


class Tell(Message, frozen=True, kw_only=True):
    """Pass on the user's messages, or stop the command."""

    ticket: Ticket
    letters: tuple[Letter, ...] = ()
    """The whole inbox, in order."""
    stop: bool = False


class Poll(Message, frozen=True, kw_only=True):
    """Ask for news beyond what the coordinator has. The host waits up to `wait` s for some."""

    ticket: Ticket
    offset: int
    commit: Commit
    delivered: int
    wait: float


class Download(Message, frozen=True, kw_only=True):
    """Ask for the bundle of the ticket's latest snapshot, from `offset` on."""

    repository: Name
    ticket: Ticket
    commit: Commit
    offset: int


class Parcel(Message, frozen=True, kw_only=True):
    """One part of the bundle with a snapshot. `size` is that of the whole."""

    commit: Commit
    size: int
    data: bytes


class Reclaim(Message, frozen=True, kw_only=True):
    """Stop this turn if it still runs, and ask for its work. It may be from before a restart."""

    repository: Name
    ticket: Ticket
    known: tuple[Commit, ...]
    """Commits that the coordinator has."""


class Remains(Message, frozen=True, kw_only=True):
    """The answer to a `Reclaim`."""

    snapshot: Parcel | None
    ignored: tuple[File, ...]


class Receipt(Message, frozen=True, kw_only=True):
    """The coordinator has all of this command's work, so the host need not keep it."""

    repository: Name
    ticket: Ticket


class End(Struct, frozen=True, kw_only=True):
    """How a command ended, and the files that it left outside the snapshot."""

    code: Annotated[int, Meta(ge=-255, le=255)] = -1
    cause: Literal["exited", "timeout", "stopped", "spawn-failed"] = "stopped"
    error: str | None = None
    seconds: Annotated[float, Meta(ge=0, le=1e9)] = 0
    failure: Failure | None = None
    """Why the work must not land, whatever the command said."""
    trouble: str | None = None
    """An error of the host itself, which another host may not have."""
    displaced: bool = False
    """The slot that the order requires has been changed or taken since its last command."""
    is_leaving: bool = False
    """The host stopped the command because it is shutting down."""
    hook_ran: bool = False
    sandbox: SandboxUse | None = None
    denial: tuple[str, str] | None = None
    """What the host's sandbox denied a command that failed, and how to allow it."""
    out: tuple[File, ...] = ()
    ignored: tuple[File, ...] = ()
    """Ignored source files that the task does not declare, so the snapshot lacks them."""
    changed_kept: tuple[str, ...] = ()
    """The first of the installed paths under `keep` that a turn has changed."""
    warnings: tuple[str, ...] = ()


class News(Message, frozen=True, kw_only=True):
    """The answer to a `Poll`."""

    ticket: Ticket
    slot: Name | None
    output: bytes
    delivered: int
    """How many of the letters the worker has received."""
    snapshot: Parcel | None
    files: tuple[File, ...]
    """What the provider left in `Launch.folder`. A path that ends in a slash is a folder."""
    end: End | None
    """Set only together with the last output and the last snapshot."""


class Done(Message, frozen=True, kw_only=True):
    pass


class Refusal(Message, frozen=True, kw_only=True):
    """The host will not serve the request."""

    reason: str
    is_unfit: bool = False
    """The host tried and failed, so it should not be asked again."""


Request = Stock | Upload | Order | Tell | Poll | Download | Reclaim | Receipt
