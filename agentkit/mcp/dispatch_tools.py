"""The tools for a single piece of work. Their names and arguments match executor-adapter's."""

import time
from collections import deque
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from agentkit import api
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.mcp.call import Call
from agentkit.mcp.pickup import Claim, mark_returned
from agentkit.mcp.tool import Arguments, about

_MAX_MINUTES = 120
_MAX_LOG_CHARACTERS = 40_000
_DAY_SECONDS = 86400

Count = Annotated[int, Meta(ge=0)]
Executor = Annotated[
    str | None, about("The provider, such as codex, claude or pi. Default: from the settings.")
]
Model = Annotated[str | None, about("The executor's model, or a name from its `models` setting.")]


class DispatchArguments(Arguments, frozen=True, kw_only=True):
    mode: Annotated[
        Literal["implement", "check", "custom"],
        about("Implement or check a Trellis task. With custom, extra_instructions is the task."),
    ] = "implement"
    execution_mode: Annotated[
        api.Mode | None,
        about(
            "worktree: edit a copy. review: read only. patch: read only, and answer with a diff. "
            "direct: edit the checkout itself. Default: review for check, else worktree."
        ),
    ] = None
    task_dir: Annotated[
        str | None, about("The folder of a Trellis task. Default: the active task.")
    ] = None
    trellis_context_id: Annotated[
        str | None, about("The Trellis session whose active task to use.")
    ] = None
    extra_instructions: Annotated[
        str | None,
        about(
            "The task, or additions to the Trellis task. The worker cannot see your conversation."
        ),
    ] = None
    scope: Annotated[
        str | None,
        about("The scope of the work, in words. It is added to the prompt, and not enforced."),
    ] = None
    context_files: Annotated[tuple[str, ...], about("Files or folders to add to the prompt.")] = ()
    embed_context: Annotated[
        bool,
        about("Include the text of context files in the prompt. If false, list only their paths."),
    ] = True
    base: Annotated[str | None, about("For execution_mode review: the branch to compare with.")] = (
        None
    )
    executor: Executor = None
    model: Model = None
    thinking: Annotated[str | None, about("The reasoning effort, such as low, high or xhigh.")] = (
        None
    )
    tools: Annotated[
        str | None, about("The only tools that the worker may use, separated by commas.")
    ] = None
    isolate_executor: Annotated[
        bool | None,
        about("Run the executor without the user's extensions and rules. Default: true."),
    ] = None
    isolate_pi: Annotated[bool | None, about("Another name for isolate_executor.")] = None
    validation_commands: Annotated[
        tuple[str, ...],
        about("Commands that must pass on the work. Default: the repository's checks."),
    ] = ()
    timeout_minutes: Annotated[
        float, about("The time limit for the worker and for each check. At most 120.", gt=0)
    ] = 60
    min_files_changed: Annotated[Count | None, about("Fail if fewer files than this changed.")] = (
        None
    )
    min_diff_lines: Annotated[
        Count | None, about("Fail if fewer lines than this were added and removed.")
    ] = None
    required_paths_modified: Annotated[
        tuple[str, ...], about("Paths that the work must change.")
    ] = ()
    forbidden_paths: Annotated[
        tuple[str, ...], about("Paths that the work must not change. Write a folder as `dir/`.")
    ] = ()
    channel: Annotated[
        str | None, about("A Trellis channel to notify when the work starts and ends.")
    ] = None
    dry_run: Annotated[bool, about("Return the prompt, and start nothing.")] = False


class Prompt(Struct, frozen=True, kw_only=True):
    prompt: str
    executor: str
    execution_mode: api.Mode | None
    argv: list[str]
    validation_commands: tuple[str, ...]
    warnings: tuple[str, ...]
    dry_run: bool = True


def dispatch(call: Call, args: DispatchArguments) -> api.DispatchReport | Prompt:
    """Have another coding agent do one task, check its work, and return the result when it ends.

    Nothing is committed. result_class is the outcome, and orchestrator_next_steps says what to do
    next. The worktree starts from the last commit. If this call times out, the worker continues:
    repeat the call with the same arguments to get its result, or call `cancel` to stop it.
    """
    if args.dry_run:
        return preview_prompt(call, args)
    project = call.project(args)
    request, warnings = _run_request(project, args)
    open_channel = partial(api.Channel, project, name=args.channel, assignment=_assignment(args))
    try:
        claim = Claim(call, project, request)
    except AgentkitError as error:
        if error.code == "provider-missing":
            open_channel(None).not_started(error)
        raise
    call.remember(project, claim.run)
    channel = open_channel(claim.run)
    try:
        warnings += _wait_for_end(call, project, claim, channel, _minutes(args) * 60)
        report = api.export(project, claim.run, (*warnings, *claim.notes))
    except AgentkitError as error:
        if not api.run_status(project, claim.run).live and claim.release():
            _announce_error(channel, error)
        raise
    if report.result_class and claim.release():
        channel.ended(report)
    return report


def _announce_error(channel: api.Channel, error: AgentkitError) -> None:
    if error.code == "not-started":
        channel.not_started(error)
    else:
        channel.ended(None)


