"""The supervisor's side of spawning: for one turn, take its worker's requests and run them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Task
from agentkit.core.spawn_requests import Refused, SpawnRequest
from agentkit.engine.job import Job
from agentkit.engine.run import grants
from agentkit.engine.steps import children
from agentkit.git import trees
from agentkit.hosts.slots.mailbox import Mailbox
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import SNAPSHOTS, Origin
from agentkit.procs.lifeline import Listener

_LONGEST_SLEEP = 1.0
"""Nothing rings if the worker has removed the bell."""


@contextmanager
def serving(job: Job, drive: children.Drive) -> Iterator[None]:
    """When the block ends, so do the children."""
    if not job.records.may_spawn or job.workspace.slot is None or not job.workspace.slot.exists():
        yield
        return
    mailbox = Mailbox(job.workspace.slot.path)
    mailbox.open()
    nursery = _Nursery(job, job.workspace.slot, mailbox, drive)
    with mailbox.bell.listen() as listener:
        thread = threading.Thread(target=nursery.serve, args=(listener,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            nursery.is_closed = True
            mailbox.bell.ring()
            thread.join()


class _Nursery:
    """It has a thread of its own, so it reads the parent's job and never changes it."""

    def __init__(self, parent: Job, slot: Slot, mailbox: Mailbox, drive: children.Drive) -> None:
        self.is_closed = False
        self._parent = parent
        self._slot = slot
        self._mailbox = mailbox
        self._drive = drive
        self._children: dict[threading.Thread, Job] = {}

    def serve(self, listener: Listener) -> None:
        try:
            for child in children.unfinished(self._parent):
                self._start(child)
            while not self.is_closed:
                for nonce, request in self._mailbox.requests():
                    self._consider(nonce, request)
                listener.wait(_LONGEST_SLEEP)
        finally:
            for child in self._children.values():
                children.cancel(child)
            for thread in self._children:
                thread.join()

    def _consider(self, nonce: str, request: SpawnRequest | None) -> None:
        """A request that goes with no child to show for it was refused."""
        parent = self._parent
        try:
            with suppress(Refused):
                if request and not grants.child_for(parent.context.ledger, parent.dispatch, nonce):
                    self._admit(nonce, request)
        except (AgentkitError, OSError) as error:
            parent.records.warn(f"a child could not be started: {error}")
        finally:
            self._mailbox.remove(nonce)

    def _admit(self, nonce: str, request: SpawnRequest) -> None:
        parent, began = self._parent, self._parent.dispatch
        grants.require_allowed(parent.context.project, began.id, request.reserve)
        name = children.next_id(parent, "c")
        tree = self._slot.capture(without=parent.context.bookkeeping).tree
        base = trees.private_commit(parent.repo, tree, began.base, f"{parent.task.id} (so far)")
        parent.repo.set_ref(SNAPSHOTS + name, base)
        task = Task(
            id=name,
            text=request.prompt.strip(),
            files=parent.task.files,
            lineage=(*parent.task.lineage, parent.task.text),
            provider=began.provider,
            model=began.model,
            effort=began.effort,
        )
        origin = Origin(dispatch=began.id, reserve=request.reserve, nonce=nonce)
        entry = children.record(
            parent, task, origin, parent.terms.account, tip=began.tip, base=base
        )
        self._start(children.job_for(parent, entry))

    def _start(self, child: Job) -> None:
        thread = threading.Thread(
            target=children.see_through, args=(child, self._drive), name=child.task.id, daemon=True
        )
        self._children[thread] = child
        thread.start()
