"""Turn a request into a run that could start, and refuse whatever is known to fail."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from agentkit import plans
from agentkit.commands.run import fan_out, parent
from agentkit.commands.run.payers import payer_notes
from agentkit.commands.run.target import choose_target
from agentkit.commands.run.validation import WHAT_TO_RUN_HINT, validate_request
from agentkit.core import subjects
from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.core.paths import gitignore_matcher
from agentkit.core.plan.graph import Graph, tasks_named
from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.core.request import RunRequest
from agentkit.core.units import listed
from agentkit.engine.plan import done_elsewhere, plan_source, plan_state
from agentkit.engine.plan.unmerged_work import unmerged_work_warnings
from agentkit.engine.project import machine_sandbox
from agentkit.engine.project.project import Project, new_id
from agentkit.engine.run import brief, budget, options, task_documents, task_settings
from agentkit.engine.run.required_versions import require_recent_providers
from agentkit.engine.run.task_settings import TaskSettings
from agentkit.engine.runners import window_options
from agentkit.engine.steps.preflight import try_task
from agentkit.git import path_history, trees
from agentkit.ledger.records import Entry, Origin, Run
from agentkit.plans import formats
from agentkit.plans.markdown.tests_field import prompt_changes_tests
from agentkit.providers.environment import scrub_environment


class Proposal(NamedTuple):
    """A run that is validated, and not recorded yet."""

    run: Run
    tasks: tuple[Task, ...]
    """In plan order. Tasks that are `done` are only reported."""
    graph: Graph
    is_new_target: bool
    plan: Plan
    payers: tuple[str, ...]
    """For each account, a line that says which login or key pays."""


def propose(project: Project, request: RunRequest, *, may_write: bool = False) -> Proposal:
    """Read the plan and the settings, and validate the run.

    Nothing is written, except with `may_write` the stamps of the CLIs whose versions passed.
    """
    request = parent.with_parent_options(project, request)
    validate_request(request)
    repo, started, kind = project.repo, time.time(), options.kind_of(project, request)
    target = choose_target(project, request, kind.mode)
    base = target.tip
    loaded = options.load_settings(project, request, kind, base)
    settings = options.apply_flags(loaded.settings, request, kind)
    if kind.worker:
        plan, named, digest = _read_plan(project, request, base)
        request = replace(request, tag=plan.tag or request.tag)  # the current tag may change
    else:
        plan, named, digest = _prompt_plan(""), (), None
    takes_every_task = request.all or not plan.path
    chosen = None if takes_every_task else named
    again = request.again or kind.mode is Mode.REVIEW
    tasks, warnings = select_runnable(plan, chosen, again=again, parallel=request.parallel)
    run = Run(
        id=new_id("r"),
        started=started,
        request=request,
        settings=settings,
        brief=brief.read_template(repo.checkout, is_for_planner=bool(request.planning)),
        checkout=repo.to_stored_path(repo.checkout),
        plan=plan.path or None,
        slug=plan.slug,
        branch=repo.branch(),
        checkout_base=repo.objects.resolve("HEAD"),
        plan_format=plan.format,
        plan_digest=digest,
        named=tuple(name.rpartition(":")[2] for name in named),
        named_keys=_leaf_keys(plan, named),
        close_command=plan.close_command,
        target=target.branch,
        base=base,
        kind=kind,
        context=options.context_paths(project, request),
        provider=options.provider_for(project, settings),
    )
    upstream = done_elsewhere.upstream_of(repo, run)
    tasks = done_elsewhere.mark_done_upstream(repo, run, upstream, tasks, plan.path, base)
    graph = Graph([task for task in tasks if not task.done], parallel=request.parallel)
    if request.cluster is not None or settings.cluster.address is not None:
        from agentkit.engine.runners import cluster_access  # only a cluster run needs it

        run = cluster_access.with_cluster(project, run, graph)
    run = options.with_detection_flags(run, loaded)
    window_options.validate_request(run, project.env)
    warnings = (
        plan.warnings
        + warnings
        + loaded.warnings
        + target.warnings
        + tuple(graph.warnings)
        + _branch_warnings(project, run, plan, graph)
        + _try_tasks(project, run, graph)
        + _try_sandbox(project, run)
    )
    trees.require_identity(repo)
    payers = payer_notes(project, run, graph, _reviewer_settings(run))
    warnings += require_recent_providers(project, run, graph.tasks, may_write=may_write)
    run = replace(run, warnings=tuple(dict.fromkeys(warnings)))
    return Proposal(run, tasks, graph, target.is_new, plan, payers)


def _read_plan(
    project: Project, request: RunRequest, tip: str
) -> tuple[Plan, tuple[str, ...], str | None]:
    """Return the plan, the named tasks and the plan's digest. A prompt is a plan of one task."""
    if request.prompt is not None:
        text = request.prompt.strip()
        if request.title:
            text = f"{request.title.strip()}\n\n{text}"
        if request.each:
            tasks = fan_out.task_per_file(project, text, request.each, tip)
            return _prompt_plan(request.prompt, *tasks), (), None
        task = Task(id=new_id("p", 6), text=text, numbered=not request.apart)
        if request.planning:  # so that a plan's next planner takes over from one that stopped
            task = Task(id="plan", text=text, namespace=request.planning.path)
        return _prompt_plan(request.prompt, task), (task.id,), None
    is_chosen = bool(request.all or request.tasks)
    try:
        path, tag = plan_state.locate(project, request.plan, request.tag)
    except UsageError:
        if is_chosen or request.plan:
            raise
        raise UsageError("usage", "no task was given", WHAT_TO_RUN_HINT) from None
    digest = plan_source.digest(project.repo, path)  # before reading, so no edit is missed
    plan = plan_state.plan_at(project.repo, path, tip, tag)
    plan_state.require_tasks(project, plan, request.plan)
    named = request.tasks
    if not is_chosen:
        env = scrub_environment(project.env, None, ())
        named = plans.default_tasks(project.repo.checkout, plan, env)
        if not named:
            raise UsageError("usage", "no task was given", WHAT_TO_RUN_HINT)
    return plan, named, digest


