"""Merge a command's stdout and stderr into one log. The watcher imports this module."""

from agentkit.procs.segments import SegmentWriter

_MAX_PENDING_BYTES = 1 << 20
_DROPPED = b"[agentkit: some of stderr was dropped while stdout was within a line]\n"


class Streams:
    """Writes stdout at once, and stderr only between its lines, so that JSON lines stay whole."""

    def __init__(self, log: SegmentWriter) -> None:
        self._log = log
        self._stdout_mid_line = False
        self._pending_stderr = bytearray()

    def out(self, data: bytes) -> None:
        end = data.rfind(b"\n") + 1
        if end and self._pending_stderr:
            data = data[:end] + self._take_stderr_lines() + data[end:]
        self._log.write(data)
        self._stdout_mid_line = not data.endswith(b"\n")

    def err(self, data: bytes) -> None:
        self._pending_stderr += data
        lines = b"" if self._stdout_mid_line else self._take_stderr_lines()
        if len(self._pending_stderr) > _MAX_PENDING_BYTES:
            if self._stdout_mid_line:
                newest = self._pending_stderr[-_MAX_PENDING_BYTES // 2 :].partition(b"\n")[2]
                self._pending_stderr[:] = _DROPPED + newest
            else:
                self._pending_stderr += b"\n"
                lines += self._take_stderr_lines()
        self._log.write(lines)

    def close(self) -> None:
        if self._pending_stderr:
            separator = b"\n" if self._stdout_mid_line else b""
            self._log.write(separator + self._pending_stderr)
        self._log.close()

    def _take_stderr_lines(self) -> bytes:
        end = self._pending_stderr.rfind(b"\n") + 1
        lines = bytes(self._pending_stderr[:end])
        del self._pending_stderr[:end]
        return lines
