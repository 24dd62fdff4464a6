"""Find and stop processes that are not children of this one."""

import os
import signal
import time
from collections.abc import Iterable

from agentkit.procs import kernel
from agentkit.procs.identity import Process, is_alive, send_signal
from agentkit.procs.waiting import readable

_KILL_SECONDS = 5.0
_FREEZE_ROUNDS = 20
_POLL_SECONDS = 0.02


def marked(name: str, value: str) -> list[Process]:
    """Return this user's processes that have that variable, except this one and its ancestors."""
    table = kernel.process_table()
    spared = _self_and_ancestors(table)
    return [
        Process(each.pid, each.started)
        for each in table
        if each.pid not in spared and kernel.has_variable(each.pid, name, value)
    ]


def with_group(leader: int, processes: Iterable[Process]) -> list[Process]:
    """Return the processes, plus the process group of `leader` if one of them is in that group.

    Such a member proves that the group's id has not been reused.
    """
    known = set(processes)
    group = {
        Process(each.pid, each.started) for each in kernel.process_table() if each.group == leader
    }
    if known & group:
        known |= group
    return list(known)


def stop(processes: Iterable[Process], grace: float = 3.0) -> None:
    """Stop processes and their descendants: with SIGTERM, then SIGKILL after `grace` seconds."""
    targets = _with_descendants(processes)
    for process in targets:
        send_signal(process, signal.SIGTERM)
        send_signal(process, signal.SIGCONT)
    _wait_until_dead(targets, grace)

    # Freeze them first, or a child forked just before its parent is killed could not be found.
    frozen: set[Process] = set()
    for _ in range(_FREEZE_ROUNDS):
        running = set(_with_descendants([*targets, *frozen])) - frozen
        if not running:
            break
        for process in running:
            send_signal(process, signal.SIGSTOP)
        frozen |= running
    killed = [process for process in frozen if send_signal(process, signal.SIGKILL)]
    _wait_until_dead(killed, _KILL_SECONDS)


def _self_and_ancestors(table: list[kernel.ProcessInfo]) -> set[int]:
    parents = {each.pid: each.parent for each in table}
    lineage = {0, 1}
    pid = os.getpid()
    while pid not in lineage:
        lineage.add(pid)
        pid = parents.get(pid, 0)
    return lineage


def _with_descendants(processes: Iterable[Process]) -> list[Process]:
    """Return the living processes and their descendants, except this process and its ancestors."""
    living = [process for process in processes if is_alive(process)]
    if not living:
        return []
    table = kernel.process_table()
    spared = _self_and_ancestors(table)
    roots = [process for process in living if process.pid not in spared]
    below = kernel.descendants({process.pid for process in roots}, table)
    return list(dict.fromkeys([*roots, *(Process(each.pid, each.started) for each in below)]))


def _wait_until_dead(processes: list[Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        pidfd = kernel.open_pidfd(process.pid)
        try:
            while is_alive(process):
                left = deadline - time.monotonic()
                if left <= 0:
                    break
                if pidfd is None:
                    time.sleep(min(left, _POLL_SECONDS))
                else:
                    readable([pidfd], left)
        finally:
            if pidfd is not None:
                os.close(pidfd)
