"""The tools for a single piece of work. Their names and arguments match executor-adapter's."""

import time
from collections import deque
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from agentkit import api
from agentkit.core.errors import UsageError
from agentkit.mcp.call import Call
from agentkit.mcp.tool import Arguments, about

_MAX_MINUTES = 120
_MAX_LOG_CHARACTERS = 40_000
_DAY_SECONDS = 86400

Count = Annotated[int, Meta(ge=0)]
Executor = Annotated[
    str | None, about("Any provider, such as codex, claude or pi. Default: as the settings say.")
]
Model = Annotated[str | None, about("The executor's model, or a name from its `models` setting.")]


class DispatchArguments(Arguments, frozen=True, kw_only=True):
    mode: Annotated[
        Literal["implement", "check", "custom"],
        about("Implement or check a Trellis task; custom does extra_instructions alone."),
    ] = "implement"
    execution_mode: Annotated[
        api.Mode | None,
        about(
            "worktree: edit a copy. review: read only. patch: read only, and answer with a diff. "
            "direct: edit the checkout itself. Default: review for check, else worktree."
        ),
    ] = None
    task_dir: Annotated[str | None, about("A Trellis task's. Default: the active one's.")] = None
    trellis_context_id: Annotated[str | None, about("Whose active task is meant.")] = None
    extra_instructions: Annotated[
        str | None, about("What to do, or what to add to the task. The worker knows nothing else.")
    ] = None
    scope: Annotated[str | None, about("Prose for the brief. It is not enforced.")] = None
    context_files: Annotated[tuple[str, ...], about("Files or folders for the brief.")] = ()
    embed_context: Annotated[bool, about("Inline documents; false only names them.")] = True
    base: Annotated[str | None, about("For a review: the branch to compare with.")] = None
    executor: Executor = None
    model: Model = None
    thinking: Annotated[str | None, about("The effort, such as low, high or xhigh.")] = None
    tools: Annotated[str | None, about("The only tools to offer, separated by commas.")] = None
    isolate_executor: Annotated[
        bool | None, about("Leave out the user's extensions and rules. Default: true.")
    ] = None
    isolate_pi: Annotated[bool | None, about("Another name for isolate_executor.")] = None
    validation_commands: Annotated[
        tuple[str, ...], about("agentkit runs these on the work. Default: the repository's checks.")
    ] = ()
    timeout_minutes: Annotated[float, about("For the turn and each check; at most 120.", gt=0)] = 60
    min_files_changed: Annotated[Count | None, about("Fewer fail the validation.")] = None
    min_diff_lines: Annotated[Count | None, about("Lines added and removed; fewer fail.")] = None
    required_paths_modified: Annotated[tuple[str, ...], about("Each must change.")] = ()
    forbidden_paths: Annotated[tuple[str, ...], about("None may change; `dir/` is a folder.")] = ()
    channel: Annotated[str | None, about("A Trellis channel, told of the start and end.")] = None
    dry_run: Annotated[bool, about("Only show the prompt.")] = False


class Prompt(Struct, frozen=True, kw_only=True):
    prompt: str
    executor: str
    execution_mode: api.Mode | None
    argv: list[str]
    validation_commands: tuple[str, ...]
    warnings: tuple[str, ...]
    dry_run: bool = True


def dispatch(call: Call, args: DispatchArguments) -> api.DispatchReport | Prompt:
    """Have another coding agent do one piece of work, validate it, and return when it has ended.

    Nothing is committed. result_class says what came of it, and orchestrator_next_steps what to
    do now. A worktree starts from the last commit. Cancelling stops the worker and keeps its work.
    """
    if args.dry_run:
        return preview_prompt(call, args)
    project = call.project(args)
    request, warnings = _run_request(project, args)
    started = api.start(project, request)
    run = str(started.run)
    report = None
    call.remember(project, run)
    channel = api.Channel(project, run, args.channel)
    channel.started()
    try:
        warnings += _wait_for_end(call, project, run, _minutes(args) * 60)
        report = api.export(project, run, (*warnings, *started.notes))
    finally:
        channel.ended(report)
    return report


