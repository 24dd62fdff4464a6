"""A thread in a watcher's place. It keeps the same files, so nobody who reads them can tell."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from agentkit.files import private_folder
from agentkit.hosts.cluster.messages import End
from agentkit.procs.lifeline import Bell, Listener
from agentkit.procs.log import LogWriter
from agentkit.procs.records import EXIT, LOG, Record
from agentkit.procs.watch import Watch


class Outlet:
    """The thread's side: where output goes, and where a stop comes from."""

    def __init__(self, folder: Path, stop: Listener, output: Bell) -> None:
        self.folder = folder
        self.log = LogWriter(folder, LOG)
        self._stop = stop
        self._output = output
        self._is_stopped = False

    @property
    def is_stopped(self) -> bool:
        self._is_stopped = self._is_stopped or self._stop.wait(0)
        return self._is_stopped

    def write(self, data: bytes) -> None:
        if data:
            self.log.write(data)
            self._output.ring()


class StandIn(Watch):
    """It dies with its supervisor. Until it has an exit it then counts as never started, so the
    next supervisor starts another, which finds the command still running on its host."""

    error: Exception | None = None

    def play(self, act: Callable[[Outlet], End]) -> None:
        private_folder(self.folder)
        with ExitStack() as held:
            lifeline = self._lifeline.hold()
            held.callback(os.close, lifeline)  # the last to go
            stop = held.enter_context(self._stop_bell.listen())
            outlet = Outlet(self.folder, stop, self._output_bell)
            held.callback(outlet.log.close)
            args = (act, outlet, held.pop_all())
        threading.Thread(target=self._perform, args=args, daemon=True).start()

    def _perform(self, act: Callable[[Outlet], End], outlet: Outlet, held: ExitStack) -> None:
        with held:
            try:
                end = act(outlet)
                record = Record(str(self.folder / EXIT))
                record.publish(end.code, end.cause, end.error or "", end.seconds)
            except Exception as error:  # noqa: BLE001 (whoever waits for it raises it)
                self.error = error
