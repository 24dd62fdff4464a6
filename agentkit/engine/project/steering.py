"""How commands steer a run: change the ledger, then wake its supervisor or start one."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from agentkit.core.states import RunState
from agentkit.engine.project import heartbeat
from agentkit.engine.project.callers import refuse_worker
from agentkit.engine.project.project import Project
from agentkit.engine.project.standby import DAEMON
from agentkit.files import private_folder
from agentkit.ledger import transitions
from agentkit.ledger.records import Run
from agentkit.procs.lifeline import Bell, Lifeline

MARK = "AGENTKIT_SUPERVISOR"
_STRAY_GIT_PATIENCE = 30.0


def lifeline(project: Project, run_id: str) -> Lifeline:
    return Lifeline(project.run_folder(run_id) / "lifeline")


def bell(project: Project, run_id: str) -> Bell:
    return Bell(project.run_folder(run_id) / "bell")


def is_live(project: Project, run: Run) -> bool:
    return run.state is RunState.RUNNING and lifeline(project, run.id).alive()


class Steering:
    """Within `steering`, names the run that must act on the changes."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.run: Run | None = None
        self.held: int | None = None
        self.dead: list[str] = []

    def wake(self, run_id: str) -> None:
        project, ledger = self.project, self.project.ledger
        run = ledger.run(run_id)
        if not is_live(project, run):
            self.fence(run)
            private_folder(project.run_folder(run_id))
            # Held from here until the supervisor has its own hold, so the run never looks dead.
            self.held = lifeline(project, run_id).hold()
            heartbeat.mark(project.run_folder(run_id))
            # The plan may have changed and changed back since, so a later supervisor reads it.
            digest = None if run.epoch else run.plan_digest
            ledger.update_run(run_id, state=RunState.RUNNING, ended=None, plan_digest=digest)
        ledger.mark_woken(run_id)
        self.run = ledger.update_run(run_id, revision=run.revision + 1)

    def wake_if_live(self, run_id: str) -> None:
        if is_live(self.project, self.project.ledger.run(run_id)):
            self.wake(run_id)

    def wake_for(self, run_id: str, tasks: Sequence[str]) -> None:
        """A run that had ended, or is paused or being stopped, starts no other task."""
        ledger = self.project.ledger
        before = ledger.run(run_id)
        is_open = before.orders.only is None and not before.orders.is_halted
        if not (is_open and is_live(self.project, before)):
            transitions.give_run(ledger, run_id, lambda orders: orders.allow(tasks))
        self.wake(run_id)

    def fence(self, run: Run) -> None:
        """Shut out a supervisor of this run that is still starting up."""
        if run.supervisor is not None:
            self.dead.append(run.id)
        self.project.ledger.update_run(run.id, epoch=run.epoch + 1, supervisor=None)


@contextmanager
def steering(project: Project) -> Iterator[Steering]:
    """One transaction. Once it is committed, a supervisor has been told or has confirmed."""
    refuse_worker(project, "steer a run")
    steer = Steering(project)
    try:
        with project.open_ledger().transaction():
            yield steer
        for run_id in steer.dead:
            await_strays(project, run_id)
        if steer.run and steer.held is None:
            bell(project, steer.run.id).ring()
        elif steer.run:
            _launch(project, steer.run)
    finally:
        if steer.held is not None:
            os.close(steer.held)


def await_strays(project: Project, run_id: str) -> None:
    """A git that outlived its supervisor may be in mid-write. Let it finish."""
    from agentkit.procs import identity, tree

    # Git alone: a signing agent that it started has the mark too, and is meant to stay.
    marked = tree.marked(MARK, str(project.run_folder(run_id)))
    strays = [process for process in marked if _is_git(process.pid)]
    deadline = time.monotonic() + _STRAY_GIT_PATIENCE
    while (strays := list(filter(identity.is_alive, strays))) and time.monotonic() < deadline:
        time.sleep(0.02)  # they are no children of ours, so there is nothing to wait on
    tree.stop(strays)


def _is_git(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).name() == "git"
    except psutil.Error:
        return False


def _launch(project: Project, run: Run) -> None:
    from agentkit.procs.detach import start_module

    folder = project.run_folder(run.id)
    checkout = project.repo.restored(run.checkout)
    checkout = checkout if checkout.is_dir() else project.repo.checkout
    start_module(
        DAEMON,
        *(str(checkout), run.id, str(run.epoch)),
        cwd=folder,
        env={**project.env, MARK: str(folder)},
        log=folder / "supervisor.log",
        timeout=run.request.startup_timeout,
    )
