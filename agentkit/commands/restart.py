"""Replace the supervisor of a run that is stuck."""

from contextlib import suppress
from pathlib import Path

import psutil

from agentkit.core.errors import AgentkitError
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.ledger.records import Run

_EXIT_SECONDS = 10.0


def restart(project: Project, name: str) -> None:
    """Kill the stuck supervisor of a run, or those of its child runs, and start new ones.

    The workers keep running, and a pause or a cancel stays in force. Raises if none is stuck.
    """
    refuse_worker(project, "control a run")
    named = find_run(project, name)
    runs = (named, *map(project.ledger.run, named.children))
    stuck = [run for run in runs if run_control.health(project, run) == "stuck"]
    if not stuck:
        raise AgentkitError("not-stuck", f"{named.id} is not stuck, so it was not restarted")
    for run in stuck:
        _kill_supervisor(project, run)
        with run_control.change_and_wake(project) as control:
            control.wake(run.id)


def _kill_supervisor(project: Project, run: Run) -> None:
    if run.supervisor:
        with suppress(psutil.Error):  # the test below reports a process that is still there
            process = psutil.Process(run.supervisor)
            # A supervisor works in its run's folder. In a container, the pid may be another's.
            if Path(process.cwd()) == project.run_folder(run.id).resolve():
                process.kill()
    lifeline = run_control.lifeline(project, run.id)
    lifeline.wait(_EXIT_SECONDS)
    if lifeline.alive():
        raise AgentkitError("still-running", f"the process of {run.id} could not be stopped")
