"""The tools for plans and runs. Each does the same as the command with its name."""

import time
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict

from agentkit import api
from agentkit.core.units import parse_duration
from agentkit.mcp.call import Call
from agentkit.mcp.tool import Arguments, about

TaskName = Annotated[str, about("A task's id, or a worker_id.")]


class PlanArguments(Arguments, frozen=True, kw_only=True):
    plan: Annotated[str | None, about("The plan's path. Default: the one that is found.")] = None
    tag: Annotated[str | None, about("A Task Master tag.")] = None


class TasksArguments(PlanArguments, frozen=True, kw_only=True):
    open_only: Annotated[bool, about("Leave out tasks that are done.")] = False
    offset: Annotated[int, about("How many tasks to pass over.", ge=0)] = 0
    limit: Annotated[int, about("The most to give.", ge=1)] = 100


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


def tasks(call: Call, args: TasksArguments) -> TaskList:
    """List the plan's tasks, a page at a time. `total` says how many there are."""
    plan = api.current_plan(call.project(args), args.plan, args.tag)
    wanted = [task for task in plan.tasks if not (args.open_only and task.done)]
    page = wanted[args.offset : args.offset + args.limit]
    rows = [TaskRow(*(getattr(task, name) for name in TaskRow.__struct_fields__)) for task in page]
    return TaskList(plan.path, plan.slug, plan.format, plan.warnings, len(wanted), rows)


class RunArguments(PlanArguments, frozen=True, kw_only=True):
    tasks: Annotated[tuple[str, ...], about("Ids. Their open dependencies run too.")] = ()
    all: Annotated[bool, about("Every open task of the plan.")] = False
    prompt: Annotated[
        str | None,
        about("One task outside a plan. A last line `tests: change` lets it rewrite tests."),
    ] = None
    each: Annotated[tuple[str, ...], about("Globs: the prompt runs once for each file.")] = ()
    kind: Annotated[str | None, about("Such as bugfix, research or fan-out.")] = None
    mode: Annotated[api.Mode | None, about("Default: worktree.")] = None
    parent: Annotated[str | None, about("A run of the kind orchestrate.")] = None
    context: Annotated[tuple[str, ...], about("Files or folders for every brief.")] = ()
    provider: Annotated[str | None, about("The agent CLI.")] = None
    account: Annotated[str | None, about("One of its logins.")] = None
    model: Annotated[str | None, about("The provider's model.")] = None
    effort: Annotated[str | None, about("How hard it thinks.")] = None
    jobs: Annotated[int | None, about("Workers at once.")] = None
    parallel: Annotated[bool, about("Keep only the order that the plan states.")] = False
    checks: Annotated[tuple[str, ...], about("Commands, instead of the repository's.")] = ()
    attempts: Annotated[int | None, about("Tries for each task.")] = None
    timeout: Annotated[str | None, about("For each turn and check, such as 20m.")] = None
    onto: Annotated[str | None, about("The branch to land on. Default: the current one.")] = None
    land: Annotated[bool, about("False checks the work and holds it.")] = True
    again: Annotated[bool, about("Also tasks that are done.")] = False
    reserve_tokens: Annotated[int | None, about("The most for one dispatch.")] = None
    budget_tokens: Annotated[int | None, about("The most for the run.")] = None
    grant: Annotated[api.Grant | None, about("Lets each worker spawn children.")] = None
    idempotency_key: Annotated[str | None, about("Calls with one key share one run.")] = None


def run(call: Call, args: RunArguments) -> api.RunStatus:
    """Start tasks of the plan, or a prompt, and return at once. Follow the run with `wait`.

    Give one of tasks, all and prompt. Work that passes its checks is committed to the branch.
    The run continues if this server ends.
    """
    project = call.project(args)
    fields = asdict(args)
    del fields["working_directory"]
    if args.timeout:
        fields["timeout"] = parse_duration(args.timeout, "timeout")
    started = api.start(project, api.RunRequest(**fields))
    call.remember(project, started.run)
    return started


class StatusArguments(Arguments, frozen=True, kw_only=True):
    run: Annotated[str | None, about("A run, task or worker_id. Default: the latest run.")] = None


def status(call: Call, args: StatusArguments) -> api.RunStatus:
    """Say where a run stands: each task's state, open questions, failure and hint."""
    project = call.project(args, args.run)
    found = api.status(project, args.run)
    call.remember(project, *(task.dispatch for task in found.tasks))
    return found


class WaitArguments(StatusArguments, frozen=True, kw_only=True):
    timeout_seconds: Annotated[float, about("Return after this long at most.", ge=0)] = 600
    until_question: Annotated[bool, about("Return as soon as any task has a question.")] = True


def wait(call: Call, args: WaitArguments) -> api.RunStatus:
    """Wait for a run to end, or for a question. If `live` is true in the result, call it again.

    Cancelling this call leaves the run going.
    """
    project = call.project(args, args.run)
    deadline = time.monotonic() + args.timeout_seconds

    def should_return(now: api.RunStatus) -> bool:
        has_question = args.until_question and any(task.questions for task in now.tasks)
        return has_question or time.monotonic() >= deadline

    found = api.status(project, args.run)
    if not found.run:
        return found
    return call.follow(project, found.run, should_return)


class SendArguments(Arguments, frozen=True, kw_only=True):
    task: TaskName
    text: Annotated[str, about("At most 64 KB.")]


def send(call: Call, args: SendArguments) -> api.Sent:
    """Send a worker a message. One that has failed, is blocked or is held takes another turn."""
    return api.send(call.project(args, args.task), args.task, args.text)


class AnswerArguments(SendArguments, frozen=True, kw_only=True):
    question: Annotated[str | None, about("Its id. Default: all that are open.")] = None


def answer(call: Call, args: AnswerArguments) -> api.Answered:
    """Answer a worker's question. It resumes once none is open; follow it with `wait`."""
    return api.answer(call.project(args, args.task), args.task, args.text, args.question)


class LandArguments(Arguments, frozen=True, kw_only=True):
    task: Annotated[str, about("A task's id or a worker_id; or a run, for all its held tasks.")]


def land(call: Call, args: LandArguments) -> api.RunStatus:
    """Check held work again on the branch's present tip, and commit it. Returns once that is done.

    Use it instead of applying a patch, not after.
    """
    project = call.project(args, args.task)
    landing = api.land(project, args.task)

    def is_over(now: api.RunStatus) -> bool:
        return not any(task.state.pending for task in now.tasks if task.id in landing.tasks)

    return call.follow(project, landing.run, is_over)


class CancelArguments(Arguments, frozen=True, kw_only=True):
    run: Annotated[
        str | None,
        about("A run; or a task or worker_id, to stop that alone. Default: the live run."),
    ] = None


def cancel(call: Call, args: CancelArguments) -> api.RunStatus:
    """Stop workers. Their work is kept on branches."""
    return api.cancel(call.project(args, args.run), args.run)
