"""What a dispatch holds on this machine while it runs: its slot, its ports and its locks."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.dispatch import environment, kept_changes, snapshots
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.dispatch.records import Records
from agentkit.engine.run import task_hints
from agentkit.hosts import placement
from agentkit.hosts.resident import Resident
from agentkit.hosts.sandbox import provider_settings, temp_folder
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.hosts.shell import Shell
from agentkit.hosts.slots.place import Checkout, Place, sandbox_in
from agentkit.hosts.slots.search_paths import redirect_to_slot
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger.records import Step
from agentkit.procs.ports import PortLease, lease_ports


class Workspace:
    """Takes each resource at its first use. After `close`, the next use takes it again."""

    def __init__(self, records: Records, *, is_mirror: bool) -> None:
        self.records = records
        self.is_mirror = is_mirror
        """Turns and checks run on another machine, and the slot here only copies their files."""
        self.stop = StopSignal()
        self._slot: Slot | None = None
        self._ports: PortLease | None = None
        self._checkout_lock: ExitStack | None = None

    @property
    def slot(self) -> Slot | None:
        return self._slot

    @slot.setter
    def slot(self, slot: Slot | None) -> None:
        self._slot = slot
        self.records.slot_name = slot.name if slot else None

    @property
    def place(self) -> Place | None:
        """Where the worker runs. None if it needs a slot and has none."""
        if self.records.run.mode.edits_checkout:
            return Checkout(self.records.repo.checkout)
        return self.slot

    @property
    def was_mirror(self) -> bool:
        """Whether the last turn ran on another machine, and the next one runs here.

        The slot then lacks its setup, and the session cannot be resumed.
        """
        return not self.is_mirror and placement.read(self.records.folder).is_away

    @property
    def ports(self) -> PortLease:
        if self._ports is None:
            self._ports = lease_ports()
        return self._ports

    def claim_slot(self) -> Slot:
        if self.slot is None:
            dispatch = self.records.dispatch
            self.slot = self.records.context.pool.claim(dispatch.id, prefer=dispatch.slot)
        return self.slot

    def release_slot(self) -> None:
        if self.slot is not None:
            self.records.context.pool.release(self.slot)
            self.slot = None

    def slot_has_work(self) -> bool:
        """Whether the slot is as a turn left it. A check or a reset replaces those files."""
        slot, dispatch = self.slot, self.records.dispatch
        if slot is None or slot.name != dispatch.slot or slot.record.base != dispatch.base:
            return False
        if self.records.run.mode.is_read_only and dispatch.given is None:
            return False
        return slot.record.saved is not None and slot.exists()

    def reset_slot(self, commit: str) -> Slot:
        """Claim a slot and bring it to a commit, with its copied files and its setup.

        What was changed among the installed files under `keep` is undone too.
        """
        records, slot = self.records, self.claim_slot()
        slot.settings = records.run.settings.worktree  # they may have been detected for this task
        follows_turn = self.slot_has_work()
        began = time.monotonic()
        runs_commands = records.task_settings.checks or slot.settings.setup
        with_envelopes = bool(runs_commands) or records.context.hooks.has_any
        undone = slot.reset(commit, with_envelopes=with_envelopes)
        if follows_turn:
            kept_changes.note(records, undone)
        will_run_hooks = records.dispatch.step is Step.LAND and records.context.hooks.has_any
        if slot.settings.setup and (will_run_hooks or not self.is_mirror):
            self._run_setup(slot, commit)
        pool = records.context.pool
        pool.slowest_reset = max(pool.slowest_reset, time.monotonic() - began)
        return slot

    def _run_setup(self, slot: Slot, commit: str) -> None:
        ran = slot.set_up(self.shell(slot))
        if not ran or not ran.code:
            return
        if not self.records.run.has_detected_setup:
            raise failed(FailureClass.SETUP, f"[worktree] setup {ran.how}", ran.output)
        message = f"the detected setup {ran.how}"
        if self._depends_on_setup():
            raise failed(FailureClass.SETUP, message, ran.output, task_hints.AFTER_DETECTED_SETUP)
        self.records.context.warn(f"{message}; tasks with no check continue without it")
        slot.reset(commit)  # what the setup left behind is not the worker's work

    def _depends_on_setup(self) -> bool:
        """Whether a check, or a commit hook such as commitlint's, may need what setup installs."""
        records = self.records
        if records.task_settings.checks:
            return True
        installs_node_modules = any("node_modules" in p for p in records.run.settings.worktree.keep)
        return installs_node_modules and records.context.hooks.has_any

    def worker_environment(self, place: Place) -> dict[str, str]:
        return environment.for_worker(self.records, place, self.ports.first)

    def command_environment(self, place: Place) -> dict[str, str]:
        """Return the environment for checks, hooks and setup, which get no credentials."""
        return environment.for_commands(self.records, place, self.ports.first)

    def sandbox(self, place: Place) -> Sandbox:
        """Return the sandbox for commands on this machine."""
        records = self.records
        return sandbox_in(place, records.context.sandbox, records.repo, records.folder)

    def warn_if_provider_settings_changed(self) -> None:
        warning = provider_settings.warning(self.records.folder)
        if warning:
            self.records.warn(warning)

    def shell(self, place: Place) -> Shell:
        """Return the shell that runs checks, hooks and setup on this machine."""
        records = self.records
        env = self.command_environment(place)
        env |= redirect_to_slot(env, records.repo.checkout, place.path)
        return Shell(
            records.folder,
            place.path,
            env,
            records.task_settings.timeout,
            records.context.masker,
            self.stop,
            self.sandbox(place),
            leases=(self.ports.fileno(),),
        )

    def stop_resident_agent(self) -> None:
        """Stop an agent that stayed up between turns, and save what it wrote meanwhile.

        An agent that waits for an answer keeps running. Safe to repeat.
        """
        resident, rest = Resident(self.records.folder), self.records.dispatch.resting
        if not resident.is_recorded or (rest and rest.state is TaskState.ASKING):
            return
        resident.stop()
        self.warn_if_provider_settings_changed()
        if self.slot and self.slot_has_work():
            snapshots.take_snapshot(self.records, self.slot)
        resident.forget()

    def lock_target(self) -> ExitStack:
        """Wait for the target branch's lock. A stop ends the wait."""
        return self.stop.acquire(lambda: self.records.context.target.lock(wait=False))

    def lock_checkout(self, try_lock: Callable[[], AbstractContextManager[None]]) -> None:
        """Wait for the user's checkout, and hold it until `close`. A stop ends the wait."""
        if self._checkout_lock is None:
            self.records.set_current_action("waiting for the checkout")
            self._checkout_lock = self.stop.acquire(try_lock)
            self.records.set_current_action(None)

    def take_over(self, other: "Workspace") -> None:
        """Take the slot and the ports that another workspace has reserved for this dispatch."""
        self.slot = other.slot
        self._ports, other._ports = other._ports, None

    def close(self) -> None:
        """Release the ports, the lock and the temporary folder. The slot stays taken."""
        folder = self.records.folder
        may_still_run = self.records.dispatch.step is Step.WORK or Resident(folder).is_recorded
        if not may_still_run:
            temp_folder.remove(folder)
        if self._checkout_lock is not None:
            self._checkout_lock.close()
            self._checkout_lock = None
        if self._ports is not None:
            self._ports.close()
            self._ports = None
