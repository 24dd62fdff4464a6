"""The fork server, which forks a watcher for each set of descriptors that arrives on stdin.

Each watcher reads its `WatchSpec` after the fork, so no watcher inherits another's credentials.
"""

import os
import sys

from agentkit.procs import kernel, landlock, watcher_main
from agentkit.procs.records import WatchSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
else:  # the same calls, without the import of enum
    import _signal as signal
    import _socket as socket

_MAX_DESCRIPTORS = 64
_INT_BYTES = 4


def main() -> None:
    if os.fork():  # the starter reaps the parent, and so never has to reap the server
        os._exit(0)
    kernel.load_ctypes()
    landlock.abi()  # this loads the C library once, for every watcher
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the watchers
    requests = socket.socket(fileno=os.dup(0))
    watcher_main.release_starter(b"ready\n")
    while descriptors := _receive(requests):
        if os.fork() == 0:
            requests.close()
            _become_watcher(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _receive(requests: "socket.socket") -> list[int]:
    """Return the next set of descriptors. It is empty once the other end is closed."""
    size = socket.CMSG_SPACE(_MAX_DESCRIPTORS * _INT_BYTES)
    _, ancillary, _, _ = requests.recvmsg(1, size)
    return [number for _, _, data in ancillary for number in memoryview(data).cast("i")]


def _become_watcher(spec_reader: int, reply_writer: int, *descriptors: int) -> None:
    for target, source in enumerate((spec_reader, reply_writer, reply_writer)):
        os.dup2(source, target)
    os.close(spec_reader)
    os.close(reply_writer)
    watcher_main.watch(WatchSpec.read(sys.stdin.buffer, list(descriptors)))
