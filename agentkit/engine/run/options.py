"""What a request's kind, mode and options make of a run, and which of them exclude each other."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.kinds import Kind, Mode
from agentkit.core.request import RunRequest
from agentkit.core.settings import ReviewSettings, Settings
from agentkit.engine.project.defaults import with_detected
from agentkit.engine.project.kinds import kind_named
from agentkit.engine.project.project import Project
from agentkit.ledger.records import Run
from agentkit.providers import default_provider
from agentkit.settings import DEFAULT, DETECTED, Loaded


def kind_of(project: Project, request: RunRequest) -> Kind:
    implied = {
        "fan-out": request.each,
        "orchestrated": request.parent,
        "code": request.is_headless,
    }
    name = request.kind or next((name for name, given in implied.items() if given), Kind().name)
    kind = kind_named(project.repo.checkout, name)
    kind = replace(kind, mode=request.mode or kind.mode)
    for message in (*_objections_to_kind(kind, request), *_objections_to_mode(kind, request)):
        raise UsageError("usage", message)
    if kind.mode is Mode.DIRECT:
        _require_own_folder(project.repo.checkout)
    return kind


def loaded_for(project: Project, request: RunRequest, kind: Kind, base: str) -> Loaded:
    """The settings files, with detected values for what they leave open."""
    if not kind.worker:
        return project.loaded
    is_remote = (request.cluster or project.settings.cluster.address or "none") != "none"
    return with_detected(
        project, base, kind.mode, has_own_checks=bool(request.checks), is_remote=is_remote
    )


def settings_for(settings: Settings, request: RunRequest, kind: Kind) -> Settings:
    """The settings that the run goes by."""
    run, gates = settings.run, settings.gates
    gates = replace(
        gates,
        forbidden=(*gates.forbidden, *request.forbidden),
        required=(*gates.required, *kind.required, *request.required),
        min_files=gates.min_files if request.min_files is None else request.min_files,
        min_lines=gates.min_lines if request.min_lines is None else request.min_lines,
    )
    if kind.mode is Mode.REVIEW:
        run = replace(run, checks=())  # they judge a change, and it makes none
    if kind.mode is Mode.DIRECT:
        run = replace(run, jobs=1, warm=0)
    embed = settings.context.embed if request.embed is None else request.embed
    return replace(
        settings,
        run=run,
        gates=gates,
        context=replace(settings.context, embed=embed),
        review=settings.review if kind.mode.lands else ReviewSettings(),
    )


def provider_for(project: Project, settings: Settings) -> str | None:
    """The provider that the settings name, or else the default among those on PATH."""
    return settings.run.provider or default_provider(settings, project.env.get("PATH", ""))


def with_detection_flags(run: Run, loaded: Loaded) -> Run:
    """Record in the run whether its setup was detected, and whether checks still may be."""
    is_local = run.settings.cluster.address is None
    return replace(
        run,
        may_detect_checks=loaded.sources["run.checks"] == DEFAULT and run.mode.lands and is_local,
        has_detected_setup=loaded.sources["worktree.setup"] == DETECTED,
    )


def context_of(project: Project, request: RunRequest) -> tuple[str, ...]:
    """The request's documents, from the checkout's root."""
    checkout, paths = project.repo.checkout, []
    for name in request.context:
        path = Path(os.path.realpath(project.cwd / name))
        if not path.exists():
            raise UsageError("missing-context", f"--context: there is no {name}")
        if not path.is_relative_to(checkout):
            hint = "copy it into the checkout, or put its text in the prompt"
            raise UsageError("refused-context", f"--context: {name} is outside the checkout", hint)
        paths.append(path.relative_to(checkout).as_posix())
    if ignored := sorted(project.repo.ignored(paths) if paths else ()):
        hint = "ignored files often hold secrets, so none goes into a brief"
        raise UsageError("refused-context", f"--context: git ignores {ignored[0]}", hint)
    handed_down = project.ledger.run(request.parent).context if request.parent else ()
    return tuple(dict.fromkeys((*handed_down, *paths)))


def _objections_to_kind(kind: Kind, request: RunRequest) -> Iterator[str]:
    if kind.needs == "each" and not request.each:
        yield f"--kind {kind.name} needs --each GLOB"
    if kind.needs == "parent" and not request.parent:
        yield f"--kind {kind.name} needs --parent RUN"
    if request.each and request.prompt is None:
        yield "--each needs --prompt or --prompt-file"
    if not kind.worker and (request.tasks or request.all or request.each or request.parent):
        yield f"--kind {kind.name} has no worker; give the tasks to runs with --parent"
    if not kind.worker and (request.jobs or request.budget_tokens):
        yield "runs do not share -j or --budget-tokens; give them to each run with --parent"
    if request.is_headless and not kind.interactive:
        yield f"--kind {kind.name} opens no window for --headless or --tmux-session"
    if kind.interactive and kind.mode is not Mode.WORKTREE:
        yield f"--kind {kind.name} is interactive, and takes no --mode {kind.mode}"


def _objections_to_mode(kind: Kind, request: RunRequest) -> Iterator[str]:
    if kind.mode is Mode.DIRECT and (request.onto or request.cluster or (request.jobs or 1) > 1):
        yield "--mode direct does one task at a time in your checkout: no --onto, -j or --cluster"
    if kind.mode is Mode.DIRECT and not request.land:
        yield "--mode direct holds nothing back, so it takes no --no-land"
    if request.grant and kind.mode is not Mode.WORKTREE:
        yield f"--spawn-grant is for --mode worktree, not {kind.mode}"
    if request.grant and request.grant.tokens > (request.reserve_tokens or request.grant.tokens):
        yield "--spawn-grant has more tokens than --reserve-tokens"
    if min(request.min_files or 0, request.min_lines or 0) < 0:
        yield "a minimum of files or lines cannot be below 0"


def _require_own_folder(checkout: Path) -> None:
    """In a slot, whatever is in the way of the report's folder is removed. Not here."""
    for name in (layout.HOME, layout.OUT):
        if (checkout / name).is_symlink() or (checkout / name).is_file():
            message = f"--mode direct needs {name} to be a plain folder, for the worker's report"
            raise UsageError("usage", message, "use --mode worktree")
