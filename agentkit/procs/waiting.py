"""Wait for descriptors to become readable. The watcher imports this module."""

import select
import sys

_LONGEST_SECONDS = 20 * 24 * 3600  # poll counts milliseconds in 31 bits


def readable(descriptors: list[int], timeout: float) -> list[int]:
    """Wait, and return the descriptors that have data or are at their end. Empty on timeout."""
    timeout = min(max(timeout, 0), _LONGEST_SECONDS)
    if sys.platform == "darwin":  # poll on macOS misses the end of a named pipe
        return select.select(descriptors, [], [], timeout)[0]
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(timeout * 1000)]
