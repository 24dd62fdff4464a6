"""Running one command on a host, so that it looks as if it ran in a slot here.

That slot is the mirror: it gets the host's snapshots and the report. So the engine snapshots,
gates and lands a remote worker's files by the same code as a local worker's, and trusts neither.
"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.units import counted
from agentkit.git.command import GitError
from agentkit.hosts.cluster import parcels
from agentkit.hosts.cluster.client import placement
from agentkit.hosts.cluster.client.link import HostLost, HostUnfit, Wish
from agentkit.hosts.cluster.client.proxy_watch import Outlet
from agentkit.hosts.cluster.client.transfer import Shipper
from agentkit.hosts.cluster.messages import Done, End, File, Letter, News, Order, Poll, Tell, Ticket
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import Stopped
from agentkit.ledger.inbox import Inbox

_LONGEST_POLL = 5.0
_STOP_PATIENCE = 30.0
_PROVIDERS_FILE = rb"[\w-]{1,99}\.json|[\w-]{1,60}-[0-9a-f-]{36}/"
"""None of the watcher's own files has such a name."""
_MOST_FILES = 32


class Mirror(NamedTuple):
    slot: Slot
    pool: Pool
    folder: Path
    """The dispatch's."""
    inbox: Inbox | None
    """None for a check."""