def _wait_for_end(
    call: Call, project: api.Project, claim: Claim, channel: api.Channel, timeout: float
) -> tuple[str, ...]:
    """Follow the run until it ends, and return warnings. Stop it if the user cancels the call.

    After the client's timeout, the run is still followed until another call picks it up. A turn
    has its own time limit. This applies the same limit to a wait for a rate limit or an outage.
    """
    deadline = time.monotonic() + timeout
    is_announced = not claim.is_new

    def has_waited_enough(status: api.RunStatus) -> bool:
        return status.tasks[0].reason in ("rate-limit", "outage") and time.monotonic() > deadline

    def should_leave(status: api.RunStatus) -> bool:
        nonlocal is_announced
        if status.tasks[0].dispatch and not is_announced:
            is_announced = True
            channel.started()
        if not call.is_cancelled:
            return has_waited_enough(status)
        claim.offer()
        is_needed = call.has_timed_out and call.server.has_client and not claim.is_taken_over()
        return not is_needed or has_waited_enough(status)

    last = call.follow(project, claim.run, should_leave)
    if last.live and has_waited_enough(last):
        api.cancel(project, claim.run)
        why = f"while waiting out a rate limit or an outage: {last.tasks[0].message}"
        return (f"the task was stopped at timeout_minutes, {why}",)
    if call.is_cancelled and not call.has_timed_out:
        claim.stop()
    return ()


def preview_prompt(call: Call, args: DispatchArguments) -> Prompt:
    """Show the prompt and the command that `dispatch` would use. Starts nothing."""
    project = call.project(args)
    request, warnings = _run_request(project, args)
    preview = api.preview(project, request)
    (task,) = preview.tasks
    return Prompt(
        prompt=task.brief,
        executor=task.provider,
        execution_mode=request.mode,
        argv=task.argv,
        validation_commands=task.checks,
        warnings=(*warnings, *preview.warnings),
    )


def _minutes(args: DispatchArguments) -> float:
    return min(args.timeout_minutes, _MAX_MINUTES)


def _assignment(args: DispatchArguments) -> api.Assignment:
    return api.Assignment(
        purpose=args.mode,
        task_dir=args.task_dir,
        context_id=args.trellis_context_id,
        instructions=args.extra_instructions,
        scope=args.scope,
        base=args.base,
    )


def _run_request(project: api.Project, args: DispatchArguments) -> api.Assigned:
    """Translate the tool's arguments into a request, with warnings about them."""
    isolate = args.isolate_executor
    if isolate is None:
        isolate = args.isolate_pi
    tools = [name.strip() for name in (args.tools or "").split(",")]
    terms = api.RunRequest(
        mode=args.execution_mode,
        provider=args.executor,
        model=args.model,
        effort=args.thinking,
        tools=tuple(name for name in tools if name),
        isolate=isolate is not False,
        context=args.context_files,
        embed=args.embed_context,
        checks=args.validation_commands,
        timeout=_minutes(args) * 60,
        min_files=args.min_files_changed,
        min_lines=args.min_diff_lines,
        required=args.required_paths_modified,
        forbidden=args.forbidden_paths,
    )
    request, warnings = api.assign(project, _assignment(args), terms)
    if args.timeout_minutes > _MAX_MINUTES:
        warnings += (f"timeout_minutes was lowered to its limit of {_MAX_MINUTES}",)
    return api.Assigned(request, warnings)


class SmokeArguments(Arguments, frozen=True, kw_only=True):
    executor: Executor = None
    model: Model = None
    mode: Annotated[
        Literal["implement", "check"], about("Test the default executor and model of this mode.")
    ] = "implement"


def smoke(call: Call, args: SmokeArguments) -> api.Smoked:
    """Test an executor's login and model with one small real request, in a temporary repository."""
    project = call.project(args)
    wanted = api.RunRequest(provider=args.executor, model=args.model)
    chosen = api.for_purpose(project, args.mode, wanted)
    named = [chosen.provider] if chosen.provider else []
    smoked, *_ = api.smoke(project, named, account=chosen.account, model=chosen.model)
    return smoked


class ReadReportArguments(Arguments, frozen=True, kw_only=True):
    worker_id: Annotated[
        str | None, about("A worker_id, task id or run id. Default: the latest run.")
    ] = None
    report_file: Annotated[str | None, about("The report_file that `dispatch` returned.")] = None
    log_file: Annotated[str | None, about("The log_file that `dispatch` returned.")] = None
    runtime_dir: Annotated[str | None, about("The runtime_dir that `dispatch` returned.")] = None
    lines: Annotated[
        int, about("How many lines to return from the end of the log.", ge=0, le=10_000)
    ] = 50


class ReportAndLog(api.DispatchReport, frozen=True, kw_only=True):
    log_tail: str


def read_report(call: Call, args: ReadReportArguments) -> ReportAndLog:
    """Return an attempt's current report and the end of its log. Also updates its patch file."""
    paths = [path for path in (args.report_file, args.log_file, args.runtime_dir) if path]
    project = call.project(args, args.worker_id or next(iter(paths), None))
    owners = [api.exported_by(project, path) for path in paths]
    name = args.worker_id or next(iter(owners), None) or api.run_status(project).run
    if name is None:
        raise UsageError("no-run", "nothing has run here yet", "call `dispatch` first")
    report = api.export(project, name)
    if report.result_class:
        mark_returned(project, report.run)
    with open(report.log_file, encoding="utf-8") as log:
        tail = "".join(deque(log, args.lines))[-_MAX_LOG_CHARACTERS:]
    return ReportAndLog(**asdict(report), log_tail=tail)


class CleanupArguments(Arguments, frozen=True, kw_only=True):
    retain_days: Annotated[float, about("Keep anything newer than this many days.", ge=0)] = 7
    dry_run: Annotated[bool, about("List what would be deleted, and delete nothing.")] = False


def cleanup_runtime(call: Call, args: CleanupArguments) -> api.Swept:
    """Remove old logs, reports and idle worktrees. Work that has not landed stays on its branch."""
    return api.gc(call.project(args), args.retain_days * _DAY_SECONDS, dry_run=args.dry_run)
