"""Run the checkout's checks on the tree that a revert would commit."""

from agentkit.commands.borrowed_slot import borrowed_slot, denial_in
from agentkit.core.errors import AgentkitError
from agentkit.core.units import listed
from agentkit.engine.dispatch.outcomes import describe_failure
from agentkit.engine.project.detected_settings import settings_for_commit
from agentkit.engine.project.project import Project, new_id
from agentkit.engine.steps.run_checks import files_changed_by_check
from agentkit.hosts.shell import CommandResult, Shell

_OUTPUT_LINES = 20


def check(project: Project, task: str, commit: str) -> tuple[str, ...]:
    """Run the checks on `commit`, which reverts `task`, and return them. Raises if one fails.

    Checks are detected from that commit, since the task may have been what added them. The task's
    own `check:` is not run: without its work, that is expected to fail.
    """
    settings = settings_for_commit(project, commit).settings
    if not settings.run.checks:
        return ()
    with borrowed_slot(project, settings, commit, task, new_id("d")) as (slot, shell):
        ran = slot.set_up(shell)
        if ran and ran.code:
            raise _refusal("setup-failed", task, f"the setup command {ran.how}", ran, shell)
        for command in settings.run.checks:
            name = f"`{shell.masker.mask(command)}`"
            ran = shell.script("check", command)
            if ran.code:
                raise _refusal("check-failed", task, describe_failure(name, ran), ran, shell)
            changed = files_changed_by_check(slot, commit)
            if changed:
                problem = f"the check {name} changed tracked files: {listed(changed)}"
                raise _refusal("check-failed", task, problem, ran, shell)
    return tuple(map(shell.masker.mask, settings.run.checks))


def _refusal(code: str, task: str, problem: str, ran: CommandResult, shell: Shell) -> AgentkitError:
    lines = [f"{task} was not reverted: without it, {problem}"]
    lines += ran.output.splitlines()[-_OUTPUT_LINES:]
    hint = "revert the tasks that depend on it first, or use --no-check to revert it anyway"
    denial = denial_in(shell, ran.output, is_setup=code == "setup-failed")
    if denial:
        hint = f"{denial.what}; {denial.fix}"
    return AgentkitError(code, "\n".join(lines), hint)
