"""One dispatch in a supervisor's hands: its records, its slot, and what it runs commands with."""

import os
import sysconfig
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from agentkit.core.kinds import Mode
from agentkit.core.states import Failure
from agentkit.engine.plan.ticks import Tick
from agentkit.engine.project.accounts import without_credentials
from agentkit.engine.run.background import Background, gather
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.terms import account_of, nested_run, terms, without_enforced_scope
from agentkit.git.history import WORKER_NAME
from agentkit.git.hooks import slot_hooks
from agentkit.hosts import variables
from agentkit.hosts.cluster.client import placement
from agentkit.hosts.shell import Ran, Shell
from agentkit.hosts.slots.place import Checkout, Place
from agentkit.hosts.slots.search_paths import turned_to_slot
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger.records import Dispatch, Entry
from agentkit.procs.ports import PortLease, lease_ports
from agentkit.providers.base import Launch, Provider

if TYPE_CHECKING:
    from agentkit.engine.runners.cluster import Remote

_OWN_PROGRAMS = sysconfig.get_path("scripts")


class Job:
    def __init__(
        self, context: RunContext, entry: Entry, dispatch: Dispatch, parents: Sequence[Entry]
    ) -> None:
        self.context = context
        self.repo = context.repo
        self.run = nested_run(context.run, entry)
        if dispatch.before_last_turn:
            self.run = without_enforced_scope(self.run)  # the task's files are only its tests
        self.task = entry.task
        self.entry = entry
        self.dispatch = dispatch
        self.parents = parents
        """The held tasks that this one waits for, in order."""
        self.terms = terms(self.run, self.task, account_of(self.run, dispatch))
        self.folder = context.project.dispatch_folder(dispatch.id)
        self.inbox = context.project.inbox(entry)
        self.stop = StopSignal()
        self.slot: Slot | None = None
        self.locks: ExitStack | None = None
        self.shown: tuple[object, ...] = (None, 0, False)
        """The progress that the ledger was last told of."""

    def update(self, **changes: Any) -> None:
        self.dispatch = self.context.ledger.update_dispatch(self.dispatch.id, **changes)

    def update_entry(self, **changes: Any) -> None:
        self.entry = self.context.ledger.update_entry(self.run.id, self.task.id, **changes)

    def note(self, kind: str, state: str, message: str) -> None:
        about = {"task": self.task.id, "dispatch": self.dispatch.id, "state": state}
        about |= {"slot": self.slot.name} if self.slot else {}
        self.context.ledger.note(self.run.id, kind, message=self.context.clean(message), **about)

    def warn(self, message: str) -> None:
        self.context.ledger.warn(
            self.context.run.id, self.context.clean(f"{self.task.id}: {message}")
        )

    @property
    def tick(self) -> Tick:
        plan = self.context.plan
        path = plan.location.to_tick()
        return Tick(self.repo, path, self.task, self.run.request.tag, on_edit=plan.ticked)

    @property
    def may_spawn(self) -> bool:
        return bool(self.run.request.grant and self.run.request.grant.allows_children)

    @property
    def place(self) -> Place | None:
        return Checkout(self.repo.checkout) if self.run.mode is Mode.DIRECT else self.slot

    def overrun(self, live_tokens: int = 0) -> Failure | None:
        used = self.dispatch.tokens + live_tokens
        return self.context.budget.overrun(used, self.run.request.reserve_tokens)

    def note_checked_on(self, tip: str | None) -> None:
        """Held tests are checked again only once the tip, the held work on it, or they change."""
        self.context.last_checked[self.task.id] = (tip, len(self.parents), self.dispatch.snapshot)

    def lock_target(self) -> ExitStack:
        """Wait for the target branch's lock. A stop ends the wait."""
        return self.stop.acquire(lambda: self.context.target.lock(wait=False))

    def claim_slot(self) -> Slot:
        if self.slot is None:
            self.slot = self.context.pool.claim(self.dispatch.id, prefer=self.dispatch.slot)
        return self.slot

    def has_its_work(self, slot: Slot) -> bool:
        """Whether the slot is as a turn left it: not a check's, nor reset and yet to be filled."""
        same = slot.name == self.dispatch.slot and slot.record.base == self.dispatch.base
        if self.run.mode.is_read_only and self.dispatch.given is None:
            return False
        return same and slot.record.saved is not None and slot.exists()

    def release_slot(self) -> None:
        if self.slot is not None:
            self.context.pool.release(self.slot)
            self.slot = None

    @cached_property
    def background(self) -> Background:
        run = replace(self.run, plan=self.context.plan.location.in_checkout())
        with self.repo.steady():
            return gather(self.repo, run, self.task, self.dispatch.base or self.run.base)

    @cached_property
    def remote(self) -> "Remote | None":
        """Where its commands run, if the run has a cluster."""
        if self.run.settings.cluster.address is None:
            return None
        from agentkit.engine.runners.cluster import Remote

        return Remote(self)

    @property
    def has_left_its_cluster(self) -> bool:
        """Its slot is then a mirror, with no set-up, and its session is on a host."""
        return not self.remote and placement.read(self.folder).is_away

    @cached_property
    def ports(self) -> PortLease:
        return lease_ports()

    def take_ports(self, other: "Job") -> None:
        if "ports" in vars(other):
            self.ports = vars(other).pop("ports")

    def close(self) -> None:
        if self.locks:
            self.locks.close()
        if "ports" in vars(self):
            self.ports.close()

    def launch(self) -> Launch:
        """A dispatch keeps the model that it began with, also in a later run."""
        began = self.dispatch
        return replace(
            self.terms.launch, model=began.model, effort=began.effort, session=began.session
        )

    def environment(self, place: Place, provider: Provider | None) -> dict[str, str]:
        """A worker's; with no provider, that of checks, hooks and `setup`."""
        usual = self.context.project.env
        own = self.terms.account.environment(usual) if provider else usual
        passed = self.run.settings.env.passed
        env = without_credentials(own, provider, self.context.credentials, passed)
        env |= {
            "AGENTKIT_TASK": self.task.id,
            "AGENTKIT_DISPATCH": self.dispatch.id,
            "AGENTKIT_ATTEMPT": str(self.dispatch.attempt),
        }
        env |= variables.of_place(place.name, place.path, self.ports.first)
        if isinstance(place, Slot):
            env |= slot_hooks.variables(self.repo, env)
        if provider is not None:
            env["GIT_COMMITTER_NAME"] = f"{WORKER_NAME} {self.dispatch.id}"
            chosen = {
                "AGENTKIT_MODEL": self.dispatch.model,
                "AGENTKIT_EFFORT": self.dispatch.effort,
            }
            if self.may_spawn:  # last, so that it hides nothing of the user's
                env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{_OWN_PROGRAMS}"
            if self.run.mode.is_read_only:
                chosen["AGENTKIT_READ_ONLY"] = "1"
            env |= {name: value for name, value in chosen.items() if value}
        return env

    def shell(self, place: Place) -> Shell:
        env, leases = self.environment(place, None), (self.ports.fileno(),)
        env |= turned_to_slot(env, self.repo.checkout, place.path)
        masker = self.context.masker
        return Shell(self.folder, place.path, env, self.terms.timeout, masker, self.stop, leases)

    def check(self, place: Place, kind: str, script: str) -> Ran:
        if self.remote:
            return self.remote.check(kind, script)
        return self.shell(place).script(kind, script)
