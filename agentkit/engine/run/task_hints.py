"""Write the hint that tells the user what to do about a task that did not land."""

import shlex
from collections.abc import Callable

from agentkit.core.states import (
    AWAITS_IMPLEMENTATION,
    MANUAL,
    NO_LAND,
    TESTS_CHANGED,
    Failure,
    FailureClass,
    TaskState,
)
from agentkit.engine.run.schedule import is_held_behind
from agentkit.ledger.records import Entry, Run
from agentkit.plans import formats

_SEE_LOGS = "`agentkit logs {task}` shows what the worker did"
_AFTER_FAILURE = {
    FailureClass.NO_CHANGES: f"{_SEE_LOGS}; reword the task, or tick it if it is already done",
    FailureClass.GATE: "if `agentkit diff {task}` looks right, change the task's "
    "`files:` or the [gates] settings",
    FailureClass.SECRET: "if the secret is real, tell the worker what to do instead with "
    '`agentkit send {task} "…"`; if not, set `secrets.allow` or `secrets.allow_paths` in '
    ".agentkit.toml",
    FailureClass.HOOK: "`agentkit show {task}` shows the git hook's output",
    FailureClass.CHECK: "`agentkit show {task}` shows the check's output",
    FailureClass.REVIEW: "`agentkit show {task}` shows the reviewer's objections",
    FailureClass.TIMEOUT: "allow more time with --timeout, or split the task",
    FailureClass.NETWORK: "check the connection, and the provider's status page",
    FailureClass.RATE_LIMIT: "wait for the rate limit to end, or use another --provider",
    FailureClass.OUT_OF_CONTEXT: "split the task",
    FailureClass.MAX_TURNS: "split the task",
    FailureClass.CONFIG: "check the provider's own settings, and --model",
    FailureClass.AUTH: "log in to the provider, or check the account's plan and credit",
    FailureClass.PERMISSION: "check the provider's permission settings",
    FailureClass.SETUP: "`agentkit show {task}` shows the output; fix [worktree] setup",
    FailureClass.SPAWN: "check the provider's command",
}
_TOO_MUCH_WORK = (FailureClass.TIMEOUT, FailureClass.OUT_OF_CONTEXT, FailureClass.MAX_TURNS)
_FIXED_BY_AN_OPTION = (
    FailureClass.TIMEOUT,
    FailureClass.RATE_LIMIT,
    FailureClass.CONFIG,
    FailureClass.BUDGET,
    FailureClass.ISOLATION,
)
AFTER_DETECTED_SETUP = (
    "`agentkit show {task}` shows the output; agentkit detected this setup command: to change "
    "it, set `setup` under [worktree] in .agentkit.toml; to turn detection off, set `checks = "
    "[]` under [run]"
)
_ANOTHER_RUN_HAS_IT = (
    "another run has this task too; `agentkit diff {task}` shows this run's work, "
    "and `agentkit discard {task}` drops it"
)
_BY_REASON = {
    "branch-refused": "this work cannot land on another branch; `agentkit discard {task}` drops it",
    AWAITS_IMPLEMENTATION: "`agentkit show {task}` shows the output; the tests land when a "
    "later task makes them pass; if you make them pass yourself, commit and run "
    "`agentkit land {task}`",
    TESTS_CHANGED: "read `agentkit diff {task}`; `agentkit land {task}` accepts the test edits, "
    'and `agentkit send {task} "…"` asks the worker to try again',
    MANUAL: "do the task by hand, tick it in the plan, and run again",
    "plan": "fix that, then run the same command again",
    "plan-changed": "run `agentkit plan` again; or undo that, and `agentkit resume {run}` writes "
    "the plan",
    "budget": "run the task again; each run has a new budget",
    "silent": "see `agentkit logs {task}`; `agentkit cancel {task}` stops the task",
    "provider-missing": "install the program or put it on PATH; then `agentkit resume {run}`",
    "provider-outdated": "update the program, as `agentkit doctor` shows; then "
    "`agentkit resume {run}`",
}


def hint_for(
    run: Run, entry: Entry, state: TaskState, name_of: Callable[[Entry], str]
) -> str | None:
    """Return the hint for a task that is shown in `state`, or None if there is nothing to do.

    `name_of` returns the name by which a command finds the task.
    """
    hint = _hint_template(run, entry, state)
    if hint is None or "{task}" not in hint:
        return hint
    return hint.replace("{task}", name_of(entry))


