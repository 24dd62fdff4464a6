"""A thread that takes a watcher's place for a remote command.

It keeps the same files as a watcher, so the code that reads them works unchanged.
"""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from agentkit.files import private_folder
from agentkit.hosts.cluster.messages import End
from agentkit.procs.lifeline import Bell, Listener
from agentkit.procs.log import LogWriter
from agentkit.procs.records import EXIT, LOG, RecordFile
from agentkit.procs.watch import Watch


class ProxyOutput:
    """The thread's connection to the watch: it writes output, and reads requests to stop."""

    def __init__(self, folder: Path, stop: Listener, output_bell: Bell) -> None:
        self.folder = folder
        self.log = LogWriter(folder, LOG)
        self._stop = stop
        self._output_bell = output_bell
        self._is_stopped = False

    @property
    def is_stopped(self) -> bool:
        self._is_stopped = self._is_stopped or self._stop.wait(0)
        return self._is_stopped

    def write(self, data: bytes) -> None:
        if data:
            self.log.write(data)
            self._output_bell.ring()


class ProxyWatch(Watch):
    """A watch whose watcher is a thread of the supervisor.

    The thread dies with the supervisor. Without an exit record, the command then counts as never
    started. So the next supervisor starts a new thread, which finds the command still running on
    its host.
    """

    error: Exception | None = None
    """What the thread raised, if anything."""

    def start_thread(self, act: Callable[[ProxyOutput], End]) -> None:
        """Run `act` in a new thread, and record its result as the command's exit."""
        private_folder(self.folder)
        with ExitStack() as held:
            lifeline = self._lifeline.hold()
            held.callback(os.close, lifeline)  # closed last
            stop = held.enter_context(self._stop_bell.listen())
            output = ProxyOutput(self.folder, stop, self._output_bell)
            held.callback(output.log.close)
            args = (act, output, held.pop_all())
        threading.Thread(target=self._run, args=args, daemon=True).start()

    def _run(self, act: Callable[[ProxyOutput], End], output: ProxyOutput, held: ExitStack) -> None:
        with held:
            try:
                end = act(output)
                record = RecordFile(str(self.folder / EXIT))
                record.publish(end.code, end.cause, end.error or "", end.seconds)
            except Exception as error:  # noqa: BLE001 (the thread that waits raises it again)
                self.error = error
