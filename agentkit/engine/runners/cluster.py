"""A dispatch whose turns, set-up and checks run on a cluster. Its slot here is their mirror."""

import atexit
import os
import threading
import time
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.kinds import Mode
from agentkit.core.settings import ProviderSettings
from agentkit.core.states import Failure
from agentkit.core.units import listed, seconds
from agentkit.engine.dispatch import ignored_work, snapshots
from agentkit.engine.dispatch.outcomes import Failed
from agentkit.engine.job import Job
from agentkit.engine.run import brief
from agentkit.engine.run.context import RunContext
from agentkit.engine.runners import cluster_access
from agentkit.files import write_atomically
from agentkit.git import trees
from agentkit.hosts import drain_hook
from agentkit.hosts.cluster import parcels, roster
from agentkit.hosts.cluster.client import placement
from agentkit.hosts.cluster.client.link import Wish
from agentkit.hosts.cluster.client.proxy_watch import Outlet, StandIn
from agentkit.hosts.cluster.client.relay import Mirror, Relay
from agentkit.hosts.cluster.client.transfer import Shipper
from agentkit.hosts.cluster.messages import Check, End, File, Order, Ticket, Work
from agentkit.hosts.shell import Ran
from agentkit.hosts.slots import worktree_include
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.providers.base import Provider

_END = "end"
_shippers: WeakKeyDictionary[RunContext, Shipper] = WeakKeyDictionary()
_connecting = threading.Lock()