def _leaf_keys(plan: Plan, names: tuple[str, ...]) -> frozenset[str]:
    """Return the keys of the named tasks, with each parent replaced by its subtasks."""
    if not names:
        return frozenset()
    family = TaskTree(plan.tasks)
    nodes = (node for task in tasks_named(plan, names) for node in family.nodes_with_id(task.id))
    return frozenset(plan.tasks[leaf].key for node in nodes for leaf in family.all_leaves(node))


def _prompt_plan(prompt: str, *tasks: Task) -> Plan:
    if prompt_changes_tests(prompt):
        tasks = tuple(replace(task, changes_tests=True) for task in tasks)
    return Plan(path="", slug="prompt", format="prompt", tasks=tasks)


def _branch_warnings(project: Project, run: Run, plan: Plan, graph: Graph) -> tuple[str, ...]:
    """Warn if tasks have landed on another branch, or if the target has no plan to tick."""
    if run.plan is None or not run.mode.lands:
        return ()
    warnings = unmerged_work_warnings(project, run.plan, graph.tasks, run.base, run.request.tag)
    row = formats.row_of(plan.format, run.plan)
    if run.target == run.branch or not (row and row.is_ticked):
        return warnings
    if not path_history.exists(project.repo, run.base, run.plan):
        warnings += (
            f"{run.plan} is not committed on {run.target}, so its tasks will not be ticked; "
            "after you merge, `agentkit tasks` still shows which are done",
        )
    return warnings


def _try_tasks(project: Project, run: Run, graph: Graph) -> tuple[str, ...]:
    """Refuse now what would fail once a task started. Return warnings."""
    masker, gates = project.masker(), run.settings.gates
    for patterns in (
        gates.forbidden,
        gates.required,
        gates.allow_markers,
        run.settings.secrets.allow_paths,
    ):
        gitignore_matcher(patterns)  # raises for an invalid pattern
    subjects.validate_template(run.settings.commit.subject)
    budget.require_room_for_reserve(run)
    for task in graph.tasks:
        try_task(run, task, masker)
    for account in task_settings.accounts_of(run, graph.tasks, with_fallback=False):
        if run.settings.cluster.address is None:
            account.require_usable(project.env)
    if reviewer := _reviewer_settings(run):
        reviewer.provider.argv(reviewer.launch)
        budget.require_cost_reports(run, reviewer.provider)
    return _long_brief_warning(project, run, graph)


def _reviewer_settings(run: Run) -> TaskSettings | None:
    account = task_settings.reviewer_account(run)
    if account is None:
        return None
    task = task_settings.reviewer_task(run, "", "")
    origin = Origin(dispatch="", reviews="")
    entry = Entry(run=run.id, task=task, target="", scope="", inbox="", origin=origin)
    return task_settings.resolve_settings(task_settings.nested_run(run, entry), task, account)


def _try_sandbox(project: Project, run: Run) -> tuple[str, ...]:
    """Refuse a sandbox that cannot work. Return warnings. A cluster's hosts answer for theirs."""
    if run.settings.cluster.address is not None:
        return ()
    sandbox = machine_sandbox.machine_sandbox(run.settings, project.env)
    sandbox.require_usable(project.repo)
    return tuple(machine_sandbox.gaps(sandbox, edits_checkout=run.mode.edits_checkout))


def _long_brief_warning(project: Project, run: Run, graph: Graph) -> tuple[str, ...]:
    if not graph.tasks:
        return ()
    documents = task_documents.collect_documents(
        project.repo, run, graph.tasks[0], run.base
    ).inlined
    shared_length = len(run.brief) + sum(len(document.text or "") for document in documents)
    long = [task.id for task in graph.tasks if shared_length + len(task.text) > brief.WARN_LENGTH]
    if not long:
        return ()
    warning = f"the brief of {listed(long)} is over 80 KB, which fills much of the context"
    if shared_length > brief.WARN_LENGTH / 2:
        warning += "; set [context] embed = false to list the documents instead of including them"
    return (warning,)
