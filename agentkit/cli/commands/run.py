"""`agentkit run`: start a run and follow it, or preview it with --dry-run."""

import shlex
from functools import partial
from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli import completion, progress
from agentkit.cli.arguments import PARALLEL_HELP, PLAN_HELP, TAG_HELP, AllowLocal, Json
from agentkit.cli.reading import read_prompt
from agentkit.cli.render import summary
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.core.units import parse_duration

# Options, by the heading that they have in `--help`.
_what = partial(Option, rich_help_panel="What to run")
_workers = partial(Option, rich_help_panel="Workers")
_landing = partial(Option, rich_help_panel="Checks and landing")
_limits = partial(Option, rich_help_panel="Limits")


def run(
    tasks: Annotated[
        list[str] | None,
        Argument(
            metavar="[TASK]...",
            help="The ids of tasks in the plan. The open tasks that they depend on also run.",
            autocompletion=completion.planned_tasks,
        ),
    ] = None,
    everything: Annotated[
        bool, _what("--all", help="Run every open task in the plan, except optional tasks.")
    ] = False,
    again: Annotated[bool, _what("--again", help="Also run tasks that are already done.")] = False,
    plan: Annotated[str | None, _what(metavar="PATH", help=PLAN_HELP)] = None,
    tag: Annotated[str | None, _what(metavar="NAME", help=TAG_HELP)] = None,
    prompt: Annotated[
        str | None, _what(metavar="TEXT", help="Run this text as one task, without a plan.")
    ] = None,
    prompt_file: Annotated[
        str | None, _what(metavar="FILE", help="Read the prompt from this file. - reads stdin.")
    ] = None,
    title: Annotated[
        str | None,
        _what(
            metavar="TEXT",
            help="Give the prompt's task this title. Default: the prompt's first line.",
        ),
    ] = None,
    each: Annotated[
        list[str] | None,
        _what(
            metavar="GLOB",
            help="Run the prompt once for each committed file that matches. {file} in the "
            "prompt becomes the file's path. Repeatable.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        _what(
            metavar="NAME",
            help="Add the instructions and defaults for this kind of task, such as bugfix, "
            "research or code (interactive). Default: spinoff, an ordinary task.",
            autocompletion=completion.kinds,
        ),
    ] = None,
    mode: Annotated[
        Mode | None,
        _what(
            metavar="MODE",
            help="Choose how workers work: worktree (edit a worktree; the default), review "
            "(read only, and report findings), patch (read only, and answer with a diff) "
            "or direct (edit your checkout; nothing is committed).",
        ),
    ] = None,
    context: Annotated[
        list[str] | None,
        _what(
            metavar="PATH",
            help="Add this file or folder of the checkout to every worker's brief. Repeatable.",
        ),
    ] = None,
    parent: Annotated[
        str | None,
        _what(
            metavar="RUN",
            help="Make this run part of RUN, which was started with --kind orchestrate.",
        ),
    ] = None,
    provider: Annotated[
        str | None,
        _workers(
            metavar="NAME",
            help="Use this provider, such as claude or codex. Default: the setting "
            "run.provider, or the first agent CLI found on PATH.",
        ),
    ] = None,
    account: Annotated[
        str | None, _workers(metavar="NAME", help="Use this account of the provider.")
    ] = None,
    model: Annotated[
        str | None, _workers(metavar="NAME", help="Use this model of the provider.")
    ] = None,
    effort: Annotated[
        str | None,
        _workers(
            metavar="LEVEL",
            help="Set the model's reasoning effort, such as low or high. The levels depend on "
            "the provider.",
        ),
    ] = None,
    race: Annotated[
        str | None,
        _workers(
            metavar="ENTRANTS",
            help="Have up to five workers attempt each task, and land the best work. Give a "
            "number, or providers such as claude,codex:gpt-5.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        _workers(
            "--jobs",
            "-j",
            metavar="N",
            help="Run at most this many workers at once. Default: the setting run.jobs, or 4.",
        ),
    ] = None,
    parallel: Annotated[bool, _workers("--parallel", help=PARALLEL_HELP)] = False,
    spawn_grant: Annotated[
        str | None,
        _workers(
            metavar="JSON",
            help="Let workers start child tasks with `agentkit spawn`, within the limits in "
            "this JSON object.",
        ),
    ] = None,
    headless: Annotated[
        bool,
        _workers(
            "--headless",
            help="Open an interactive task's window in a detached tmux session. Implies --kind "
            "code.",
        ),
    ] = False,
    tmux_session: Annotated[
        str | None,
        _workers(
            metavar="NAME",
            help="Open an interactive task's window in this tmux session, which is created if "
            "needed. Implies --kind code.",
        ),
    ] = None,
    check: Annotated[
        list[str] | None,
        _landing(
            metavar="CMD",
            help="Land a task only if this command exits with 0. Replaces the setting "
            "run.checks. Repeatable.",
        ),
    ] = None,
    onto: Annotated[
        str | None,
        _landing(
            metavar="BRANCH",
            help="Land tasks on this branch, which is created if needed. Default: the setting "
            "run.onto, or the current branch.",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        _landing(
            "--from",
            metavar="REF",
            help="If the --onto branch must be created, start it at this commit. Default: HEAD.",
        ),
    ] = None,
    no_land: Annotated[
        bool,
        _landing("--no-land", help="Check the work, but hold it until you run `agentkit land`."),
    ] = False,
    attempts: Annotated[
        int | None,
        _limits(
            metavar="N",
            help="Try each task at most this many times. Default: the setting run.attempts, or 2.",
        ),
    ] = None,
    timeout: Annotated[
        str | None,
        _limits(
            metavar="TIME",
            help="Stop a worker's turn or a check after this long, such as 20m. Default: the "
            "setting run.timeout, or 60m.",
        ),
    ] = None,
    startup_timeout: Annotated[
        str, _limits(metavar="TIME", help="Wait this long for the run's process to start.")
    ] = "90s",
    reserve_tokens: Annotated[
        int | None,
        _limits(metavar="N", help="Stop an attempt once it has used more than this many tokens."),
    ] = None,
    budget_tokens: Annotated[
        int | None,
        _limits(
            metavar="N",
            help="Stop the run's workers once the run has used more than this many tokens.",
        ),
    ] = None,
    budget_usd: Annotated[
        float | None,
        _limits(
            metavar="DOLLARS",
            help="Stop the run's workers once the run has cost this much. The provider must "
            "report its cost.",
        ),
    ] = None,
    idempotency_key: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="If a run was already started with this key, use that run instead of starting "
            "another.",
        ),
    ] = None,
    notify: Annotated[
        str | None,
        Option(
            metavar="CMD",
            help="Run this command when a worker asks a question, and when the run ends. `none` "
            "runs nothing. Default: the setting run.notify, or with --detach a desktop "
            "notification.",
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Run the tasks on the cluster with this scheduler address. `none` runs them "
            "on this machine. Default: the setting cluster.address.",
        ),
    ] = None,
    allow_local: AllowLocal = False,
    detach: Annotated[
        bool, Option("--detach", help="Run in the background, and return once the run has started.")
    ] = False,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Show the order of the tasks, and each task's provider, command line and "
            "brief. Change nothing.",
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Run tasks, check their work, and land each task as a commit.

    Ctrl-C stops the workers and keeps their work. Closing the terminal does not stop the run.
    Running the same command again does the remaining tasks. Exits with 0 only if every task that
    you asked for landed, was done, or was held by --no-land.

    Example: agentkit run --all -j 4 --check "pytest -q"
    """
    if prompt is not None and prompt_file is not None:
        raise UsageError(
            "usage", "--prompt and --prompt-file cannot be used together", "give only one"
        )
    request = api.RunRequest(
        tasks=tuple(tasks or ()),
        all=everything,
        prompt=prompt if prompt_file is None else read_prompt(prompt_file),
        title=title,
        each=tuple(each or ()),
        kind=kind,
        mode=mode,
        context=tuple(context or ()),
        parent=parent,
        headless=headless,
        tmux_session=tmux_session,
        grant=None if spawn_grant is None else api.read_grant(spawn_grant),
        plan=plan,
        tag=tag,
        jobs=jobs,
        parallel=parallel,
        provider=provider,
        account=account,
        model=model,
        effort=effort,
        race=() if race is None else (race,),
        checks=tuple(check or ()),
        attempts=attempts,
        timeout=None if timeout is None else parse_duration(timeout, "--timeout"),
        onto=onto,
        start_from=start_from,
        land=not no_land,
        again=again,
        reserve_tokens=reserve_tokens,
        budget_tokens=budget_tokens,
        budget_usd=budget_usd,
        idempotency_key=idempotency_key,
        notify=notify,
        cluster=cluster,
        allow_local=allow_local,
        startup_timeout=parse_duration(startup_timeout, "--startup-timeout"),
    )
    if dry_run:
        _print_preview(out.project(), request)
    else:
        start = partial(api.start, out.project(), request, notify_desktop=detach)
        progress.launch(out.project(), start, detach=detach)


def _print_preview(project: "api.Project", request: "api.RunRequest") -> None:
    preview = api.preview(project, request)
    if out.json:
        out.object(preview)
        return
    out.warn(preview.warnings)
    for note in preview.notes:
        out.line(note)
    for task in preview.tasks:
        out.line((f"{task.id}  ", "bold"), summary.shortened(task.title))
        if task.entrants:
            out.line(("  race      ", "dim"), ", ".join(task.entrants))
        out.line(("  provider  ", "dim"), task.provider)
        out.line(("  command   ", "dim"), shlex.join(task.argv))
        out.line(("  checks    ", "dim"), "; ".join(task.checks) or "none")
        if task.changes_tests:
            out.line(("  tests     ", "dim"), "may change what the tests expect")
        out.line(("  brief", "dim"))
        for line in out.safe(task.brief).splitlines():
            out.line(("  | ", "dim"), line)
        out.line()
    order = ", ".join(preview.order) or "nothing"
    out.line(f"Would run: {order} (target {preview.target}). Nothing was written.")
