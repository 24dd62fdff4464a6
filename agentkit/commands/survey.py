"""A whole run at a glance: its graph, its timeline and its tokens; and the runs before it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import review, timeline, wait
from agentkit.core.errors import UsageError
from agentkit.core.plan.graph import Graph
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import RunState, TaskState
from agentkit.engine.project import heartbeat, steering
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.engine.project.run_tasks import gathered_entries, with_nested
from agentkit.engine.run.status import RunStatus, status
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, Run


class Survey(Struct, frozen=True, kw_only=True):
    repository: str
    status: RunStatus
    now: float
    started: float | None = None
    before: list[list[int]] = []
    """For each of the status's tasks, the places in this list of those that it waits for.

    Places past the last task are joins, which stand for all that they wait for themselves.
    """
    spans: list[timeline.Span] = []
    tokens: dict[str, dict[str, int]] = {}
    """By task, then by provider."""
    accepted: list[str] = []
    to_review: list[str] = []


class PastRun(Struct, frozen=True, kw_only=True):
    run: str
    state: RunState
    plan: str | None
    title: str | None
    """That of its task, if it has only one."""
    target: str
    started: float
    ended: float | None
    counts: dict[TaskState, int]
    tokens: int


def survey(project: Project, name: str | None = None) -> Survey:
    """Of the run named, or the latest."""
    standing, repository = status(project, name), project.repo.home.name
    if standing.run is None:
        return Survey(repository=repository, status=standing, now=time.time())
    ledger = project.ledger
    run, events = ledger.run(standing.run), wait.events(project, standing.run)
    known = {entry.task.id: entry for entry in gathered_entries(ledger, run)}
    entries = [known[task.id] for task in standing.tasks if task.id in known]
    families = {entry.task.id: with_nested(ledger, entry) for entry in entries}
    members = (member for family in families.values() for member in family)
    dispatches = {name: ledger.dispatch(name) for entry in members for name in entry.dispatches}
    spans = timeline.spans(events, dispatches)
    for span in spans:
        if span.end is None and not standing.live:
            span.end = max(span.start, events[-1].time)
    spent = {task: _tokens(family, dispatches) for task, family in families.items()}
    accepted = review.accepted(events, entries)
    return Survey(
        repository=repository,
        status=_with_worst_health(project, standing),
        now=time.time(),
        started=run.started,
        before=_before(ledger, entries),
        spans=spans,
        tokens={task: providers for task, providers in spent.items() if providers},
        accepted=accepted,
        to_review=review.undecided(ledger, entries, accepted),
    )


def survey_stamp(project: Project, name: str | None = None) -> str:
    """Cheap, and the same for as long as a survey by this `project` would only differ in time."""
    ledger = project.ledger
    if name is None and not ledger.runs(most=1):
        return "no-run"
    version, run = ledger.version(), find_run(project, name)
    healths = (
        heartbeat.health(project.run_folder(each.id), steering.is_live(project, each))
        for each in (run, *map(ledger.run, run.children))
    )
    return "-".join((run.id, str(version), *healths))


def run_masker(project: Project, name: str | None = None) -> Masker:
    """One that knows the providers' keys, and the secrets of the run's own settings.

    Those may have changed since. With no run named, it goes by the present ones.
    """
    settings = project.settings if name is None else find_run(project, name).settings
    return worker_masker(project, settings)


def past_runs(project: Project, most: int = 30) -> list[PastRun]:
    """Newest first."""
    return [_past(project, run) for run in project.ledger.runs(most=most)]


def _past(project: Project, run: Run) -> PastRun:
    standing = status(project, run.id)
    tasks = standing.tasks
    return PastRun(
        run=run.id,
        state=standing.state,
        plan=run.plan,
        title=tasks[0].title if len(tasks) == 1 else None,
        target=run.target,
        started=run.started,
        ended=None if standing.live else run.started + standing.elapsed,
        counts=Counter(task.state for task in tasks),
        tokens=sum(task.tokens for task in tasks),
    )


def _with_worst_health(project: Project, standing: RunStatus) -> RunStatus:
    """A parent has no supervisor, but those of its children must not fail unseen."""
    for child in (status(project, name) for name in standing.children):
        if child.health in ("stuck", "dead"):
            return replace(standing, health=child.health, message=f"{child.run}: {child.message}")
    return standing


def _before(ledger: Ledger, entries: Sequence[Entry]) -> list[list[int]]:
    runs = [ledger.run(name) for name in {entry.run for entry in entries}]
    # Phases and position order the tasks of one run. Between runs, only what is stated does.
    parallel = len(runs) != 1 or runs[0].request.parallel
    try:
        graph = Graph([entry.task for entry in entries], parallel=parallel)
    except UsageError:  # a run does not mind a cycle among tasks that are done
        return [[] for _ in entries]
    return [graph.before.both(node) for node in range(len(graph))]


def _tokens(family: Sequence[Entry], dispatches: Mapping[str, Dispatch]) -> dict[str, int]:
    """Share out what was spent in this run, latest dispatch first: the first may be older."""
    spent: Counter[str] = Counter()
    for entry in family:
        left = entry.tokens
        for dispatch in (dispatches[name] for name in reversed(entry.dispatches)):
            share = min(left, dispatch.tokens)
            spent[dispatch.provider] += share
            left -= share
        if entry.dispatch:
            spent[dispatches[entry.dispatch].provider] += left + entry.live_tokens
    return dict(+spent)
