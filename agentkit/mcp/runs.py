"""The tools for plans and runs. Each does what the command of its name does."""

import time
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict

from agentkit import api
from agentkit.core.units import seconds
from agentkit.mcp.call import Call
from agentkit.mcp.tool import Arguments, about

TaskName = Annotated[str, about("A task's id, or a worker_id.")]


class InPlan(Arguments, frozen=True, kw_only=True):
    plan: Annotated[str | None, about("The plan's path. Default: the one that is found.")] = None
    tag: Annotated[str | None, about("A Task Master tag.")] = None


class Tasks(InPlan, frozen=True, kw_only=True):
    open_only: Annotated[bool, about("Leave out tasks that are done.")] = False
    offset: Annotated[int, about("How many tasks to pass over.", ge=0)] = 0
    limit: Annotated[int, about("The most to give.", ge=1)] = 100


class Row(Struct, frozen=True):
    id: str
    text: str
    done: bool
    phase: str | None
    parent: str | None
    files: tuple[str, ...]
    depends_on: tuple[str, ...]
    line: int | None
    optional: bool


class Listing(Struct, frozen=True):
    plan: str
    slug: str
    format: str
    warnings: tuple[str, ...]
    total: int
    tasks: list[Row]


def tasks(call: Call, asked: Tasks) -> Listing:
    """List the plan's tasks, a page at a time. `total` says how many there are."""
    plan = api.current_plan(call.project(asked), asked.plan, asked.tag)
    wanted = [task for task in plan.tasks if not (asked.open_only and task.done)]
    page = wanted[asked.offset : asked.offset + asked.limit]
    rows = [Row(*(getattr(task, name) for name in Row.__struct_fields__)) for task in page]
    return Listing(plan.path, plan.slug, plan.format, plan.warnings, len(wanted), rows)


class Run(InPlan, frozen=True, kw_only=True):
    tasks: Annotated[tuple[str, ...], about("Ids. Their open dependencies run too.")] = ()
    all: Annotated[bool, about("Every open task of the plan.")] = False
    prompt: Annotated[str | None, about("One task outside a plan.")] = None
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


def run(call: Call, asked: Run) -> api.RunStatus:
    """Start tasks of the plan, or a prompt, and return at once. Follow the run with `wait`.

    Give one of tasks, all and prompt. Work that passes its checks is committed to the branch.
    The run goes on if this server ends.
    """
    project, fields = call.project(asked), asdict(asked)
    del fields["working_directory"]
    fields["timeout"] = asked.timeout and seconds(asked.timeout, "timeout")
    started = api.start(project, api.RunRequest(**fields))
    call.remember(project, started.run)
    return started


class Status(Arguments, frozen=True, kw_only=True):
    run: Annotated[str | None, about("A run, task or worker_id. Default: the latest run.")] = None


def status(call: Call, asked: Status) -> api.RunStatus:
    """Say where a run stands: each task's state, open questions, failure and hint."""
    project = call.project(asked, asked.run)
    found = api.status(project, asked.run)
    call.remember(project, *(task.dispatch for task in found.tasks))
    return found


class Wait(Status, frozen=True, kw_only=True):
    timeout_seconds: Annotated[float, about("Return after this long at most.", ge=0)] = 600
    until_question: Annotated[bool, about("Return as soon as any task has a question.")] = True


def wait(call: Call, asked: Wait) -> api.RunStatus:
    """Wait for a run to end, or for a question. If `live` is true in the result, it goes on.

    Cancelling this call leaves the run going.
    """
    project = call.project(asked, asked.run)
    deadline = time.monotonic() + asked.timeout_seconds

    def is_time(now: api.RunStatus) -> bool:
        is_asked = asked.until_question and any(task.questions for task in now.tasks)
        return is_asked or time.monotonic() >= deadline

    found = api.status(project, asked.run)
    return call.follow(project, found.run, is_time) if found.run else found


class Send(Arguments, frozen=True, kw_only=True):
    task: TaskName
    text: Annotated[str, about("At most 64 KB.")]


def send(call: Call, asked: Send) -> api.Sent:
    """Send a worker a message. One that has failed, is blocked or is held takes another turn."""
    return api.send(call.project(asked, asked.task), asked.task, asked.text)


class Answer(Send, frozen=True, kw_only=True):
    question: Annotated[str | None, about("Its id. Default: all that are open.")] = None


def answer(call: Call, asked: Answer) -> api.Answered:
    """Answer a worker's question. It goes on once none is open; follow it with `wait`."""
    return api.answer(call.project(asked, asked.task), asked.task, asked.text, asked.question)


class Land(Arguments, frozen=True, kw_only=True):
    task: Annotated[str, about("A task's id or a worker_id; or a run, for all its held tasks.")]


def land(call: Call, asked: Land) -> api.RunStatus:
    """Check held work again on the branch's present tip, and commit it. Returns once that is done.

    Use it instead of applying a patch, not after.
    """
    project = call.project(asked, asked.task)
    landing = api.land(project, asked.task)

    def is_over(now: api.RunStatus) -> bool:
        return not any(task.state.pending for task in now.tasks if task.id in landing.tasks)

    return call.follow(project, landing.run, is_over)


class Cancel(Arguments, frozen=True, kw_only=True):
    run: Annotated[
        str | None,
        about("A run; or a task or worker_id, to stop that alone. Default: the live run."),
    ] = None


def cancel(call: Call, asked: Cancel) -> api.RunStatus:
    """Stop workers. Their work is kept on branches."""
    return api.cancel(call.project(asked, asked.run), asked.run)