class Relay:
    def __init__(
        self,
        shipper: Shipper,
        mirror: Mirror,
        outlet: Outlet,
        tell: Callable[[str, str], None],
    ) -> None:
        self._shipper = shipper
        self._link = shipper.link
        self._mirror = mirror
        self._outlet = outlet
        self._tell = tell
        """Takes a state and a message, for the run's events."""
        self._seat = placement.read(mirror.folder)
        self._host: Host | None = None
        self._letters = 0
        self._stopped_at: float | None = None

    def run(self, order: Order, wish: Wish) -> End:
        """A host that is lost ends it as a stop would, with the last snapshot in the mirror."""
        try:
            if self._seat.command == self._outlet.folder.name:
                return self._follow(self._adopt(), order)
            self._fence(order.ticket.dispatch)
            return self._place_and_follow(order, wish)
        except Stopped:
            return End()
        except HostLost as lost:
            self._give_up(order.ticket.dispatch, lost)
            return End(displaced=True)
        except AgentkitError:
            self._record(shunned=())  # whoever resumes it may have mended them
            raise

    def _adopt(self) -> Host:
        """An earlier supervisor started this command, and it has gone on without one."""
        self._host = self._seated_host()
        if self._host is None:
            raise HostLost("it has left the cluster")
        self._tell("adopted", f"it is still on host {self._host.name}")
        return self._host

    def _fence(self, dispatch: str) -> None:
        """From here on, no earlier command of this dispatch is listened to."""
        if self._seat.command and not self._seat.has_ended and (host := self._seated_host()):
            self._link.send(host.address, Tell(ticket=self._ticket(dispatch), stop=True))
        self._record(epoch=self._seat.epoch + 1, is_away=True, command=None, has_ended=False)

    def _place_and_follow(self, order: Order, wish: Wish) -> End:
        ticket, start = self._ticket(order.ticket.dispatch), order.work or order.base
        wish = wish._replace(shunned=self._seat.shunned)
        place = self._link.place(ticket, order.repository, wish, self._leave_if_stopped)
        host = self._host = place.host
        try:
            size = self._shipper.send(host, start, self._leave_if_stopped)
            self._leave_if_stopped()
        except BaseException:
            if self._link.is_up:
                self._link.send(host.address, Tell(ticket=ticket, stop=True))
            raise
        held = {slot.record.holder for slot in self._mirror.pool.slots()} if place.idle else set()
        free = tuple(name for name in place.idle if name not in held)
        order = replace(order, ticket=ticket, free=free, letters=self._read_letters())
        name = self._outlet.folder.name
        self._record(host=host.id, command=name, base=order.base, start=start, slot=None)
        self._link.call(host, order, Done, self._watch_the_clock)
        self._letters = len(order.letters)
        self._tell("placed", f"{name} is on host {host.name}, sent {counted(size, 'byte')}")
        return self._follow(host, order)

    def _follow(self, host: Host, order: Order) -> End:
        ticket, wait = self._ticket(order.ticket.dispatch), self._link.patience / 3
        commit = self._seat.start or order.base
        poll = Poll(
            ticket=ticket, offset=0, commit=commit, delivered=0, wait=min(wait, _LONGEST_POLL)
        )
        # Set-up and the command each have the time limit, and the host is not relied on to keep it.
        deadline = time.monotonic() + 2 * order.timeout + self._link.patience

        def tick() -> None:
            self._pass_on(host, ticket)

        while time.monotonic() < deadline:
            tick()
            news = self._link.call(host, poll, News, tick)
            if news.ticket != ticket:
                raise HostUnfit("it answers for another dispatch or epoch")
            poll = self._take(host, poll, news)
            if news.end:
                return self._finish(news, news.end)
        self._link.send(host.address, Tell(ticket=ticket, stop=True))
        return End(cause="timeout")

    def _take(self, host: Host, poll: Poll, news: News) -> Poll:
        _place_files(self._outlet.folder, news.files)
        if news.snapshot:
            self._shipper.fetch(host, poll.ticket, news.snapshot, self._watch_the_clock)
            self._lay(news.snapshot.commit)
        if self._mirror.inbox and news.delivered > poll.delivered:
            sent = self._mirror.inbox.messages()[: min(news.delivered, self._letters)]
            self._mirror.inbox.mark_delivered(message.number for message in sent)
        self._outlet.write(news.output)
        return replace(
            poll,
            offset=poll.offset + len(news.output),
            commit=news.snapshot.commit if news.snapshot else poll.commit,
            delivered=news.delivered,
        )

    def _lay(self, commit: str) -> None:
        try:
            self._mirror.slot.worktree.lay(commit)
        except GitError as error:
            if error.code != "git-failed":
                raise
            raise HostUnfit(f"its snapshot is unusable: {error.message}") from None

    def _lay_ignored(self, files: tuple[File, ...]) -> None:
        """Write the host's ignored source files into the mirror, where the snapshot finds them."""
        safe = [file for file in files if b".git" not in file.path.lower().split(b"/")]
        parcels.unpack(self._mirror.slot.path, safe)

    def _finish(self, news: News, end: End) -> End:
        if end.trouble:
            raise HostUnfit(end.trouble)
        self._lay_ignored(end.ignored)
        out = supplies.own_folder(self._mirror.slot.path, layout.OUT)
        parcels.unpack(out, end.out[:_MOST_FILES])
        report = self._mirror.slot.path / layout.REPORT
        if report.is_file() and not report.is_symlink():
            os.utime(report, (time.time(),) * 2)  # a file's own clock lags that of the inbox
        self._record(has_ended=True, slot=None if end.displaced else news.slot)
        return end

    def _pass_on(self, host: Host, ticket: Ticket) -> None:
        """New messages, and the user's wish to stop."""
        self._watch_the_clock()
        inbox = self._mirror.inbox
        letters = self._read_letters() if inbox and inbox.flag.exists() else ()
        if self._stopped_at is not None or len(letters) > self._letters:
            told = Tell(ticket=ticket, letters=letters, stop=self._stopped_at is not None)
            self._link.call(host, told, Done, self._watch_the_clock)
            self._letters = max(self._letters, len(letters))

    def _watch_the_clock(self) -> None:
        if self._stopped_at is None and self._outlet.is_stopped:
            self._stopped_at = time.monotonic()
        if self._stopped_at is not None and time.monotonic() > self._stopped_at + _STOP_PATIENCE:
            raise HostLost("it did not confirm the stop")

    def _leave_if_stopped(self) -> None:
        if self._outlet.is_stopped:
            raise Stopped

    def _give_up(self, dispatch: str, lost: HostLost) -> None:
        host, shunned = self._host, self._seat.shunned
        if host:
            self._link.send(host.address, Tell(ticket=self._ticket(dispatch), stop=True))
            self._shipper.forget(host)
            shunned += (host.id,) if isinstance(lost, HostUnfit) else ()
        self._record(host=None, command=None, base=None, slot=None, shunned=shunned)
        self._tell("lost", f"{f'host {host.name}' if host else 'its host'} is lost: {lost}")

    def _read_letters(self) -> tuple[Letter, ...]:
        messages = self._mirror.inbox.messages() if self._mirror.inbox else []
        texts = (message.text.encode(errors="replace").decode() for message in messages)
        return tuple(Letter(t, bool(m.delivered)) for t, m in zip(texts, messages, strict=True))

    def _seated_host(self) -> Host | None:
        return next(
            (h for h in self._link.hosts() if Wish((), self._seat.host or "").fits(h)), None
        )

    def _ticket(self, dispatch: str) -> Ticket:
        return Ticket(dispatch, self._seat.epoch)

    def _record(self, **changes: object) -> None:
        self._seat = placement.write(self._mirror.folder, replace(self._seat, **changes))


def _place_files(folder: Path, files: tuple[File, ...]) -> None:
    for file in files[:_MOST_FILES]:
        if not re.fullmatch(_PROVIDERS_FILE, file.path):
            continue
        if file.path.endswith(b"/"):
            (folder / os.fsdecode(file.path)).mkdir(exist_ok=True)
        else:
            parcels.unpack(folder, [file])