class Remote:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._stand_in: StandIn | None = None

    def has_session(self) -> bool:
        """A session lives in one slot of one host."""
        last = placement.read(self._job.records.folder)
        wish = Wish((), last.host)
        is_seated = last.host and last.slot and last.base == self._job.dispatch.base
        return bool(is_seated) and any(map(wish.fits, self._shipper().link.hosts()))

    def launch(self, turn: Turn) -> None:
        """Start a turn, or take up the one that an earlier supervisor left on its host."""
        job, last = self._job, placement.read(self._job.records.folder)
        if job.stop.is_set() and last.command != turn.folder.name:
            return
        if turn.folder.exists() and last.command != turn.folder.name:
            snapshots.take_snapshot(
                job.records, self._slot
            )  # it starts again, so from all that has come back
        order = self._order(self._work(turn), job.terms.provider, job.dispatch.snapshot)
        wish = Wish((roster.SLOTS, *cluster_access.resources_for(job.run, job.terms.account)))
        if job.dispatch.session:
            order, wish = replace(order, slot=last.slot), wish._replace(only=last.host or "gone")
        self._play(turn.folder, order, wish)
        if job.entry.started is None:  # a nested task shows only from here on
            job.records.update_entry(started=time.time())
        job.records.note(
            "turn", "started", f"turn {job.dispatch.turn} of {job.terms.provider.name}"
        )

    def after_turn(self, turn: Turn) -> Failure | None:
        """What the host holds against the work."""
        end = self._end(turn.folder)
        for warning in end.warnings:
            self._job.records.warn(warning)
        if end.hook_ran:
            drain_hook.mark_ran(turn.hook_folder)
        return end.failure

    def check(self, kind: str, script: str) -> Ran:
        """Checks of one tree share a slot, so each sees what those before it have built."""
        job, slot, last = self._job, self._slot, placement.read(self._job.records.folder)
        order, wish = self._order(Check(script=script), None, None), Wish((roster.CHECKS,))
        if slot.record.saved and last.host and last.slot and last.base == order.base:
            order, wish = replace(order, slot=last.slot), wish._replace(only=last.host)
        elif slot.record.saved:
            work = trees.private_commit(job.repo, slot.record.saved, order.base, "being checked")
            order = replace(order, work=work)
        slot.mark_saved(slot.record.saved or trees.tree_of(job.repo, order.base))
        shell = job.workspace.shell(slot)
        watch = shell.watched(kind, lambda watch: self._play(watch.folder, order, wish))
        end = self._end(watch.folder)
        if end.displaced:
            message = f"the host of a {kind} was lost"
            raise AgentkitError("host-lost", message, "go on with `agentkit resume`")
        if end.failure:
            raise Failed(end.failure)
        return shell.outcome(kind, watch)

    @property
    def _slot(self) -> Slot:
        assert self._job.workspace.slot is not None
        return self._job.workspace.slot

    def _shipper(self) -> Shipper:
        """One connection serves all of a run's dispatches."""
        context = self._job.context
        with _connecting:
            if context not in _shippers or not _shippers[context].link.is_up:
                link = cluster_access.link_for(context.project.env, context.run)
                atexit.register(link.close)
                _shippers[context] = Shipper(context.repo, link)
            return _shippers[context]

    def _play(self, folder: Path, order: Order, wish: Wish) -> None:
        job, shipper = self._job, self._shipper()
        inbox = job.records.inbox if isinstance(order.command, Work) else None
        mirror = Mirror(self._slot, job.context.pool, job.records.folder, inbox)

        def act(outlet: Outlet) -> End:
            end = Relay(shipper, mirror, outlet, self._tell).run(order, wish)
            write_atomically(folder / _END, msgspec.json.encode(replace(end, out=(), ignored=())))
            return end

        self._stand_in = StandIn(folder)
        self._stand_in.play(act)

    def _tell(self, state: str, message: str) -> None:
        self._job.records.note("host", state, message)
        if state == "lost":
            self._job.records.warn(message)

    def _end(self, folder: Path) -> End:
        stand_in, self._stand_in = self._stand_in, None
        if stand_in and stand_in.error:
            raise stand_in.error
        file = folder / _END
        return msgspec.json.decode(file.read_bytes(), type=End) if file.exists() else End()

    def _work(self, turn: Turn) -> Work:
        job, gates = self._job, self._job.run.settings.gates
        provider = job.terms.provider
        own = job.run.settings.providers.get(provider.name, ProviderSettings())
        return Work(
            provider=provider.name,
            definition=ProviderSettings(command=own.command, acp=own.acp),
            account=job.terms.account.name,
            launch=replace(job.records.launch_options(), writable=()),
            prompt=turn.prompt.read_bytes(),
            protected=(layout.SETTINGS, layout.HOME, *layout.bookkeeping(job.run.plan)),
            forbidden=gates.forbidden,
            only=job.task.files if gates.scope == "enforce" and job.task.files else None,
            needs_report=provider.needs_report and brief.writes_report(job.run),
            gives_patch=job.run.mode is Mode.PATCH,
            declared=snapshots.declared_files(job.records),
            ignored=parcels.pack(self._slot.path, ignored_work.kept_paths(job.records)),
        )

    def _order(self, command: Work | Check, provider: Provider | None, work: str | None) -> Order:
        """Of the environment here, only the variables that agentkit itself sets."""
        job, slot, settings = self._job, self._slot, self._job.run.settings
        assert slot.record.base is not None
        out, env = (
            slot.path / layout.OUT,
            job.workspace.worker_environment(slot)
            if provider
            else job.workspace.command_environment(slot),
        )
        own = ("AGENTKIT_", "GIT_COMMITTER_NAME") if provider else ("AGENTKIT_",)
        return Order(
            ticket=Ticket(job.dispatch.id, 0),
            repository=self._shipper().repository,
            command=command,
            base=slot.record.base,
            work=work,
            settings=replace(settings.worktree, copy=(*settings.worktree.copy, *self._included)),
            allow=settings.secrets.allow,
            copies=self._copies,
            out=parcels.pack(out, (str(path.relative_to(out)) for path in out.rglob("*"))),
            variables={name: value for name, value in env.items() if name.startswith(own)},
            timeout=job.terms.timeout,
            snapshot_every=seconds(settings.run.snapshot_every),
        )

    @cached_property
    def _included(self) -> list[str]:
        """The files of `.worktreeinclude` that are sent. A host treats them as `copy` files."""
        sent = {os.fsdecode(file.path) for file in self._copies}
        return [name for name in worktree_include.files(self._job.repo) if name in sent]

    @cached_property
    def _copies(self) -> tuple[File, ...]:
        job = self._job
        if not job.run.settings.cluster.send_copies:
            return ()
        files = parcels.pack(job.repo.checkout, self._slot.record.copied)
        holds_credential = cluster_access.credential_finder(
            job.run.settings, job.context.project.env
        )
        if kept := [os.fsdecode(file.path) for file in files if holds_credential(file)]:
            message = f"{listed(kept)} holds a provider's credential, so it is sent to no host"
            job.context.warn(message)
        return tuple(file for file in files if os.fsdecode(file.path) not in kept)