def _hint_template(run: Run, entry: Entry, state: TaskState) -> str | None:
    """Return the hint, with `{task}` in place of the task's name."""
    if entry.moved_to:
        return f"the task was taken over by {entry.moved_to}"
    if entry.is_history:
        has_work = entry.branch and entry.has_own_work
        return _ANOTHER_RUN_HAS_IT if has_work else None
    if entry.failure:
        return _failure_hint(run, entry, entry.failure)
    if entry.orders.is_halted and not state.succeeded and not _has_own_command(entry):
        order = "cancelled" if entry.orders.cancelled else "paused"
        return f"you {order} this task; `agentkit resume {{task}}` continues it"
    if entry.reason in _BY_REASON and (entry.reason, state) != ("plan", TaskState.HELD):
        return _BY_REASON[entry.reason].replace("{run}", run.id)
    if is_held_behind(entry):
        return (
            "this task lands with the held task; if that has already landed, run `agentkit land "
            "{task}`"
        )
    if state is TaskState.HELD:
        return _held_hint(entry)
    if state is TaskState.ASKING:
        return 'agentkit answer {task} "your answer"'
    if state is TaskState.BLOCKED:
        return 'fix what blocks the task, then tell the worker: agentkit send {task} "…"'
    if entry.state is TaskState.DONE and entry.branch:
        return "`agentkit discard {task}` drops this work"
    if entry.reason in (FailureClass.AUTH, FailureClass.CONFIG):
        return f"{_AFTER_FAILURE[FailureClass(entry.reason)]}; then `agentkit resume {run.id}`"
    return None


def _held_hint(entry: Entry) -> str:
    if entry.reason == NO_LAND and entry.race:
        return (
            "`agentkit land {task}` lands the winner; to choose another entrant, add `--entrant N` "
            "to `agentkit diff {task}` and to `land`"
        )
    when = "" if entry.reason == NO_LAND else "once that is fixed, "
    return when + "`agentkit land {task}` lands the work, or `agentkit discard {task}` drops it"


def _has_own_command(entry: Entry) -> bool:
    """Whether the task is continued by `land`, `answer` or `send` instead of `resume`."""
    if entry.state is TaskState.HELD:
        return entry.reason != AWAITS_IMPLEMENTATION
    return entry.state in (TaskState.ASKING, TaskState.BLOCKED)


def _failure_hint(run: Run, entry: Entry, failure: Failure) -> str:
    if run.request.planning and failure.kind in _TOO_MUCH_WORK:
        return "run `agentkit plan` again with a smaller goal, or with a longer --timeout"
    retry = _retry_hint(run, entry, failure.kind)
    if failure.kind is FailureClass.CONFLICT:
        return f"{retry}, and the worker resolves the conflict"
    if _is_too_large(entry, failure) and run.plan and formats.is_markdown(run.plan_format):
        plan = "" if run.plan == "PLAN.md" else f" --plan {shlex.quote(run.plan)}"
        split = f"`agentkit plan --split {shlex.quote(entry.task.id)}{plan}` splits the task"
        more_time = (
            ", or --timeout allows more time" if failure.kind is FailureClass.TIMEOUT else ""
        )
        return f"{split}{more_time}; then run the plan again"
    return f"{_fix_hint(run, failure)}; then {retry}"


def _is_too_large(entry: Entry, failure: Failure) -> bool:
    """Whether the worker ran out of context or of turns, or of time more than once."""
    if failure.kind is FailureClass.TIMEOUT:
        return sum(attempt.failure.kind is failure.kind for attempt in entry.failures) > 1
    return failure.kind in _TOO_MUCH_WORK


def _fix_hint(run: Run, failure: Failure) -> str:
    """Return how to remove the cause of a failure."""
    # A remote host does not know that the setup was detected, so its hint cannot say so.
    is_setup = failure.message.startswith("[worktree] setup")
    if run.has_detected_setup and is_setup and not failure.hint:
        return AFTER_DETECTED_SETUP
    return failure.hint or _AFTER_FAILURE.get(failure.kind, _SEE_LOGS)


def _retry_hint(run: Run, entry: Entry, failure: FailureClass) -> str:
    """Return how to retry: with the `next:` line's command, unless `run` needs a new option."""
    if run.request.apart:
        return '`agentkit send {task} "…"` continues from this work'
    has_own_orders = entry.orders.is_halted or (entry.orders.no_land and run.lands)
    if failure in _FIXED_BY_AN_OPTION and not has_own_orders:
        return "run the task again"
    return "`agentkit resume {task}` tries again"
