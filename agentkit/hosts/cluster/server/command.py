"""One command on a host: its slot, its set-up, its watcher and its snapshots."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.report.final_message import diff_in
from agentkit.core.states import Failure, FailureClass
from agentkit.files import private_folder, remove_tree, write_atomically
from agentkit.git import trees
from agentkit.hosts import drain_hook, variables
from agentkit.hosts.cluster import parcels
from agentkit.hosts.cluster.messages import Check, End, File, Letter, Order, Work
from agentkit.hosts.cluster.server import secrecy
from agentkit.hosts.cluster.server.cache import Depot
from agentkit.hosts.cluster.server.environment import Outfit
from agentkit.hosts.cluster.server.snapshots import Harvest
from agentkit.hosts.drain_hook import GuardRules
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.resident import Resident
from agentkit.hosts.shell import Shell
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import Stopped, StopSignal
from agentkit.hosts.turn import TurnPaths
from agentkit.hosts.worker import Worker
from agentkit.ledger.inbox import Inbox
from agentkit.procs.log import LogReader
from agentkit.procs.ports import PortLease, lease_ports
from agentkit.procs.watch import Watch
from agentkit.providers.base import Usage

_LARGEST_FILE = 1 << 20
_LARGEST_PATCH = 20 << 20
"""More than a coordinator accepts, so that it refuses a diff that was cut here."""
_MOST_FILES = 32
_LONGEST_WAIT = 30.0
_PATCH = Path(layout.PATCH).name


class Errand:
    def __init__(self, depot: Depot, order: Order, outfit: Outfit) -> None:
        self.depot = depot
        self.order = order
        self.folder = depot.folder_of(order.ticket.dispatch) / str(order.ticket.epoch)
        self.watch = Watch(self.folder / "command-1")
        self.stop = StopSignal()
        self.changed = threading.Condition()
        """Notified of output, of a snapshot and of the end."""
        self.slot: Slot | None = None
        self.harvest: Harvest | None = None
        self.end: End | None = None
        self.masker = outfit.masker
        self._outfit = outfit
        self._inbox = Inbox(self.folder / "inbox")
        self._posting = threading.Lock()
        self._files = self.folder / "files"
        remove_tree(self.folder)
        private_folder(self._files)
        self.post(order.letters)

    def run(self, busy: Callable[[], set[str]]) -> None:
        end = End(trouble="agentkit failed there; see the log of its Dask worker")
        try:
            self.slot, was_its_own = self.depot.claim(self.order, busy())
            with lease_ports() as ports:
                end = self._run(self.slot, ports, was_its_own=was_its_own)
        except Stopped:
            end = End()
        except (AgentkitError, OSError) as error:
            end = End(trouble=self.masker.mask(str(error)))
        finally:
            with self.changed:
                self.end = end
                self.changed.notify_all()

    def wait(self, seconds: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: self.end is not None, seconds)

    def post(self, letters: tuple[Letter, ...]) -> None:
        with self._posting:
            for letter in letters[len(self._inbox.messages()) :] if letters else ():
                message = self._inbox.put(letter.text)
                self._inbox.mark_delivered([message.number] if letter.delivered else [])

    def delivered(self) -> int:
        return sum(message.delivered is not None for message in self._inbox.messages())

    def files(self) -> tuple[File, ...]:
        names = sorted(os.listdir(self._files))[:_MOST_FILES]
        folders = (File(os.fsencode(f"{n}/"), b"") for n in names if (self._files / n).is_dir())
        return (*folders, *self._masked(parcels.pack(self._files, names, _LARGEST_FILE)))

    def _run(self, slot: Slot, ports: PortLease, *, was_its_own: bool) -> End:
        order = self.order
        tree = trees.tree_of(slot.repo, order.work or order.base)
        is_as_left = slot.record.base == order.base and slot.worktree.git_dir() is not None
        if isinstance(order.command, Check):
            is_ready = is_as_left and was_its_own and slot.name == order.slot
            is_displaced = order.slot is not None and not is_ready
        else:
            is_ready = is_as_left and slot.record.saved == tree
            is_displaced = order.slot not in (None, slot.name)
        if is_displaced:
            return End(displaced=True)
        if not is_ready and (failure := self._fill(slot, ports, tree)):
            return End(failure=failure)
        remove_tree(supplies.own_folder(slot.path, layout.HOME) / Path(layout.OUT).name)
        parcels.unpack(supplies.own_folder(slot.path, layout.OUT), order.out)
        self.harvest = Harvest(slot, order, self.masker, tree)
        self.stop.check()
        try:
            self._start(slot, ports)
            self._follow(self.harvest)
        finally:
            if (resident := Resident(self.folder)).is_recorded:
                resident.end()
        return self._conclude(slot, self.harvest)

    def _fill(self, slot: Slot, ports: PortLease, tree: str) -> Failure | None:
        slot.reset(self.order.base)
        env, masker = self._outfit.plain | self._variables(slot, ports), self.masker
        shell = Shell(
            self.folder, slot.path, env, self.order.timeout, masker, self.stop, (ports.fileno(),)
        )
        ran = slot.set_up(shell)
        if ran and ran.code:
            return Failure(FailureClass.SETUP, f"[worktree] setup {ran.how}", ran.output)
        if self.order.work:
            slot.worktree.lay(self.order.work)
        if isinstance(self.order.command, Work):
            parcels.unpack(slot.path, self.order.command.ignored)
        return None

    def _start(self, slot: Slot, ports: PortLease) -> None:
        command = self.order.command
        env = self._outfit.own | self._variables(slot, ports)
        if isinstance(command, Work):
            slot.update(saved=None, declared=command.declared)
            invocation = self._turn(command, slot, env, ports)
        else:
            slot.update(saved=None, declared=None)
            argv, leases = ["sh", "-c", command.script], (ports.fileno(),)
            invocation = Invocation("check", argv, slot.path, env, None, self.order.timeout, leases)
        invocation.start(self.watch)

    def _turn(self, work: Work, slot: Slot, env: dict[str, str], ports: PortLease) -> Invocation:
        """Write the turn's prompt, and return the worker's command."""
        assert self._outfit.provider is not None
        paths = TurnPaths(
            prompt=self.folder / "prompt.md",
            provider_folder=self._files,
            hook_folder=self.folder,
            dispatch_folder=self.folder,
        )
        write_atomically(paths.prompt, work.prompt)
        worker = Worker(
            provider=self._outfit.provider,
            launch=work.launch,
            worktree=slot.path,
            env=env,
            guard=GuardRules(work.protected, work.forbidden, work.only, work.needs_report),
            inbox=self._inbox.folder,
            timeout=self.order.timeout,
            lease=ports.fileno(),
        )
        return worker.headless(paths, resident_idle=self.order.timeout).invocation

    def _variables(self, slot: Slot, ports: PortLease) -> dict[str, str]:
        return self.order.variables | variables.of_place(slot.name, slot.path, ports.first)

    def _follow(self, harvest: Harvest) -> None:
        every, is_turn = self.order.snapshot_every, isinstance(self.order.command, Work)
        snapshot_at = time.monotonic() + every
        with self.stop.calls(self.watch.stop):
            while True:
                self.watch.wait(min(every, _LONGEST_WAIT))
                if not self.watch.alive():
                    break
                if is_turn and time.monotonic() >= snapshot_at:
                    with suppress(AgentkitError, OSError):  # files come and go under a worker
                        harvest.take()
                    snapshot_at = time.monotonic() + every
                with self.changed:
                    self.changed.notify_all()
        if self.watch.exit() is None:
            self.watch.sweep()

    def _conclude(self, slot: Slot, harvest: Harvest) -> End:
        ended = self.watch.exit()
        end = End(**ended._asdict()) if ended else End()
        if not slot.exists():
            message = f"slot {slot.name} of its host was removed under the worker"
            return replace(end, failure=Failure(FailureClass.WORKTREE, message))
        harvest.take()
        out = self._out(slot)
        failure = harvest.failure() or self._secret_in_patch(out, end.code)
        hook_ran = drain_hook.hook_ran(self.folder)
        end = replace(end, failure=failure, hook_ran=hook_ran, out=self._masked(out))
        return replace(end, ignored=harvest.ignored_source(), warnings=harvest.conclude())

    def _out(self, slot: Slot) -> tuple[File, ...]:
        """What the worker wrote there, but for a report from before the user's last message."""
        out = slot.path / layout.OUT
        if not out.is_dir() or out.resolve() != out:
            return ()
        report, given = slot.path / layout.REPORT, {file.path for file in self.order.out}
        since = max((message.delivered or 0 for message in self._inbox.messages()), default=0)
        is_fresh = os.path.lexists(report) and report.lstat().st_mtime >= since
        others = (n for n in sorted(os.listdir(out)) if os.fsencode(n) not in given)
        names = [*[report.name] * is_fresh, *(n for n in others if n not in (report.name, _PATCH))]
        patch = parcels.pack(out, [_PATCH], _LARGEST_PATCH)
        return (*patch, *parcels.pack(out, names[:_MOST_FILES], _LARGEST_FILE))

    def _secret_in_patch(self, out: tuple[File, ...], code: int) -> Failure | None:
        """Once masked, the diff would pass the gates, and land with a mark in its code."""
        command = self.order.command
        if not (isinstance(command, Work) and command.gives_patch and self.masker.knows_any):
            return None
        written = next((file.content for file in out if os.fsdecode(file.path) == _PATCH), b"")
        patch = written or (diff_in(self._last_message(code)) or "").encode(errors="replace")
        return secrecy.failure("the diff") if secrecy.found_in(patch, self.masker) else None

    def _last_message(self, code: int) -> str:
        assert self._outfit.provider is not None
        transcript = self._outfit.provider.transcript(Usage(), str(self._files))
        for line in LogReader(self.watch.folder).read(final=True):
            transcript.feed(line.decode(errors="replace").rstrip("\r\n"))
        return transcript.finish(code).text

    def _masked(self, files: tuple[File, ...]) -> tuple[File, ...]:
        return tuple(
            replace(file, content=secrecy.removed_from(file.content, self.masker)) for file in files
        )
