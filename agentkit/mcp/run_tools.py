"""The tools for plans and runs. Each does the same as the command with its name."""

import time
from contextlib import suppress
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from agentkit import api
from agentkit.mcp import pages
from agentkit.mcp.call import Call
from agentkit.mcp.pages import RunPage, StatusPage
from agentkit.mcp.tool import Arguments, about, request_fields

TaskName = Annotated[str, about("A task's id, or a worker_id.")]


class PlanArguments(Arguments, frozen=True, kw_only=True):
    plan: Annotated[str | None, about("The plan's path. Default: found automatically.")] = None
    tag: Annotated[str | None, about("A Task Master tag.")] = None


class TasksArguments(PlanArguments, frozen=True, kw_only=True):
    open_only: Annotated[bool, about("Leave out tasks that are done.")] = False
    offset: Annotated[int, about("How many tasks to skip.", ge=0)] = 0
    limit: Annotated[int, about("The maximum number of tasks to return.", ge=1)] = 100


class TaskRow(Struct, frozen=True):
    id: str
    text: str
    done: bool
    phase: str | None
    parent: str | None
    files: tuple[str, ...]
    depends_on: tuple[str, ...]
    line: int | None
    optional: bool
    changes_tests: bool


class TaskList(Struct, frozen=True):
    plan: str
    slug: str
    format: str
    warnings: tuple[str, ...]
    total: int
    tasks: list[TaskRow]
    next_offset: int | None = None
    truncated: dict[str, int] = {}
    full_result_file: str | None = None


def tasks(call: Call, args: TasksArguments) -> TaskList:
    """List the plan's tasks, a page at a time. For the next page, give `next_offset` as `offset`.

    A page may have fewer tasks than `limit`. `total` is the number of tasks on all pages.
    """
    project = call.project(args)
    plan = api.current_plan(project, args.plan, args.tag)
    wanted = [task for task in plan.tasks if not (args.open_only and task.done)]
    page = wanted[args.offset : args.offset + args.limit]
    rows = [TaskRow(*(getattr(task, name) for name in TaskRow.__struct_fields__)) for task in page]
    whole = TaskList(plan.path, plan.slug, plan.format, plan.warnings, len(wanted), rows)
    shown = pages.cut_to_page(call, project, whole)
    end = args.offset + len(shown.tasks)
    return replace(shown, next_offset=end if end < len(wanted) else None)


class RunArguments(PlanArguments, frozen=True, kw_only=True):
    tasks: Annotated[
        tuple[str, ...], about("The ids of the tasks to run. Their open dependencies run too.")
    ] = ()
    all: Annotated[bool, about("Run every open task in the plan.")] = False
    prompt: Annotated[
        str | None,
        about(
            "A task to run without a plan. If its last line is `tests: change`, "
            "the worker may change what the tests expect."
        ),
    ] = None
    title: Annotated[
        str | None, about("The title of the prompt's task. Default: its first line.")
    ] = None
    each: Annotated[
        tuple[str, ...], about("Globs. The prompt runs once for each matching file.")
    ] = ()
    kind: Annotated[str | None, about("The kind of run, such as bugfix, research or fan-out.")] = (
        None
    )
    mode: Annotated[
        api.Mode | None, about("How the worker may change files. Default: worktree.")
    ] = None
    parent: Annotated[
        str | None, about("The id of a run of the kind orchestrate, to add this run to.")
    ] = None
    context: Annotated[
        tuple[str, ...], about("Files or folders to add to every worker's prompt.")
    ] = ()
    provider: Annotated[str | None, about("The agent CLI to use.")] = None
    account: Annotated[str | None, about("The provider's account to use.")] = None
    model: Annotated[str | None, about("The provider's model.")] = None
    effort: Annotated[str | None, about("The model's reasoning effort.")] = None
    race: Annotated[
        tuple[str, ...],
        about("Up to 5 workers, as provider or provider:model, that each try. The best lands."),
    ] = ()
    jobs: Annotated[int | None, about("How many workers run at the same time.")] = None
    parallel: Annotated[bool, about("Run tasks in parallel unless the plan states an order.")] = (
        False
    )
    checks: Annotated[
        tuple[str, ...], about("Commands that must pass, instead of the repository's checks.")
    ] = ()
    attempts: Annotated[int | None, about("The maximum number of attempts for each task.")] = None
    timeout: Annotated[
        str | None, about("The time limit for each turn and each check, such as 20m.")
    ] = None
    onto: Annotated[str | None, about("The branch to land on. Default: the current one.")] = None
    land: Annotated[bool, about("If false, check the work but hold it until `land` is called.")] = (
        True
    )
    again: Annotated[bool, about("Also run tasks that are already done.")] = False
    reserve_tokens: Annotated[
        int | None, about("Stop an attempt once it has used this many tokens.")
    ] = None
    budget_tokens: Annotated[
        int | None, about("The maximum number of tokens for the whole run.")
    ] = None
    budget_usd: Annotated[
        float | None, about("The maximum cost of the whole run, in US dollars.")
    ] = None
    grant: Annotated[api.Grant | None, about("Allow each worker to start child tasks.")] = None
    idempotency_key: Annotated[
        str | None, about("A repeated call with the same key returns the same run.")
    ] = None


