"""Run turns, setup and checks on a cluster's hosts. The slot on this machine mirrors the files."""

import atexit
import os
import threading
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.kinds import Mode
from agentkit.core.settings import ProviderSettings
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed, parse_duration
from agentkit.engine.dispatch import ignored_work, kept_changes, snapshots
from agentkit.engine.dispatch.outcomes import Failed, describe_failure
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.run.context import RunContext
from agentkit.engine.runners import cluster_access
from agentkit.engine.runners.acp import after_acp_turn
from agentkit.engine.runners.local import LocalRunner
from agentkit.engine.runners.runner import TurnEnd
from agentkit.files import write_atomically
from agentkit.git import trees
from agentkit.hosts import drain_hook, placement
from agentkit.hosts.cluster import roster, small_files
from agentkit.hosts.cluster.client.link import HostRequirements
from agentkit.hosts.cluster.client.mirror import Mirror
from agentkit.hosts.cluster.client.proxy_watch import ProxyOutput, ProxyWatch
from agentkit.hosts.cluster.client.relay import Relay
from agentkit.hosts.cluster.client.transfer import ObjectTransfer
from agentkit.hosts.cluster.messages import Check, End, File, Order, Ticket, Work
from agentkit.hosts.sandbox.diagnosis import Denial
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots import worktree_include
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.providers.base import Transcript

_END_FILE = "end"
_WARNED_STATES = ("lost", "unfetched", "fetched", "left-behind", "set-aside")
_connections: WeakKeyDictionary[RunContext, ObjectTransfer] = WeakKeyDictionary()
_connecting = threading.Lock()


