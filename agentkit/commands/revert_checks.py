"""Run the checkout's checks on the tree that a revert would commit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from agentkit.core.errors import AgentkitError
from agentkit.core.settings import Settings
from agentkit.core.units import listed, parse_duration
from agentkit.engine.project.accounts import credential_names, without_credentials, worker_masker
from agentkit.engine.project.detected_settings import settings_for_commit
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.engine.project.orphaned_slots import slot_reservation
from agentkit.engine.project.project import Project, new_id
from agentkit.engine.steps.run_checks import files_changed_by_check
from agentkit.files import private_folder
from agentkit.hosts import variables
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.sandbox.diagnosis import find_denial
from agentkit.hosts.shell import CommandResult, Shell, stop_leftovers
from agentkit.hosts.slots.place import sandbox_in
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.search_paths import redirect_to_slot
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import StopSignal
from agentkit.procs.ports import PortLease, lease_ports

_OUTPUT_LINES = 20


def check(project: Project, task: str, commit: str) -> tuple[str, ...]:
    """Run the checks on `commit`, which reverts `task`, and return them. Raises if one fails.

    Checks are detected from that commit, since the task may have been what added them. The task's
    own `check:` is not run: without its work, that is expected to fail.
    """
    settings = settings_for_commit(project, commit).settings
    if not settings.run.checks:
        return ()
    holder = new_id("d")
    with _borrowed_slot(project, settings, holder) as slot, lease_ports() as ports:
        slot.reset(commit)
        shell = _check_shell(project, settings, slot, ports, task, holder)
        ran = slot.set_up(shell)
        if ran and ran.code:
            raise _refusal("setup-failed", task, f"the setup {ran.how}", ran, shell)
        for command in settings.run.checks:
            name = f"the check `{shell.masker.mask(command)}`"
            ran = shell.script("check", command)
            if ran.code:
                raise _refusal("check-failed", task, f"{name} {ran.how}", ran, shell)
            changed = files_changed_by_check(slot, commit)
            if changed:
                problem = f"{name} changed tracked files: {listed(changed)}"
                raise _refusal("check-failed", task, problem, ran, shell)
    return tuple(map(shell.masker.mask, settings.run.checks))


@contextmanager
def _borrowed_slot(project: Project, settings: Settings, holder: str) -> Iterator[Slot]:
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


def _refusal(code: str, task: str, problem: str, ran: CommandResult, shell: Shell) -> AgentkitError:
    lines = [f"{task} was not reverted: without it, {problem}"]
    lines += ran.output.splitlines()[-_OUTPUT_LINES:]
    hint = "revert the tasks that need it first, or give --no-check to revert it anyway"
    assert shell.sandbox is not None
    confinement = shell.sandbox.for_command(is_setup=code == "setup-failed")
    denial = find_denial(shell.sandbox, confinement, ran.output)
    if denial:
        hint = f"{denial.what}; {denial.fix}"
    return AgentkitError(code, "\n".join(lines), hint)
