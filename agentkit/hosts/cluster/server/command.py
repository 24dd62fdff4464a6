"""Running one turn or check on a host: its slot, its `setup`, its watcher and its snapshots."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.report.final_message import extract_diff
from agentkit.core.states import Failure, FailureClass
from agentkit.files import private_folder, remove_tree, write_atomically
from agentkit.git import trees
from agentkit.hosts import drain_hook, variables
from agentkit.hosts.cluster import small_files
from agentkit.hosts.cluster.messages import Check, End, File, Letter, Order, Work
from agentkit.hosts.cluster.server import recovery, secrecy
from agentkit.hosts.cluster.server.cache import RepositoryCache
from agentkit.hosts.cluster.server.environment import HostEnvironment
from agentkit.hosts.cluster.server.snapshots import HostSnapshots
from agentkit.hosts.drain_hook import GuardRules
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.resident import Resident
from agentkit.hosts.sandbox import provider_settings, temp_folder
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.diagnosis import Denial, find_denial
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.hosts.shell import Shell
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import sandbox_in
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import Stopped, StopSignal
from agentkit.hosts.turn import TurnPaths
from agentkit.hosts.worker import Worker
from agentkit.ledger.inbox import Inbox
from agentkit.procs import log
from agentkit.procs.log import LogReader
from agentkit.procs.ports import PortLease, lease_ports
from agentkit.procs.watch import Watch
from agentkit.providers.base import Usage

_MAX_FILE_BYTES = 1 << 20
_MAX_PATCH_BYTES = 20 << 20
"""More than a coordinator accepts, so it refuses a diff that was truncated here."""
_MAX_FILES = 32
_DENIAL_BYTES = 256 * 1024
_LAST_WORDS_BYTES = 2000
"""How much of a turn's output may explain its crash. A worker gets past earlier denials."""
_MAX_WAIT_SECONDS = 30.0
_PATCH = Path(layout.PATCH).name


