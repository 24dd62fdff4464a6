"""Read the environment variables that this process and its ancestors were started with."""

import os
from collections.abc import Iterator

from agentkit.procs import kernel


def inherited_values(name: str) -> Iterator[str]:
    """Yield a variable's value in this process and in each ancestor that has it.

    This finds a variable even if a process has removed it from its children's environment.
    """
    process = kernel.process_info(os.getpid())
    while process:
        if value := kernel.environment(process.pid).get(name):
            yield value
        process = kernel.process_info(process.parent)
