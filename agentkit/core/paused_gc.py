"""Pause Python's garbage collector while many objects are built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection for a block or a function.

    Full collections start only once a plan is large, and would make it slower per task.
    """
    was_enabled = gc.isenabled()
    if was_enabled:  # otherwise this could undo the `enable` of the thread that paused first
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