def run(call: Call, args: RunArguments) -> RunPage:
    """Start a run of plan tasks or a prompt, and return immediately. Follow the run with `wait`.

    Give exactly one of `tasks`, `all` and `prompt`. Work that passes its checks is committed to
    the target branch. The run continues if this server exits.
    """
    project = call.project(args)
    started = api.start(project, api.RunRequest(**request_fields(args)))
    return pages.first_page(call, project, started)


class StatusArguments(Arguments, frozen=True, kw_only=True):
    run: Annotated[
        str | None,
        about("A run id, task id or worker_id. Default: the newest live run, or else the latest."),
    ] = None
    cursor: Annotated[
        str | None, about("The next_cursor of an earlier result, to get more of its tasks.")
    ] = None


def status(call: Call, args: StatusArguments) -> StatusPage | RunPage:
    """Return the state of a run: each task's state, open questions, failure and hint.

    `attention` lists what needs the user in all runs: questions, held work, failed and stopped
    tasks, and landed tasks with a flag. `counts` covers all of this run's tasks. If they do not
    all fit, the most urgent come first, and `next_cursor` leads to the others.
    """
    project = call.project(args, args.cursor or args.run)
    if args.cursor:
        return pages.next_page(call, project, args.cursor)
    return pages.first_page(call, project, _status_of(project, args.run), args.run)


def _status_of(project: api.Project, name: str | None) -> api.Status:
    found = api.status(project, name)
    if name is not None or found.live:
        return found
    with suppress(api.AgentkitError):  # `found` has the warning about a damaged record
        preferred = api.run_to_wait_for(project)
        if preferred != found.run:
            return api.status(project, preferred)
    return found


class WaitArguments(StatusArguments, frozen=True, kw_only=True):
    timeout_seconds: Annotated[float, about("The longest time to wait.", ge=0)] = 600
    until_question: Annotated[bool, about("Return as soon as any task has a question.")] = True


def wait(call: Call, args: WaitArguments) -> RunPage:
    """Wait for a run to end, or for a question. If `live` is true in the result, call again.

    The result is like that of `status`. Cancelling this call does not stop the run.
    """
    if args.cursor:
        return status(call, args)
    project = call.project(args, args.run)
    deadline = time.monotonic() + args.timeout_seconds

    def should_return(now: api.RunStatus) -> bool:
        has_question = args.until_question and any(task.questions for task in now.tasks)
        return has_question or call.is_cancelled or time.monotonic() >= deadline

    run_id = api.run_to_wait_for(project, args.run)
    found = call.follow(project, run_id, should_return) if run_id else api.run_status(project)
    return pages.first_page(call, project, found, args.run)


class SendArguments(Arguments, frozen=True, kw_only=True):
    task: TaskName
    text: Annotated[str, about("The text for the worker. At most 64 KB.")]


def send(call: Call, args: SendArguments) -> api.Sent:
    """Send a message to a task's worker. A task that is failed, blocked or held is resumed."""
    return api.send(call.project(args, args.task), args.task, args.text)


class AnswerArguments(SendArguments, frozen=True, kw_only=True):
    question: Annotated[str | None, about("The question's id. Default: all open questions.")] = None


def answer(call: Call, args: AnswerArguments) -> api.Answered:
    """Answer a worker's question. The task resumes once all are answered; then call `wait`."""
    return api.answer(call.project(args, args.task), args.task, args.text, args.question)


class LandArguments(Arguments, frozen=True, kw_only=True):
    task: Annotated[str, about("A task id or worker_id, or a run id to land all its held tasks.")]
    entrant: Annotated[int | None, about("Land this entrant of the task's race instead.")] = None


def land(call: Call, args: LandArguments) -> RunPage:
    """Check held work again on top of the target branch, and commit it. Returns when finished.

    Either call this or apply the patch yourself. Do not do both.
    """
    project = call.project(args, args.task)
    landing = api.land(project, args.task, entrant=args.entrant)

    def is_over(now: api.RunStatus) -> bool:
        pending = [task for task in now.tasks if task.state.pending and task.id in landing.tasks]
        return call.is_cancelled or not pending

    return pages.first_page(call, project, call.follow(project, landing.run, is_over), args.task)


class CancelArguments(Arguments, frozen=True, kw_only=True):
    run: Annotated[
        str | None,
        about("A run id, or a task id or worker_id to stop one task. Default: the active run."),
    ] = None


def cancel(call: Call, args: CancelArguments) -> RunPage:
    """Stop the workers of a run or of one task. Their work is saved on branches."""
    project = call.project(args, args.run)
    return pages.first_page(call, project, api.cancel(project, args.run), args.run)
