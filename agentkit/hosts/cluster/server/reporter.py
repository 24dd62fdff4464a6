"""Answering the coordinator's polls about one command. A repeated poll gets the same answer."""

import time

from agentkit.hosts.cluster.messages import CHUNK_BYTES, News, Poll
from agentkit.hosts.cluster.server import secrecy
from agentkit.hosts.cluster.server.command import HostCommand
from agentkit.procs.log import LogReader


class Reporter:
    def __init__(self, command: HostCommand) -> None:
        self.command = command
        self._reader = LogReader(command.watch.folder)
        self._offset = 0
        self._unconfirmed = b""
        """The output from `_offset` on, which the coordinator may not have received yet."""
        self._held_back = b""
        """Lines that are not sent yet, because they may be the start of a multi-line secret."""

    def news(self, poll: Poll) -> News:
        """Wait until there is something that the poll lacks, or its time is up, and return it."""
        command = self.command
        deadline = time.monotonic() + poll.wait
        with command.changed:
            while True:
                end = command.end
                delivered = command.delivered()
                output = self._output(poll.offset, final=end is not None)
                commit = command.snapshots.commit if command.snapshots else poll.commit
                is_new = end or output or commit != poll.commit or delivered != poll.delivered
                if is_new or not command.changed.wait(deadline - time.monotonic()):
                    break
            snapshot = None
            if commit != poll.commit:
                snapshot = command.cache.outbox.bundle(poll.ticket, commit, [poll.commit])
            if len(output) > CHUNK_BYTES:
                end = None  # it is sent with the last of the output
            return News(
                ticket=command.order.ticket,
                slot=command.slot.name if command.slot else None,
                output=output[:CHUNK_BYTES],
                delivered=delivered,
                snapshot=snapshot,
                files=command.provider_files(),
                end=end,
            )

    def _output(self, offset: int, *, final: bool) -> bytes:
        """Return the output from `offset` on, and forget what comes before it."""
        if offset < self._offset:  # a new supervisor reads from the start
            self._reader = LogReader(self.command.watch.folder)
            self._unconfirmed = self._held_back = b""
        else:
            self._unconfirmed = self._unconfirmed[offset - self._offset :]
        self._offset = offset
        if len(self._unconfirmed) <= CHUNK_BYTES:
            self._unconfirmed += self._read(final=final)
        return self._unconfirmed

    def _read(self, *, final: bool) -> bytes:
        """Return the new lines of the log, with the host's secrets masked."""
        masker = self.command.masker
        lines = self._held_back + b"".join(self._reader.read(final))
        may_wait = not final and masker.has_known_values and len(lines) <= CHUNK_BYTES
        if may_wait and masker.may_continue(lines):
            self._held_back = lines
            return b""
        self._held_back = b""
        return secrecy.mask_host_secrets(lines, masker)
