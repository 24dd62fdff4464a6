"""`agentkit run`: start a run and follow it, or preview it with --dry-run."""

import shlex
from functools import partial
from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli import completion, progress
from agentkit.cli.arguments import PARALLEL_HELP, AllowLocal, Json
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
            help="Tasks of the plan; those that they depend on run too.",
            autocompletion=completion.planned_tasks,
        ),
    ] = None,
    everything: Annotated[bool, _what("--all", help="Every open task of the plan.")] = False,
    again: Annotated[bool, _what("--again", help="Also tasks that are done.")] = False,
    plan: Annotated[str | None, _what(metavar="PATH", help="The plan to read.")] = None,
    tag: Annotated[str | None, _what(metavar="NAME", help="A Task Master tag.")] = None,
    prompt: Annotated[str | None, _what(metavar="TEXT", help="One task outside a plan.")] = None,
    prompt_file: Annotated[
        str | None, _what(metavar="FILE", help="The prompt, from a file, or - for stdin.")
    ] = None,
    each: Annotated[
        list[str] | None, _what(metavar="GLOB", help="Run the prompt once for each such file.")
    ] = None,
    kind: Annotated[
        str | None,
        _what(
            metavar="NAME",
            help="The kind of task, such as bugfix or research.",
            autocompletion=completion.kinds,
        ),
    ] = None,
    mode: Annotated[
        Mode | None, _what(metavar="MODE", help="worktree (default), review, patch or direct.")
    ] = None,
    context: Annotated[
        list[str] | None, _what(metavar="FILE", help="A file for every brief; repeatable.")
    ] = None,
    parent: Annotated[
        str | None, _what(metavar="RUN", help="The run of --kind orchestrate to join.")
    ] = None,
    provider: Annotated[str | None, _workers(metavar="NAME", help="The agent CLI.")] = None,
    account: Annotated[str | None, _workers(metavar="NAME", help="One of its logins.")] = None,
    model: Annotated[str | None, _workers(metavar="NAME", help="The provider's model.")] = None,
    effort: Annotated[str | None, _workers(metavar="LEVEL", help="How hard it thinks.")] = None,
    jobs: Annotated[
        int | None, _workers("--jobs", "-j", metavar="N", help="Workers at once.")
    ] = None,
    parallel: Annotated[bool, _workers("--parallel", help=PARALLEL_HELP)] = False,
    spawn_grant: Annotated[
        str | None, _workers(metavar="JSON", help="Let workers start children.")
    ] = None,
    headless: Annotated[
        bool,
        _workers("--headless", help="Put an interactive task's window in a detached tmux session."),
    ] = False,
    tmux_session: Annotated[
        str | None, _workers(metavar="NAME", help="The session for --headless.")
    ] = None,
    check: Annotated[
        list[str] | None, _landing(metavar="CMD", help="Instead of [run] checks; repeatable.")
    ] = None,
    onto: Annotated[
        str | None, _landing(metavar="BRANCH", help="Land here; made if missing.")
    ] = None,
    start_from: Annotated[
        str | None, _landing("--from", metavar="REF", help="Where a new --onto starts.")
    ] = None,
    no_land: Annotated[bool, _landing("--no-land", help="Check the work and hold it.")] = False,
    attempts: Annotated[int | None, _limits(metavar="N", help="Attempts for each task.")] = None,
    timeout: Annotated[
        str | None, _limits(metavar="TIME", help="For each turn and check, such as 20m.")
    ] = None,
    startup_timeout: Annotated[
        str, _limits(metavar="TIME", help="For the supervisor's start.")
    ] = "90s",
    reserve_tokens: Annotated[
        int | None, _limits(metavar="N", help="The most for one dispatch.")
    ] = None,
    budget_tokens: Annotated[int | None, _limits(metavar="N", help="The most for the run.")] = None,
    idempotency_key: Annotated[
        str | None, Option(metavar="KEY", help="Callers with one key share one run.")
    ] = None,
    notify: Annotated[
        str | None, Option(metavar="CMD", help="Run at each question, and at the end.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster; `none` for here.")
    ] = None,
    allow_local: AllowLocal = False,
    detach: Annotated[bool, Option("--detach", help="Return once the run has started.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would run; write nothing.")
    ] = False,
    json: Json = False,
) -> None:
    """Run tasks, check their work, and land each as a commit.

    Ctrl-C stops the workers and keeps their work. Closing the terminal does not end the run.

    Example: agentkit run --all -j 4 --check "pytest -q"
    """
    if prompt is not None and prompt_file is not None:
        raise UsageError("usage", "--prompt and --prompt-file exclude each other", "give only one")
    request = api.RunRequest(
        tasks=tuple(tasks or ()),
        all=everything,
        prompt=prompt if prompt_file is None else read_prompt(prompt_file),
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
        checks=tuple(check or ()),
        attempts=attempts,
        timeout=None if timeout is None else parse_duration(timeout, "--timeout"),
        onto=onto,
        start_from=start_from,
        land=not no_land,
        again=again,
        reserve_tokens=reserve_tokens,
        budget_tokens=budget_tokens,
        idempotency_key=idempotency_key,
        notify=notify,
        cluster=cluster,
        allow_local=allow_local,
        startup_timeout=parse_duration(startup_timeout, "--startup-timeout"),
    )
    if dry_run:
        _print_preview(out.project(), request)
    else:
        progress.launch(out.project(), lambda: api.start(out.project(), request), detach=detach)


def _print_preview(project: "api.Project", request: "api.RunRequest") -> None:
    preview = api.preview(project, request)
    if out.json:
        out.object(preview)
        return
    out.warn(preview.warnings)
    for task in preview.tasks:
        out.line((f"{task.id}  ", "bold"), summary.shortened(task.title))
        out.line(("  provider  ", "dim"), task.provider)
        out.line(("  argv      ", "dim"), shlex.join(task.argv))
        out.line(("  checks    ", "dim"), "; ".join(task.checks) or "none")
        if task.changes_tests:
            out.line(("  tests     ", "dim"), "may change what the tests expect")
        out.line(("  brief", "dim"))
        for line in out.safe(task.brief).splitlines():
            out.line(("  | ", "dim"), line)
        out.line()
    order = ", ".join(preview.order) or "nothing"
    out.line(f"Would run, onto {preview.target}: {order}. Nothing was written.")
