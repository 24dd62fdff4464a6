"""Start ACP agents for the next tasks while earlier ones run.

A reservation is a dispatch id, a slot and an agent. It is not in the ledger until its task is
admitted, so it counts neither as an attempt nor against `jobs`.
"""

import os
import threading
from collections import deque
from collections.abc import Mapping
from itertools import islice

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.task import Task
from agentkit.core.states import TaskState
from agentkit.engine.job import Job
from agentkit.engine.project.orphaned_slots import slot_reservation
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.task_settings import own_account
from agentkit.engine.runners.acp import AcpRunner
from agentkit.engine.supervisor.admission import Admission
from agentkit.files import remove_tree
from agentkit.hosts import resident
from agentkit.hosts.resident import Resident
from agentkit.ledger.records import Entry
from agentkit.providers.acp.agent import AcpProvider


class Reservation:
    """An agent for one task. It starts and ends in threads, so the loop never waits for it."""

    def __init__(self, job: Job, provider: AcpProvider) -> None:
        self._job = job
        self.dispatch_id = job.dispatch.id
        self._lifeline = slot_reservation(job.context.project, job.dispatch.id)
        self._lifeline_fd = self._lifeline.hold()
        self._warming = threading.Thread(target=self._warm, args=(provider,), daemon=True)
        self._warming.start()

    @property
    def has_expired(self) -> bool:
        """Whether its agent has died, or has exited after `warm_idle`."""
        return not self._warming.is_alive() and not Resident(self._job.records.folder).watch.alive()

    def hand_over(self, job: Job) -> None:
        """Give the slot and the agent to the admitted job, which has the same dispatch id."""
        self._warming.join()
        job.workspace.take_over(self._job.workspace)  # the agent has been told these ports
        self._close()

    def release(self) -> None:
        job = self._job
        self._warming.join()
        try:
            resident.stop_and_clean_up(job.records.folder)
            job.workspace.release_slot()
            remove_tree(job.records.folder)
        except (AgentkitError, OSError) as error:
            job.records.warn(
                "the worktree of an agent started in advance cannot be reused until the next "
                f"run: {error}"
            )
        finally:
            self._close()

    def _warm(self, provider: AcpProvider) -> None:
        job = self._job
        try:
            slot = job.workspace.claim_slot()
            slot.reset(job.context.target.tip())
            AcpRunner(job.workspace, provider).start_agent(slot)
        except (AgentkitError, OSError) as error:  # the dispatch will hit this too, and report it
            job.records.record_event(
                "agent", "cold", f"{provider.name} could not be started in advance: {error}"
            )

    def _close(self) -> None:
        self._job.workspace.close()
        self._lifeline.path.unlink(missing_ok=True)
        os.close(self._lifeline_fd)


class WarmPool:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._line: deque[str] = deque()
        self._reservations: dict[str, Reservation] = {}
        self._expired: set[str] = set()
        """These tasks get no second agent, or a broken one would be started over and over."""
        self._releasing: list[threading.Thread] = []

    def rank_tasks(self, graph: Graph) -> None:
        """List the tasks that use an ACP agent, in the order in which the scheduler starts them."""
        self._line.clear()
        if not self._context.run.settings.run.warm:
            return
        tasks = graph.order()
        one_task_each = {task.provider: task for task in tasks}
        acp_providers = {name for name, task in one_task_each.items() if self._speaks_acp(task)}
        nodes = [graph.nodes[task.id] for task in tasks if task.provider in acp_providers]
        nodes.sort(key=lambda node: (-graph.path_lengths[node], node))
        self._line.extend(graph.tasks[node].id for node in nodes)

    def update(self, entries: Mapping[str, Entry], admission: Admission, *, is_open: bool) -> None:
        """Keep agents for the tasks that are next in line, and for no others."""
        while self._line and entries[self._line[0]].state is not TaskState.WAITING:
            self._line.popleft()
        waiting = (name for name in self._line if is_open and _is_upcoming(entries[name]))
        wanted = list(islice(waiting, self._context.run.settings.run.warm))
        self._expired |= {name for name, held in self._reservations.items() if held.has_expired}
        for name in list(self._reservations):
            if name not in wanted or name in self._expired:
                self._drop(name)
        for name in wanted:
            if name not in self._reservations and name not in self._expired:
                self._reserve(entries[name], admission)

    def reserved_id(self, task_id: str) -> str | None:
        """Return the dispatch id that a task's warm agent was started with, if it has one."""
        reserved = self._reservations.get(task_id)
        return reserved.dispatch_id if reserved else None

    def take(self, name: str) -> Reservation | None:
        return self._reservations.pop(name, None)

    def close(self) -> None:
        for name in list(self._reservations):
            self._drop(name)
        while self._releasing:
            self._releasing.pop().join()

    def _speaks_acp(self, task: Task) -> bool:
        try:
            return isinstance(own_account(self._context.run, task).provider, AcpProvider)
        except UsageError:  # a run that only lands held work needs no provider
            return False

    def _reserve(self, entry: Entry, admission: Admission) -> None:
        dispatch = admission.planned_dispatch(entry)
        if dispatch is None:
            return
        job = Job.create(self._context, entry, dispatch)
        provider = job.task_settings.provider
        if isinstance(provider, AcpProvider):
            self._reservations[entry.task.id] = Reservation(job, provider)

    def _drop(self, name: str) -> None:
        reserved = self.take(name)
        if reserved:
            thread = threading.Thread(target=reserved.release, daemon=True)
            thread.start()
            self._releasing.append(thread)


def _is_upcoming(entry: Entry) -> bool:
    is_stalled = entry.orders.paused or entry.is_history or entry.reason in ("dependency", "plan")
    return entry.state is TaskState.WAITING and entry.dispatch is None and not is_stalled
