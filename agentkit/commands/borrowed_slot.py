"""Borrow a slot, for a command that runs `setup` and the checks with no supervisor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from agentkit.core.settings import Settings
from agentkit.core.units import parse_duration
from agentkit.engine.project.accounts import credential_names, without_credentials, worker_masker
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.engine.project.orphaned_slots import slot_reservation
from agentkit.engine.project.project import Project
from agentkit.engine.project.withheld import find_withheld
from agentkit.files import private_folder
from agentkit.hosts import variables
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.sandbox.diagnosis import Denial, find_denial
from agentkit.hosts.shell import Shell, stop_leftovers
from agentkit.hosts.slots.place import sandbox_in
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.search_paths import redirect_to_slot
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import StopSignal
from agentkit.procs.ports import PortLease, lease_ports


@contextmanager
def borrowed_slot(
    project: Project, settings: Settings, commit: str, task: str, holder: str
) -> Iterator[tuple[Slot, Shell]]:
    """Yield a slot that is reset to `commit`, and the shell for its commands."""
    with _held_slot(project, settings, holder) as slot, lease_ports() as ports:
        slot.reset(commit)
        yield slot, _check_shell(project, settings, slot, ports, task, holder)


def denial_in(shell: Shell, output: str, *, is_setup: bool) -> Denial | None:
    """Return the sandbox's denial or the withheld variable that explains a failure, if any."""
    sandbox = shell.sandbox
    assert sandbox is not None
    denial = find_denial(sandbox, sandbox.for_command(is_setup=is_setup), output)
    env = sandbox.machine.env
    return denial or find_withheld(output, shell.cwd, env, shell.env, is_setup=is_setup)


@contextmanager
def _held_slot(project: Project, settings: Settings, holder: str) -> Iterator[Slot]:
    """Hold a slot of the pool. If this process is killed, the next run or `gc` reclaims it."""
    pool = Pool(project.repo, settings.worktree)
    pool.exclude_from_git()
    lifeline = slot_reservation(project, holder)
    held = lifeline.hold()
    try:
        slot = pool.claim(holder)
        try:
            yield slot
        finally:
            folder = project.dispatch_folder(holder)
            stop_leftovers(folder)  # after Ctrl-C, a check is still running
            temp_folder.remove(folder)
            pool.release(slot)
    finally:
        os.close(held)
        lifeline.path.unlink(missing_ok=True)


def _check_shell(
    project: Project, settings: Settings, slot: Slot, ports: PortLease, task: str, holder: str
) -> Shell:
    """Return a shell with the same scrubbed environment that a landing's checks get."""
    credentials = credential_names(settings, project.env)
    env = without_credentials(project.env, None, credentials, settings.env.passed)
    env |= {"AGENTKIT_TASK": task, "AGENTKIT_DISPATCH": holder, "AGENTKIT_ATTEMPT": "1"}
    env |= variables.for_place(slot.name, slot.path, ports.first)
    env |= redirect_to_slot(env, project.repo.checkout, slot.path)
    folder = private_folder(project.dispatch_folder(holder))
    return Shell(
        folder,
        slot.path,
        env,
        parse_duration(settings.run.timeout),
        worker_masker(project, settings),
        StopSignal(),
        sandbox_in(slot, machine_sandbox(settings, project.env), project.repo, folder),
        (ports.fileno(),),
    )
