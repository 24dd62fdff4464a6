"""The supervisor's process: `python -m agentkit.engine.supervisor.daemon CHECKOUT RUN EPOCH`."""

import gc
import os
import sys
from contextlib import suppress

from agentkit import plans
from agentkit.core.errors import AgentkitError
from agentkit.core.secrets.masker import Masker
from agentkit.engine.project import heartbeat, run_control
from agentkit.engine.project.landed_tasks import landed_tasks
from agentkit.engine.project.preload_supervisor import SUPERVISOR_MODULE
from agentkit.engine.project.project import Project
from agentkit.engine.run.context import RunContext
from agentkit.engine.supervisor.loop import Supervisor
from agentkit.procs import detach, launcher
from agentkit.procs.awake import keep_awake


def warm_up() -> None:
    """Compile the patterns for secrets and for plans now, so that the first task need not wait."""
    Masker().mask("text")
    plans.parse_plan("PLAN.md", b"- [ ] T1 Text")


def main(checkout: str, run_id: str, epoch: str) -> None:
    gc.freeze()  # the modules stay loaded, so the garbage collector can skip them
    launcher.keep_fork_server()
    try:
        project = Project(checkout)
        lifeline = run_control.lifeline(project, run_id).hold()
        bell = run_control.bell(project, run_id)
        with project.ledger.transaction():
            if project.ledger.run(run_id).epoch != int(epoch):
                raise AgentkitError("superseded", f"another command has taken over {run_id}")
            run = project.ledger.update_run(run_id, supervisor=os.getpid())
        heartbeat.start(project.run_folder(run_id))
        context = RunContext(project, run, bell.ring)
    except AgentkitError as error:
        detach.refuse(error)
        return
    with bell.listen() as listener, keep_awake(f"run {run_id} has unfinished tasks"):
        detach.confirm()
        try:
            Supervisor(context).serve(listener.wait)
        except (AgentkitError, OSError) as error:  # like a crash: the workers keep running
            _restart_if_moved(project, run_id, epoch, lifeline)
            sys.exit(f"the run cannot continue: {error}")
    with suppress(AgentkitError, OSError):  # it only saves the next command some time
        landed_tasks(project.repo, run.base, remember=True)


def _restart_if_moved(project: Project, run_id: str, epoch: str, lifeline: int) -> None:
    """Become a new supervisor in the repository's new place. It recovers as after a crash."""
    checkout = project.checkout_after_move()
    if checkout is None:
        return
    os.set_inheritable(lifeline, True)  # so that the run never looks dead
    argv = [sys.executable, "-P", "-m", SUPERVISOR_MODULE, str(checkout), run_id, epoch]
    os.execve(sys.executable, argv, {**os.environ, run_control.SUPERVISOR_VARIABLE: os.getcwd()})


if __name__ == "__main__":
    main(*sys.argv[1:])