def _wait_for_end(call: Call, project: api.Project, run: str, timeout: float) -> tuple[str, ...]:
    """Follow the run until it ends, and return warnings. Cancel it if the call is cancelled.

    A turn has its own time limit. This applies the same limit to a wait for a rate limit.
    """
    deadline = time.monotonic() + timeout

    def has_waited_enough(status: api.RunStatus) -> bool:
        return status.tasks[0].reason == "rate-limit" and time.monotonic() > deadline

    try:
        ended = call.follow(project, run, has_waited_enough)
    except BaseException:
        api.cancel(project, run)
        raise
    if not ended.live:
        return ()
    api.cancel(project, run)
    return (f"it was stopped at timeout_minutes, on a rate limit: {ended.tasks[0].message}",)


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


def _run_request(project: api.Project, args: DispatchArguments) -> api.Assigned:
    """Translate the tool's arguments into a request, with warnings about them."""
    assignment = api.Assignment(
        purpose=args.mode,
        task_dir=args.task_dir,
        context_id=args.trellis_context_id,
        instructions=args.extra_instructions,
        scope=args.scope,
        base=args.base,
    )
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
    request, warnings = api.assign(project, assignment, terms)
    if args.timeout_minutes > _MAX_MINUTES:
        warnings += (f"timeout_minutes was lowered to its limit of {_MAX_MINUTES}",)
    return api.Assigned(request, warnings)


class SmokeArguments(Arguments, frozen=True, kw_only=True):
    executor: Executor = None
    model: Model = None
    mode: Annotated[
        Literal["implement", "check"], about("Whose default executor and model to try.")
    ] = "implement"


def smoke(call: Call, args: SmokeArguments) -> api.Smoked:
    """Test an executor's login and model with one tiny real turn, in a throwaway repository."""
    project = call.project(args)
    wanted = api.RunRequest(provider=args.executor, model=args.model)
    chosen = api.for_purpose(project, args.mode, wanted)
    named = [chosen.provider] if chosen.provider else []
    smoked, *_ = api.smoke(project, named, account=chosen.account, model=chosen.model)
    return smoked


class ReadReportArguments(Arguments, frozen=True, kw_only=True):
    worker_id: Annotated[str | None, about("A dispatch, task or run. Default: the latest.")] = None
    report_file: Annotated[str | None, about("As `dispatch` gave it.")] = None
    log_file: Annotated[str | None, about("As `dispatch` gave it.")] = None
    runtime_dir: Annotated[str | None, about("As `dispatch` gave it.")] = None
    lines: Annotated[int, about("How many of the log's last lines to give.", ge=0, le=10_000)] = 50


class ReportAndLog(api.DispatchReport, frozen=True, kw_only=True):
    log_tail: str


def read_report(call: Call, args: ReadReportArguments) -> ReportAndLog:
    """Give a dispatch's report as it stands now, and the end of its log. Refreshes its patch."""
    paths = [path for path in (args.report_file, args.log_file, args.runtime_dir) if path]
    project = call.project(args, args.worker_id or next(iter(paths), None))
    owners = [api.exported_by(project, path) for path in paths]
    name = args.worker_id or next(iter(owners), None) or api.status(project).run
    if name is None:
        raise UsageError("no-run", "nothing has run here yet", "call `dispatch` first")
    report = api.export(project, name)
    with open(report.log_file, encoding="utf-8") as log:
        tail = "".join(deque(log, args.lines))[-_MAX_LOG_CHARACTERS:]
    return ReportAndLog(**asdict(report), log_tail=tail)


class CleanupArguments(Arguments, frozen=True, kw_only=True):
    retain_days: Annotated[float, about("Keep what is younger than this.", ge=0)] = 7
    dry_run: Annotated[bool, about("Only list what would go.")] = False


def cleanup_runtime(call: Call, args: CleanupArguments) -> api.Swept:
    """Remove old logs, reports and idle worktrees. Work that has not landed stays on its branch."""
    return api.gc(call.project(args), args.retain_days * _DAY_SECONDS, dry_run=args.dry_run)
