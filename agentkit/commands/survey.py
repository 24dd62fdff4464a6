"""What the dashboard shows: a run's graph, timeline and tokens."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import review, timeline
from agentkit.commands.events import events
from agentkit.core.errors import UsageError
from agentkit.core.plan.graph import Graph
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import RunState
from agentkit.engine.project import run_control
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.engine.project.run_tasks import entries_with_child_runs, with_nested
from agentkit.engine.run.status import RunStatus, status
from agentkit.git.links import git_dir_of
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry

_RUNS_WATCHED = 20
_STAMP_SECONDS = 30
"""A stamp lasts no longer. That covers what is not watched, such as a plan that is a folder."""


class EntrantName(Struct, frozen=True):
    task: str
    number: int


class Survey(Struct, frozen=True, kw_only=True):
    repository: str
    status: RunStatus
    now: float
    started: float | None = None
    before: list[list[int]] = []
    """For each task in `status`, the indexes in this list of what the task waits for.

    An index past the last task is a join: a node that stands for all that it waits for itself.
    """
    spans: list[timeline.Span] = []
    entrants: dict[str, EntrantName] = {}
    """By the id that an entrant's spans have as their `task`."""
    tokens: dict[str, dict[str, int]] = {}
    """By task, then by provider."""
    accepted: list[str] = []
    to_review: list[str] = []


def survey(project: Project, name: str | None = None) -> Survey:
    """Return what the dashboard shows of the named run, or of the latest."""
    run_status, repository = status(project, name), project.repo.home.name
    if run_status.run is None:
        return Survey(repository=repository, status=run_status, now=time.time())
    ledger = project.ledger
    run, run_events = ledger.run(run_status.run), events(project, run_status.run)
    known = {entry.task.id: entry for entry in entries_with_child_runs(ledger, run)}
    entries = [known[task.id] for task in run_status.tasks if task.id in known]
    families = {entry.task.id: with_nested(ledger, entry) for entry in entries}
    members = [member for family in families.values() for member in family]
    dispatches = _dispatches_of(ledger, members)
    entrants = {
        member.task.id: EntrantName(member.entrant.task, member.entrant.number)
        for member in members
        if member.entrant
    }
    spans = timeline.build_spans(run_events, dispatches, entrants)
    for span in spans:
        if span.end is None and not run_status.live:
            span.end = max(span.start, run_events[-1].time)
    spent = {task: _tokens_by_provider(family, dispatches) for task, family in families.items()}
    return Survey(
        repository=repository,
        status=_with_worst_health(project, run_status),
        now=time.time(),
        started=run.started,
        before=_predecessors(ledger, entries),
        spans=spans,
        entrants=entrants,
        tokens={task: providers for task, providers in spent.items() if providers},
        accepted=[task.id for task in run_status.tasks if task.accepted],
        to_review=review.to_review(project, run.id),
    )


def survey_stamp(project: Project) -> str:
    """Return a string that changes when anything that the dashboard shows does, except its times.

    It starts no process. Stamps can be compared only if they come from the same `project` object.
    """
    repo, ledger = project.repo, project.ledger
    version, runs = ledger.data_version(), ledger.runs_last_woken(_RUNS_WATCHED)
    healths = [run_control.health(project, run) for run in runs if run.state is RunState.RUNNING]
    tips = [repo.tip(target) for target in sorted({run.target for run in runs})]
    plans = sorted({repo.checkout / run.plan for run in runs if run.plan})
    edits = [_modified(file) for file in (git_dir_of(repo.checkout) / "HEAD", *plans)]
    period = time.monotonic() // _STAMP_SECONDS
    return repr((version, len(runs), healths, repo.objects.resolve("HEAD"), tips, edits, period))


def _modified(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


def run_masker(project: Project, name: str | None = None) -> Masker:
    """Return a masker for the providers' keys and the secrets in the named run's settings.

    Those settings may differ from the current ones, which are used if no run is named.
    """
    settings = project.settings if name is None else find_run(project, name).settings
    return worker_masker(project, settings)


def _with_worst_health(project: Project, run_status: RunStatus) -> RunStatus:
    """Report a stuck or dead child run's health as that of its parent, which has no supervisor."""
    for child in (status(project, name) for name in run_status.children):
        if child.health in ("stuck", "dead"):
            return replace(run_status, health=child.health, message=f"{child.run}: {child.message}")
    return run_status


def _dispatches_of(ledger: Ledger, entries: Sequence[Entry]) -> dict[str, Dispatch]:
    """Return the entries' dispatches by id, and those of decided races, which no entry lists."""
    dispatches = {name: ledger.dispatch(name) for entry in entries for name in entry.dispatches}
    races = {entry.entrant.race for entry in entries if entry.entrant}
    return dispatches | {race.id: race for race in map(ledger.dispatch_if_known, races) if race}


def _predecessors(ledger: Ledger, entries: Sequence[Entry]) -> list[list[int]]:
    runs = [ledger.run(name) for name in {entry.run for entry in entries}]
    # Within one run, phases and position order the tasks. Across runs, only depends-on does.
    parallel = len(runs) != 1 or runs[0].request.parallel
    try:
        graph = Graph([entry.task for entry in entries], parallel=parallel)
    except UsageError:  # a run allows a cycle among tasks that are done
        return [[] for _ in entries]
    return [graph.before.both(node) for node in range(len(graph))]


def _tokens_by_provider(
    family: Sequence[Entry], dispatches: Mapping[str, Dispatch]
) -> dict[str, int]:
    """Split the tokens that a task, its children and its entrants spent in this run by provider.

    The latest dispatch is counted first, since the first may have begun in an earlier run.
    Entrants are counted before their task, which shares the winner's dispatch.
    """
    spent: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    for entry in reversed(family):
        if entry.entrant and entry.run != family[0].run:
            continue
        left = entry.tokens
        for dispatch in (dispatches[name] for name in reversed(entry.dispatches)):
            share = min(left, dispatch.tokens - counted[dispatch.id])
            counted[dispatch.id] += share
            spent[dispatch.provider] += share
            left -= share
        if entry.dispatch:
            spent[dispatches[entry.dispatch].provider] += left + entry.live_tokens
    return {provider: tokens for provider, tokens in spent.items() if tokens > 0}
