"""A host's answers about one errand. A question that is asked twice gets the same answer."""

import time

from agentkit.git.remotes import bundles
from agentkit.hosts.cluster.messages import CHUNK_BYTES, News, Parcel, Poll
from agentkit.hosts.cluster.server import secrecy
from agentkit.hosts.cluster.server.command import Errand
from agentkit.procs.log import LogReader


class Reporter:
    def __init__(self, errand: Errand) -> None:
        self.errand = errand
        self._bundle = errand.folder / "snapshot.bundle"
        self._bundled = ""
        self._reader = LogReader(errand.watch.folder)
        self._offset = 0
        self._unconfirmed = b""
        """The output from `_offset` on, as far as it has been read."""
        self._held = b""
        """Lines that may end within a secret of several lines."""

    def news(self, poll: Poll) -> News:
        errand, deadline = self.errand, time.monotonic() + poll.wait
        with errand.changed:
            while True:
                end, delivered = errand.end, errand.delivered()
                output = self._output(poll.offset, final=end is not None)
                commit = errand.harvest.commit if errand.harvest else poll.commit
                is_new = end or output or commit != poll.commit or delivered != poll.delivered
                if is_new or not errand.changed.wait(deadline - time.monotonic()):
                    break
            return News(
                ticket=errand.order.ticket,
                slot=errand.slot.name if errand.slot else None,
                output=output[:CHUNK_BYTES],
                delivered=delivered,
                snapshot=self._pack(commit, poll.commit) if commit != poll.commit else None,
                files=errand.files(),
                end=end if len(output) <= CHUNK_BYTES else None,
            )

    def parcel(self, offset: int) -> Parcel:
        with self._bundle.open("rb") as file:
            file.seek(offset)
            size = self._bundle.stat().st_size
            return Parcel(commit=self._bundled, size=size, data=file.read(CHUNK_BYTES))

    def _pack(self, commit: str, known: str) -> Parcel:
        with self._bundle.open("wb") as file:
            bundles.write(self.errand.depot.repo, commit, [known], file)
        self._bundled = commit
        return self.parcel(0)

    def _output(self, offset: int, *, final: bool) -> bytes:
        if offset < self._offset:  # a new supervisor reads from the start
            self._reader = LogReader(self.errand.watch.folder)
            self._unconfirmed = self._held = b""
        else:
            self._unconfirmed = self._unconfirmed[offset - self._offset :]
        self._offset = offset
        if len(self._unconfirmed) <= CHUNK_BYTES:
            self._unconfirmed += self._read(final=final)
        return self._unconfirmed

    def _read(self, *, final: bool) -> bytes:
        masker, lines = self.errand.masker, self._held + b"".join(self._reader.read(final))
        may_wait = not final and masker.knows_any and len(lines) <= CHUNK_BYTES
        self._held = lines if may_wait and masker.may_continue(lines) else b""
        return b"" if self._held else secrecy.removed_from(lines, masker)
