"""Let a command change a run: write to the ledger, then wake the supervisor or start one."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from agentkit.core.states import RunState
from agentkit.engine.project import heartbeat
from agentkit.engine.project.preload_supervisor import SUPERVISOR_MODULE
from agentkit.engine.project.project import Project
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.files import private_folder
from agentkit.ledger import transitions
from agentkit.ledger.records import Run
from agentkit.procs.lifeline import Bell, Lifeline

SUPERVISOR_VARIABLE = "AGENTKIT_SUPERVISOR"
"""The environment variable that marks a supervisor's processes. Its value is the run's folder."""
_LEFTOVER_GIT_SECONDS = 30.0


def lifeline(project: Project, run_id: str) -> Lifeline:
    """Return the named pipe that shows whether the run's supervisor is alive."""
    return Lifeline(project.run_folder(run_id) / "lifeline")


def bell(project: Project, run_id: str) -> Bell:
    """Return the named pipe that wakes the run's supervisor."""
    return Bell(project.run_folder(run_id) / "bell")


def is_live(project: Project, run: Run) -> bool:
    """Whether the run has a supervisor that is alive, or about to start."""
    return run.state is RunState.RUNNING and lifeline(project, run.id).alive()


def health(project: Project, run: Run) -> heartbeat.Health:
    """Return the health of a run's supervisor. It is "dead" for any run that has ended, too."""
    return heartbeat.health(project.run_folder(run.id), is_live(project, run))


class RunControl:
    """Records, inside a `change_and_wake` block, which run to wake after the commit."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.run: Run | None = None
        """The run to wake."""
        self.lifeline_fd: int | None = None
        """The run's lifeline, held open if a new supervisor must be started."""
        self.fenced_runs: list[str] = []
        """The runs whose earlier supervisor may have left git processes running."""

    def wake(self, run_id: str) -> None:
        """Have the run's supervisor act on the changes. If the run has none, one is started."""
        project, ledger = self.project, self.project.ledger
        run = ledger.run(run_id)
        if not is_live(project, run):
            self.fence(run)
            private_folder(project.run_folder(run_id))
            # Hold the lifeline until the supervisor holds it too, so the run never looks dead.
            self.lifeline_fd = lifeline(project, run_id).hold()
            heartbeat.touch(project.run_folder(run_id))
            # Make every supervisor after the first read the plan. The file may match the digest
            # again, although an earlier supervisor has applied edits in between.
            digest = None if run.epoch else run.plan_digest
            ledger.update_run(run_id, state=RunState.RUNNING, ended=None, plan_digest=digest)
        ledger.mark_woken(run_id)
        self.run = ledger.update_run(run_id, revision=run.revision + 1)

    def wake_if_live(self, run_id: str) -> None:
        if is_live(self.project, self.project.ledger.run(run_id)):
            self.wake(run_id)

    def wake_for(self, run_id: str, tasks: Sequence[str]) -> None:
        """Wake a run for these tasks. If it had ended or is halted, no other task starts."""
        ledger = self.project.ledger
        before = ledger.run(run_id)
        is_open = before.orders.only is None and not before.orders.is_halted
        if not (is_open and is_live(self.project, before)):
            transitions.order_run(ledger, run_id, lambda orders: orders.allow(tasks))
        self.wake(run_id)

    def fence(self, run: Run) -> None:
        """Advance the run's epoch, so that a supervisor which is still starting up exits."""
        if run.supervisor is not None:
            self.fenced_runs.append(run.id)
        self.project.ledger.update_run(run.id, epoch=run.epoch + 1, supervisor=None)


@contextmanager
def change_and_wake(project: Project) -> Iterator[RunControl]:
    """Run the block in one ledger transaction, then wake or start the supervisor that it names.

    When the block is left, a live supervisor has been woken, or a new one has confirmed its start.
    """
    refuse_worker(project, "control a run")
    control = RunControl(project)
    try:
        with project.open_ledger().transaction():
            yield control
        for run_id in control.fenced_runs:
            _await_leftover_git(project, run_id)
        if control.run and control.lifeline_fd is None:
            bell(project, control.run.id).ring()
        elif control.run:
            _start_supervisor(project, control.run)
    finally:
        if control.lifeline_fd is not None:
            os.close(control.lifeline_fd)


def live_runs(project: Project) -> list[Run]:
    """Return all live runs, newest first."""
    names = (folder.name for folder in project.run_folder("").glob("r-*"))
    alive = (name for name in names if lifeline(project, name).alive())
    runs = filter(None, map(project.ledger.run_if_known, alive))
    live = [run for run in runs if is_live(project, run)]
    return sorted(live, key=lambda run: run.started, reverse=True)


def _await_leftover_git(project: Project, run_id: str) -> None:
    """Wait for git processes that outlived their supervisor, since they may be in mid-write."""
    from agentkit.procs import identity, tree  # not at the top: `status` would start more slowly

    # Wait only for git. A signing agent that git started has the mark too, and must keep running.
    marked = tree.marked(SUPERVISOR_VARIABLE, str(project.run_folder(run_id)))
    leftover = [process for process in marked if _is_git(process.pid)]
    deadline = time.monotonic() + _LEFTOVER_GIT_SECONDS
    while any(map(identity.is_alive, leftover)) and time.monotonic() < deadline:
        time.sleep(0.02)  # poll, because they are not children of this process
    tree.stop([process for process in leftover if identity.is_alive(process)])


def _is_git(pid: int) -> bool:
    import psutil  # slow to import, and needed only after a supervisor has died

    try:
        return psutil.Process(pid).name() == "git"
    except psutil.Error:
        return False


def _start_supervisor(project: Project, run: Run) -> None:
    from agentkit.procs.detach import start_module  # not at the top: `status` never needs it

    folder = project.run_folder(run.id)
    checkout = project.repo.from_stored_path(run.checkout)
    if not checkout.is_dir():
        checkout = project.repo.checkout
    start_module(
        SUPERVISOR_MODULE,
        *(str(checkout), run.id, str(run.epoch)),
        cwd=folder,
        env={**project.env, SUPERVISOR_VARIABLE: str(folder)},
        log=folder / "supervisor.log",
        timeout=run.request.startup_timeout,
    )
