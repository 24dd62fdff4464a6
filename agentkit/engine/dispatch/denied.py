"""Explain a failure that the sandbox or a withheld variable caused, which a setting can fix."""

from agentkit.core.states import Failure, FailureClass
from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.project.withheld import Withheld, find_withheld
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.diagnosis import Denial, find_denial
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.hosts.turn import SHOWN_LOG, Turn
from agentkit.ledger.records import Dispatch, Step
from agentkit.procs import log
from agentkit.providers.environment import scrub_environment

_OF_A_COMMAND = (FailureClass.CHECK, FailureClass.HOOK, FailureClass.SETUP)
_CRASHES = (FailureClass.CRASH, FailureClass.UNKNOWN)
_LOG_BYTES = 16_000
_LAST_WORDS = 20
"""How many lines before a crash may explain it. A worker gets past earlier denials."""


def explain(workspace: Workspace, failure: Failure) -> Failure:
    """Return the failure with the denial that caused it, if any. The sandbox's makes it final."""
    records = workspace.records
    if failure.kind in _OF_A_COMMAND:
        denial = _find(workspace, failure.output, failure.kind)
        if denial is None:
            text = f"{failure.message}\n{failure.output}"
            withheld = _withheld(workspace, text, is_setup=failure.kind is FailureClass.SETUP)
            return withheld.explain(failure) if withheld else failure
    elif failure.kind in _CRASHES:
        denial = _of_worker(workspace, "\n".join(failure.output.splitlines()[-_LAST_WORDS:]))
    elif failure.kind is FailureClass.NO_CHANGES:
        denial = in_last_turn(workspace)
    else:
        denial = None
    if denial is None:
        return failure
    if failure.kind in _OF_A_COMMAND and records.dispatch.step is Step.LAND:
        settings = records.run.settings.sandbox
        records.update(denied_under=settings, denied_text_hash=records.task.text_hash)
    return denial.explain(failure)


def in_last_turn(workspace: Workspace, reason: str = "") -> Denial | None:
    """Return the last denial in the worker's latest turn, or in its reason for giving up."""
    turn = Turn(workspace.records.folder, workspace.records.dispatch.turn)
    shown = log.tail(turn.folder, _LOG_BYTES, SHOWN_LOG).decode(errors="replace")
    return _of_worker(workspace, f"{shown}\n{reason}")


def in_hook(workspace: Workspace, output: str) -> Denial | None:
    return _find(workspace, output, FailureClass.HOOK)


def may_be_allowed_now(records: Records, earlier: Dispatch) -> bool:
    """Whether the sandbox alone failed an earlier attempt's work, and its settings have changed.

    The task must be the same as it was then.
    """
    has_new_settings = earlier.denied_under not in (None, records.run.settings.sandbox)
    return has_new_settings and earlier.denied_text_hash == records.task.text_hash


def _of_worker(workspace: Workspace, output: str) -> Denial | None:
    return _find(workspace, output, None) or _withheld(workspace, output)


def _withheld(workspace: Workspace, text: str, *, is_setup: bool = False) -> Withheld | None:
    """Look for a variable that `env.pass` would have given to a command or a worker."""
    if workspace.is_mirror:
        return None  # a host has variables of its own
    records = workspace.records
    env, settings = records.context.project.env, records.run.settings
    given = scrub_environment(env, None, settings.env.passed)
    if is_setup:
        text += f"\n{settings.worktree.setup}"
    return find_withheld(text, records.repo.checkout, env, given, is_setup=is_setup)


def _find(workspace: Workspace, output: str, command: FailureClass | None) -> Denial | None:
    """Look for a denial in the output of a command of this kind, or with None, of the worker."""
    records, place = workspace.records, workspace.place
    if workspace.is_mirror and command is not FailureClass.HOOK:
        return None  # a host explains its own denials
    if place is not None:
        sandbox = workspace.sandbox(place)
    elif records.dispatch.slot:  # the slot has been released since
        worktree = records.context.pool.path_of(records.dispatch.slot)
        sandbox = Sandbox(records.context.sandbox, records.repo, worktree, (), records.folder)
    else:
        return None
    return find_denial(sandbox, _confinement(records, sandbox, command), output)


def _confinement(
    records: Records, sandbox: Sandbox, command: FailureClass | None
) -> Confinement | None:
    if command is not None:
        return sandbox.for_command(is_setup=command is FailureClass.SETUP)
    account = records.task_settings.account
    env = account.environment(records.context.project.env)
    return sandbox.for_worker(account.provider, env, read_only=records.run.mode.is_read_only)
