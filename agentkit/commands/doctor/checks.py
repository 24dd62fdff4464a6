"""`doctor --checks`: run `setup` and the checks on a commit, as a run does before any turn."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from agentkit.commands.borrowed_slot import borrowed_slot, denial_in
from agentkit.core import layout
from agentkit.core.settings import Settings
from agentkit.core.states import Failure, FailureClass
from agentkit.engine.dispatch.outcomes import Failed
from agentkit.engine.project.orphaned_slots import TIP_HOLDER
from agentkit.engine.project.project import Project, new_id
from agentkit.engine.project.tip_results import TipResult, TipResults
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.engine.steps import check_tip
from agentkit.files import remove_tree
from agentkit.hosts.shell import Shell
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.slot import Slot


def try_commit(
    project: Project, settings: Settings, commit: str, on_start: Callable[[str], None]
) -> TipResult:
    """Check the commit on this machine, whatever is remembered. The next run reuses the result.

    `on_start` is told of the setup and of each check before it runs.
    """
    refuse_worker(project, "run `agentkit doctor --checks`")
    holder = new_id(TIP_HOLDER)
    with borrowed_slot(project, settings, commit, check_tip.TASK_ID, holder) as (slot, shell):
        try:
            if settings.worktree.setup:
                on_start("the setup command")
            _set_up(slot, shell)
            result = check_tip.check_tip(
                settings.run.checks,
                run=partial(_run_check, slot, shell, commit, on_start),
                reset=partial(_reset, slot, shell, commit),
                mask=shell.masker.mask,
            )
        except Failed as outcome:
            result = TipResult(failure=outcome.failure)
    remove_tree(project.dispatch_folder(holder))
    if settings.cluster.address is None:  # a cluster's hosts may get another result
        TipResults(project, settings, settings.run.checks).remember(commit, result)
    return result


def _reset(slot: Slot, shell: Shell, commit: str) -> None:
    slot.reset(commit)
    _set_up(slot, shell)


def _set_up(slot: Slot, shell: Shell) -> None:
    ran = slot.set_up(shell)
    if ran and ran.code:
        failure = Failure(FailureClass.SETUP, f"the setup {ran.how}", ran.output)
        raise Failed(_explained(shell, failure))
    supplies.ensure_real_folder(slot.path, layout.OUT)


def _run_check(
    slot: Slot, shell: Shell, commit: str, on_start: Callable[[str], None], command: str
) -> Failure | None:
    on_start(f"the check `{shell.masker.mask(command)}`")
    failure = check_tip.failure_of(slot, commit, command, shell.script("check", command))
    return failure and _explained(shell, failure)


def _explained(shell: Shell, failure: Failure) -> Failure:
    """Return the failure masked, and with its cause if that is the sandbox."""
    denial = denial_in(shell, failure.output, is_setup=failure.kind is FailureClass.SETUP)
    if denial:
        failure = denial.explain(failure)
    return replace(failure, message=shell.masker.mask(failure.message))
