"""Running one command on a host, so that it looks as if it ran in a local slot.

That slot is the mirror: it receives the host's snapshots and the report. The engine then snapshots,
gates and lands a remote worker's files with the same code as a local worker's.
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
from agentkit.files import private_folder
from agentkit.git.command import GitError
from agentkit.hosts import placement
from agentkit.hosts.cluster import small_files
from agentkit.hosts.cluster.client.link import HostLost, HostRequirements, HostUnfit
from agentkit.hosts.cluster.client.proxy_watch import ProxyOutput
from agentkit.hosts.cluster.client.transfer import ObjectTransfer
from agentkit.hosts.cluster.messages import Done, End, File, Letter, News, Order, Poll, Tell, Ticket
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import Stopped
from agentkit.hosts.turn import PROVIDER_FILES
from agentkit.ledger.inbox import Inbox

_MAX_POLL_SECONDS = 5.0
_STOP_SECONDS = 30.0
_PROVIDER_FILE = rb"[\w-]{1,99}\.json|[\w-]{1,60}-[0-9a-f-]{36}/"
"""The names that a provider's files may have. None of the watcher's files matches."""
_MAX_FILES = 32


class Mirror(NamedTuple):
    """The local counterparts of what a remote command uses."""

    slot: Slot
    pool: Pool
    folder: Path
    """The dispatch's folder."""
    inbox: Inbox | None
    """None for a check."""