class ClusterRunner(LocalRunner):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._proxy: ProxyWatch | None = None

    def start(self, place: Place, turn: Turn) -> None:
        """Start the turn on a host, or adopt the one that an earlier supervisor left there."""
        records = self._records
        last = placement.read(records.folder)
        is_on_a_host = last.command == turn.folder.name
        if self._workspace.stop.is_set() and not is_on_a_host:
            return
        if turn.folder.exists():
            snapshots.take_snapshot(records, self._slot)  # it restarts from all that has come back
        order = self._order(self._work(turn), records.dispatch.snapshot)
        wish = HostRequirements(
            (
                roster.SLOTS,
                *cluster_access.resources_for(records.run, records.task_settings.account),
            )
        )
        if records.dispatch.session:
            order = replace(order, slot=last.slot)
            wish = wish._replace(only=last.host or "gone")
        self._run_on_host(turn.folder, order, wish)
        self._note_started()

    def after_turn(self, turn: Turn, transcript: Transcript) -> TurnEnd:
        got_prompt = after_acp_turn(self._records, turn, transcript)
        end = self._read_end(turn.folder)
        for warning in end.warnings:
            self._records.warn(warning)
        kept_changes.note(self._records, end.changed_kept)
        if end.hook_ran:
            drain_hook.mark_ran(turn.hook_folder)
        ending = super().after_turn(turn, transcript).ending if got_prompt else None
        if end.denial and ending and ending.failure and ending.failure.kind is FailureClass.CRASH:
            ending = ending._replace(failure=Denial(*end.denial).explain(ending.failure))
        return TurnEnd(ending, damage=end.failure)

    def can_resume(self, place: Place) -> bool:
        """Whether the host that has the session is still there, with the same base in its slot."""
        if not self._has_session_in(place):
            return False
        last = placement.read(self._records.folder)
        if not last.host or not last.slot or last.base != self._records.dispatch.base:
            return False
        return self._connection().link.host_with_id(last.host) is not None

    def before_resume(self, place: Place) -> None:
        """Do nothing: a session on a host is not compacted."""

    def check(self, place: Place, kind: str, script: str) -> CommandResult:
        """Run a check on a host. Checks of one tree share a slot, and see what the others built."""
        repo, slot = self._records.repo, self._slot
        last = placement.read(self._records.folder)
        order, wish = self._order(Check(script=script), None), HostRequirements((roster.CHECKS,))
        if slot.record.saved and last.host and last.slot and last.base == order.base:
            order = replace(order, slot=last.slot)
            wish = wish._replace(only=last.host)
        elif slot.record.saved:
            work = trees.private_commit(repo, slot.record.saved, order.base, "being checked")
            order = replace(order, work=work)
        slot.mark_saved(slot.record.saved or trees.tree_of(repo, order.base))
        shell = self._workspace.shell(slot)
        watch = shell.start_and_wait(
            kind, lambda watch: self._run_on_host(watch.folder, order, wish)
        )
        end = self._read_end(watch.folder)
        if end.displaced:
            message = "the host was lost while it ran a check"
            raise AgentkitError("host-lost", message, "continue with `agentkit resume`")
        if end.failure:
            raise Failed(end.failure)
        ran = shell.outcome(kind, watch)
        if end.denial and kind == "check":
            failure = Failure(FailureClass.CHECK, describe_failure(f"`{script}`", ran), ran.output)
            raise Failed(Denial(*end.denial).explain(failure))
        return kept_changes.explain(self._records, ran)

    @property
    def _slot(self) -> Slot:
        assert self._workspace.slot is not None
        return self._workspace.slot

    def _connection(self) -> ObjectTransfer:
        """Return the connection to the cluster, which all of a run's dispatches share."""
        context = self._records.context
        with _connecting:
            if context not in _connections or not _connections[context].link.is_up:
                link = cluster_access.link_for(context.project.env, context.run)
                atexit.register(link.close)
                _connections[context] = ObjectTransfer(context.repo, link)
            return _connections[context]

    def _run_on_host(self, folder: Path, order: Order, wish: HostRequirements) -> None:
        """Start a thread that runs the order on a host, and writes to `folder` like a watcher."""
        records, connection = self._records, self._connection()
        inbox = records.inbox if isinstance(order.command, Work) else None
        mirror = Mirror(self._slot, records.context.pool, records.folder, inbox)

        def relay(outlet: ProxyOutput) -> End:
            end = Relay(connection, mirror, outlet, self._note_host_event).run(order, wish)
            without_files = replace(end, out=(), ignored=())
            write_atomically(folder / _END_FILE, msgspec.json.encode(without_files))
            return end

        self._proxy = ProxyWatch(folder)
        self._proxy.start_thread(relay)

    def _note_host_event(self, state: str, message: str) -> None:
        self._records.record_event("host", state, message)
        if state in _WARNED_STATES:
            self._records.warn(message)

    def _read_end(self, folder: Path) -> End:
        """Return what the host said when the command ended. Raises what its thread raised."""
        proxy, self._proxy = self._proxy, None
        if proxy and proxy.error:
            raise proxy.error
        file = folder / _END_FILE
        end = msgspec.json.decode(file.read_bytes(), type=End) if file.exists() else End()
        if end.sandbox:
            self._records.note_sandbox(end.sandbox)
            if end.sandbox.kind == "none" and self._records.run.settings.sandbox.mode != "off":
                self._records.context.warn("a host runs workers and checks with no sandbox")
        return end

    def _work(self, turn: Turn) -> Work:
        records, provider = self._records, self._records.task_settings.provider
        defined = records.run.settings.providers.get(provider.name, ProviderSettings())
        guard = self._guard_rules(self._slot)
        return Work(
            provider=provider.name,
            definition=ProviderSettings(command=defined.command, acp=defined.acp),
            account=records.task_settings.account.name,
            launch=records.launch_options(),
            prompt=turn.prompt.read_bytes(),
            protected=tuple(guard.protected),
            forbidden=tuple(guard.forbidden),
            only=tuple(guard.only) if guard.only else None,
            needs_report=guard.needs_report,
            gives_patch=records.run.mode is Mode.PATCH,
            declared=snapshots.declared_files(records),
            ignored=small_files.pack(self._slot.path, ignored_work.kept_paths(records)),
        )

    def _order(self, command: Work | Check, work: str | None) -> Order:
        records, slot, settings = self._records, self._slot, self._records.run.settings
        assert slot.record.base is not None
        out = slot.path / layout.OUT
        copied = (*settings.worktree.copy, *self._included_files)
        return Order(
            ticket=Ticket(records.dispatch.id, 0),
            repository=self._connection().repository,
            command=command,
            base=slot.record.base,
            work=work,
            settings=replace(settings.worktree, copy=copied),
            allow=settings.secrets.allow,
            copies=self._copies,
            out=small_files.pack(out, (str(path.relative_to(out)) for path in out.rglob("*"))),
            variables=self._variables(command),
            timeout=records.task_settings.timeout,
            snapshot_every=parse_duration(settings.run.snapshot_every),
            requires_sandbox=settings.sandbox.mode == "require",
        )

    def _variables(self, command: Work | Check) -> dict[str, str]:
        """Return the variables that agentkit itself sets. No other variable is sent to a host."""
        prefixes: tuple[str, ...] = ("AGENTKIT_",)
        if isinstance(command, Work):
            env = self._workspace.worker_environment(self._slot)
            prefixes += ("GIT_COMMITTER_NAME",)
        else:
            env = self._workspace.command_environment(self._slot)
        return {name: value for name, value in env.items() if name.startswith(prefixes)}

    @cached_property
    def _included_files(self) -> list[str]:
        """The files of `.worktreeinclude` that are sent. A host treats them as `copy` files."""
        sent = {os.fsdecode(file.path) for file in self._copies}
        return [name for name in worktree_include.files(self._records.repo) if name in sent]

    @cached_property
    def _copies(self) -> tuple[File, ...]:
        """The user's ignored files that are sent, which never include a provider's credential."""
        records, settings = self._records, self._records.run.settings
        if not settings.cluster.send_copies:
            return ()
        files = small_files.pack(records.repo.checkout, self._slot.record.copied)
        holds_credential = cluster_access.credential_finder(settings, records.context.project.env)
        withheld = [os.fsdecode(file.path) for file in files if holds_credential(file)]
        if withheld:
            message = (
                f"{listed(withheld)} contains a provider's credential, so it is not sent to any "
                "host"
            )
            records.context.warn(message)
        return tuple(file for file in files if os.fsdecode(file.path) not in withheld)
