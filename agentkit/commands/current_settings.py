"""Read the checkout's current settings and ticks, for a command that continues a run.

The flags that the run was started with still override the settings.
"""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agentkit.core import layout, subjects
from agentkit.core.lifecycle import Order
from agentkit.core.settings import Settings
from agentkit.core.units import listed
from agentkit.engine.plan.live_plan import LivePlan
from agentkit.engine.project import renamed_targets
from agentkit.engine.project.project import Project
from agentkit.engine.run import brief, options
from agentkit.engine.steps.preflight import try_task
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run
from agentkit.settings.merge import DEFAULT

_FROM_THE_CHECKOUT = ("settings", "brief", "provider", "may_detect_checks", "has_detected_setup")


class Current(NamedTuple):
    """A run's settings and ticks, as its checkout has them now."""

    run: Run
    """The run with the current settings. It is not stored yet."""
    has_new_settings: bool
    ticked: frozenset[str]
    """The keys of the tasks that the plan marks as done."""
    warning: str | None

    def store(self, ledger: Ledger) -> None:
        """Store the settings with the run, where its supervisor finds them."""
        values = {name: getattr(self.run, name) for name in _FROM_THE_CHECKOUT}
        ledger.update_run(self.run.id, **values)
        if self.warning:
            ledger.warn(self.run.id, self.warning)

    def give_order(self, ledger: Ledger, entry: Entry, order: Order) -> Entry:
        """Give an order to a task that the user named. It then runs even if it is ticked now."""
        entry = transitions.order_task(ledger, entry, order)
        return transitions.set_despite_tick(ledger, entry, entry.task.key in self.ticked)


def read(project: Project, run: Run) -> Current:
    """Read the checkout that the run was started in, whichever worktree the command runs in.

    Raises if the settings are wrong, as `run` would.
    """
    renamed_targets.update_runs(project)
    run = project.ledger.run(run.id)
    checkout = project.repo.from_stored_path(run.checkout)
    if not checkout.is_dir():
        return Current(run, False, frozenset(), None)
    own = Project(checkout, project.env)  # not `project`, which has its settings cached
    reading = LivePlan(own.repo, project.ledger, replace(run, plan_digest=None)).read()
    written = reading.written if reading else {}
    ticked = frozenset(key for key, task in written.items() if task.done)
    if _has_settings_of_another_branch(own, run):
        why = f"another branch is checked out, with a different {layout.SETTINGS}"
        return Current(run, False, ticked, f"the run keeps its settings, because {why}")
    updated = _with_current_settings(own, run)
    changed = _changed_keys(run.settings, updated.settings)
    if not changed:
        return Current(updated, False, ticked, None)
    subjects.validate_template(updated.settings.commit.subject)
    masker = own.masker(updated.settings)
    for entry in project.ledger.entries(run.id):
        if not (entry.is_history or entry.state.succeeded or entry.task.ambiguity):
            try_task(updated, entry.task, masker)
    warning = f"the run now uses settings that changed after it started: {listed(changed)}"
    return Current(updated, True, ticked, warning)


def _has_settings_of_another_branch(project: Project, run: Run) -> bool:
    repo = project.repo
    if repo.branch() in (run.branch, run.target):
        return False
    own = repo.tip(run.branch or run.target) or repo.tip(run.target) or run.base
    files = {repo.objects.resolve(f"{commit}:{layout.SETTINGS}") for commit in ("HEAD", own)}
    return len(files) > 1


def _with_current_settings(project: Project, run: Run) -> Run:
    """Return the run with the checkout's settings.

    The slots' folder and the cluster never change. Providers that were removed from the settings
    are kept, since they may have work. A cluster's run keeps the defaults that its hosts gave it.
    """
    before = run.settings
    request = replace(run.request, cluster=before.cluster.address or "none")
    tip = project.repo.tip(run.target) or run.base
    loaded = options.load_settings(project, request, run.kind, tip)
    settings = options.apply_flags(loaded.settings, run.request, run.kind)
    settings = replace(
        settings,
        cluster=before.cluster,
        worktree=replace(settings.worktree, root=before.worktree.root),
        providers={**before.providers, **settings.providers},
    )
    provider = options.provider_for(project, settings)
    if before.cluster.address:
        provider = settings.run.provider
        jobs = before.run.jobs if loaded.sources["run.jobs"] == DEFAULT else settings.run.jobs
        settings = replace(settings, run=replace(settings.run, jobs=jobs, warm=0))
    run = replace(
        run,
        settings=settings,
        brief=brief.read_template(project.repo.checkout, is_for_planner=bool(request.planning)),
        provider=provider or run.provider,
    )
    return options.with_detection_flags(run, loaded)


def _changed_keys(before: Settings, updated: Settings) -> list[str]:
    old, new = msgspec.to_builtins(before), msgspec.to_builtins(updated)
    changed = []
    for name, table in new.items():
        if isinstance(table, dict):
            keys = {**old[name], **table}
            changed += [f"{name}.{key}" for key in keys if old[name].get(key) != table.get(key)]
    return changed
