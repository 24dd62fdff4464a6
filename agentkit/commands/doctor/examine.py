"""Examine the settings, the repository and the machine. This changes no work."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from agentkit.commands.doctor.checks import try_commit
from agentkit.commands.doctor.providers import examine_providers
from agentkit.commands.doctor.symptom import Symptom
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.layout import GITHUB_PLAN
from agentkit.core.settings import Settings
from agentkit.core.states import RunState
from agentkit.core.units import counted, format_size
from agentkit.engine.plan import plan_source, plan_state
from agentkit.engine.project import run_control
from agentkit.engine.project.detected_settings import effective_settings
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.engine.project.orphaned_slots import slot_reservation
from agentkit.engine.project.project import Project
from agentkit.files import nearest_existing
from agentkit.git import lfs, trees
from agentkit.git.hooks import hook_install
from agentkit.git.hooks.hook_folders import INSTALL_HINT
from agentkit.hosts import sandbox_proof
from agentkit.hosts.sandbox import support
from agentkit.hosts.sandbox.sandbox import MachineSandbox
from agentkit.hosts.slots import outside_pool
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger.records import SALVAGED_REFS, Run
from agentkit.plans.read_write import is_beads_project
from agentkit.procs.watch import Watch

_NEED_NO_SETTINGS = ("git", "git hooks", "processes", "disk")
_LITTLE_SPACE = 1 << 30
_NO_SPACE = 20 << 20
_RUNS_LOOKED_AT = 50
_OUTPUT_LINES = 20


class Diagnosis(Struct, frozen=True):
    ok: bool
    """Whether nothing found would stop a run, and no check that was tried is red."""
    checks: list[Symptom]


def doctor(
    project: Project, *, checks: bool = False, on_start: Callable[[str], None] = lambda what: None
) -> Diagnosis:
    """Run every examination. One that raises is reported as an error, and the rest still run.

    With `checks`, also run `setup` and the checks on the current branch's tip, in a slot. Since
    those can be slow, `on_start` is told of each before it runs.
    """
    examinations: dict[str, Callable[[Project, Settings], Iterator[Symptom]]] = {
        "checks": _examine_checks,
        "plan": _examine_tracker,
        "slots": _examine_slots,
        "sandbox": _examine_sandbox,
        "git": _examine_git,
        "providers": examine_providers,
        "git hooks": _examine_git_hooks,
        "processes": _examine_processes,
        "disk": _examine_disk,
    }
    if checks:
        examinations["tip"] = partial(_examine_tip, on_start=on_start)
    try:
        settings, loaded = project.settings, project.loaded
        findings = [Symptom("settings", "warning", warning) for warning in loaded.warnings]
        findings.append(Symptom("settings", "ok", "the settings are valid"))
    except AgentkitError as error:
        message = f"{error.message}; what depends on the settings was not examined"
        settings, findings = Settings(), [Symptom("settings", "error", message, error.hint)]
        examinations = {name: examinations[name] for name in _NEED_NO_SETTINGS}
    for name, examine in examinations.items():
        try:
            for finding in examine(project, settings):
                findings.append(finding)
        except (AgentkitError, OSError) as caught:
            problem = AgentkitError.of(caught) if isinstance(caught, OSError) else caught
            findings.append(Symptom(name, "error", problem.message, problem.hint))
    return Diagnosis(all(finding.status != "error" for finding in findings), findings)


def _examine_checks(project: Project, settings: Settings) -> Iterator[Symptom]:
    if not settings.run.checks and not effective_settings(project).settings.run.checks:
        fix = 'agentkit config set run.checks "your test command"'
        yield Symptom("checks", "warning", "no check is set, so tasks land without checks", fix)


def _examine_tracker(project: Project, _: Settings) -> Iterator[Symptom]:
    """Read the plan, if that takes another program. A project need not have a plan."""
    try:
        path, tag = plan_state.locate(project)
    except UsageError:
        return
    if path.startswith(GITHUB_PLAN) or is_beads_project(path):
        plan = plan_source.read(project.repo, path, tag)
        yield Symptom("plan", "ok", f"{path} has {counted(len(plan.tasks), 'issue')}")


def _examine_tip(
    project: Project, _: Settings, on_start: Callable[[str], None]
) -> Iterator[Symptom]:
    commit, settings = project.repo.commit("HEAD"), effective_settings(project).settings
    if commit is None or not (settings.run.checks or settings.worktree.setup):
        return  # other examinations report these
    result = try_commit(project, settings, commit, on_start)
    for command in result.flaky:
        yield Symptom(
            "tip", "warning", f"the check `{command}` is flaky: it both passed and failed"
        )
    if result.failure:
        lines = (result.failure.message, *result.failure.output.splitlines()[-_OUTPUT_LINES:])
        fix = "make the check pass on this branch; until then, a run starts one task at a time"
        if result.has_broken_setup:
            fix = "fix the setting worktree.setup; until then, a run starts no worker"
        yield Symptom("tip", "error", "\n".join(lines), result.failure.hint or fix)
    elif settings.run.checks:
        yield Symptom("tip", "ok", f"{counted(len(settings.run.checks), 'check')} passed")
    else:
        yield Symptom("tip", "ok", "the setup passed")
    for command in result.red[1:]:
        yield Symptom("tip", "error", f"the check `{command}` failed too")


def _examine_slots(project: Project, settings: Settings) -> Iterator[Symptom]:
    repo = project.repo
    root = _next_slots_folder(project, settings)
    if settings.worktree.root is None and outside_pool.lacks_state_folder(repo):
        yield Symptom("slots", "warning", outside_pool.NO_PLACE, outside_pool.NO_PLACE_FIX)
    elif root.is_relative_to(repo.home) and (repo.home / "node_modules").is_dir():
        yield Symptom(
            "slots",
            "warning",
            "worktrees are inside the checkout, so Node in a worktree can load your node_modules",
            "move them with [worktree] root: agentkit config set worktree.root ../worktrees",
        )
    else:
        yield Symptom("slots", "ok", f"in {root}")
    for slot in Pool(repo, settings.worktree).slots():
        damage = slot.damage()
        if damage:
            fix = (
                "none needed: the next task that uses this worktree saves its files and rebuilds it"
            )
            yield Symptom("slots", "warning", f"worktree {slot.name}: {damage}", fix)
    for pool in outside_pool.abandoned(repo):
        message = f"{pool.folder} belongs to {pool.owner()}, which was moved or deleted"
        fix = "run `agentkit gc`; if that repository was moved, run it there"
        yield Symptom("slots", "warning", message, fix)


def _next_slots_folder(project: Project, settings: Settings) -> Path:
    """Return where the next run will put its slots, or the parent of a pool yet to be created."""
    if settings.worktree.root is None and outside_pool.will_be_created(project.repo):
        return next(outside_pool.usable_parents(project.repo))
    return Pool(project.repo, settings.worktree).root


def _examine_sandbox(project: Project, settings: Settings) -> Iterator[Symptom]:
    sandbox, mode = machine_sandbox(settings, project.env), settings.sandbox.mode
    sandbox.require_usable(project.repo)
    if mode == "off":
        fix = "agentkit config set --user sandbox.mode auto"
        yield Symptom("sandbox", "warning", "the sandbox is turned off", fix)
    elif missing := support.why_unavailable(mode):
        yield Symptom(
            "sandbox", "warning", f"no sandbox is available, because {missing.reason}", missing.fix
        )
    else:
        yield _try_sandbox(project, sandbox)


def _try_sandbox(project: Project, sandbox: MachineSandbox) -> Symptom:
    try:
        fault = sandbox_proof.find_fault(sandbox, project.repo)
    except PermissionError:
        message = f"not tested, because this command cannot write to {project.repo.common}"
        return Symptom("sandbox", "warning", message, "run `agentkit doctor` outside any sandbox")
    if fault:
        fix = "look at sandbox.write and sandbox.hide in `agentkit config show`"
        return Symptom("sandbox", "warning", fault, fix)
    return Symptom("sandbox", "ok", f"{sandbox.backend} denied a write outside the worktree")


def _examine_git(project: Project, settings: Settings) -> Iterator[Symptom]:
    repo = project.repo
    version = repo.git_version()
    yield Symptom("git", "ok", version)
    head = repo.commit("HEAD")
    if head is None:
        yield Symptom("git", "error", "this branch has no commit yet", "make a first commit")
    elif repo.branch() is None:
        yield Symptom("git", "warning", "HEAD is detached", "switch to a branch, or use --onto")
    trees.require_identity(repo)
    if head:
        trees.require_signing(repo, head, repo.config)
        lfs.require_program(repo, head)


def _examine_git_hooks(project: Project, settings: Settings) -> Iterator[Symptom]:
    hooks = hook_install.status(project.repo)
    missing = [hook for hook in hooks if not hook.installed]
    outdated = (h.note for h in hooks if h.installed and h.note and h.note.endswith(INSTALL_HINT))
    for note in dict.fromkeys(outdated):
        yield Symptom("git hooks", "warning", note.removesuffix(f"; {INSTALL_HINT}"), INSTALL_HINT)
    names_by_fix: dict[str, list[str]] = {}
    for hook in missing:
        names_by_fix.setdefault(hook.note or INSTALL_HINT, []).append(hook.name)
    for fix, names in names_by_fix.items():
        verb = "is" if len(names) == 1 else "are"
        yield Symptom("git hooks", "warning", f"{', '.join(names)} {verb} not installed", fix)
    if not missing:
        yield Symptom("git hooks", "ok", "installed")


def _examine_processes(project: Project, settings: Settings) -> Iterator[Symptom]:
    runs = project.ledger.runs(most=_RUNS_LOOKED_AT)
    healths = {
        run.id: run_control.health(project, run) for run in runs if run.state is RunState.RUNNING
    }
    live = {run_id for run_id, health in healths.items() if health != "dead"}
    found: list[Symptom] = []
    for run in runs:
        found += _examine_supervisor(project, run, healths.get(run.id))
    found += _unsupervised_workers(project, settings, live)
    for ref in project.repo.refs(SALVAGED_REFS):
        message = f"files that were left in a worktree are saved on {ref}"
        fix = f"look at them with `git show {ref}`; delete them with `git update-ref -d {ref}`"
        found.append(Symptom("processes", "warning", message, fix))
    yield from found
    if not found:
        yield Symptom("processes", "ok", f"{counted(len(live), 'active run')}, no leftover process")


def _examine_supervisor(project: Project, run: Run, health: str | None) -> Iterator[Symptom]:
    if health == "stuck":
        message = f"the process of run {run.id} (pid {run.supervisor}) is stuck"
        fix = f"kill that process, then run `agentkit resume {run.id}`"
        yield Symptom("processes", "warning", message, fix)
    elif health == "dead":
        entries = project.ledger.entries(run.id)
        if any(entry.state.pending and not entry.is_history for entry in entries):
            fix = f"agentkit resume {run.id}, or agentkit cancel {run.id}"
            yield Symptom("processes", "warning", f"the process of run {run.id} has died", fix)


def _unsupervised_workers(
    project: Project, settings: Settings, live_runs: set[str]
) -> Iterator[Symptom]:
    for slot in Pool(project.repo, settings.worktree).slots():
        holder = slot.record.holder
        if not holder or slot_reservation(project, holder).alive():
            continue
        owner = next((dispatch.run for dispatch in project.ledger.dispatches(holder)), None)
        if owner in live_runs:
            continue
        watches = map(Watch, project.dispatch_folder(holder).glob("*-*/"))
        pids = [str(watch.pid) for watch in watches if watch.alive()]
        if pids:
            message = (
                f"attempt {holder} is still running (pid {', '.join(pids)}), but its run is not"
            )
            fix = f"agentkit resume {owner}" if owner else "agentkit gc"
            yield Symptom("processes", "warning", message, fix)


def _examine_disk(project: Project, settings: Settings) -> Iterator[Symptom]:
    slots = nearest_existing(_next_slots_folder(project, settings))
    free = min(shutil.disk_usage(folder).free for folder in (project.repo.common, slots))
    if free >= _LITTLE_SPACE:
        yield Symptom("disk", "ok", f"{format_size(free)} free")
    else:
        fix = "free some space; `agentkit gc` removes old logs and unused worktrees"
        yield Symptom(
            "disk", "error" if free < _NO_SPACE else "warning", f"{format_size(free)} free", fix
        )
