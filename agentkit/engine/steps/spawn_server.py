"""Serve a worker's `agentkit spawn` requests during one turn, and run the children."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Task
from agentkit.core.spawn_requests import Refused, SpawnRequest
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.run import spawn_grants
from agentkit.engine.steps import children
from agentkit.git import trees
from agentkit.hosts.slots.mailbox import Mailbox
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import SNAPSHOT_REFS, Origin
from agentkit.procs.lifeline import Listener

_LONGEST_SLEEP = 1.0
"""The worker may have deleted the pipe that wakes the server, so the server also polls."""


@contextmanager
def serving(job: Job, drive: children.Drive) -> Iterator[None]:
    """Serve requests within this block, if the worker may spawn. Children end with the block."""
    slot = job.workspace.slot
    if not job.records.may_spawn or slot is None or not slot.exists():
        yield
        return
    mailbox = Mailbox(slot.path)
    mailbox.open()
    server = _SpawnServer(job.records, slot, mailbox, drive)
    with mailbox.bell.listen() as listener:
        thread = threading.Thread(target=server.serve, args=(listener,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.is_closed = True
            mailbox.bell.ring()
            thread.join()


class _SpawnServer:
    """Runs in a thread of its own, so it only reads the parent's records."""

    def __init__(
        self, parent: Records, slot: Slot, mailbox: Mailbox, drive: children.Drive
    ) -> None:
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
                    self._handle(nonce, request)
                listener.wait(_LONGEST_SLEEP)
        finally:
            for child in self._children.values():
                children.cancel(child)
            for thread in self._children:
                thread.join()

    def _handle(self, nonce: str, request: SpawnRequest | None) -> None:
        """Start a child if the grant allows it, and delete the request.

        The worker learns of a refusal when its request is gone and the ledger has no child for it.
        """
        parent = self._parent
        try:
            with suppress(Refused):
                if request and not spawn_grants.child_for(parent.ledger, parent.dispatch, nonce):
                    self._start(self._create_child(nonce, request))
        except (AgentkitError, OSError) as error:
            parent.warn(f"a spawned worker could not be started: {error}")
        finally:
            self._mailbox.remove(nonce)

    def _create_child(self, nonce: str, request: SpawnRequest) -> Job:
        """Record a child that starts from the parent's present files."""
        parent, dispatch = self._parent, self._parent.dispatch
        spawn_grants.require_allowed(parent.context.project, dispatch.id, request.reserve)
        name = children.next_id(parent, "c")
        tree = self._slot.capture(without=parent.context.bookkeeping).tree
        base = trees.private_commit(parent.repo, tree, dispatch.base, f"{parent.task.id} (so far)")
        parent.repo.set_ref(SNAPSHOT_REFS + name, base)
        task = Task(
            id=name,
            text=request.prompt.strip(),
            files=parent.task.files,
            lineage=(*parent.task.lineage, parent.task.text),
            provider=dispatch.provider,
            model=dispatch.model,
            effort=dispatch.effort,
        )
        origin = Origin(dispatch=dispatch.id, reserve=request.reserve, nonce=nonce)
        entry = children.create(parent, task, origin, parent.task_settings.account, base=base)
        return children.job_for(parent.context, entry)

    def _start(self, child: Job) -> None:
        thread = threading.Thread(
            target=children.run_child, args=(child, self._drive), name=child.task.id, daemon=True
        )
        self._children[thread] = child
        thread.start()
