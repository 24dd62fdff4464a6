"""Running one command on a host, so that it looks as if it ran in a local slot.

That slot is the mirror: it receives the host's snapshots and the report. The engine then snapshots,
gates and lands a remote worker's files with the same code as a local worker's.
"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.units import counted
from agentkit.files import private_folder
from agentkit.hosts.cluster import small_files
from agentkit.hosts.cluster.client.link import HostLost, HostRequirements, HostUnfit
from agentkit.hosts.cluster.client.lost_turns import LostTurns
from agentkit.hosts.cluster.client.mirror import Mirror
from agentkit.hosts.cluster.client.proxy_watch import ProxyOutput
from agentkit.hosts.cluster.client.transfer import ObjectTransfer
from agentkit.hosts.cluster.messages import (
    Done,
    End,
    File,
    Letter,
    News,
    Order,
    Poll,
    Tell,
    Ticket,
    Work,
)
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.placement import PlacementFile
from agentkit.hosts.slots import supplies
from agentkit.hosts.stopping import Stopped
from agentkit.hosts.turn import PROVIDER_FILES

_MAX_POLL_SECONDS = 5.0
_STOP_SECONDS = 30.0
_PROVIDER_FILE = rb"[\w-]{1,99}\.json|[\w-]{1,60}-[0-9a-f-]{36}/"
"""The names that a provider's files may have. None of the watcher's files matches."""
_MAX_FILES = 32
_SHUT_DOWN = "it was shut down"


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
        self._placement = PlacementFile(mirror.folder)
        self._host: Host | None = None
        self._mirrored: str | None = None
        """The latest snapshot that this relay has written into the mirror."""
        self._letters_sent = 0
        self._stopped_at: float | None = None

    def run(self, order: Order, wanted: HostRequirements) -> End:
        """Run the order, or adopt it if it is already running, and return how it ended.

        If the host is lost, the command ends as if stopped, and the mirror has its last snapshot.
        A turn also ends that way if a lost host's edits come back first, so that it is prepared
        again with them.
        """
        lost_turns = LostTurns(self._transfer, self._mirror, self._placement, order, self._report)
        try:
            return self._run(order, wanted, lost_turns)
        except Stopped:
            return End()
        except AgentkitError:
            self._placement.update(shunned=())  # the user may fix those hosts before resuming
            lost_turns.report_unfetched()
            raise

    def _run(self, order: Order, wanted: HostRequirements, lost_turns: LostTurns) -> End:
        try:
            if self._placement.now.command == self._output.folder.name:
                return self._follow(self._adopt(), order)
            self._begin_epoch(order.ticket.dispatch)
            return self._place_and_follow(order, wanted, lost_turns)
        except HostLost as lost:
            if not isinstance(lost, HostUnfit):
                lost_turns.add_turn_in_progress()
            self._give_up(order.ticket.dispatch, lost)
            lost_turns.fetch(self._mirrored or order.work or order.base, self._limit_stop_time)
            lost_turns.report_unfetched()  # now, since the task may be stopped before its next turn
            return End(displaced=True)

    def _adopt(self) -> Host:
        """Return the host on which an earlier supervisor started this command."""
        self._host = self._link.host_with_id(self._placement.now.host)
        if self._host is None:
            raise HostLost("it has left the cluster")
        self._report("adopted", f"the attempt is still running on host {self._host.name}")
        return self._host

    def _begin_epoch(self, dispatch: str) -> None:
        """Stop the dispatch's previous command, and ignore its host from now on."""
        last = self._placement.now
        if last.command and not last.has_ended:
            host = self._link.host_with_id(last.host)
            if host:
                self._send_stop(host, dispatch)
        self._placement.update(epoch=last.epoch + 1, is_away=True, command=None, has_ended=False)

    def _place_and_follow(
        self, order: Order, wanted: HostRequirements, lost_turns: LostTurns
    ) -> End:
        ticket = self._ticket(order.ticket.dispatch)
        start = order.work or order.base
        wanted = wanted._replace(shunned=self._placement.now.shunned)
        if not isinstance(order.command, Work):  # the files being checked must not change
            lost_turns.overtake()
        lost_turns.await_hosts(self._raise_if_stopped)
        self._raise_if_edits_came_back(lost_turns, start)
        reservation = self._link.reserve(ticket, order.repository, wanted, self._raise_if_stopped)
        host = self._host = reservation.host
        try:
            self._raise_if_edits_came_back(lost_turns, start)
            size = self._transfer.send(host, start, self._raise_if_stopped)
            self._raise_if_stopped()
        except BaseException:
            if self._link.is_up:
                self._send_stop(host, ticket.dispatch)
            raise
        free = self._finished_among(reservation.idle)
        order = replace(order, ticket=ticket, free=free, letters=self._read_letters())
        name = self._output.folder.name
        lost_turns.overtake()
        self._placement.update(
            host=host.id,
            host_name=host.name,
            command=name,
            base=order.base,
            start=start,
            received=None,
            slot=None,
        )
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
        commit = self._placement.now.start or order.base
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
                return self._finish(host, news, news.end)
        self._send_stop(host, ticket.dispatch)
        return End(cause="timeout")

    def _apply_news(self, host: Host, poll: Poll, news: News) -> Poll:
        """Write the news into the mirror and the log, and return the next poll."""
        _write_provider_files(private_folder(self._output.folder / PROVIDER_FILES), news.files)
        commit = poll.commit
        if news.snapshot:
            commit = news.snapshot.commit
            self._transfer.fetch(host, poll.ticket, news.snapshot, self._limit_stop_time)
            self._mirror.write_snapshot(commit)
            self._mirrored = commit
            self._placement.update(received=commit)
        if self._mirror.inbox and news.delivered > poll.delivered:
            sent = self._mirror.inbox.messages()[: min(news.delivered, self._letters_sent)]
            self._mirror.inbox.mark_delivered(message.number for message in sent)
        self._output.write(news.output)
        offset = poll.offset + len(news.output)
        return replace(poll, offset=offset, commit=commit, delivered=news.delivered)

    def _finish(self, host: Host, news: News, end: End) -> End:
        if end.trouble and end.is_leaving:
            raise HostLost(_SHUT_DOWN)
        if end.trouble:
            raise HostUnfit(end.trouble)
        self._mirror.write_ignored(end.ignored)
        out = supplies.ensure_real_folder(self._mirror.slot.path, layout.OUT)
        small_files.unpack(out, end.out[:_MAX_FILES])
        report = self._mirror.slot.path / layout.REPORT
        if report.is_file() and not report.is_symlink():
            # The file system's clock lags, so the report could look older than the last message.
            now = time.time()
            os.utime(report, (now, now))
        self._placement.update(has_ended=True, slot=None if end.displaced else news.slot)
        self._transfer.confirm(host, news.ticket)
        if end.is_leaving:
            self._give_up(news.ticket.dispatch, HostLost(_SHUT_DOWN))
            return replace(end, displaced=True)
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
        shunned = self._placement.now.shunned
        name = self._placement.now.host_name
        if self._host:
            name = self._host.name
            if not self._placement.now.has_ended:
                self._send_stop(self._host, dispatch)
            self._transfer.forget(self._host)
            if isinstance(lost, HostUnfit):
                shunned += (self._host.id,)
        self._placement.update(host=None, command=None, base=None, slot=None, shunned=shunned)
        host = f"host {name}" if name else "the host"
        self._report("lost", f"{host} is lost: {lost}")

    def _raise_if_edits_came_back(self, lost_turns: LostTurns, files: str) -> None:
        if lost_turns.fetch(files, self._limit_stop_time):
            raise Stopped

    def _send_stop(self, host: Host, dispatch: str) -> None:
        self._link.send(host.address, Tell(ticket=self._ticket(dispatch), stop=True))

    def _read_letters(self) -> tuple[Letter, ...]:
        if self._mirror.inbox is None:
            return ()
        return tuple(
            Letter(message.text.encode(errors="replace").decode(), bool(message.delivered))
            for message in self._mirror.inbox.messages()
        )

    def _ticket(self, dispatch: str) -> Ticket:
        return Ticket(dispatch, self._placement.now.epoch)


def _write_provider_files(folder: Path, files: tuple[File, ...]) -> None:
    for file in files[:_MAX_FILES]:
        if not re.fullmatch(_PROVIDER_FILE, file.path):
            continue
        if file.path.endswith(b"/"):
            (folder / os.fsdecode(file.path)).mkdir(exist_ok=True)
        else:
            small_files.unpack(folder, [file])
