"""The tool `plan`, which does the same as the command."""

from typing import Annotated

from agentkit import api
from agentkit.mcp import pages
from agentkit.mcp.call import Call
from agentkit.mcp.pages import RunPage
from agentkit.mcp.tool import Arguments, about, request_fields


class PlanArguments(Arguments, frozen=True, kw_only=True):
    goal: Annotated[str | None, about("What a new plan should achieve.")] = None
    out: Annotated[str | None, about("The new plan's path. Default: PLAN.md.")] = None
    revise: Annotated[str | None, about("How to change the open tasks of a plan.")] = None
    split: Annotated[str | None, about("The id of a task to replace with smaller ones.")] = None
    plan: Annotated[
        str | None, about("The plan to revise or split. Default: found automatically.")
    ] = None
    context: Annotated[tuple[str, ...], about("Files or folders for the planner to read.")] = ()
    provider: Annotated[str | None, about("The agent CLI to use.")] = None
    account: Annotated[str | None, about("The provider's account to use.")] = None
    model: Annotated[str | None, about("The provider's model.")] = None
    effort: Annotated[str | None, about("The model's reasoning effort.")] = None
    timeout: Annotated[str | None, about("The time limit for each turn, such as 20m.")] = None


def plan(call: Call, args: PlanArguments) -> RunPage:
    """Have an agent study the repository and write a plan. Returns when it has, or when it asks.

    Give exactly one of `goal`, `revise` and `split`. No task is run. Show the user `planned.graph`
    and every command in `planned.checks`, and call `run` only once the user has agreed. If this
    call is cancelled or times out, the planner continues, and `wait` returns its result.
    """
    project = call.project(args)
    started = api.plan(project, api.PlanRequest(**request_fields(args)))
    assert started.run is not None
    call.remember(project, started.run)

    def should_return(now: api.RunStatus) -> bool:
        return call.is_cancelled or any(task.questions for task in now.tasks)

    return pages.first_page(call, project, call.follow(project, started.run, should_return))