class Relay:
    """Places one command on a host, and copies its output and files until it ends."""

    def __init__(
        self,
        transfer: ObjectTransfer,
        mirror: Mirror,
        output: ProxyOutput,
        report: Callable[[str, str], None],
    ) -> None:
        self._transfer = transfer
        self._link = transfer.link
        self._mirror = mirror
        self._output = output
        self._report = report
        """Records an event of the run, given a state and a message."""
        self._placement = placement.read(mirror.folder)
        self._host: Host | None = None
        self._letters_sent = 0
        self._stopped_at: float | None = None

    def run(self, order: Order, wanted: HostRequirements) -> End:
        """Run the order, or adopt it if it is already running, and return how it ended.

        If the host is lost, the command ends as if stopped, and the mirror has its last snapshot.
        """
        try:
            if self._placement.command == self._output.folder.name:
                return self._follow(self._adopt(), order)
            self._begin_epoch(order.ticket.dispatch)
            return self._place_and_follow(order, wanted)
        except Stopped:
            return End()
        except HostLost as lost:
            self._give_up(order.ticket.dispatch, lost)
            return End(displaced=True)
        except AgentkitError:
            self._record(shunned=())  # the user may fix those hosts before resuming
            raise

    def _adopt(self) -> Host:
        """Return the host on which an earlier supervisor started this command."""
        self._host = self._placed_host()
        if self._host is None:
            raise HostLost("it has left the cluster")
        self._report("adopted", f"the attempt is still running on host {self._host.name}")
        return self._host

    def _begin_epoch(self, dispatch: str) -> None:
        """Stop the dispatch's previous command, and ignore its host from now on."""
        last = self._placement
        if last.command and not last.has_ended:
            host = self._placed_host()
            if host:
                self._send_stop(host, dispatch)
        self._record(epoch=last.epoch + 1, is_away=True, command=None, has_ended=False)

    def _place_and_follow(self, order: Order, wanted: HostRequirements) -> End:
        ticket = self._ticket(order.ticket.dispatch)
        start = order.work or order.base
        wanted = wanted._replace(shunned=self._placement.shunned)
        reservation = self._link.reserve(ticket, order.repository, wanted, self._raise_if_stopped)
        host = self._host = reservation.host
        try:
            size = self._transfer.send(host, start, self._raise_if_stopped)
            self._raise_if_stopped()
        except BaseException:
            if self._link.is_up:
                self._send_stop(host, ticket.dispatch)
            raise
        free = self._finished_among(reservation.idle)
        order = replace(order, ticket=ticket, free=free, letters=self._read_letters())
        name = self._output.folder.name
        self._record(host=host.id, command=name, base=order.base, start=start, slot=None)
        self._link.call(host, order, Done, self._limit_stop_time)
        self._letters_sent = len(order.letters)
        self._report("placed", f"{name} is on host {host.name} ({counted(size, 'byte')} sent)")
        return self._follow(host, order)

    def _finished_among(self, dispatches: tuple[str, ...]) -> tuple[str, ...]:
        """Return the dispatches that hold no local slot, and so need none on a host."""
        if not dispatches:
            return ()
        holders = {slot.record.holder for slot in self._mirror.pool.slots()}
        return tuple(name for name in dispatches if name not in holders)

    def _follow(self, host: Host, order: Order) -> End:
        """Poll the host until the command ends."""
        ticket = self._ticket(order.ticket.dispatch)
        commit = self._placement.start or order.base
        wait = min(self._link.patience / 3, _MAX_POLL_SECONDS)
        poll = Poll(ticket=ticket, offset=0, commit=commit, delivered=0, wait=wait)
        # Set-up and the command each have the time limit, and the host is not relied on to keep it.
        deadline = time.monotonic() + 2 * order.timeout + self._link.patience

        def tick() -> None:
            self._forward_messages_and_stop(host, ticket)

        while time.monotonic() < deadline:
            tick()
            news = self._link.call(host, poll, News, tick)
            if news.ticket != ticket:
                raise HostUnfit(
                    "it replied about a different attempt, or an earlier start of this one"
                )
            poll = self._apply_news(host, poll, news)
            if news.end:
                return self._finish(news, news.end)
        self._send_stop(host, ticket.dispatch)
        return End(cause="timeout")

    def _apply_news(self, host: Host, poll: Poll, news: News) -> Poll:
        """Write the news into the mirror and the log, and return the next poll."""
        _write_provider_files(private_folder(self._output.folder / PROVIDER_FILES), news.files)
        commit = poll.commit
        if news.snapshot:
            commit = news.snapshot.commit
            self._transfer.fetch(host, poll.ticket, news.snapshot, self._limit_stop_time)
            self._write_snapshot(commit)
        if self._mirror.inbox and news.delivered > poll.delivered:
            sent = self._mirror.inbox.messages()[: min(news.delivered, self._letters_sent)]
            self._mirror.inbox.mark_delivered(message.number for message in sent)
        self._output.write(news.output)
        offset = poll.offset + len(news.output)
        return replace(poll, offset=offset, commit=commit, delivered=news.delivered)

    def _write_snapshot(self, commit: str) -> None:
        try:
            self._mirror.slot.worktree.apply_files(commit)
        except GitError as error:
            if error.code != "git-failed":
                raise
            raise HostUnfit(f"its snapshot is unusable: {error.message}") from None

    def _write_ignored(self, files: tuple[File, ...]) -> None:
        """Write the host's ignored source files into the mirror, where the snapshot finds them."""
        safe = [file for file in files if b".git" not in file.path.lower().split(b"/")]
        small_files.unpack(self._mirror.slot.path, safe)

    def _finish(self, news: News, end: End) -> End:
        if end.trouble:
            raise HostUnfit(end.trouble)
        self._write_ignored(end.ignored)
        out = supplies.ensure_real_folder(self._mirror.slot.path, layout.OUT)
        small_files.unpack(out, end.out[:_MAX_FILES])
        report = self._mirror.slot.path / layout.REPORT
        if report.is_file() and not report.is_symlink():
            # The file system's clock lags, so the report could look older than the last message.
            now = time.time()
            os.utime(report, (now, now))
        self._record(has_ended=True, slot=None if end.displaced else news.slot)
        return end

    def _forward_messages_and_stop(self, host: Host, ticket: Ticket) -> None:
        """Tell the host about new messages from the user, and about a request to stop."""
        self._limit_stop_time()
        inbox = self._mirror.inbox
        letters = self._read_letters() if inbox and inbox.flag.exists() else ()
        is_stopped = self._stopped_at is not None
        if is_stopped or len(letters) > self._letters_sent:
            request = Tell(ticket=ticket, letters=letters, stop=is_stopped)
            self._link.call(host, request, Done, self._limit_stop_time)
            self._letters_sent = max(self._letters_sent, len(letters))

    def _limit_stop_time(self) -> None:
        """Note when a stop was requested, and give up the host if it takes too long."""
        if self._stopped_at is None and self._output.is_stopped:
            self._stopped_at = time.monotonic()
        if self._stopped_at is not None and time.monotonic() > self._stopped_at + _STOP_SECONDS:
            raise HostLost("it did not confirm the stop")

    def _raise_if_stopped(self) -> None:
        if self._output.is_stopped:
            raise Stopped

    def _give_up(self, dispatch: str, lost: HostLost) -> None:
        shunned = self._placement.shunned
        name = "the host"
        if self._host:
            name = f"host {self._host.name}"
            self._send_stop(self._host, dispatch)
            self._transfer.forget(self._host)
            if isinstance(lost, HostUnfit):
                shunned += (self._host.id,)
        self._record(host=None, command=None, base=None, slot=None, shunned=shunned)
        self._report("lost", f"{name} is lost: {lost}")

    def _send_stop(self, host: Host, dispatch: str) -> None:
        self._link.send(host.address, Tell(ticket=self._ticket(dispatch), stop=True))

    def _read_letters(self) -> tuple[Letter, ...]:
        if self._mirror.inbox is None:
            return ()
        return tuple(
            Letter(message.text.encode(errors="replace").decode(), bool(message.delivered))
            for message in self._mirror.inbox.messages()
        )

    def _placed_host(self) -> Host | None:
        """Return the host of the dispatch's latest command, if it is still usable."""
        wanted = HostRequirements((), only=self._placement.host or "")
        return next(filter(wanted.fits, self._link.hosts()), None)

    def _ticket(self, dispatch: str) -> Ticket:
        return Ticket(dispatch, self._placement.epoch)

    def _record(self, **changes: object) -> None:
        self._placement = placement.write(self._mirror.folder, replace(self._placement, **changes))


def _write_provider_files(folder: Path, files: tuple[File, ...]) -> None:
    for file in files[:_MAX_FILES]:
        if not re.fullmatch(_PROVIDER_FILE, file.path):
            continue
        if file.path.endswith(b"/"):
            (folder / os.fsdecode(file.path)).mkdir(exist_ok=True)
        else:
            small_files.unpack(folder, [file])
