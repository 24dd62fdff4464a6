"""Turn a request's flags into a run's kind and settings, and refuse flags that conflict."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.kinds import Kind, Mode
from agentkit.core.request import RunRequest
from agentkit.core.settings import ReviewSettings, Settings
from agentkit.engine.project.detected_settings import settings_for_commit
from agentkit.engine.project.kinds import read_kind
from agentkit.engine.project.project import Project
from agentkit.ledger.records import Run
from agentkit.providers import default_provider
from agentkit.settings import DEFAULT, DETECTED, Loaded


def kind_of(project: Project, request: RunRequest) -> Kind:
    """Return the request's kind with its mode. Raise `UsageError` if any flags conflict."""
    if request.planning:
        return Kind(name="plan", mode=Mode.REVIEW)
    kind = read_kind(project.repo.checkout, _kind_name(request))
    kind = replace(kind, mode=request.mode or kind.mode)
    conflicts = [*_conflicts_with_kind(kind, request), *_conflicts_with_mode(kind, request)]
    if conflicts:
        raise UsageError("usage", conflicts[0])
    if kind.mode is Mode.DIRECT:
        _require_plain_report_folder(project.repo.checkout)
    return kind


def load_settings(project: Project, request: RunRequest, kind: Kind, base: str) -> Loaded:
    """Return the settings from the files, with detected values for what they do not set."""
    if not kind.worker:
        return project.loaded
    cluster = request.cluster or project.settings.cluster.address
    is_remote = bool(cluster) and cluster != "none"
    return settings_for_commit(
        project, base, kind.mode, has_own_checks=bool(request.checks), is_remote=is_remote
    )


def apply_flags(settings: Settings, request: RunRequest, kind: Kind) -> Settings:
    """Return the settings with the request's flags and the kind's rules applied."""
    run, gates = settings.run, settings.gates
    gates = replace(
        gates,
        forbidden=(*gates.forbidden, *request.forbidden),
        required=(*gates.required, *kind.required, *request.required),
    )
    if request.min_files is not None:
        gates = replace(gates, min_files=request.min_files)
    if request.min_lines is not None:
        gates = replace(gates, min_lines=request.min_lines)
    if kind.mode is Mode.REVIEW:
        run = replace(run, checks=())  # checks judge a change, and a review makes none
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
    """Return the provider that the settings name, or else the default among those on PATH."""
    return settings.run.provider or default_provider(settings, project.env.get("PATH", ""))


def with_detection_flags(run: Run, loaded: Loaded) -> Run:
    """Return the run with `may_detect_checks` and `has_detected_setup` filled in."""
    is_local = run.settings.cluster.address is None
    return replace(
        run,
        may_detect_checks=loaded.sources["run.checks"] == DEFAULT and run.mode.lands and is_local,
        has_detected_setup=loaded.sources["worktree.setup"] == DETECTED,
    )


def context_paths(project: Project, request: RunRequest) -> tuple[str, ...]:
    """Return the `--context` paths from the checkout's root, after those of the parent run."""
    checkout, paths = project.repo.checkout, []
    for name in request.context:
        path = Path(os.path.realpath(project.cwd / name))
        if not path.exists():
            raise UsageError("missing-context", f"--context: {name} does not exist")
        if not path.is_relative_to(checkout):
            hint = "copy the file into the checkout, or put its text in the prompt"
            raise UsageError("refused-context", f"--context: {name} is outside the checkout", hint)
        paths.append(path.relative_to(checkout).as_posix())
    ignored = project.repo.ignored(paths) if paths else set()
    if ignored:
        hint = "ignored files often contain secrets, so they are never put in a brief"
        raise UsageError("refused-context", f"--context: git ignores {min(ignored)}", hint)
    if request.parent:
        paths = [*project.ledger.run(request.parent).context, *paths]
    return tuple(dict.fromkeys(paths))


def _kind_name(request: RunRequest) -> str:
    """Return the name of the kind that `--kind` gives, or that other flags imply."""
    if request.kind:
        return request.kind
    if request.each:
        return "fan-out"
    if request.parent:
        return "orchestrated"
    if request.is_headless:
        return "code"
    return Kind().name


def _conflicts_with_kind(kind: Kind, request: RunRequest) -> Iterator[str]:
    if kind.needs == "each" and not request.each:
        yield f"--kind {kind.name} needs --each GLOB"
    if kind.needs == "parent" and not request.parent:
        yield f"--kind {kind.name} needs --parent RUN"
    if request.each and request.prompt is None:
        yield "--each needs --prompt or --prompt-file"
    if not kind.worker and (request.tasks or request.all or request.each or request.parent):
        yield (
            f"--kind {kind.name} runs no tasks itself; start the tasks in other runs, with --parent"
        )
    if not kind.worker and (request.jobs or request.budget_tokens or request.budget_usd):
        yield "runs do not share -j or a budget; give them to each run with --parent"
    if request.is_headless and not kind.interactive:
        yield f"--kind {kind.name} is not interactive and cannot use --headless or --tmux-session"
    if kind.interactive and kind.mode is not Mode.WORKTREE:
        yield f"--kind {kind.name} is interactive, so it cannot use --mode {kind.mode}"


def _conflicts_with_mode(kind: Kind, request: RunRequest) -> Iterator[str]:
    if kind.mode is Mode.DIRECT and (request.onto or request.cluster or (request.jobs or 1) > 1):
        yield (
            "--mode direct runs one task at a time in your checkout, so it cannot use --onto, -j "
            "or --cluster"
        )
    if kind.mode is Mode.DIRECT and not request.land:
        yield "--mode direct edits your checkout and commits nothing, so it cannot use --no-land"
    if request.race and not kind.mode.lands:
        yield f"--race chooses work to land, so it cannot use --mode {kind.mode}"
    if request.race and (kind.interactive or request.grant):
        yield "--race cannot be used with an interactive kind or with --spawn-grant"
    if request.grant and kind.mode is not Mode.WORKTREE:
        yield f"--spawn-grant needs --mode worktree, not {kind.mode}"
    if request.grant and request.grant.tokens > (request.reserve_tokens or request.grant.tokens):
        yield "--spawn-grant allows more tokens than --reserve-tokens"
    if min(request.min_files or 0, request.min_lines or 0) < 0:
        yield "the minimum number of files or lines cannot be negative"


def _require_plain_report_folder(checkout: Path) -> None:
    """Raise if a file or a link is where the report's folder belongs.

    In a slot, agentkit would delete whatever is in the way. In the user's checkout, it must not.
    """
    for name in (layout.HOME, layout.OUT):
        if (checkout / name).is_symlink() or (checkout / name).is_file():
            message = f"--mode direct needs {name} to be a plain folder, for the worker's report"
            raise UsageError("usage", message, "use --mode worktree")
