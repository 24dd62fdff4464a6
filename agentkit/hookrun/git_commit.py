"""The pre-commit and commit-msg hooks.

Every commit waits for these, so what only some commits need is imported where it is used.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.changes import Change
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.secrets.known import secret_values_in_env
from agentkit.core.secrets.markers import MARKER
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.scan import Leak, SecretScan
from agentkit.core.settings import Settings
from agentkit.git import diffs
from agentkit.git.checkout.env_files import ignored_env_files
from agentkit.git.command import Git
from agentkit.git.objects import Objects
from agentkit.git.staged import Staged
from agentkit.hookrun.output import say
from agentkit.settings import load

_MAX_SHOWN = 20


class Objection(NamedTuple):
    """One reason to refuse a commit, and how to fix it."""

    text: str
    hint: str


def pre_commit(env: Mapping[str, str]) -> None:
    """Refuse a commit that adds a secret, a slot's files or a damaged envelope.

    A worker's commit is also refused if it changes a forbidden path.
    """
    staged = Staged.find(Path.cwd(), env)
    settings = settings_or_defaults(staged.checkout, env)
    masker = _build_masker(staged.checkout, settings, env)
    changes, leaks = _scan_staged(staged, settings, masker)
    present = [change for change in changes if change.status != "D"]
    objections = [
        *map(_secret_objection, leaks),
        *_slot_objections(present),
        *_envelope_objections(present, staged, masker),
    ]
    if _in_dispatch(staged, env):
        objections += _forbidden_path_objections(changes, settings)
    if objections:
        raise _refusal(objections, masker)


def commit_msg(file: str, env: Mapping[str, str]) -> None:
    """Add the task and dispatch trailers to the message of a commit that a worker makes."""
    from agentkit.git.history import DISPATCH_TRAILER, TASK_TRAILER

    staged = Staged.find(Path.cwd(), env)
    if _in_dispatch(staged, env):
        task = Masker(secret_values_in_env(env)).mask(
            " ".join(env.get("AGENTKIT_TASK", "").split())
        )
        trailers = {TASK_TRAILER: task, DISPATCH_TRAILER: env["AGENTKIT_DISPATCH"]}
        staged.add_trailers(Path(file), trailers)


def settings_or_defaults(checkout: Path, env: Mapping[str, str]) -> Settings:
    """Return the settings. If they are invalid, warn and return the defaults.

    A mistake in the settings should neither stop the user's commits nor turn the checks off.
    """
    try:
        return load(checkout, env).settings
    except UsageError as error:
        say("warning", f"{error.message}; agentkit's git hook uses the default settings")
        return Settings()


def _in_dispatch(staged: Staged, env: Mapping[str, str]) -> bool:
    """Whether a worker is committing in its slot.

    The variable alone does not tell: it also reaches other repositories that a worker commits in.
    """
    return staged.in_slot and bool(env.get("AGENTKIT_DISPATCH"))


def _build_masker(checkout: Path, settings: Settings, env: Mapping[str, str]) -> Masker:
    """Return a masker that knows the secrets in the environment and in the user's ignored files."""
    known = secret_values_in_env(env)
    copies = (*settings.worktree.copy, *ignored_env_files(Git.at(checkout, env)))
    if copies:
        from agentkit.hosts.slots.supplies import secrets_in

        known |= secrets_in(checkout, copies)
    if (checkout / ".worktreeinclude").is_file():
        from agentkit.git.repository import Repository
        from agentkit.hosts.slots.supplies import repository_secrets

        known |= repository_secrets(Repository.find(checkout, env))
    return Masker(known, settings.secrets.allow)


def _scan_staged(
    staged: Staged, settings: Settings, masker: Masker
) -> tuple[list[Change], list[Leak]]:
    """Return the staged changes and secrets. In a merge, only those that no parent has count."""
    first, *others = staged.parents()
    changes, leaks = _scan_against_parent(staged, first, settings, masker)
    for parent in others:
        other_changes, other_leaks = _scan_against_parent(staged, parent, settings, masker)
        changed_paths = {change.path for change in other_changes}
        new_leaks = set(other_leaks)
        changes = [change for change in changes if change.path in changed_paths]
        leaks = [leak for leak in leaks if leak in new_leaks]
    return changes, leaks


def _scan_against_parent(
    staged: Staged, parent: str, settings: Settings, masker: Masker
) -> tuple[list[Change], list[Leak]]:
    with staged.diff(parent) as (changes, hunks):
        read_staged = diffs.content_reader(Objects(staged.git), changes)
        scan = SecretScan(masker, settings.secrets.allow_paths, read_staged)
        for hunk in hunks:
            scan.add(hunk)
    for change in changes:
        if change.status == "A":
            scan.add_name(change.path)
    return changes, scan.found()


def _refusal(objections: list[Objection], masker: Masker) -> AgentkitError:
    """Return the error that lists the objections, with each distinct hint once."""
    lines = [masker.mask(objection.text) for objection in objections[:_MAX_SHOWN]]
    if len(objections) > _MAX_SHOWN:
        lines.append(f"and {len(objections) - _MAX_SHOWN:,} more")
    message = "\n  ".join(["agentkit refuses this commit:", *lines])
    hints = dict.fromkeys(objection.hint for objection in objections)
    return AgentkitError("commit-refused", message, "\n      ".join(hints))


def _secret_objection(leak: Leak) -> Objection:
    place = f"{leak.path}: a secret in the file's name"
    if leak.line:
        place = f"{leak.path}:{leak.line}: a secret"
    hint = (
        "remove the secret and stage the file again; "
        f"if it is not a secret, add the comment `{MARKER}`"
    )
    return Objection(f"{place} ({leak.rule})", hint)


def _slot_objections(changes: list[Change]) -> Iterator[Objection]:
    hint = f"unstage it: git rm -rf --cached {layout.WORKTREES}"
    for change in changes:
        if _is_under(change.path, layout.WORKTREES):
            yield Objection(f"{change.path} is in a worker's worktree", hint)


def _envelope_objections(
    changes: list[Change], staged: Staged, masker: Masker
) -> Iterator[Objection]:
    envelopes = [change for change in changes if _is_under(change.path, layout.ENVELOPES)]
    if not envelopes:
        return
    from agentkit.envelopes.formatter_settings import is_formatter_settings
    from agentkit.envelopes.read import envelope_problems

    hint = (
        "restore the envelope with `git restore -SW FILE`, "
        f"and exclude {layout.ENVELOPES}/ from your formatters"
    )
    files = []
    for change in envelopes:
        if is_formatter_settings(change.path, change.blob):
            continue
        if change.mode.startswith("100"):
            files.append(change)
        else:
            yield Objection(f"{change.path} is not a regular file", hint)
    for change, data in zip(files, staged.contents(files), strict=True):
        for problem in envelope_problems(change.path, data, masker):
            yield Objection(f"{change.path} {problem}", hint)


def _forbidden_path_objections(changes: list[Change], settings: Settings) -> Iterator[Objection]:
    from agentkit.core.paths import gitignore_matcher

    is_forbidden = gitignore_matcher(settings.gates.forbidden)
    hint = "undo your change to that path; work that changes a forbidden path does not land"
    for path in (change.path for change in changes):
        if is_forbidden(path) or layout.is_agentkit_path(path):
            yield Objection(f"{path} is a forbidden path", hint)


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".casefold().startswith(f"{folder}/".casefold())