class HostCommand:
    """The execution of one order. A lease's thread runs it, and other threads poll it."""

    def __init__(self, cache: RepositoryCache, order: Order, environment: HostEnvironment) -> None:
        self.cache = cache
        self.order = order
        self.folder = cache.folder_of(order.ticket.dispatch) / str(order.ticket.epoch)
        self.watch = Watch(self.folder / "command-1")
        self.stop = StopSignal()
        self.changed = threading.Condition()
        """Notified when there is new output or a new snapshot, and at the end."""
        self.slot: Slot | None = None
        self.snapshots: HostSnapshots | None = None
        self.end: End | None = None
        self.is_received = False
        """Whether the coordinator has confirmed that it has the end, and all of the work."""
        self.masker = environment.masker
        self._is_leaving = False
        self._environment = environment
        self._inbox = Inbox(self.folder / "inbox")
        self._inbox_lock = threading.Lock()
        self._provider_folder = self.folder / "files"
        remove_tree(self.folder)
        private_folder(self._provider_folder)
        self.post(order.letters)

    def run(self, busy: Callable[[], set[str]]) -> None:
        """Run the order, and set `end`. `busy` returns the dispatches with a running command."""
        end = End(trouble="agentkit failed there; see the output of `agentkit cluster worker`")
        try:
            self.slot, already_held = self.cache.claim(self.order, busy())
            recovery.forget_turn(self.slot)
            with lease_ports() as ports:
                end = self._run(self.slot, ports, already_held=already_held)
        except Stopped:
            end = End()
        except (AgentkitError, OSError) as error:
            end = End(trouble=str(error))
        finally:
            temp_folder.remove(self.folder)
            if self._is_leaving:
                end = replace(end, code=-1, cause="stopped", is_leaving=True)
            with self.changed:
                self.end = secrecy.mask_end(end, self.masker)
                self.changed.notify_all()

    def leave(self) -> None:
        """Stop the command because the host is shutting down. The task continues elsewhere."""
        self._is_leaving = True
        self.stop.set()

    def wait(self, seconds: float) -> bool:
        """Wait for the end, and return whether it came in time."""
        with self.changed:
            return self.changed.wait_for(lambda: self.end is not None, seconds)

    def post(self, letters: tuple[Letter, ...]) -> None:
        """Add to the inbox those of the task's messages that it does not have yet."""
        if not letters:
            return
        with self._inbox_lock:
            known = len(self._inbox.messages())
            for letter in letters[known:]:
                message = self._inbox.put(letter.text)
                self._inbox.mark_delivered([message.number] if letter.delivered else [])

    def delivered(self) -> int:
        """Return how many messages the worker has received."""
        return sum(message.delivered is not None for message in self._inbox.messages())

    def provider_files(self) -> tuple[File, ...]:
        """Return the provider's own files, masked. A folder is sent as its name and a slash."""
        root = self._provider_folder
        names = sorted(os.listdir(root))[:_MAX_FILES]
        folders = [File(os.fsencode(f"{name}/"), b"") for name in names if (root / name).is_dir()]
        files = small_files.pack(root, names, _MAX_FILE_BYTES)
        return secrecy.mask_files((*folders, *files), self.masker)

    def _run(self, slot: Slot, ports: PortLease, *, already_held: bool) -> End:
        order = self.order
        tree = trees.tree_of(slot.repo, order.work or order.base)
        is_on_base = slot.record.base == order.base and slot.worktree.has_private_git()
        if isinstance(order.command, Check):
            # A later check needs what the earlier ones built, which no snapshot holds.
            is_ready = is_on_base and already_held and slot.name == order.slot
            is_displaced = order.slot is not None and not is_ready
        else:
            # A resumed session needs only the same folder, which can be filled again.
            is_ready = is_on_base and already_held and slot.record.saved == tree
            is_displaced = order.slot not in (None, slot.name)
        if is_displaced:
            return End(displaced=True)
        if not is_ready:
            failure = self._fill(slot, ports)
            if failure:
                return End(failure=failure)
        remove_tree(supplies.ensure_real_folder(slot.path, layout.HOME) / Path(layout.OUT).name)
        small_files.unpack(supplies.ensure_real_folder(slot.path, layout.OUT), order.out)
        self.snapshots = HostSnapshots(slot, order, self.masker, tree)
        self.stop.check()
        try:
            invocation = self._start(slot, ports)
            self._follow(self.snapshots)
        finally:
            resident = Resident(self.folder)
            if resident.is_recorded:
                resident.stop()
        end = self._result(slot, self.snapshots)
        if end.code:
            size = _DENIAL_BYTES if isinstance(order.command, Check) else _LAST_WORDS_BYTES
            output = log.tail(self.watch.folder, size).decode(errors="replace")
            end = replace(end, denial=self._denial(slot, invocation.confinement, output))
        return end

    def _sandbox(self, slot: Slot) -> Sandbox:
        return sandbox_in(slot, self._environment.sandbox, slot.repo, self.folder)

    def _denial(self, slot: Slot, confinement: Confinement | None, output: str) -> Denial | None:
        denial = find_denial(self._sandbox(slot), confinement, self.masker.mask(output))
        if denial is None:
            return None
        return denial._replace(fix=f"on the host {socket.gethostname()}: {denial.fix}")

    def _fill(self, slot: Slot, ports: PortLease) -> Failure | None:
        """Reset the slot, run `setup`, and write the work so far. Return a failure of `setup`."""
        slot.reset(self.order.base)
        shell = Shell(
            folder=self.folder,
            cwd=slot.path,
            env=self._environment.for_checks | self._variables(slot, ports),
            timeout=self.order.timeout,
            masker=self.masker,
            stop=self.stop,
            sandbox=self._sandbox(slot),
            leases=(ports.fileno(),),
        )
        ran = slot.set_up(shell)
        if ran and ran.code:
            failure = Failure(FailureClass.SETUP, f"[worktree] setup {ran.how}", ran.output)
            denial = self._denial(slot, self._sandbox(slot).for_command(is_setup=True), ran.output)
            return denial.explain(failure) if denial else failure
        if self.order.work:
            slot.worktree.apply_files(self.order.work)
        if isinstance(self.order.command, Work):
            small_files.unpack(slot.path, self.order.command.ignored)
        return None

    def _start(self, slot: Slot, ports: PortLease) -> Invocation:
        command = self.order.command
        env = self._environment.for_worker | self._variables(slot, ports)
        if isinstance(command, Work):
            slot.update(saved=None, declared=command.declared)
            recovery.note_turn(slot, self.order)
            invocation = self._turn(command, slot, env, ports)
        else:
            slot.update(saved=None, declared=None)
            argv, leases = ["sh", "-c", command.script], (ports.fileno(),)
            timeout, confinement = self.order.timeout, self._sandbox(slot).for_command()
            invocation = Invocation(argv, slot.path, env, None, timeout, leases, confinement)
        invocation.start(self.watch)
        return invocation

    def _turn(self, work: Work, slot: Slot, env: dict[str, str], ports: PortLease) -> Invocation:
        """Write the turn's prompt, and return the worker's command."""
        assert self._environment.provider is not None
        paths = TurnPaths(
            prompt=self.folder / "prompt.md",
            provider_folder=self._provider_folder,
            hook_folder=self.folder,
            dispatch_folder=self.folder,
        )
        write_atomically(paths.prompt, work.prompt)
        worker = Worker(
            provider=self._environment.provider,
            launch=work.launch,
            worktree=slot.path,
            env=env,
            guard=GuardRules(work.protected, work.forbidden, work.only, work.needs_report),
            inbox=self._inbox.folder,
            timeout=self.order.timeout,
            lease=ports.fileno(),
            sandbox=self._sandbox(slot),
        )
        return worker.headless(paths, resident_idle=self.order.timeout).invocation

    def _variables(self, slot: Slot, ports: PortLease) -> dict[str, str]:
        return self.order.variables | variables.for_place(slot.name, slot.path, ports.first)

    def _follow(self, snapshots: HostSnapshots) -> None:
        """Wait for the command to end. Meanwhile, wake the pollers, and snapshot a turn's work."""
        every = self.order.snapshot_every
        is_turn = isinstance(self.order.command, Work)
        snapshot_at = time.monotonic() + every
        with self.stop.on_stop(self.watch.stop):
            while True:
                self.watch.wait(min(every, _MAX_WAIT_SECONDS))
                if not self.watch.alive():
                    break
                if is_turn and time.monotonic() >= snapshot_at:
                    with suppress(AgentkitError, OSError):  # the worker is changing the files
                        snapshots.take()
                    snapshot_at = time.monotonic() + every
                with self.changed:
                    self.changed.notify_all()
        if self.watch.exit() is None:
            self.watch.stop_leftovers()

    def _result(self, slot: Slot, snapshots: HostSnapshots) -> End:
        """Take the last snapshot, and return all that the coordinator needs to know."""
        ended = self.watch.exit()
        end = End(**ended._asdict()) if ended else End()
        if not slot.exists():
            message = f"worktree {slot.name} on the host was removed while the worker was running"
            return replace(end, failure=Failure(FailureClass.WORKTREE, message))
        ignored = snapshots.take_last()
        recovery.forget_turn(slot)
        out = self._out_files(slot)
        failure = snapshots.failure() or self._secret_in_patch(out, end.code)
        hook_ran = drain_hook.hook_ran(self.folder)
        end = replace(end, failure=failure, hook_ran=hook_ran, out=out)
        warnings = (*snapshots.save_private_files(), provider_settings.warning(self.folder))
        return replace(
            end,
            ignored=ignored,
            changed_kept=self._changed_kept(slot),
            warnings=tuple(filter(None, warnings)),
            sandbox=self._environment.sandbox.use,
        )

    def _changed_kept(self, slot: Slot) -> tuple[str, ...]:
        """Return what a turn has changed under `keep`. Its checks may run on another host."""
        if not isinstance(self.order.command, Work) or slot.worktree.git_dir() is None:
            return ()
        return tuple(slot.kept_folders.changes()[:_MAX_FILES])

    def _out_files(self, slot: Slot) -> tuple[File, ...]:
        """Return the files that the worker wrote to its output folder."""
        out = slot.path / layout.OUT
        if not out.is_dir() or out.resolve() != out:
            return ()
        report = slot.path / layout.REPORT
        given = {os.fsdecode(file.path) for file in self.order.out}
        skipped = {*given, report.name, _PATCH}
        names = [name for name in sorted(os.listdir(out)) if name not in skipped]
        if self._is_current(report):
            names.insert(0, report.name)
        patch = small_files.pack(out, [_PATCH], _MAX_PATCH_BYTES)
        return (*patch, *small_files.pack(out, names[:_MAX_FILES], _MAX_FILE_BYTES))

    def _is_current(self, report: Path) -> bool:
        """Whether the report exists, and was written after the worker got its last message."""
        since = max((message.delivered or 0 for message in self._inbox.messages()), default=0)
        return os.path.lexists(report) and report.lstat().st_mtime >= since

    def _secret_in_patch(self, out: tuple[File, ...], code: int) -> Failure | None:
        """Return a failure if the worker's diff contains a secret of the host.

        Masked, the diff would pass the gates, and land with the mask in its code.
        """
        command = self.order.command
        if not (isinstance(command, Work) and command.gives_patch and self.masker.has_known_values):
            return None
        patch = next((file.content for file in out if os.fsdecode(file.path) == _PATCH), b"")
        if not patch:
            patch = (extract_diff(self._last_message(code)) or "").encode(errors="replace")
        if secrecy.find_host_secrets(patch, self.masker):
            return secrecy.failure("the diff")
        return None

    def _last_message(self, code: int) -> str:
        assert self._environment.provider is not None
        transcript = self._environment.provider.transcript(Usage(), str(self._provider_folder))
        for line in LogReader(self.watch.folder).read(final=True):
            transcript.feed(line.decode(errors="replace").rstrip("\r\n"))
        return transcript.finish(code).text
